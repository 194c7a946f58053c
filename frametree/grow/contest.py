"""Pick the column that splits each node, and name those that came close at the root.

Usually the search's own winner stands. But where rows repeat units, columns compete on a test by
units, which takes another pass over the rows. That test only ever lowers a score. So the leaders
are tested, and then whichever lead after that, until the lead is held by a split that was tested.
"""

from typing import NamedTuple

import numpy as np

from frametree.engines.rows import Rows
from frametree.grow.corrections import adjusted_p_values, evidence_needed, significance_level
from frametree.grow.grown import RunnersUp
from frametree.grow.unit_evidence import lower_by_units
from frametree.nodes.tree import NONE
from frametree.prepare.plan import Plan
from frametree.prepare.units import unit_feature
from frametree.runtime.primitives import Array
from frametree.search.best import best_splits, each_column
from frametree.search.params import BY_P_VALUE, SearchParams
from frametree.search.splits import Frontier, Splits

NEAR_TIE = 0.1  # a column nearly ties if it falls short of the best score by at most this share

_NEAR_TIE_SHARE = 0.999 - NEAR_TIE  # of the best score, with a margin for rounding
_NAMING_HANDICAP = 4  # a split that names units needs this many times the score of another
_ROWS_BY_SPLITS = 2**16  # in one tally, which therefore tests all the columns of a small table


class Winners(NamedTuple):
    """Each node's split, in a slot for each node; and the root's runners-up, if asked for."""

    splits: Splits
    runners_up: RunnersUp = RunnersUp()


def winners(
    rows: Rows, plan: Plan, params: SearchParams, frontier: Frontier, with_runners_up: bool = False
) -> Winners:
    """The winning split of each node. `with_runners_up` is for a frontier of the root alone."""
    needs_each_column = params.adjust and (plan.has_units or with_runners_up)
    if not needs_each_column:
        return Winners(best_splits(rows, params, frontier))

    names = [feature.name for feature in plan.model.features]
    best_by_rows = None
    if plan.has_units:  # any column may win, once the leaders' scores are lowered
        splits = each_column(rows, params, frontier)
        if with_runners_up and _is_significant_at_root(plan, splits.evidence.max(), frontier.n):
            best_by_rows = names[splits.evidence.round(6).argmax()]  # rounding must not break a tie
        tolerance = NEAR_TIE if with_runners_up else 0
        _test_contenders(rows, plan, params, frontier, splits, tolerance)
    else:
        splits = each_column(rows, params, frontier, share_of_best=_NEAR_TIE_SHARE)

    scores = splits.score.reshape(frontier.allowed.shape)
    columns = _leaders(splits, scores, tolerance=0).argmax(axis=1)  # the earlier one wins a tie
    slots = np.ravel_multi_index((np.arange(len(scores)), columns), scores.shape)
    close = np.flatnonzero(near_ties(splits.score)).tolist() if with_runners_up else []
    runners_up = RunnersUp(tuple(names[column] for column in close), best_by_rows)
    return Winners(splits.take(slots), runners_up)


def _is_significant_at_root(plan: Plan, evidence: Array, n: Array) -> bool:
    p_adjusted = adjusted_p_values(plan, evidence, len(plan.model.features), n, depth=0)
    return bool(p_adjusted[0] <= significance_level(plan.model.options))


def standings(rows: Rows, plan: Plan, params: SearchParams, frontier: Frontier) -> Splits:
    """Every column's best split of each node, scored as in the contest. See `each_column`."""
    splits = each_column(rows, params, frontier)
    if plan.has_units and params.adjust:
        _test_contenders(rows, plan, params, frontier, splits, tolerance=np.inf)
    return splits


def near_ties(scores: Array, tolerance: float = NEAR_TIE) -> Array:
    """Whether each of one node's scores is close to the best. The best alone is no near tie."""
    best = scores.max(initial=-np.inf)
    is_close: Array = (scores > -np.inf) & (scores >= best - (tolerance + 1e-9) * abs(best))
    return is_close if is_close.sum() > 1 else np.zeros_like(is_close)


def _leaders(splits: Splits, scores: Array, tolerance: float) -> Array:
    """Whether each score ties with its node's best, or falls short by at most this share of it.

    `scores` is `splits.score` in the shape (nodes, columns), which is that of the result.
    """
    best_slots = np.ravel_multi_index((np.arange(len(scores)), scores.argmax(axis=1)), scores.shape)
    best = splits.score[best_slots]
    # Clipped, so that an infinite tolerance or score does not make NaN.
    margin = tolerance * np.abs(best).clip(1e-300, 1e300) if tolerance else 0
    least = best - margin - splits.tie[best_slots]
    is_leader: Array = scores >= least[:, None]
    return is_leader


def _test_contenders(
    rows: Rows,
    plan: Plan,
    params: SearchParams,
    frontier: Frontier,
    splits: Splits,
    tolerance: float,
) -> None:
    """Test the best splits by units, until all within `tolerance` of the lead have been tested.

    `splits` has a slot for each node and column, and its scores are lowered in place.
    """
    shape = frontier.allowed.shape
    scores = splits.score.reshape(shape)  # a view, so it follows the changes
    is_untested = splits.has_split.reshape(shape)
    needed = evidence_needed(plan, frontier.n)

    unit_column = unit_feature(plan.model)
    if unit_column != NONE:
        # A split that names units speaks only of those, so their rows count. As it says nothing
        # of other units, it gives way to a significant split that explains a fair part as much.
        is_untested[:, unit_column] = False
        if params.select == BY_P_VALUE:
            handicapped = np.maximum(scores[:, unit_column] / _NAMING_HANDICAP, needed)
            scores[:, unit_column] = np.minimum(scores[:, unit_column], handicapped)

    while True:
        is_contender = is_untested & _leaders(splits, scores, tolerance)
        nodes = np.flatnonzero(is_contender.any(axis=1))
        if not len(nodes):
            return
        # Each of these nodes has as many of its best untested splits tested as one tally can hold.
        splits_a_node = max(_ROWS_BY_SPLITS // frontier.n[nodes].sum(), 1)
        untested_scores = np.where(is_untested[nodes], scores[nodes], -np.inf)
        columns = np.argsort(-untested_scores, axis=1, kind="stable")[:, :splits_a_node]
        slots = np.ravel_multi_index((nodes[:, None], columns), shape)
        is_due = is_untested.flat[slots]
        lower_by_units(rows, params, frontier.take(nodes), splits, slots, is_due, needed[nodes])
        is_untested.flat[slots] = False
