"""How well a quantile is predicted: its pinball loss, and the share of rows that it covers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures, Scored, Tally
from frametree.targets.mean.measures import MeanMeasures
from frametree.targets.measures import Measures
from frametree.targets.quantiles.levels import column_name
from frametree.targets.quantiles.summary import quantiles_of


def coverage_key(level: float) -> str:
    return f"coverage_{column_name(level)}"


class QuantileMeasures(MeanMeasures):
    """The measures of the mean, and the coverage of each quantile."""

    def tally(self, nodes: Figures, rows: Scored) -> tuple[Array, float]:
        """The weight at or under each quantile; then a mean's sums."""
        covered = [
            rows.sums(len(nodes), rows.y <= quantile[rows.nodes])
            for quantile in quantiles_of(nodes).T
        ]
        sums, spread = super().tally(nodes, rows)
        return np.hstack([*covered, sums]), spread

    def _parted(self, tally: Tally) -> tuple[Tally, dict[str, Array]]:
        """A mean's tally, and the weight that each quantile covers in each node."""
        keys = [coverage_key(level) for level in self.target.options.quantiles]
        covered, sums = np.hsplit(tally.sums, [len(keys)])
        return tally._replace(sums=sums), dict(zip(keys, covered.T, strict=True))

    def overall(self, nodes: Figures, tally: Tally) -> dict[str, float]:
        of_mean, covered = self._parted(tally)
        coverage = {key: by_node.sum() / tally.weight.sum() for key, by_node in covered.items()}
        return super().overall(nodes, of_mean) | coverage

    def error_columns(self, nodes: Figures, tally: Tally, weight: Array) -> dict[str, Any]:
        of_mean, covered = self._parted(tally)
        coverage = {key: by_node / weight for key, by_node in covered.items()}
        return super().error_columns(nodes, of_mean, weight) | coverage


class OneQuantileMeasures(Measures):
    """The measures of a tree whose values are the one quantile in its options."""

    def _excess(self, nodes: Figures, rows: Scored) -> Array:
        """How far each row is above its prediction."""
        excess: Array = rows.y - nodes.value[rows.nodes]
        return excess

    def errors(self, nodes: Figures, rows: Scored) -> Array:
        """The pinball loss (Koenker and Bassett, 1978), whose mean is least at the quantile."""
        (level,) = self.target.options.quantiles
        excess = self._excess(nodes, rows)
        return np.where(excess > 0, level, 1 - level) * np.abs(excess)

    def tally(self, nodes: Figures, rows: Scored) -> tuple[Array, float]:
        """The loss, the rows covered, the error's size, and the loss of the root's quantile."""
        excess = self._excess(nodes, rows)
        loss = self.errors(nodes, rows)
        loss_at_root = self._errors_at_root(nodes, rows)
        return rows.sums(len(nodes), loss, excess <= 0, np.abs(excess), loss_at_root), 0.0

    def overall(self, nodes: Figures, tally: Tally) -> dict[str, float]:
        loss, coverage, mae, loss_at_root = tally.sums.sum(axis=0) / tally.weight.sum()
        saved = 1 - loss / loss_at_root if loss_at_root > 0 else np.nan
        return {"pinball_loss": loss, "coverage": coverage, "mae": mae, "pinball_loss_saved": saved}

    def mean_error(self, overall: Mapping[str, float]) -> float:
        return overall["pinball_loss"]

    def error_columns(self, nodes: Figures, tally: Tally, weight: Array) -> dict[str, Any]:
        loss, coverage, mae, _ = tally.sums.T / weight
        return {"prediction": nodes.value, "pinball_loss": loss, "coverage": coverage, "mae": mae}
