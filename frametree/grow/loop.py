"""Grow a tree level by level."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from frametree.grow.interactions import try_pairs
from frametree.grow.moments import is_pure, search_frame, settle
from frametree.grow.standards import LOOKAHEAD, corrected, make_rule, usual_p
from frametree.nodes import partition as p
from frametree.nodes.tree import NONE, stop_code
from frametree.runtime.primitives import Array
from frametree.runtime.workers import offsets
from frametree.splits.search import Frontier, Splits, best_splits
from frametree.tally.cells import ENTROPY, N
from frametree.tally.plan import Plan
from frametree.tally.rows import Rows, Summary


class Grown(NamedTuple):
    """Nodes in the order that they grew: parents before children, and siblings side by side.

    Attributes:
        tests: The split out of each node, as in `Tests`.
        levels: For a split by level, its level codes and the branch of each.
        partner: The column that the split was tested with, or `NONE`.
    """

    parent: Array
    depth: Array
    centres: Array
    sums: Array
    low: Array
    high: Array
    stop: Array
    tests: Array
    levels: Array
    gaps: Array
    p_adjusted: Array
    partner: Array

    def take(self, which: Array | slice) -> "Grown":
        return Grown(*[field[which] for field in self])


def joined(parts: list[Grown]) -> Grown:
    return Grown(*[np.concatenate(fields) for fields in zip(*parts, strict=True)])


class Start(NamedTuple):
    """Where in the whole tree growth begins.

    Attributes:
        misses: How many insignificant splits lie directly above.
        leaves: The fewest leaves of a tree that holds this node.
        first: The column that this node must split, or `NONE`.
        node: Its number in `Rows`.
        split: A split of column `first` to make without searching.
    """

    depth: int = 0
    misses: int = 0
    leaves: int = 1
    first: int = NONE
    node: int = 0
    split: Splits | None = None


@dataclass
class _Level:
    nodes: Array
    misses: Array
    leaves: Array
    grown: Grown


def grow(rows: Rows, plan: Plan, start: Start) -> Grown:
    """Every split that may be kept. Pruning decides which are."""
    root, centre = np.zeros(1, np.int64), np.zeros((1, 1 + 2 * plan.layout.terms))
    top = root + start.node
    grown = _new_nodes(
        rows, plan, top, root + NONE, start.depth, centre, rows.summarise(top, centre)
    )
    level: _Level | None = _Level(top, root + start.misses, root + start.leaves, grown)
    levels: list[Grown] = []
    count, first, split = 0, start.first, start.split
    while level:
        levels.append(level.grown)
        depth = int(level.grown.depth[0])
        rows.workers.report(f"depth {depth}", plan.n - level.grown.sums[:, N].sum(), plan.n)
        level = _split_level(rows, plan, level, depth, count, first, split)
        count, first, split = count + len(levels[-1].parent), NONE, None
    return joined(levels)


def _new_nodes(
    rows: Rows,
    plan: Plan,
    nodes: Array,
    parent: Array,
    depth: int,
    centres: Array,
    summary: Summary,
) -> Grown:
    centres, summary = settle(rows.summarise, plan.layout, nodes, centres, summary)
    count, none = len(nodes), np.full((2, len(nodes)), NONE)
    tests, gaps = np.zeros((count, 7), np.int64), np.zeros((count, 2), np.int64)
    levels, p_adjusted = np.empty(count, object), np.full(count, np.nan)
    return Grown(
        parent,
        np.full(count, depth),
        centres,
        *summary,
        none[0],
        tests,
        levels,
        gaps,
        p_adjusted,
        none[1],
    )


def _split_level(
    rows: Rows, plan: Plan, level: _Level, depth: int, offset: int, first: int, split: Splits | None
) -> _Level | None:
    """Fill in each node's split or stop reason, and return the children."""
    options, grown, rule = plan.model.options, level.grown, make_rule(plan)
    stop, summary = grown.stop, Summary(grown.sums, grown.low, grown.high)
    # Later reasons outrank earlier ones.
    if options.max_leaves is not None and options.max_p is None:
        stop[level.leaves > options.max_leaves] = stop_code("max_leaves")
    if not plan.model.features:
        stop[:] = stop_code("no split")
    if options.max_depth is not None and depth >= options.max_depth:
        stop[:] = stop_code("max_depth")
    stop[grown.sums[:, N] < 2 * rule.min_leaf] = stop_code("too few rows")
    stop[is_pure(plan.layout, grown.centres, summary)] = stop_code("pure")
    which = (stop == NONE).nonzero()[0]
    if not len(which):
        return None

    summary = Summary(*[field[which] for field in summary])
    centres, shapes = search_frame(plan.layout, grown.centres[which], summary, tails=options.adjust)
    n, misses = summary.sums[:, N].astype(np.int64), level.misses[which]
    frontier = Frontier(level.nodes[which], n, centres, shapes, np.full(len(n), first))
    splits = split or best_splits(rows, rule, frontier)

    reason = np.where(splits.found, NONE, stop_code("no split"))
    if options.min_improvement:
        improvement = n * splits.gain / (math.log(2) if plan.layout.kind == ENTROPY else 1)
        reason[splits.found & (improvement < options.min_improvement)] = stop_code(
            "min_improvement"
        )
    if options.adjust:
        columns = 1 if first != NONE else len(plan.model.features)
        p_adjusted = corrected(plan, splits.evidence, columns, n, misses)
        missed = (p_adjusted > usual_p(options)) & (reason == NONE) & (first == NONE)
        if options.max_p is not None and missed.any():
            if options.max_depth is None or depth + 2 <= options.max_depth:
                partner = try_pairs(
                    rows, plan, rule, frontier, missed & (misses == 0), splits, p_adjusted
                )
                grown.partner[which] = partner
                missed &= partner == NONE
            reason[missed & (misses >= LOOKAHEAD)] = stop_code("not significant")
        misses = (misses + 1) * missed
        grown.p_adjusted[which] = np.where(reason == NONE, p_adjusted, np.nan)
    stop[which], kept = reason, reason == NONE
    if not kept.any():
        return None

    which, tests = which[kept], splits.take(kept)
    division = rows.divide(level.nodes[which], tests, centres[kept])
    grown.tests[which], grown.gaps[which] = tests.tests, division.gaps
    _keep_levels(grown, which, splits)
    branches = tests.tests[:, p.BRANCHES]
    parent, centres = (offset + which).repeat(branches), centres[kept].repeat(branches, axis=0)
    children = _new_nodes(
        rows, plan, division.children, parent, depth + 1, centres, division.summary
    )
    leaves = level.leaves[which] + branches - 1
    return _Level(
        division.children, misses[kept].repeat(branches), leaves.repeat(branches), children
    )


def _keep_levels(grown: Grown, which: Array, splits: Splits) -> None:
    spans = grown.tests[which, p.FIRST_LEVEL :]
    sizes = spans[:, 1] - spans[:, 0]
    if sizes.any():
        starts = offsets(sizes)
        at = np.arange(starts[-1]) + (spans[:, 0] - starts[:-1]).repeat(sizes)
        codes, branch = splits.tests.levels[at].tolist(), splits.tests.branch[at].tolist()
        some = sizes.nonzero()[0]
        for node, start, end in zip(
            which[some].tolist(), starts[some].tolist(), starts[some + 1].tolist(), strict=True
        ):
            grown.levels[node] = codes[start:end], branch[start:end]
