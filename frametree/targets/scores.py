"""What the search sums over a target's rows, and what it needs to know about those sums.

A row's *scores* are the amounts that it adds to a cell (see cells.py). The search sees nothing
else of the target, so kinds that sum alike share their `Scores`.

Sums are taken about a node's *centre*, a first estimate of its fit, so that squares do not lose
their digits. `centres` has a row for each node, or for each row of data: the target's mean, then
the mean of each regressor, then the slope of each.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.balance import is_weighted
from frametree.targets.cells import OUTCOMES, SHAPE_SLOTS, Layout, NodeSums, Response, W
from frametree.targets.row_cell import cells_of_rows
from frametree.targets.target import Target

Summarise = Callable[[Array, Array], NodeSums]  # sums some nodes about some centres

_MONOTONE_BIN_BITS = 0.7


class Scores(ABC):
    """The sums of one kind of target.

    Attributes:
        bound_looseness: log2 of how many times more bins its bound needs than that of classes.
        finds_pairs: Whether pairs of columns can be tested together.
        subtracts: Whether a node's cells can be had as its parent's less its siblings'.
        clips_outliers: Whether the search may see the target with its outliers pulled in.
        are_relative: Whether a row's `y` depends on the other rows of its node. See `rescored`.
        sharpens_cuts: Whether a faint cut is placed where a second column shows it best.
    """

    bound_looseness: ClassVar[float] = 1.0
    finds_pairs: ClassVar[bool] = True
    subtracts: ClassVar[bool] = True
    clips_outliers: ClassVar[bool] = False
    are_relative: ClassVar[bool] = False
    sharpens_cuts: ClassVar[bool] = False

    def __init__(self, target: Target) -> None:
        self.target = target

    # The cell

    @property
    @abstractmethod
    def kind(self) -> int:
        """The kind of scores, from cells.py, on which the kernels dispatch."""

    @property
    @abstractmethod
    def sum_names(self) -> list[str]:
        """The sums that follow a cell's rows and weight, in the order of their slots."""

    @property
    def outcomes(self) -> int:
        """How many of those, from the first, tell a branch's prediction."""
        return 1

    @cached_property
    def layout(self) -> Layout:
        weighted = is_weighted(self.target.options)
        named_slots = OUTCOMES + len(self.sum_names)
        slots = named_slots + 1 if weighted else named_slots
        return Layout(
            kind=self.kind,
            outcomes=self.outcomes,
            terms=len(self.target.regressors),
            weighted=weighted,
            width=(slots + 3) // 4 * 4,
            w2=named_slots if weighted else W,
        )

    def row_sums(self, rows: Response, centres: Array) -> dict[str, Array]:
        """What each row adds to each slot of a cell: the columns that a group-by sums."""
        names = ["n", "weight", *self.sum_names]
        if self.layout.w2 == len(names):
            names.append("weight squared")
        _, cells = cells_of_rows(self.layout, rows, centres)
        return dict(zip(names, cells[: len(names)], strict=True))

    @property
    def impurity_unit(self) -> float:
        """One unit of the node table's `impurity`, in the kernels' loss."""
        return 1.0

    @abstractmethod
    def loss_column(self, n: float) -> tuple[str, float]:
        """What `scan_thresholds` calls the loss of n rows, and its multiple of the impurity."""

    def magnitude(self, cells: Array) -> Array:
        """The size of what rounding acts on, if one cell is taken from another."""
        return np.ones(len(cells))

    # Centres

    def blank_centres(self, count: int) -> Array:
        return np.zeros((count, 1 + 2 * len(self.target.regressors)))

    def settle(
        self, summarise: Summarise, nodes: Array, centres: Array, node_sums: NodeSums
    ) -> tuple[Array, NodeSums]:
        """Sum again, about better centres, the nodes whose sums are not accurate as they are."""
        return centres, node_sums

    def inherit(self, parent: Array, centres: Array, node_sums: NodeSums) -> None:  # noqa: B027
        """Give centres that were found one by one what a fit would have handed down to them."""

    def covariances(self, node_sums: NodeSums) -> Array:
        """Those of the regressors: (nodes, regressors, regressors)."""
        return np.zeros((len(node_sums.cells), 0, 0))

    # Relative scores. Before a node is searched, its rows are scored against its *norm*.

    def codes_of(self, response: Response) -> Array:
        """A small whole number for each row, which tells all that its score depends on."""
        raise NotImplementedError

    def norm_of(self, codes: Array, weight: Array | None) -> Any:
        """The norm of one node's rows, which may be none. Shards' norms are `merged`."""
        raise NotImplementedError

    def rescored(self, codes: Array, norm: Any) -> Array:
        """The `y` of some of a node's rows, given the norm of all of them."""
        raise NotImplementedError

    # Before a node is searched

    @property
    def extra_bin_bits(self) -> float:
        """log2 of how many times the usual number of bins the search should start with."""
        if self.target.options.monotone:  # rules bar the best cuts, so more bins stay in the race
            return self.bound_looseness + _MONOTONE_BIN_BITS
        return self.bound_looseness

    @property
    def least_rows(self) -> int:
        """The fewest rows that a leaf can be fitted to."""
        return 1

    def is_pure(self, centres: Array, node_sums: NodeSums) -> Array:
        """Whether a leaf already predicts each node's rows exactly."""
        is_constant: Array = node_sums.low[:, 0] >= node_sums.high[:, 0]
        return is_constant

    def centres_and_shapes(self, centres: Array, node_sums: NodeSums) -> tuple[Array, Array]:
        """For nodes that are not pure: the centres to tally about, and their shapes (cells.py)."""
        return centres, np.zeros((len(centres), SHAPE_SLOTS))

    # For monotone rules, which order nodes by their *value*: a mean, a rate or an effect

    @abstractmethod
    def values_of(self, centres: Array, node_sums: NodeSums) -> Array:
        """Each node's value, as `Summary.node_values` will give it."""

    @property
    def value_slot(self) -> int:
        """The sum whose mean is a node's value."""
        return OUTCOMES

    def search_offsets(self, centres: Array) -> Array:
        """How much higher each node's value is than its sums about these centres make it."""
        return centres[:, 0]

    def value_margins(self, centres: Array, node_sums: NodeSums) -> Array:
        """A difference in value that is too large to be rounding, and too small to matter."""
        return 1e-9 * np.abs(self.values_of(centres, node_sums))

    # For the tests by units. Here a row's *score* is its weight times its residual about the fit
    # of its node. `cells` and `fitted` have a row for each unit, and results a column an outcome.

    def fitted_values(self, cells: Array) -> Array:
        """What the scores of the rows of these nodes are taken about: each outcome's mean."""
        return self._outcome_sums(cells) / cells[:, W, None]

    def score_sums(self, cells: Array, fitted: Array) -> Array:
        """The sum of the scores of each cell's rows."""
        return self._outcome_sums(cells) - cells[:, W, None] * fitted

    @abstractmethod
    def squared_score_sums(self, cells: Array, fitted: Array) -> Array:
        """The sum of the squared scores of each cell's rows."""

    def outcome_scale(self, fitted: Array) -> Array:
        """The factors that put the scores of several outcomes on one scale."""
        return np.ones(1)

    @property
    def contrasts(self) -> "list[Scores]":
        """Other scores of the same cells, on which a unit's rows may be more alike."""
        return []

    def _outcome_sums(self, cells: Array) -> Array:
        return cells[:, OUTCOMES : OUTCOMES + self.outcomes]
