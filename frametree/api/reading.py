"""Read a tree as tables."""

from typing import Any

from frametree.analysis.equations import equations
from frametree.analysis.importance import importances
from frametree.analysis.rules import segment_sql, segments
from frametree.analysis.tables import fraction, with_weighted_by
from frametree.api.signatures import Lazy, Table
from frametree.errors import TreeError
from frametree.frames.frame import library_of
from frametree.frames.output import to_library
from frametree.grow.contest import NEAR_TIE
from frametree.nodes.reading import is_node_table, read_tree


def rules(
    tree: Table | Lazy,
    *,
    positive: Any = None,
    confidence: float = 0.95,
    dialect: str | None = None,
) -> Table:
    """A row for each leaf: the rule that leads to it, its size, and what it predicts.

    Intervals from the training rows are too narrow, as those rows chose the splits. For honest
    ones, `refit` the tree on other rows first. Rows that then fit no branch of a node get a row
    of their own, with that node's number and a rule that starts "other:".

    Args:
        tree: A node table.
        positive: The class whose rate is reported. Default: the tree's own.
        confidence: The coverage of the intervals.
        dialect: Add a column `where`, with each rule in this dialect of SQL. See `to_sql`.

    Returns:
        `node`, `rule`, `n`, `share` and `prediction`. For numbers, `ci_low` and `ci_high` follow:
        Student's interval for the mean; and then any `quantiles`, such as `q90`.
        For classes: `positive`, its rows (`events`) and `rate`,
        Wilson's interval `ci_low` to `ci_high`, the `lift` over the whole tree's rate, and
        `event_share`, the segment's share of all events. `weighted_by` names any weights.
        A rate has the like, and its `exposure` or `trials`. An effect has `n_control`,
        `n_treated`, `control`, `treated`, `effect`, `ci_low` and `ci_high`. A best arm has
        `is_clear`, its `benefit` with `ci_low` and `ci_high`, and each arm's `n_<arm>`,
        `mean_<arm>`, `effect_<arm>`, `ci_low_<arm>` and `ci_high_<arm>`. A survival tree has
        `risk` and its interval, `events`, `hazard_ratio`, `median_duration` and `at_risk`.
    """
    fitted = read_tree(tree).reporting_on(positive)
    columns = segments(fitted, fraction("confidence", confidence)).to_dict()
    if dialect is not None:
        columns["where"] = segment_sql(fitted, columns["node"].to_list(), dialect)
    return to_library(with_weighted_by(columns, fitted.model.options.weights), library_of(tree))


def importance(tree: Table | Lazy, data: Any = None, *, tolerance: float = NEAR_TIE) -> Table:
    """Each column's share of the loss that the tree's splits save, largest first.

    A split's credit is shared equally with the columns that nearly tied for it, so that a close
    substitute is not hidden. `fit_tree` records those of the first split, which saves the most.
    Two columns that split only as a pair, as in XOR, share what the pair saves.

    Args:
        tree: A node table.
        data: The rows that it was fitted on. With them, every split's near ties are found.
        tolerance: With `data`, what counts as a near-tie, as in `rank_splits`. Without it, 0
            ignores those that the fit recorded.

    Returns:
        `feature`; `importance`, which adds up to 1 unless nothing is saved; and the `gain` (per
        row of the whole tree) and number of the column's own `splits`; and in `near_ties`,
        the splits that it narrowly lost.
    """
    if is_node_table(data) and not is_node_table(tree):
        raise TreeError("The arguments are swapped. Pass the tree first and the data second.")
    columns = importances(read_tree(tree), data, fraction("tolerance", tolerance))
    return to_library(columns, library_of(tree))


def coefficients(tree: Table | Lazy) -> Table:
    """Each leaf's equation. A leaf of an ordinary regression tree has only an intercept.

    Args:
        tree: A node table with a numeric target.

    Returns:
        `node`, `term` ("intercept", then each regressor), `estimate` and `std_error`. The error
        takes the splits as given, and is null where a leaf's rows cannot determine it.
    """
    return to_library(equations(read_tree(tree)), library_of(tree))
