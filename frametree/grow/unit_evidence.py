"""Lower the evidence of candidate splits, where the rows repeat units.

A split's sums are divided by its design effect, as if the node had that many times fewer rows, and
it is tested as usual. It also gets a second test, on the units' means alone. It keeps the larger of
the two statistics, and never more than its rows gave it. `design_effects` explains both.
"""

import math
from typing import NamedTuple

import numpy as np

from frametree.engines.rows import Rows
from frametree.grow.design_effects import DesignEffects
from frametree.nodes import partition as p
from frametree.runtime.jit import machine_code
from frametree.runtime.primitives import Array, add_scaled, clear
from frametree.runtime.stretches import stretches
from frametree.search.evidence import cut_evidence, grouping_evidence, split_statistic
from frametree.search.params import BY_P_VALUE, SearchParams
from frametree.search.splits import Frontier, Splits
from frametree.targets.cells import WHOLE, ZERO, Work, make_work
from frametree.targets.kernels import groups_gain, node_stats

# The second test pays for being a second try. This much off a chi-square about doubles its p-value.
_SECOND_TRY = 2 * math.log(2)


class _Retests(NamedTuple):
    """The splits to test again. Each array has a row for each split.

    Attributes:
        slots: The split's slot.
        shapes: Its node's `NodeStats.shape`.
        effects: Its design effect.
        between_units: Its chi-square from the units' means, less the price of a second try.
        needed: The evidence that would make it significant.
    """

    slots: Array
    shapes: Array
    effects: Array
    between_units: Array
    needed: Array


def lower_by_units(
    rows: Rows,
    params: SearchParams,
    frontier: Frontier,
    splits: Splits,
    slots: Array,
    is_due: Array,
    needed: Array,
) -> None:
    """Lower, in `splits`, the evidence of those `slots` that are due a test by units.

    `slots` and `is_due` have shape (nodes, splits of each). `needed`, of shape (nodes,), is the
    evidence that is significant. A split that keeps that much also keeps its score. So among
    significant splits the one that explains most wins, and not the one that most cuts across units.

    With both `groups` and `time` there are two tallies. The one that leaves less evidence counts.
    """
    tests = splits.table.tests[slots.ravel()]
    tests[~is_due.ravel(), p.BRANCHES] = 0  # the tally passes over these
    tallies = rows.tally_units(frontier.nodes, frontier.centres, splits.table._replace(tests=tests))
    squared_weights = splits.cells[:, params.layout.w2]
    squared_weight_off = _sum_split_off(tests, squared_weights).reshape(slots.shape)
    # Divided sums are not whole numbers, so their logarithms cannot be looked up.
    work = make_work(params.layout, tests[:, p.BRANCHES].max())._replace(x_log_x=np.empty(0))
    total = np.empty(params.layout.width)
    for tally in tallies:
        design = DesignEffects(rows.scores, tally)
        effects = design.of_splits(squared_weight_off)
        is_lowered = is_due & (effects > 1)
        if not is_lowered.any():
            continue
        node, _ = np.nonzero(is_lowered)
        retests = _Retests(
            slots=slots[is_lowered],
            shapes=frontier.shapes[node],
            effects=effects[is_lowered],
            between_units=design.between_units()[is_lowered] - _SECOND_TRY,
            needed=needed[node],
        )
        _retest(params, rows.cuts, retests, total, work, splits)


def _sum_split_off(tests: Array, amounts: Array) -> Array:
    """For each test, the sum of an amount over the branches that count as split off: 1, 3, 5, ...

    `amounts` has an entry for each line of `Splits.cells`.
    """
    counts = tests[:, p.BRANCHES] // 2
    test = np.arange(len(tests)).repeat(counts)
    branch = 1 + 2 * stretches(np.zeros_like(counts), counts)
    return np.bincount(test, amounts[tests[test, p.FIRST_LEVEL] + branch], len(tests))


@machine_code.kernel
def _retest(
    params: SearchParams, cuts: Array, retests: _Retests, total: Array, work: Work, splits: Splits
) -> None:
    """Test each split on its divided sums. `cuts` is `Rows.cuts`, and `total` a scratch cell."""
    layout = params.layout
    zero = work.cells[ZERO]
    for i in range(len(retests.slots)):
        slot = retests.slots[i]
        shape = retests.shapes[i]
        test = splits.table.tests[slot]
        branches = test[p.BRANCHES]

        shrinkage = 1 / retests.effects[i]
        shrunk_groups = work.groups[:branches]
        shrunk_total = work.cells[WHOLE]
        clear(total)
        for branch in range(branches):
            cell = splits.cells[test[p.FIRST_LEVEL] + branch]
            add_scaled(total, total, 1.0, cell)
            add_scaled(shrunk_groups[branch], zero, shrinkage, cell)
        add_scaled(shrunk_total, zero, shrinkage, total)
        shrunk_node = node_stats(layout, shrunk_total, shape, work)
        shrunk_gain = groups_gain(layout, shrunk_node, shrunk_groups, work)

        by_design_effect = split_statistic(params, shrunk_node, shrunk_groups, shrunk_gain, work)
        by_rows = splits.statistic[slot]
        statistic = min(max(by_design_effect, retests.between_units[i]), by_rows)

        # The search still tried as many splits as the rows allow, so it is the whole node's sums
        # that the correction reads.
        node = node_stats(layout, total, shape, work)
        pools = int(splits.pools[slot])
        if pools:
            # The test of all the pools apart is taken to lose the same share as the grouping's.
            pools_statistic = splits.pools_statistic[slot] * statistic / max(by_rows, 1e-300)
            evidence = grouping_evidence(params, node, statistic, branches, pools_statistic, pools)
        else:
            has_missing = test[p.ON_MISSING] >= 0
            evidence = cut_evidence(params, node, statistic, cuts[test[p.COLUMN]], has_missing)
        splits.evidence[slot] = min(evidence, splits.evidence[slot])
        if params.select == BY_P_VALUE and evidence <= retests.needed[i]:
            splits.score[slot] = splits.evidence[slot]
