"""The scores of a survival tree: each row's event, less the events expected of it in its node.

Over a branch these *log-rank scores* (Peto and Peto, 1972) sum to its observed less its expected
events, and the search treats them as it does any mean. Each time is weighted by a power of the
node's survival until then, as in Harrington and Fleming (1982). Unweighted, a row that fails at
once scores little more than one that fails soon, while one that lasts scores far below both. A test
of means then misses a small group at high risk.

Each node is scored by its own hazard, and not by the root's. Under the root's, the scores of a node
of high risk would grow with the time watched, and so with any column like a date of joining.

A `Response` has one auxiliary column, the row's *code*: twice its *step*, plus 1 for an event. Its
step is its duration's position among the times of all the rows.
"""

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.cells import Response
from frametree.targets.mean.scores import MeanScores
from frametree.targets.survival.life_table import LifeTable, sums_by_key

# The power. 0 gives the plain log-rank test, and 1 a Wilcoxon test. This one is our own choice.
_RHO = 0.5


def coded(steps: Array, events: Array) -> Array:
    """The auxiliary column, of shape (rows, 1)."""
    codes: Array = 2.0 * steps + (events == 1)  # a row that takes no part may have NaN
    return codes[:, None]


def steps_and_events(codes: Array) -> tuple[Array, Array]:
    """The inverse of `coded`, for codes of shape (rows,)."""
    whole_codes = codes.astype(np.int64)
    return whole_codes >> 1, whole_codes & 1


def _scores_by_outcome(table: LifeTable) -> Array:
    """Shape (times, 2). The score of a row that is censored then, and of one that has the event."""
    weight = np.append(1, table.survival[:-1]) ** _RHO
    expected = (weight * (table.events / table.at_risk)).cumsum()
    return np.column_stack([-expected, weight - expected])


def log_rank_scores(table: LifeTable, steps: Array, events: Array) -> Array:
    """The scores of rows that the table counts, given each one's position among its times."""
    return _scores_by_outcome(table).take(2 * steps + (events == 1), mode="clip")


class SurvivalScores(MeanScores):
    clips_outliers = False
    subtracts = False
    are_relative = True

    def codes_of(self, response: Response) -> Array:
        codes: Array = response.auxiliary[:, 0].astype(np.int32)
        return codes

    def norm_of(self, codes: Array, weight: Array | None) -> LifeTable:
        """The life table of the rows, by step."""
        distinct, (exits,) = sums_by_key(codes, weight)
        steps, events = steps_and_events(distinct)
        return LifeTable.of(steps, events * exits, exits.astype(float))

    def rescored(self, codes: Array, norm: LifeTable) -> Array:
        if not len(codes):
            return np.empty(0)
        by_code = np.empty((norm.time[-1] + 1, 2))  # only the steps that occur are filled
        by_code[norm.time] = _scores_by_outcome(norm)
        return by_code.take(codes)
