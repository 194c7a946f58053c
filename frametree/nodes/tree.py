"""The node table as arrays. It lives for one call; the table stays the only model.

Nodes are numbered depth first, so the root is 0, a parent comes before its children, and each
subtree is a run of consecutive numbers. Most methods lean on that to avoid a walk over the nodes.
A node's entry also describes the branch that leads into it.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from frametree.errors import OptionError
from frametree.nodes.model import Model
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets
from frametree.targets.figures import Figures
from frametree.targets.target import Target

# Opposites stand side by side, which `Branch.opposite` relies on.
OPERATORS = ("<=", ">", "in", "not in", "is missing", "is not missing")
AT_MOST, ABOVE, IN, NOT_IN, IS_MISSING, IS_PRESENT = range(len(OPERATORS))

STOP_REASONS = (
    "pure",
    "too few rows",
    "max_depth",
    "no split",
    "min_improvement",
    "not significant",
    "max_leaves",
    "too many branches for max_leaves",
    "cp",
    "holdout",
    "pruned by hand",
)
NONE = -1  # in any array of positions or codes
_SAME_FIGURE = 1e-9  # relative: the order of a sum moves a figure by less


def stop_code(reason: str) -> int:
    """A reason's code in `Tree.stop`."""
    return STOP_REASONS.index(reason)


@dataclass
class Tree(Figures):
    """One entry a node, depth first. NaN, None and `NONE` mean "does not apply".

    Attributes:
        p_value, p_adjusted: The test of the node's split, before and after its corrections.
        stop: Why the node is a leaf, as a position in `STOP_REASONS`.
        forced: The user chose this split's column.
        interaction: Position in `model.features` of the column that this split was tested with.
        feature: Position in `model.features` of the column that the branch into the node tests.
        operator: Position in `OPERATORS`.
        threshold: The branch's cut, if a float holds it.
        operand: A list of levels, or the text of a cut that no float holds.
        missing: Missing values take this branch.
        reversed: A refit found the split's branches to differ the other way. Default: none.
        origin: While a fit lasts, the node's position among those that it grew.
    """

    model: Model
    depth: Array
    p_value: Array
    p_adjusted: Array
    stop: Array
    forced: Array
    interaction: Array
    feature: Array
    operator: Array
    threshold: Array
    operand: Array
    missing: Array
    reversed: Array = None  # type: ignore[assignment]
    origin: Array = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.reversed is None:
            self.reversed = np.zeros(len(self), bool)
        if self.origin is None:
            self.origin = np.full(len(self), NONE)

    @property
    def target(self) -> Target:
        return self.model.target

    @cached_property
    def by_parent(self) -> Array:
        """Every node but the root, with siblings side by side."""
        return np.argsort(self.parent[1:], kind="stable") + 1

    @cached_property
    def child_starts(self) -> Array:
        """Where each node's children start in `by_parent`."""
        return offsets(self.branches)

    @cached_property
    def split_feature(self) -> Array:
        """Position in `model.features` of the column that each node splits."""
        split = np.full(len(self), NONE)
        split[self.parent[1:]] = self.feature[1:]
        return split

    @cached_property
    def end(self) -> Array:
        """Node i's subtree is the nodes from i up to, but not including, `end[i]`."""
        is_split = ~self.is_leaf
        child_ends = self.child_starts[1:]
        last = np.arange(len(self))
        last[is_split] = self.by_parent[child_ends[is_split] - 1]
        # A subtree ends at its last child's last child, and so on. Each pass doubles the distance
        # covered (pointer jumping), and a leaf points at itself.
        while not self.is_leaf[last].all():
            last = last[last]
        return last + 1

    @property
    def loss_saved(self) -> Array:
        """The loss that each split saves, per row of the whole tree."""
        return np.nan_to_num(self.gain * self.share)

    def beside(self, old: "Tree") -> "Tree":
        """This refit of the `old` tree, in the form in which the two are compared."""
        return replace(self, value=self.target.summary.judged_values(old, self))

    def has_figures_of(self, other: "Tree") -> bool:
        """Whether two trees of one shape seem to have been measured on the same rows."""

        def figures(tree: Tree) -> Array:
            return np.c_[tree.n, tree.target.summary.node_values(tree)]

        return np.allclose(figures(self), figures(other), rtol=_SAME_FIGURE, atol=0)

    @cached_property
    def listed_levels(self) -> dict[str, set[Any]]:
        """The levels of each column that some branch lists."""
        listed: dict[str, set[Any]] = {}
        lists_levels = (self.operator == IN) | (self.operator == NOT_IN)
        for node in np.flatnonzero(lists_levels).tolist():
            name = self.model.features[self.feature[node]].name
            listed.setdefault(name, set()).update(self.operand[node])
        return listed

    def reporting_on(self, positive: Any) -> "Tree":
        """The tree with the class that the user named, if any, as the one to report on."""
        return replace(self, model=self.model.reporting_on(positive))

    def predicting(self, quantile: Any) -> "Tree":
        """The tree with the quantile that the user named, if any, as what it predicts."""
        if quantile is None:
            return self
        target, value = self.target.predicting(self, quantile)
        return replace(self, model=replace(self.model, target=target), value=value)

    def children(self, node: int) -> list[int]:
        return self.by_parent[self.child_starts[node] : self.child_starts[node + 1]].tolist()

    def path(self, node: int) -> list[int]:
        """The nodes whose branches lead from the root to `node`, the root left out."""
        path = []
        while node > 0:
            path.append(node)
            node = int(self.parent[node])
        return path[::-1]

    def find(self, node: Any) -> int:
        """A node number that the user gave, checked."""
        is_integer = isinstance(node, int | np.integer) and not isinstance(node, bool)
        if not is_integer or not 0 <= node < len(self):
            raise OptionError(
                f"There is no node {node!r}. Give a number from the tree's `node` column, "
                f"0 to {len(self) - 1}."
            )
        return int(node)

    def subtree_sums(self, values: Array) -> Array:
        """The sum of whole numbers over each node's subtree."""
        sum_before = offsets(values)
        return sum_before[self.end] - sum_before[:-1]

    def take(self, nodes: Array) -> "Tree":
        """These nodes, numbered from 0. Each one's parent must be among them, but the first's."""
        arrays = {name: getattr(self, name)[nodes] for name in ARRAYS}
        new_number = np.full(len(self) + 1, NONE)  # the extra entry maps `NONE` to itself
        new_number[nodes] = np.arange(len(nodes))
        arrays["parent"] = new_number[arrays["parent"]]
        kind_figures = {name: figure[nodes] for name, figure in self.kind_figures.items()}
        return replace(self, kind_figures=kind_figures, **arrays)

    def collapse(self, chosen: Array, reason: str | Array) -> "Tree":
        """The tree with the chosen nodes made leaves, and all below them removed.

        Args:
            chosen: A mask of the nodes.
            reason: One of `STOP_REASONS`, or a stop code for every node.
        """
        chosen = chosen & ~self.is_leaf
        if not chosen.any():
            return self
        stop_codes = stop_code(reason) if isinstance(reason, str) else reason
        stop = np.where(chosen, stop_codes, self.stop)
        remaining = np.flatnonzero(~self._is_below(np.flatnonzero(chosen)))
        tree = replace(self, stop=stop).take(remaining)
        is_new_leaf = chosen[remaining]
        tree.gain[is_new_leaf] = np.nan
        tree.p_value[is_new_leaf] = np.nan
        tree.p_adjusted[is_new_leaf] = np.nan
        tree.forced[is_new_leaf] = False
        tree.interaction[is_new_leaf] = NONE
        tree.reversed[is_new_leaf] = False
        return tree

    def _is_below(self, nodes: Array) -> Array:
        """A mask of the descendants of these nodes.

        Node i's are the run from i + 1 to `end[i]`, so a running sum counts the runs that are open.
        """
        runs_opened = np.bincount(nodes + 1, minlength=len(self) + 1)
        runs_closed = np.bincount(self.end[nodes], minlength=len(self) + 1)
        return (runs_opened - runs_closed).cumsum()[:-1] != 0


# The fields that are arrays with an entry for each node.
ARRAYS = tuple(field.name for field in fields(Tree) if field.name not in ("model", "kind_figures"))


def tiers(depth: Array) -> list[Array]:
    """The nodes at each depth, from the top down."""
    order = np.argsort(depth, kind="stable")
    tier_starts = np.flatnonzero(np.diff(depth[order])) + 1
    return np.split(order, tier_starts)
