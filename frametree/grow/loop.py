"""Grow a tree a level at a time, so that one pass over the rows serves many nodes.

At each level:

1. Nodes that need no search, such as pure ones, are given their reason to stop.
2. An engine whose rows are on disk may move some nodes' rows into memory, and finish them there.
3. Each other node's best split is found and judged, and its rows are divided among its children.

Growth makes every split that may be kept. Pruning decides which are.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from frametree.engines.rows import Division, Rows
from frametree.grow.contest import winners
from frametree.grow.corrections import NO_LOOK_AHEAD, LookAhead, least_rows, search_params
from frametree.grow.grown import Grown
from frametree.grow.monotone import NO_LIMITS, limits_beneath, with_limits
from frametree.grow.progress import rows_done
from frametree.grow.verdict import Verdict, judge
from frametree.nodes import partition as p
from frametree.nodes.partition import SplitTable
from frametree.nodes.tree import NONE, stop_code
from frametree.prepare.plan import Plan
from frametree.runtime.primitives import Array
from frametree.search.params import ONE_VS_REST, SearchParams
from frametree.search.splits import Frontier, Splits
from frametree.targets.cells import N, W

_LEAST_SHARE_OF_PRICE = 0.3  # growth stops beneath a split that saves less of a leaf's price


class Start(NamedTuple):
    """Where in the whole tree growth begins. The default is the root.

    Attributes:
        first: The column that this node must split, or `NONE`.
        node: Its number in `Rows`.
        split: A split of column `first` to make without searching.
        limits: Shape (1, 2). The least and greatest value that monotone splits above leave to it.
    """

    depth: int = 0
    look_ahead: LookAhead = NO_LOOK_AHEAD
    first: int = NONE
    node: int = 0
    split: Splits | None = None
    limits: Array = NO_LIMITS


@dataclass
class _Level:
    """The nodes of one depth, and what they inherit from above.

    Attributes:
        limits: Shape (nodes, 2). The least and greatest value that monotone splits leave to each.
        fewest_leaves: Shape (nodes,). The leaves of the smallest tree that holds the node.
        parent_saving: Shape (nodes,). The loss that the parent's split saves for each leaf that it
            adds, or NaN if that is not known.
        leaf_savings: That saving, once for each leaf that a significant split has added so far.
        first, split: As in `Start`, for the first level only.
    """

    depth: int
    grown: Grown
    look_ahead: LookAhead
    limits: Array
    fewest_leaves: Array
    parent_saving: Array
    leaf_savings: Array
    first: int = NONE
    split: Splits | None = None

    def take(self, positions: Array) -> "_Level":
        return replace(
            self,
            grown=self.grown.take(positions),
            look_ahead=self.look_ahead.take(positions),
            limits=self.limits[positions],
            fewest_leaves=self.fewest_leaves[positions],
            parent_saving=self.parent_saving[positions],
        )


def grow(rows: Rows, plan: Plan, start: Start) -> Grown:
    """The node at `start`, and all that grow beneath it."""
    numbers = np.array([start.node])
    top = _Level(
        depth=start.depth,
        grown=Grown.unsplit(numbers, np.array([NONE]), start.depth, *rows.settled(numbers)),
        look_ahead=start.look_ahead,
        limits=start.limits,
        fewest_leaves=np.ones(1, int),
        parent_saving=np.full(1, np.nan),
        leaf_savings=np.empty(0),
        first=start.first,
        split=start.split,
    )
    grown = _grow_from(rows, plan, top)
    return _as_scored_at_root(rows, grown) if rows.scores.are_relative else grown


def _as_scored_at_root(rows: Rows, grown: Grown) -> Grown:
    """The nodes with sums that add up, as relative scores do only against one norm."""
    rows.rescore(np.array([0]))
    centres = rows.scores.blank_centres(len(grown.numbers))
    return grown._replace(centres=centres, node_sums=rows.summarise(grown.numbers, centres))


def _grow_from(rows: Rows, plan: Plan, top: _Level) -> Grown:
    """The nodes of `top`, and then all that grow beneath them."""
    parts: list[Grown] = []
    node_count = 0
    level: _Level | None = top
    while level:
        level_start = node_count  # the position of the level's first node, among all the nodes
        parts.append(level.grown)
        node_count += len(level.grown.parent)
        open_nodes = _open_nodes(plan, level)
        if rows.scores.are_relative and level is not top and len(open_nodes):
            _score_afresh(rows, level.grown, open_nodes)
            open_nodes = _open_nodes(plan, level)  # some may turn out to be pure
        done = rows_done(plan, level.depth, level.grown.node_sums.cells[open_nodes, N])
        rows.workers.report(f"depth {level.depth}", done, plan.n)

        for moved, subtrees in _finish_in_memory(rows, plan, level, open_nodes):
            # The subtrees' roots take their nodes' places, and their other nodes follow this level.
            for field, finished in zip(level.grown.arrays, subtrees.arrays, strict=True):
                field[moved] = finished[: len(moved)]
            below = subtrees.take(slice(len(moved), None))
            positions = np.append(level_start + moved, node_count + np.arange(len(below.parent)))
            parts.append(below._replace(parent=positions[below.parent]))
            node_count += len(below.parent)
            open_nodes = np.setdiff1d(open_nodes, moved)
        if not len(open_nodes):
            break
        level = _split_level(rows, plan, level, open_nodes, level_start)
    return Grown.concatenated(parts)


def _score_afresh(rows: Rows, grown: Grown, positions: Array) -> None:
    """Score these nodes against their own norms, in place of their parents'."""
    grown.centres[positions], node_sums = rows.settled(grown.numbers[positions])
    for old, new in zip(grown.node_sums, node_sums, strict=True):
        old[positions] = new


def _finish_in_memory(
    rows: Rows, plan: Plan, level: _Level, open_nodes: Array
) -> list[tuple[Array, Grown]]:
    """Let the engine finish some open nodes in memory, in bundles.

    Returns each bundle's positions in the level, and its subtrees with their roots first.
    """
    is_tallied_again = plan.has_units or plan.target.summary.takes_group_by  # see `completing`
    if not len(open_nodes) or is_tallied_again:
        return []

    def finish(in_memory: Rows, bundle: Array) -> Grown:
        top = level.take(open_nodes[bundle])
        top.grown = top.grown._replace(numbers=np.arange(len(bundle)))
        return _grow_from(in_memory, plan, top)

    numbers = level.grown.numbers[open_nodes]
    n = level.grown.node_sums.cells[open_nodes, N]
    levels_left = (plan.model.options.max_depth or math.inf) - level.depth
    # The price of a leaf depends on all the nodes, so with one they must be grown together.
    finished = rows.finish_apart(numbers, n, levels_left, finish, together=_prices_leaves(plan))
    return [(open_nodes[bundle], subtrees) for bundle, subtrees in finished]


def _prices_leaves(plan: Plan) -> bool:
    """Whether significant splits compete for a limited number of leaves."""
    return plan.model.options.max_leaves is not None and plan.model.options.max_p is not None


def _open_nodes(plan: Plan, level: _Level) -> Array:
    """Give a stop reason to the nodes that need no search, and return the others' positions."""
    options = plan.model.options
    grown = level.grown
    stop = grown.stop
    # Later reasons outrank earlier ones.
    if options.max_leaves is not None:
        stop[level.fewest_leaves > options.max_leaves] = stop_code("max_leaves")
    if _prices_leaves(plan) and len(level.leaf_savings) >= options.max_leaves:
        # The cap is already spoken for, so a new leaf must save more than the last one within it:
        # its *price*. A split that saves much less is seldom kept for what lies beneath it.
        price = np.sort(level.leaf_savings)[-options.max_leaves]
        stop[level.parent_saving < _LEAST_SHARE_OF_PRICE * price] = stop_code("max_leaves")
    if not plan.model.features:
        stop[:] = stop_code("no split")
    if options.max_depth is not None and level.depth >= options.max_depth:
        stop[:] = stop_code("max_depth")
    stop[grown.node_sums.cells[:, N] < 2 * least_rows(plan)] = stop_code("too few rows")
    stop[plan.target.scores.is_pure(grown.centres, grown.node_sums)] = stop_code("pure")
    return np.flatnonzero(stop == NONE)


def _split_level(
    rows: Rows, plan: Plan, level: _Level, open_nodes: Array, level_start: int
) -> _Level | None:
    """Fill in the split or stop reason of the open nodes, and return their children, if any."""
    grown = level.grown
    node_sums = grown.node_sums.take(open_nodes)
    frontier = Frontier.of(
        rows, grown.numbers[open_nodes], grown.centres[open_nodes], node_sums, only=level.first
    )
    frontier = with_limits(plan.target, frontier, level.limits[open_nodes], node_sums)
    params = search_params(plan, level.depth)
    splits = level.split
    if splits is None:
        # The first split earns most of the credit, so its rivals are named.
        is_root = level.depth == 0
        splits, grown.runners_up[0] = winners(rows, plan, params, frontier, with_runners_up=is_root)

    look_ahead = level.look_ahead.take(open_nodes)
    is_forced = level.first != NONE
    verdict = judge(rows, plan, frontier, splits, level.depth, look_ahead, is_forced)
    grown.stop[open_nodes] = verdict.stop
    grown.p_adjusted[open_nodes] = verdict.p_adjusted
    grown.partner[open_nodes] = verdict.partner
    splitting = np.flatnonzero(verdict.stop == NONE)
    if not len(splitting):
        return None

    parents = open_nodes[splitting]
    verdict = verdict.take(splitting)
    frontier = frontier.take(splitting)
    table = verdict.splits.table
    has_levels = table.tests[:, p.FIRST_LEVEL] < table.tests[:, p.END_LEVEL]
    for i in np.flatnonzero(has_levels).tolist():
        grown.levels[parents[i]] = _listed_levels(params, table, i)
    division = rows.divide(frontier.nodes, table, frontier.centres)
    grown.tests[parents] = table.tests
    grown.gaps[parents] = division.gaps
    return _children(rows, plan, level, parents, level_start, frontier.centres, verdict, division)


def _children(
    rows: Rows,
    plan: Plan,
    level: _Level,
    parents: Array,
    level_start: int,
    parent_centres: Array,
    verdict: Verdict,
    division: Division,
) -> _Level:
    """The next level. `verdict` and `division` are of the splits at `parents` in this one."""
    tests = verdict.splits.table.tests
    branches = tests[:, p.BRANCHES]
    split_of_child = np.arange(len(parents)).repeat(branches)
    centres, node_sums = plan.target.scores.settle(
        rows.summarise, division.children, parent_centres[split_of_child], division.node_sums
    )
    parent_positions = level_start + parents[split_of_child]

    added_leaves = branches - 1
    saving = verdict.splits.gain * level.grown.node_sums.cells[parents, W] / added_leaves
    saving[verdict.partner != NONE] = np.nan  # a pair makes its saving one level down
    is_significant = verdict.look_ahead.column == NONE
    sets_price = is_significant & (saving > 0)
    new_savings = saving[sets_price].repeat(added_leaves[sets_price])

    depth = level.depth + 1
    return _Level(
        depth=depth,
        grown=Grown.unsplit(division.children, parent_positions, depth, centres, node_sums),
        look_ahead=verdict.look_ahead.take(split_of_child),
        limits=limits_beneath(plan.model, level.limits[parents], tests, centres, node_sums),
        fewest_leaves=(level.fewest_leaves[parents] + added_leaves)[split_of_child],
        parent_saving=saving[split_of_child],
        leaf_savings=np.append(level.leaf_savings, new_savings),
    )


def _listed_levels(
    params: SearchParams, table: SplitTable, split: int
) -> tuple[list[int], list[int]]:
    """The level codes that a split by level names, and the branch of each.

    A "one_vs_rest" split, or one with too many levels to list, names only those of branch 0. Its
    test in `table` is changed to send any other level to branch 1.
    """
    test = table.tests[split]
    codes = table.levels[test[p.FIRST_LEVEL] : test[p.END_LEVEL]]
    branch = table.branch[test[p.FIRST_LEVEL] : test[p.END_LEVEL]]
    is_one_vs_rest = params.categorical == ONE_VS_REST
    if not is_one_vs_rest and len(codes) <= 2 * params.most_listed:
        return codes.tolist(), branch.tolist()

    in_first, in_second = np.bincount(branch, minlength=2)
    if not is_one_vs_rest and (0 < in_second < in_first or not in_first):
        branch[:] = 1 - branch  # the shorter list comes first, unless it is empty
        if test[p.ON_MISSING] != NONE:
            test[p.ON_MISSING] = 1 - test[p.ON_MISSING]
    test[p.ON_OTHER] = 1
    if not branch.any():  # branch 1 has only missing values, so no level needs naming
        return [], []
    is_listed = branch == 0
    return codes[is_listed].tolist(), branch[is_listed].tolist()
