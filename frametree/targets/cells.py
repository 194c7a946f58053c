"""A *cell* is a vector of sums over some rows. Cells add up, and every tally is made of them.

Every cell starts with its rows (slot `N`) and their weight (slot `W`). The sums that the target's
`Scores` name follow, from slot `OUTCOMES`. Last, where rows have weights, comes the sum of the
weights' squares.

This module holds the records that go between the engines, the search and the kernels. They are
named tuples of numbers and arrays, which numba can take.
"""

from typing import Any, NamedTuple

import numpy as np

from frametree.runtime.elementwise import either
from frametree.runtime.jit import inlined
from frametree.runtime.primitives import Array

TINY = 1e-300  # a floor that keeps a division or a logarithm finite
ROUNDING = 1e-14  # a sum under this share of the total that it was taken from may be rounding
TIE = 1e-9  # gains that differ by less than this share of their node's loss are equal

# The slots of a cell.
N, W, OUTCOMES = range(3)

# The kinds of scores. Relatives are neighbours, so that one comparison tells a family.
POISSON, BINOMIAL, EFFECT, MEAN, LINEAR, ENTROPY, GINI = range(7)

# The slots of a node's *shape*: what its search needs to know that is not in its cell.
LEAST = 0  # the least value that monotone rules allow a branch
MOST = 1  # the greatest
MARGIN = 2  # the least step between two branches that counts as a rise or a fall
HIGH_TAIL = 3  # how heavy the target's upper tail is, on the scale of a skew: 0 if normal
LOW_TAIL = 4  # the same for its lower tail
SKEW = 5
LOPSIDED = 6  # 1 / (distance to the least value) - 1 / (distance to the greatest), in sd
RANK = 7  # how many coefficients a leaf fits
INFLATION = 8  # how much uneven errors inflate the variance of a slope
SPREAD = 9  # the sum of squares that the node's own slopes explain
SHAPE_SLOTS = 10

# The rows of `Work.cells`: spare cells, named for what the search keeps in them.
ZERO, LEFT, RIGHT, RUNNING, BEFORE, CORNER, WHOLE, AXIS, NEXT_AXIS = range(9)
_SPARE_CELLS = 9

_COUNTS = np.arange(1, 2**15)
_X_LOG_X = np.append(0.0, _COUNTS * np.log(_COUNTS))


class Layout(NamedTuple):
    """What a cell holds: a target's `Scores`, as kernels see them.

    Attributes:
        kind: One of the kinds of scores above.
        outcomes: How many sums, from `OUTCOMES` on, tell a branch's prediction.
        terms: How many regressors a row has.
        weighted: Whether rows have weights.
        width: The number of sums, padded to a multiple of four, which one instruction adds.
        w2: The slot of the sum of squared weights: `W` itself without weights.
        points: How many classes, from the first, are tested as a scale.
        also_positive: Which classes count with the first positive one: a bit for each later slot.
        arms: How many a treatment has, with its control.
    """

    kind: int
    outcomes: int
    terms: int
    weighted: bool
    width: int
    w2: int
    points: int = 0
    also_positive: int = 0
    arms: int = 0


@inlined
def is_rate(layout: Layout) -> bool:
    return layout.kind <= BINOMIAL


@inlined
def is_least_squares(layout: Layout) -> bool:
    """Whether a leaf is a mean or a line."""
    return MEAN <= layout.kind <= LINEAR


@inlined
def is_classes(layout: Layout) -> bool:
    return layout.kind >= ENTROPY


@inlined
def reads_auxiliary(layout: Layout) -> bool:
    """Whether a row's sums need its exposure or its arm."""
    return layout.kind <= EFFECT


class Response(NamedTuple):
    """The columns that are summed, with an entry a row. All but `y` and `x` may be empty.

    Attributes:
        y: The target, or its class's position.
        counts: How many rows each row stands for.
        x: A column for each regressor.
        unclipped_y: The target as it is, if `y` has its outliers clipped.
        auxiliary: The columns that `Target.with_auxiliary` makes of an exposure or a treatment.
    """

    y: Array
    weights: Array
    counts: Array
    x: Array
    unclipped_y: Array = np.empty(0)
    auxiliary: Array = np.empty((0, 0))

    def take(self, rows: Array) -> "Response":
        return Response(*[field[rows] if len(field) else field.copy() for field in self])

    @property
    def n(self) -> Array:
        return self.counts if len(self.counts) else np.ones(len(self.y))

    @property
    def weight(self) -> Array:
        """Each row's count times its weight."""
        return self.n * self.weights if len(self.weights) else self.n


class NodeSums(NamedTuple):
    """All that is summed over the rows of some nodes. Each array has a row for each node.

    A *residual* is a row's target less what the node's centre predicts. Sums are weighted.

    Attributes:
        cells: The node's cell.
        cubes, fourths: The sums of those powers of the residual.
        clipped_sum, clipped_squares: What clipping outliers took from the sums of the residual
            and of its square.
        present: For each regressor, the weight of the rows that have it.
        far_squares: For each regressor z, about its centre, the sum of (z x residual) squared.
        low, high: The extremes of the target, and then of each regressor.
    """

    cells: Array
    cubes: Array
    fourths: Array
    clipped_sum: Array
    clipped_squares: Array
    present: Array
    far_squares: Array
    low: Array
    high: Array

    @staticmethod
    def blank(layout: Layout, count: int) -> "NodeSums":
        """The sums of so many nodes with no rows."""
        return NodeSums(
            cells=np.zeros((count, layout.width)),
            cubes=np.zeros(count),
            fourths=np.zeros(count),
            clipped_sum=np.zeros(count),
            clipped_squares=np.zeros(count),
            present=np.zeros((count, layout.terms)),
            far_squares=np.zeros((count, layout.terms)),
            low=np.full((count, 1 + layout.terms), np.inf),
            high=np.full((count, 1 + layout.terms), -np.inf),
        )

    def take(self, nodes: Array | slice) -> "NodeSums":
        return NodeSums(*[field[nodes] for field in self])

    def merged(self, other: "NodeSums") -> "NodeSums":
        """The sums of the same nodes over two sets of rows."""
        fields = zip(_MERGES, self, other, strict=True)
        return NodeSums(*[merge(first, second) for merge, first, second in fields])

    def by(self, owner: Array) -> "NodeSums":
        """Merge each run of neighbours that have the same `owner`."""
        starts = np.flatnonzero(np.diff(owner, prepend=-1))
        fields = zip(_MERGES, self, strict=True)
        return NodeSums(*[merge.reduceat(field, starts) for merge, field in fields])


_MERGES: list[Any] = [
    {"low": np.minimum, "high": np.maximum}.get(field, np.add) for field in NodeSums._fields
]


class NodeStats(NamedTuple):
    """The node being searched.

    Attributes:
        total: Its cell.
        loss: Its loss as a leaf.
        tolerance: Gains closer than this tie.
        scale: Chi-square per unit of gain.
        dof: Degrees of freedom for each branch after the first.
        row_influence: How much of the target's spread one row can carry, from 0 to 1.
        shape: A number for each of the slots of a shape, above.
    """

    total: Array
    loss: float
    tolerance: float
    scale: float
    dof: float
    row_influence: float
    shape: Array


class Work(NamedTuple):
    """Scratch space for losses and bounds, since kernels may not allocate.

    Attributes:
        cells: The spare cells, from `ZERO` to `NEXT_AXIS`.
        matrices: Three square ones, with a side for each coefficient of a linear leaf or arm.
        x_log_x: x log x of small whole numbers. Empty where rows have weights.
        groups: A cell for each branch of the split last looked at.
    """

    cells: Array
    matrices: Array
    x_log_x: Array
    groups: Array


def empty_cells(count: int, width: int) -> Array:
    """Unset cells, placed so that no four sums straddle two lines of the processor's cache."""
    buffer = np.empty(count * width + 3)
    address_in_floats = buffer.ctypes.data // buffer.itemsize
    start = -address_in_floats % 4
    return buffer[start : start + count * width].reshape(count, width)


def make_work(layout: Layout, branches: int = 2) -> Work:
    cells = empty_cells(_SPARE_CELLS + branches, layout.width)
    cells[:_SPARE_CELLS] = 0
    side = layout.terms + layout.arms + 1
    return Work(
        cells=cells[:_SPARE_CELLS],
        matrices=np.empty((3, side, side)),
        x_log_x=_X_LOG_X[:0] if layout.weighted else _X_LOG_X,
        groups=cells[_SPARE_CELLS:],
    )


def work_for_many(layout: Layout, cells: Array) -> Work:
    """Scratch space for a formula that takes many `cells` at once, of shape (sums, cells)."""
    side = layout.terms + 1
    matrices = np.empty((3, side, side, cells.shape[1]))
    return Work(np.empty((_SPARE_CELLS, *cells.shape)), matrices, _X_LOG_X[:0], groups=cells[:0])


@inlined
def kish_size(weight: float, squared_weights: float, n: float) -> float:
    """Kish's (1965) effective sample size, (sum of weights)² / sum of weights², from 1 to n."""
    if squared_weights > 0:
        return float(max(min(weight * weight / squared_weights, n), 1.0))
    return 1.0


@inlined
def effective_rows(layout: Layout, cell: Array) -> float:
    return kish_size(cell[W], cell[layout.w2], cell[N])


@inlined
def squared_gain(excess: Any, left_weight: Any, weight: Any) -> Any:
    """The fall in squared error from a cut whose low side sums to `excess` over its fair share.

    It is the sum of squares between two groups: excess² x (1 / left weight + 1 / right weight).
    Where a side is empty, nothing is known of it, and it is infinite.
    """
    sides = left_weight * (weight - left_weight)
    has_both_sides = sides > 1e-12 * weight * weight
    divisor = either(has_both_sides, sides, 1.0)
    return either(has_both_sides, excess * excess * weight / divisor, np.inf)
