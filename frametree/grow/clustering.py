"""Tests and sample sizes that count units, from a tally by branch and unit.

A *design effect* is how many rows are worth one independent row. docs/units.md gives the method.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from frametree.engines.rows import UnitTally
from frametree.grow.corrections import search_params
from frametree.prepare.plan import Plan
from frametree.prepare.units import MOST_BLOCKS
from frametree.runtime.jit import fitting
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets
from frametree.search.evidence import statistic
from frametree.search.params import SearchParams
from frametree.targets.base import Target
from frametree.targets.cells import N, Summary, W, Work, make_work
from frametree.targets.kernels import groups_gain, node_stats
from frametree.targets.mean import on_few

_FEWEST_BLOCKS = 10
_SURELY_ALIKE = 2.5  # standard errors of the correlation between neighbouring blocks


class Designs(NamedTuple):
    """Design effects and their degrees of freedom; and the effects if branches do not differ."""

    effect: Array
    freedom: Array
    null_effect: Array


def designs_of(target: Target, lines: UnitTally, groups: Array, test: Array) -> Designs:
    """For each test: of the differences between its parts or, if it has just one, of its mean.

    `groups` holds the cell of each part, and `test` the test that it belongs to.
    """
    w2, outcomes = target.layout.w2, target.layout.outcomes
    total = np.add.reduceat(groups, test.searchsorted(np.arange(test[-1] + 1)))
    means, overall = target.fitted(groups), target.fitted(total)
    scale = target.outcome_scale(overall) * np.ones((len(total), outcomes))
    is_split = np.bincount(test) > 1
    if lines.in_time:
        residuals = target.scores(lines.cells, means[lines.part])
        lines = _in_blocks(lines, test[lines.part], residuals * scale[test[lines.part]])
    part, n, w = lines.part, lines.cells[:, N].copy(), lines.cells[:, W].copy()
    starts, whole = np.searchsorted(part, np.arange(len(groups))), groups[:, W]
    rest, has_splits = 1 - is_split[test] * whole / total[test, W], len(groups) > len(total)
    unit, first_units = _within_tests(lines.unit, test.take(part)) if has_splits else (None, starts)

    def squared_units(sums: Array) -> Array:
        """For each test, the squares of its units' sums."""
        return np.add.reduceat(
            (sums if unit is None else np.bincount(unit, sums)) ** 2, first_units
        )

    def by_chance(sums: Array) -> Array:
        """The squares between branches that independent units with these sums would give."""
        apart = np.bincount(test, np.add.reduceat(sums * sums, starts) / whole)
        shared = is_split * squared_units(sums) / total[:, W] if has_splits else 0
        return np.maximum(apart - shared, 0)

    # The effect if each unit's rows were all alike. It stands in where nothing varies.
    most = np.maximum(by_chance(w) / np.bincount(test, rest * groups[:, w2] / whole), 1)
    least = 1e-9 * (target.squared_scores(total, overall) * scale**2).sum(axis=1) / total[:, W]

    def effect(about: Array, among: Array) -> Array:
        unbiased, of_units = np.sqrt(np.maximum(1 - w / among.take(part), 1e-9)), least * most
        scores = target.scores(lines.cells, about.take(part, axis=0))
        for sums, own in zip(scores.T, scale.T, strict=True):
            of_units += by_chance(sums / unbiased) * own**2
        squares = (target.squared_scores(groups, about) * scale[test] ** 2).sum(axis=1)
        of_rows = least + np.bincount(test, rest * squares / whole)
        return np.maximum(np.divide(of_units, of_rows, out=most.copy(), where=least > 0), 1)

    found = effect(means, whole)
    # Satterthwaite's degrees of freedom: a large unit counts for more, the more its rows agree.
    alike = np.minimum((found - 1) / np.maximum(most - 1, 1e-9), 1) * (most > 1 + 1e-9)
    variance = w * (w / n) * (1 + alike[test].take(part) * (n - 1))
    own = np.add.reduceat(variance, starts)
    freedom, shares = own**2 / np.add.reduceat(variance**2, starts) - 1, rest * own / whole
    doubt = np.bincount(test, shares**2 / np.maximum(freedom, 1e-9))
    units = np.bincount(test, own) ** 2 / squared_units(variance)
    pooled = np.minimum(np.bincount(test, shares) ** 2 / doubt, units - 1)
    return Designs(found, pooled, effect(overall[test], total[test, W]) if has_splits else found)


def _within_tests(unit: Array, test: Array) -> tuple[Array, Array]:
    """Number each pair of a test and a unit. Returns each line's number, and each test's first."""
    order = unit.argsort()
    order = order[test.astype(np.min_scalar_type(test[-1]))[order].argsort(kind="stable")]
    unit, first = unit[order], np.searchsorted(test, np.arange(test[-1] + 1))
    opens, number = np.append(True, unit[1:] != unit[:-1]), np.empty_like(order)
    opens[first] = True
    number[order] = counted = opens.cumsum() - 1
    return number, counted[first]


def _in_blocks(lines: UnitTally, test: Array, residuals: Array) -> UnitTally:
    """In each test, join neighbouring blocks of time until they are not alike, or few are left."""
    times, block = np.unique(lines.unit, return_inverse=True)
    pairs, pair = np.unique(test * len(times) + block, return_inverse=True)
    test, is_dated = pairs // len(times), times[pairs % len(times)] <= MOST_BLOCKS
    rank, count = np.arange(len(test)) - np.searchsorted(test, test), np.bincount(test, is_dated)
    sums = np.array([np.bincount(pair, own) for own in (lines.cells[:, W], *residuals.T)])
    size, width = 1, np.ones(len(count), int)
    while (is_open := count / size >= 2 * _FEWEST_BLOCKS).any():
        starts = np.flatnonzero(rank[is_dated] % size == 0)
        joined, own = np.add.reduceat(sums[:, is_dated], starts, axis=1), test[is_dated][starts]
        z, size = joined[1:] / np.sqrt(joined[0]), 2 * size
        near = np.append((z[:, 1:] * z[:, :-1]).sum(axis=0) * (own[1:] == own[:-1]), 0)
        near, squares, blocks = (
            np.bincount(own, each, len(count)) for each in (near, (z * z).sum(axis=0), None)
        )
        alike = is_open & (near * np.sqrt(blocks) > _SURELY_ALIKE * squares + 1e-300)
        width[alike] = np.where(count / size >= 2 * _FEWEST_BLOCKS, 2 * size, size)[alike]
    block = (~is_dated | (rank % width[test] == 0)).cumsum()
    return UnitTally.summed(lines.part, block[pair], lines.cells)


def unit_statistics(
    target: Target, params: SearchParams, shapes: Array, tallies: list[UnitTally], test: Array
) -> Array:
    """For each test (down): a chi-square, its degrees of freedom, and the effect if none differ."""
    work = make_work(params.layout)._replace(x_log_x=np.empty(0))
    groups, first = tallies[0].totals, offsets(np.bincount(test))
    found = np.ones((len(shapes), 3))
    found[:, 0] = np.inf
    for lines in tallies:
        effect, freedom, null_effect = designs_of(target, lines, groups, test)
        fewer = np.divide(groups, effect[test, None], order="C")
        totals, found[:, 2] = (
            np.add.reduceat(fewer, first[:-1]),
            np.maximum(found[:, 2], null_effect),
        )
        _lower_statistics(params, shapes, totals, fewer, first, freedom, work, found)
    return found


@fitting.kernel
def _lower_statistics(
    params: SearchParams,
    shapes: Array,
    totals: Array,
    groups: Array,
    first: Array,
    freedom: Array,
    work: Work,
    out: Array,
) -> None:
    for i in range(len(totals)):
        node = node_stats(params.layout, totals[i], shapes[i], work)
        own = groups[first[i] : first[i + 1]]
        s = statistic(params, node, own, groups_gain(params.layout, node, own, work), work)
        dof = max(len(own) - 1, 1) * node.dof
        out[i, 0], out[i, 1] = min(out[i, 0], s, on_few(s, dof, freedom[i])), dof


def count_units(
    tally: Callable[[Array, Array], list[UnitTally]],
    plan: Plan,
    parent: Array,
    centres: Array,
    summary: Summary,
    figures: dict[str, Any],
) -> dict[str, Any]:
    """The figures of some nodes, with the `effective` sizes and `p_value`s that units leave."""
    from scipy import special

    target, params = plan.target, search_params(plan)
    params = params._replace(adjust=not target.has_plain_test)
    with np.errstate(all="ignore"):
        centres, shapes = target.search_frame(centres, summary)
    # Siblings are tallied side by side, about their parent's centre.
    nodes = parent.argsort(kind="stable")
    tallies = tally(nodes, centres[parent[nodes].clip(0)])
    effective, p_value = figures["effective"].copy(), figures["p_value"].copy()
    for lines in tallies:
        effect, freedom, _ = designs_of(target, lines, lines.totals, np.arange(len(nodes)))
        size = figures["effective"][nodes] / effect
        # An interval from few units is wider still, as Student's t is.
        wider = special.stdtrit(freedom, 0.975) / special.stdtrit(np.maximum(size - 1, 1), 0.975)
        size = np.where(freedom > 0.5, size / np.fmax(wider, 1) ** 2, 1)
        effective[nodes] = np.minimum(effective[nodes], np.maximum(size, 1))
    above, test = np.unique(parent[nodes], return_inverse=True)
    s, dof, _ = unit_statistics(target, params, shapes[above.clip(0)], tallies, test).T
    p_value[above[1:]] = special.chdtrc(dof[1:], s[1:])
    return figures | {"effective": effective, "p_value": p_value}
