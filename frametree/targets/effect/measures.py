"""How well effects are predicted. No row shows its own effect, so the measures are indirect."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.effect.kernels import CONTROL, TREATED
from frametree.targets.effect.summary import arm_means_of, arm_shares_of
from frametree.targets.figures import Figures, Scored, Tally
from frametree.targets.measures import Measures, group_means

_LOSS, _LOSS_AT_ROOT, _FIRST_ARM_SUM = range(3)  # the columns of a tally's `sums`


class ArmSums(NamedTuple):
    """The sums of a tally, by node (down) and arm. Weights include any that balance the arms.

    Attributes:
        sum: Of the target.
        squares: Of the target less the mean of the tree's own controls.
    """

    n: Array
    weight: Array
    squared_weights: Array
    sum: Array
    squares: Array

    @staticmethod
    def of(tally: Tally) -> "ArmSums":
        return ArmSums(*np.split(tally.sums[:, _FIRST_ARM_SUM:], len(ArmSums._fields), axis=1))

    @property
    def means(self) -> Array:
        """NaN for an arm with no rows."""
        return _quotient(self.sum, self.weight)


class EffectMeasures(Measures):
    """Those of two arms. The errors and the tally serve any number."""

    def errors(self, nodes: Figures, rows: Scored) -> Array:
        """The R-loss of Nie and Wager (2021), after Robinson (1988).

        It is ((y - mean) - the sum over arms of (is in it - its share) x its effect)². The mean and
        the shares are the root's, so that a split earns nothing for predicting the baseline.
        """
        means = arm_means_of(nodes)
        shares = arm_shares_of(nodes)[0]
        departures = means - (means @ shares)[:, None]
        predicted = means[0] @ shares + departures[rows.nodes, _arm_of_rows(rows)]
        errors: Array = (rows.y - predicted) ** 2
        return errors

    def tally(self, nodes: Figures, rows: Scored) -> tuple[Array, float]:
        losses = rows.sums(len(nodes), self.errors(nodes, rows), self._errors_at_root(nodes, rows))
        arm_count = len(self.target.arms)
        node_and_arm = rows.nodes.astype(np.int64) * arm_count + _arm_of_rows(rows)
        of_rows = ArmSums(
            n=rows.n,
            weight=rows.weight,
            squared_weights=rows.weight**2 / rows.n,
            sum=rows.weight * rows.y,
            squares=rows.weight * (rows.y - arm_means_of(nodes)[0, CONTROL]) ** 2,
        )
        sums = [np.bincount(node_and_arm, amount, len(nodes) * arm_count) for amount in of_rows]
        return np.hstack([losses, *(each.reshape(-1, arm_count) for each in sums)]), 0.0

    def overall(self, nodes: Figures, tally: Tally) -> dict[str, float]:
        arms = ArmSums.of(tally)
        weight = arms.weight.sum(axis=1)
        control, treated = _quotient(arms.sum.sum(axis=0), arms.weight.sum(axis=0))
        return {
            "effect": treated - control,
            "predicted_effect": nodes.value @ weight / weight.sum(),
            **self._losses(tally),
            "qini": _qini_score(tally, np.argsort(-nodes.value, kind="stable")),
        }

    def _losses(self, tally: Tally) -> dict[str, float]:
        weight = ArmSums.of(tally).weight.sum()
        totals = tally.sums.sum(axis=0)
        return {
            "r_loss": totals[_LOSS] / weight,
            "r_loss_saved": (totals[_LOSS_AT_ROOT] - totals[_LOSS]) / weight,
        }

    def mean_error(self, overall: Mapping[str, float]) -> float:
        return overall["r_loss"]

    def error_columns(self, nodes: Figures, tally: Tally, weight: Array) -> dict[str, Any]:
        control, treated = ArmSums.of(tally).means.T
        return {
            "prediction": nodes.value,
            "observed": treated - control,
            "control": control,
            "treated": treated,
            "r_loss": self._loss_by_node(tally),
        }

    def _loss_by_node(self, tally: Tally) -> Array:
        return _quotient(tally.sums[:, _LOSS], ArmSums.of(tally).weight.sum(axis=1))

    def events(self, nodes: Figures, tally: Tally) -> Array:
        """What treating all of each node's rows would add. It is unknown if they lack an arm."""
        control, treated = ArmSums.of(tally).means.T
        return np.where(tally.weight > 0, (treated - control) * tally.weight, 0)

    def gain_columns(self, tally: Tally, order: Array) -> dict[str, Array]:
        heights, _ = _qini_curve(tally, order)
        return {"qini": heights}

    def averages(self, rows: Scored, y: Array, groups: Array, count: int) -> Array:
        (effects,) = self._effects_in_groups(rows, y, groups, count)
        return np.asarray(effects)

    def _effects_in_groups(self, rows: Scored, y: Array, groups: Array, count: int) -> Array:
        """(treated arms, groups)."""
        arms = self.target.compared_groups(rows).values()
        means = np.array([group_means(y, rows.weight * is_in, groups, count) for is_in in arms])
        effects: Array = means[TREATED:] - means[CONTROL]
        return effects


def _arm_of_rows(rows: Scored) -> Array:
    return rows.auxiliary[:, 0].astype(np.int64)


def _quotient(amounts: Array, weights: Array) -> Array:
    """NaN where there is no weight."""
    quotients: Array = amounts / np.where(weights > 0, weights, np.nan)
    return quotients


def _qini_curve(tally: Tally, order: Array) -> tuple[Array, float]:
    """Radcliffe's (2007) Qini curve after each of these nodes in turn, and all the treated weight.

    It is the treated rows' total so far, less the controls' scaled to as many rows. It is NaN until
    there are controls. Balancing weights are scaled to each node's real rows, which is our own.
    """
    arms = ArmSums.of(tally)
    to_real_rows = np.nan_to_num(_quotient(tally.weight, arms.weight.sum(axis=1)))[:, None]
    control_weight, treated_weight = (arms.weight * to_real_rows)[order].cumsum(axis=0).T
    control_sum, treated_sum = (arms.sum * to_real_rows)[order].cumsum(axis=0).T
    return treated_sum - treated_weight * _quotient(control_sum, control_weight), treated_weight[-1]


def _qini_score(tally: Tally, order: Array) -> float:
    """The area between the Qini curve and its chord, over the share of rows, per treated row."""
    heights, treated_weight = _qini_curve(tally, order)
    if np.isnan(heights[-1]) or not treated_weight:
        return np.nan
    is_known = ~np.isnan(heights)
    shares = tally.weight[order].cumsum()
    shares = np.append(0, shares[is_known] / shares[-1])
    over_chord = np.append(0, heights[is_known]) - shares * heights[-1]
    area = np.diff(shares) @ (over_chord[1:] + over_chord[:-1]) / 2
    return float(area / treated_weight)
