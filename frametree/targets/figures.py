"""The records of a fitted tree that a target's parts work on.

`Figures` are those of the nodes, and `Segments` those of the rows that end at each. `Scored` rows
have been sent down the tree to judge it, and a `Tally` sums them by node.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from frametree.frames.types import Label
from frametree.runtime.primitives import Array


@dataclass(kw_only=True)
class Figures:
    """One entry a node, the root first. NaN means "does not apply".

    Attributes:
        parent: The position of the node's parent.
        n, weight: Its rows, and their weight. For a rate, that includes their exposure.
        effective: The effective sample size: `n`, unless rows have weights or repeat units.
        value: The mean, or the majority class's position in the target's `classes`.
        rates: Class rates, a column a class.
        kind_figures: The arrays that the target's `kind_columns` names.
    """

    parent: Array
    n: Array
    weight: Array
    effective: Array
    value: Array
    rates: Array
    sd: Array
    impurity: Array
    gain: Array
    kind_figures: dict[str, Array]

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def branches(self) -> Array:
        """How many children each node has."""
        return np.bincount(self.parent[1:], minlength=len(self))

    @cached_property
    def is_leaf(self) -> Array:
        return self.branches == 0

    @property
    def share(self) -> Array:
        return self.weight / self.weight[0]

    @property
    def loss(self) -> Array:
        """Each node's loss as a leaf, per row of the whole tree."""
        return np.nan_to_num(self.impurity * self.share)

    def over_children(self, amounts: Array) -> Array:
        """Each node's total, over its children, of amounts for every node but the root."""
        return np.bincount(self.parent[1:], amounts, len(self))

    def left_at(self, amounts: Array) -> Array:
        """How much of each node's amount reaches none of its children."""
        return amounts - self.over_children(amounts[1:])

    def branch_mean(self, values: Array) -> Array:
        """Each split's weighted mean of `values`, which has one for every node but the root."""
        total = self.over_children(self.weight[1:])
        shares = self.weight[1:] / np.maximum(total[self.parent[1:]], np.finfo(float).tiny)
        return self.over_children(shares * values)

    def branch_covariance(self, first: Array, second: Array) -> Array:
        """The weighted covariance of two figures over each split's branches.

        Both have a row for every node but the root. Several columns' covariances are added up.
        """
        means = np.array([self.branch_mean(column) for column in first.T]).T
        deviations = first - means[self.parent[1:]]
        return self.branch_mean((deviations * second).sum(axis=1))


class SavedColumns(Protocol):
    """A node table that is being read. Each method checks its columns, and gives a row a node."""

    def means(self) -> Array:
        """The `prediction` column, as numbers."""

    def classes(self, labels: Sequence[Label], rates: Array) -> Array:
        """The `prediction` column, as positions among the `labels`."""

    def numbers(self, name: str) -> Array: ...

    def matrix(self, names: Sequence[str]) -> Array: ...


class Scored(NamedTuple):
    """One frame's rows that have a target and a weight.

    Attributes:
        nodes: Where each row ends.
        y: Its target; or its class's position, one past the last for a class new to the tree.
        n, weight: Its count, and its count times its weight.
        x: A column for each regressor.
        untargeted: How many other rows have no target.
        auxiliary: As in a `Response`.
        unbalanced: Its weight before the arms were balanced. Empty if they were not.
    """

    nodes: Array
    y: Array
    n: Array
    weight: Array
    x: list[Array]
    untargeted: int
    auxiliary: Array
    unbalanced: Array = np.empty(0)

    def sums(self, node_count: int, *amounts: Array) -> Array:
        """Weighted sums of amounts over the rows that end at each node: (nodes, amounts)."""
        sums = [np.bincount(self.nodes, self.weight * amount, node_count) for amount in amounts]
        return np.array(sums, float).T

    def take(self, rows: Array) -> "Scored":
        return Scored(
            nodes=self.nodes[rows],
            y=self.y[rows],
            n=self.n[rows],
            weight=self.weight[rows],
            x=[column[rows] for column in self.x],
            untargeted=0,
            auxiliary=self.auxiliary[rows] if len(self.auxiliary) else self.auxiliary,
            unbalanced=self.unbalanced[rows] if len(self.unbalanced) else self.unbalanced,
        )


class Segments(NamedTuple):
    """The rows that end at each node: their value, its variance in one row, their effective size.

    Those three are NaN where there are no rows.
    """

    n: Array
    weight: Array
    value: Array
    variance: Array
    effective: Array

    def take(self, nodes: Array) -> "Segments":
        return Segments(*(field[nodes] for field in self))


class Tally(NamedTuple):
    """Sums over the scored rows that end at each node.

    Attributes:
        weight: Without any that balances the arms, so that shares and totals are of real rows.
        sums: A column for each amount that the target sums.
        spread: The weighted sum of squares, about its own mean, of the last amount.
        table: What `Measures.table` made of the rows.
    """

    n: Array
    weight: Array
    sums: Array
    spread: float
    table: Any = None

    @property
    def last_mean(self) -> float:
        """The mean of the last amount, over all the rows."""
        return float(self.sums[:, -1].sum() / (self.weight.sum() or 1))

    def merged(self, other: "Tally") -> "Tally":
        """The tally of both sets of rows. Spreads combine as in Chan, Golub and LeVeque (1979)."""
        weight = self.weight.sum()
        other_share = other.weight.sum() / (weight + other.weight.sum() or 1)
        spread_between = (self.last_mean - other.last_mean) ** 2 * weight * other_share
        return Tally(
            n=self.n + other.n,
            weight=self.weight + other.weight,
            sums=self.sums + other.sums,
            spread=self.spread + other.spread + spread_between,
            table=self.table and self.table.merged(other.table),
        )
