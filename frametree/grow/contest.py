"""The contest between a node's columns. Where rows repeat, they compete on a test by units."""

import itertools
from typing import NamedTuple

import numpy as np

from frametree.engines.rows import Rows, UnitTally
from frametree.grow.clustering import unit_statistics
from frametree.nodes import partition as p
from frametree.prepare.plan import Plan
from frametree.runtime.jit import fitting
from frametree.runtime.primitives import Array, clear, mix
from frametree.runtime.stretches import offsets
from frametree.search.best import best_splits, each_column
from frametree.search.evidence import SURE, cut_evidence, grouping_evidence
from frametree.search.params import BY_P_VALUE, SearchParams
from frametree.search.splits import Frontier, Splits
from frametree.targets.cells import Work, make_work
from frametree.targets.kernels import node_stats

NEAR_TIE = 0.1


class Winners(NamedTuple):
    """Each node's split.

    Attributes:
        rivals: If they were asked for, the columns that nearly tied for the one node.
        tallies: For each node whose split was tested by units, each branch's tallies.
    """

    splits: Splits
    rivals: list[str]
    tallies: dict[int, list[list[UnitTally]]]


def winners(
    rows: Rows, plan: Plan, params: SearchParams, frontier: Frontier, with_rivals: bool = False
) -> Winners:
    if not (params.adjust and (plan.has_units or with_rivals)):
        return Winners(best_splits(rows, params, frontier), [], {})
    # Units only ever lower a score, so a column needs their test only while it leads.
    splits = each_column(rows, params, frontier, 0 if plan.has_units else 0.999 - NEAR_TIE)
    first = np.arange(len(frontier.n)) * len(rows.levels)
    tested: dict[int, tuple[list[UnitTally], range]] = {}
    scores, untested = splits.score.reshape(len(first), -1), splits.found & plan.has_units
    while True:
        bar = scores.max(axis=1) - splits.tie[first + scores.argmax(axis=1)]
        leaders = first + (scores >= bar[:, None]).argmax(axis=1)
        due = leaders[untested[leaders]]
        if with_rivals and not len(due):
            due = np.flatnonzero(near_ties(splits.score) & untested)
        if not len(due):
            break
        found = _test_by_units(rows, params, frontier, splits, due)
        parts = itertools.pairwise(offsets(splits.table.tests[due, p.BRANCHES]).tolist())
        tested |= {
            slot: (found, range(*own)) for slot, own in zip(due.tolist(), parts, strict=True)
        }
        untested[due] = False
    tallies = {
        node: [[lines.only(part) for lines in tested[slot][0]] for part in tested[slot][1]]
        for node, slot in enumerate(leaders.tolist())
        if slot in tested
    }
    close = np.flatnonzero(near_ties(splits.score)).tolist() if with_rivals else []
    return Winners(splits.take(leaders), [plan.model.features[j].name for j in close], tallies)


def near_ties(scores: Array, tolerance: float = NEAR_TIE) -> Array:
    """The columns that score close to the best, if there are at least two."""
    best = scores.max(initial=-np.inf)
    close: Array = (scores > -np.inf) & (scores >= best - (tolerance + 1e-9) * abs(best))
    return close & (close.sum() > 1)


def standings(rows: Rows, plan: Plan, params: SearchParams, frontier: Frontier) -> Splits:
    """Every column's split of each node, scored as in the contest."""
    splits = each_column(rows, params, frontier)
    if plan.has_units and params.adjust and splits.found.any():
        _test_by_units(rows, params, frontier, splits, np.flatnonzero(splits.found))
    return splits


def _test_by_units(
    rows: Rows, params: SearchParams, frontier: Frontier, out: Splits, slots: Array
) -> list[UnitTally]:
    at, tests = frontier.take(slots // len(rows.levels)), out.table.tests[slots]
    tallies = rows.tally_units(at.nodes, at.centres, out.table._replace(tests=tests))
    owner, work = np.arange(len(slots)).repeat(tests[:, p.BRANCHES]), make_work(params.layout)
    found = unit_statistics(rows.target, params, at.shapes, tallies, owner)
    _lower_scores(
        params, rows.cuts, at.shapes, slots, found, np.empty(params.layout.width), work, out
    )
    return tallies


@fitting.kernel
def _lower_scores(
    params: SearchParams,
    cuts: Array,
    shapes: Array,
    slots: Array,
    found: Array,
    total: Array,
    work: Work,
    out: Splits,
) -> None:
    """Give each slot no more evidence than its `unit_statistics` leave it."""
    for i, slot in enumerate(slots):
        test, s, pools = (
            out.table.tests[slot],
            min(found[i, 0], out.statistic[slot]),
            int(out.pools[slot]),
        )
        clear(total)
        for branch in range(test[p.BRANCHES]):
            mix(total, total, 1.0, out.cells[test[p.FIRST_LEVEL] + branch])
        node = node_stats(params.layout, total, shapes[i], work)
        if pools:
            share = min(1 / found[i, 2], s / max(out.statistic[slot], 1e-300))
            s_pools = out.pools_statistic[slot] * share
            evidence = grouping_evidence(params, node, s, test[p.BRANCHES], s_pools, pools)
        else:
            evidence = cut_evidence(params, node, s, cuts[test[p.COLUMN]], test[p.ON_MISSING] >= 0)
        out.evidence[slot] = min(evidence, out.evidence[slot])
        if params.select == BY_P_VALUE and evidence <= SURE:
            out.score[slot] = out.evidence[slot]
