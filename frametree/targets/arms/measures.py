"""What following a tree's arms is worth on rows whose arm and outcome are known."""

from typing import Any

import numpy as np

from frametree.errors import OptionError
from frametree.runtime.primitives import Array
from frametree.targets.arms import choice
from frametree.targets.cells import TINY
from frametree.targets.effect.kernels import CONTROL
from frametree.targets.effect.measures import ArmSums, EffectMeasures
from frametree.targets.effect.summary import arm_means_of
from frametree.targets.figures import Figures, Scored, Tally

_POLICY_MEASURES = ("value", "single_arm_value", "gap", "gap_se")


class BestArmMeasures(EffectMeasures):
    def overall(self, nodes: Figures, tally: Tally) -> dict[str, float]:
        return self._policy_measures(nodes, tally) | self._losses(tally)

    def _policy_measures(self, nodes: Figures, tally: Tally) -> dict[str, float]:
        """The value of giving each segment its own arm, and that of giving all the root's.

        Both are post-stratified means: each segment's rows of that arm stand for the whole segment.
        A segment whose rows lack either arm is left out of both. The gap's variance is that of the
        arms' means, plus that which comes from the segments' sizes.
        """
        arms = ArmSums.of(tally)
        worths = choice.worths(self.target, arms.means)
        single_arm = nodes.value[0]
        followed = choice.of_chosen(worths, nodes.value)
        gaps = followed - worths[:, single_arm]
        is_known = ~np.isnan(gaps)
        departs = (nodes.value != single_arm) & (tally.weight > 0)
        # A gap of 0 would be false, if every segment that departs from the single arm is unknown.
        if not is_known.any() or (departs.any() and not is_known[departs].any()):
            return dict.fromkeys(_POLICY_MEASURES, np.nan)
        shares = tally.weight[is_known] / tally.weight[is_known].sum()
        gap = shares @ gaps[is_known]

        sizes = self._effective_rows(nodes, arms)
        variances = self._variances_of_means(nodes, arms, sizes)
        of_gaps = choice.of_chosen(variances, nodes.value) + variances[:, single_arm]
        of_gaps[nodes.value == single_arm] = 0
        within_segments = shares**2 @ of_gaps[is_known]
        between_segments = shares @ (gaps[is_known] - gap) ** 2 / sizes[is_known].sum()
        direction = choice.direction(self.target)
        return {
            "value": direction * shares @ followed[is_known],
            "single_arm_value": direction * shares @ worths[is_known, single_arm],
            "gap": gap,
            "gap_se": np.sqrt(within_segments + between_segments),
        }

    def _effective_rows(self, nodes: Figures, arms: ArmSums) -> Array:
        """Kish's (1965), by node and arm.

        Where rows repeat units, each is taken to be worth no more than one of the tree's own was.
        """
        sizes: Array = arms.weight**2 / np.maximum(arms.squared_weights, TINY)
        options = self.target.options
        if options.groups or options.time is not None:
            worth_of_a_row = nodes.effective / np.where(nodes.n > 0, nodes.n, np.nan)
            return np.fmin(sizes, arms.n * worth_of_a_row[:, None])
        return sizes

    def _variances_of_means(self, nodes: Figures, arms: ArmSums, sizes: Array) -> Array:
        """By node and arm. As in the search, each gets one more row of the pooled variance."""
        offsets = np.nan_to_num(arms.means - arm_means_of(nodes)[0, CONTROL])
        squares = np.maximum(arms.squares - arms.weight * offsets**2, 0)
        sizes = np.maximum(sizes, 1)
        unfitted_weight = (arms.weight - arms.weight / sizes).sum(axis=0)
        pooled = squares.sum(axis=0) / np.where(unfitted_weight > 0, unfitted_weight, np.nan)
        variances: Array = (squares / np.maximum(arms.weight, TINY) + pooled / sizes) / sizes
        return variances

    def error_columns(self, nodes: Figures, tally: Tally, weight: Array) -> dict[str, Any]:
        summary = self.target.summary
        means = ArmSums.of(tally).means
        return {
            "prediction": summary.prediction_column(nodes.value),
            "benefit": summary.node_values(nodes),
            "observed": self._observed_benefits(nodes, tally),
            **dict(zip(summary.kind_columns["arms"], means.T, strict=True)),
            "r_loss": self._loss_by_node(tally),
        }

    def _observed_benefits(self, nodes: Figures, tally: Tally) -> Array:
        benefits = choice.benefits(self.target, ArmSums.of(tally).means)
        return choice.of_chosen(benefits, nodes.value)

    def events(self, nodes: Figures, tally: Tally) -> Array:
        """What giving all of each node's rows its arm would gain over giving them the control."""
        return np.where(tally.weight > 0, self._observed_benefits(nodes, tally) * tally.weight, 0)

    def gain_columns(self, tally: Tally, order: Array) -> dict[str, Array]:
        return {}

    def bin_columns(self, n: Array, weight: Array, events: Array) -> dict[str, Array]:
        raise OptionError(
            "`bins` gives each bin one figure, and this tree would choose among the arms of "
            f"{self.target.options.treatment!r}. Use rules(fit_tree(..., features=[column]))."
        )

    def averages(self, rows: Scored, y: Array, groups: Array, count: int) -> Array:
        """Each treated arm's effect (down), since a small group's best arm is mostly chance."""
        return self._effects_in_groups(rows, y, groups, count)
