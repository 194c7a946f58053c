"""How a tree's predictions fare on rows whose target is known.

Rows may come a batch at a time, so measures are made in two steps: `tally` sums some amounts by
node, tallies are added up, and `overall` or `error_columns` turns the total into measures.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures, Scored, Tally
from frametree.targets.forms import Curve
from frametree.targets.target import Target


class Measures(ABC):
    """The measures of one kind of target."""

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def errors(self, nodes: Figures, rows: Scored) -> Array:
        """Each row's usual error, by which trees are pruned and cross-validated."""

    def squared_errors(self, nodes: Figures, rows: Scored) -> Array:
        """Each row's error under `error="squared"`."""
        return self.errors(nodes, rows)

    def _errors_at_root(self, nodes: Figures, rows: Scored) -> Array:
        """The `errors` of a tree with no splits."""
        return self.errors(nodes, rows._replace(nodes=np.zeros_like(rows.nodes)))

    @abstractmethod
    def tally(self, nodes: Figures, rows: Scored) -> tuple[Array, float]:
        """The `sums` and `spread` of a `Tally`."""

    def table(self, rows: Scored) -> Any:
        """Anything that the measures need beyond sums by node. Those of batches are `merged`."""
        return None

    def check(self, tally: Tally) -> None:  # noqa: B027
        """Refuse a finished tally whose rows the tree cannot be judged on."""

    @abstractmethod
    def overall(self, nodes: Figures, tally: Tally) -> dict[str, float]:
        """The measures over all the rows. One that they cannot determine is NaN."""

    @abstractmethod
    def mean_error(self, overall: Mapping[str, float]) -> float:
        """The mean of `errors`, from those measures."""

    @abstractmethod
    def error_columns(self, nodes: Figures, tally: Tally, weight: Array) -> dict[str, Any]:
        """The target's own columns in `evaluate`, by node. An empty node's `weight` is NaN."""

    def events(self, nodes: Figures, tally: Tally) -> Array:
        """The total, over the rows that end at each node, of what a node's value averages.

        By default the tally's last amount is the target less the root's value.
        """
        return tally.sums[:, -1] + nodes.value[0] * tally.weight

    def separation(self, nodes: Figures, tally: Tally) -> Array:
        """The gap between the shares of events and of other rows, down to each node's value."""
        return np.full(len(nodes), np.nan)

    def gain_columns(self, tally: Tally, order: Array) -> dict[str, Array]:
        """The target's own columns in `gains`, for the nodes in this order."""
        return {}

    def bin_columns(self, n: Array, weight: Array, events: Array) -> dict[str, Array]:
        """The target's own columns in `bins`, for the bins of one column."""
        return {}

    def curves(self, tally: Tally, effective: Array, confidence: float) -> dict[int, Curve]:
        """If the target has a `Wording.timeline`: the curve of the rows that end at each node.

        `effective` is how many independent rows they are worth.
        """
        return {}

    def averages(self, rows: Scored, y: Array, groups: Array, count: int) -> Array:
        """The value of each of at least `count` groups of rows, given each row's amount `y`."""
        return group_means(y, rows.weight, groups, count)


def group_means(values: Array, weight: Array, groups: Array, count: int) -> Array:
    """The weighted mean of each of at least `count` groups. An empty group's is NaN."""
    sums = np.bincount(groups, values * weight, count)
    weights = np.bincount(groups, weight, count)
    return np.divide(sums, weights, np.full(len(sums), np.nan), where=weights > 0)
