"""How well effects are predicted. No row shows its own effect, so the loss is an indirect one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures, Scored, Tally
from frametree.targets.measures import Measures, group_means

# The columns of a tally's `sums`.
_LOSS, _LOSS_AT_ROOT, _CONTROL_WEIGHT, _TREATED_WEIGHT, _CONTROL_SUM, _TREATED_SUM = range(6)


class EffectMeasures(Measures):
    def errors(self, nodes: Figures, rows: Scored) -> Array:
        """The R-loss of Nie and Wager (2021), after Robinson (1988).

        It is ((y - mean) - (treated - treated share) x effect)². The mean and share are the
        root's, so that a split earns nothing for predicting the baseline.
        """
        _, treated_share, control_part, treated_part = self.target.summary.means(nodes)[0]
        outcome_residual = rows.y - (control_part + treated_part)
        treatment_residual = rows.auxiliary[:, 0] - treated_share
        errors: Array = (outcome_residual - treatment_residual * nodes.value[rows.nodes]) ** 2
        return errors

    def tally(self, nodes: Figures, rows: Scored) -> tuple[Array, float]:
        is_treated = rows.auxiliary[:, 0]
        is_control = 1 - is_treated
        sums = rows.sums(
            len(nodes),
            self.errors(nodes, rows),
            self._errors_at_root(nodes, rows),
            is_control,
            is_treated,
            is_control * rows.y,
            is_treated * rows.y,
        )
        return sums, 0.0

    def overall(self, nodes: Figures, tally: Tally) -> dict[str, float]:
        totals = tally.sums.sum(axis=0)
        weight = _balanced_weight(tally)
        control, treated = _arm_means(totals)
        return {
            "effect": treated - control,
            "predicted_effect": nodes.value @ weight / weight.sum(),
            "r_loss": totals[_LOSS] / weight.sum(),
            "r_loss_saved": (totals[_LOSS_AT_ROOT] - totals[_LOSS]) / weight.sum(),
        }

    def mean_error(self, overall: Mapping[str, float]) -> float:
        return overall["r_loss"]

    def error_columns(self, nodes: Figures, tally: Tally, weight: Array) -> dict[str, Any]:
        control, treated = _arm_means(tally.sums)
        balanced_weight = np.where(weight > 0, _balanced_weight(tally), np.nan)
        return {
            "prediction": nodes.value,
            "observed": treated - control,
            "control": control,
            "treated": treated,
            "r_loss": tally.sums[:, _LOSS] / balanced_weight,
        }

    def events(self, nodes: Figures, tally: Tally) -> Array:
        """What treating all of each node's rows would add. It is unknown if they lack an arm."""
        control, treated = _arm_means(tally.sums)
        return np.where(tally.weight > 0, (treated - control) * tally.weight, 0)

    def averages(self, rows: Scored, y: Array, groups: Array, count: int) -> Array:
        is_treated = rows.auxiliary[:, 0]
        control = group_means(y, rows.weight * (1 - is_treated), groups, count)
        treated = group_means(y, rows.weight * is_treated, groups, count)
        return treated - control


def _arm_means(sums: Array) -> Array:
    """The mean of the controls, and of the treated: NaN for an arm with no rows."""
    weights = sums.T[[_CONTROL_WEIGHT, _TREATED_WEIGHT]]
    means: Array = sums.T[[_CONTROL_SUM, _TREATED_SUM]] / np.where(weights > 0, weights, np.nan)
    return means


def _balanced_weight(tally: Tally) -> Array:
    """Each node's weight in both arms. Unlike `Tally.weight`, it includes any balancing."""
    return tally.sums[:, _CONTROL_WEIGHT] + tally.sums[:, _TREATED_WEIGHT]
