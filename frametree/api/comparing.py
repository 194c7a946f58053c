"""Set a tree's segments against other rows, and say what each row or column contributes."""

from typing import Any, Unpack

from frametree.analysis.bins import binned
from frametree.analysis.compare import against_tree, between_levels
from frametree.analysis.explain import reasons
from frametree.analysis.gains import gains_table
from frametree.analysis.scoring import tally
from frametree.analysis.tables import fraction, with_weighted_by
from frametree.api.signatures import Lazy, Table, spelt_out
from frametree.errors import OptionError
from frametree.frames.frame import library_of
from frametree.frames.output import to_library
from frametree.frames.sources import prepared_source
from frametree.grow.balancing import balanced_roles, warn_of_unmatched
from frametree.grow.fit import fit
from frametree.nodes.reading import read_tree_and_source
from frametree.options import DEFAULTS, RUNNING, Amounts, Keywords, make_options

_MOST_BINS = 8


@spelt_out()
def compare(
    data: Table | Lazy,
    tree: Any,
    *,
    by: Any = None,
    baseline: Any = None,
    positive: Any = None,
    confidence: float = 0.95,
    **amounts: Unpack[Amounts],
) -> Table:
    """The tree's segments on two sets of rows: to validate it, see drift, or explain a change.

    *Before* is the tree's own rows, and *after* is `data`. A *value* is a mean, rate, risk, effect
    or benefit, or the rate of `positive`. Intervals and tests count any units of the tree.

    Args:
        data: A frame or a lazy source. Without the target, only sizes and `psi` are given.
        tree: A node table.
        by: A column, such as the month, with up to 500 levels. Each is compared with `baseline`.
        baseline: The level of `by` that stands for *before*. Default: the earliest.
        positive: The class whose rate is compared. Default: the tree's own.
        confidence: The coverage of the intervals.
        **amounts: `weights` or `counts`, to name another column than the tree's own, or None.

    Returns:
        A row a leaf or "other:" line, and a level of `by`, which comes first: `node`, `rule`;
        `n`, `share` and `value`, each `_before` and `_after`; `ci_low` and `ci_high`, around
        `value_after`; the `p_value` of the change in value; and the segment's part in the
        population stability index, `psi`. `mix_effect` and `rate_effect` are what its change in
        share and in value add to the overall change, to which together they sum. For a
        survival tree, that is the change in the segments' mean risk.
    """
    fitted, source = read_tree_and_source(data, tree, positive)
    confidence = fraction("confidence", confidence)
    if by is not None:
        by_name = source.find(by, "`by` column")
        columns = between_levels(source, fitted, amounts, confidence, by_name, baseline)
    elif baseline is not None:
        raise OptionError("`baseline` is a level of the column `by`. Name that column too.")
    else:
        columns = against_tree(source, fitted, amounts, confidence)
    weights = str(amounts.get("weights", fitted.model.options.weights))
    if weights in source.position:
        columns = with_weighted_by(columns, weights)
    return to_library(columns, library_of(data))


@spelt_out()
def gains(
    data: Table | Lazy, tree: Any, *, positive: Any = None, **amounts: Unpack[Amounts]
) -> Table:
    """How many of the events the tree's highest segments capture.

    Args:
        data: A frame or a lazy source, with the target and the columns that the tree uses.
        tree: A node table.
        positive: The class whose rows are the events. Default: the tree's own.
        **amounts: `weights` or `counts`, to name another column than the tree's own, or None.

    Returns:
        A row a leaf or "other:" line, in the order of the tree's own values, highest first:
        `node`, `rule`, `n`, `events`, `rate`, `lift`, `cumulative_share` and
        `cumulative_event_share`. `ks` is the gap between the shares of events and of other rows
        that score at least as high; its largest is the Kolmogorov-Smirnov statistic. For a
        number, `events` is its total, `rate` its mean, and `ks` null. An effect adds
        `qini`, the height of the Qini curve.
    """
    fitted, source = read_tree_and_source(data, tree, positive)
    roles = balanced_roles(source, fitted, amounts)
    warn_of_unmatched(source, roles.options)
    columns = gains_table(fitted, tally(source, fitted, roles))
    return to_library(with_weighted_by(columns, roles.options.weights), library_of(data))


def explain(data: Table | Lazy, tree: Any, *, positive: Any = None) -> Table:
    """Each row's reasons: how far each column on its path moves it from the root's value.

    The root's value plus a row's contributions is its prediction or, for classes, its rate of
    `positive`. For a best arm it is the benefit.

    Args:
        data: A frame or a lazy source, with the columns that the tree uses.
        tree: A node table.
        positive: The class whose rate is explained. Default: the tree's own.

    Returns:
        `row`, its position in `data`; `feature`; `condition`, all that the path asks of that
        column; `contribution`; and `rank`, 1 for the row's largest in either direction. In a
        model tree, one more line, with no `feature`, holds what the slopes add.
    """
    fitted, source = read_tree_and_source(data, tree, positive)
    return to_library(reasons(source, fitted), library_of(data))


@spelt_out(DEFAULTS | {"max_leaves": _MOST_BINS}, but=("first", "leaves", "regressors"))
def bins(data: Table | Lazy, target: str | int, **options: Unpack[Keywords]) -> Table:
    """Cut each column into the bins of its own tree. Missing values are a bin of their own.

    Args:
        data: A frame or a lazy source, which is read a few times for each column.
        target: The column to predict.
        **options: Options of `fit_tree`. `max_leaves` is 8, besides the missing values' bin.

    Returns:
        A row a bin: `feature`, `condition`, `n`, `share`, and `value`, as in `compare`. For two
        classes, or a list as `positive`, `woe` is the log of the bin's share of events over its
        share of the other rows, and `iv` sums, over a column's bins, to its information value.
    """
    if options.get("first") is not None or options.get("leaves") == "linear":
        raise OptionError("Bins have one column and one value. Leave out `first` and `leaves`.")
    source = prepared_source(data)
    checked_options = make_options(options)
    # A fit with no splits settles the task, the features and the units, and warns once.
    like = fit(source, target, make_options({**options, "max_depth": 0}))
    warn_of_unmatched(source, like.model.options)
    changes = {name: getattr(checked_options, name) for name in (*RUNNING, "max_depth")}
    changes["max_leaves"] = options.get("max_leaves", _MOST_BINS)
    # Every column's bins share the balance of all the rows.
    changes["balance"] = like.model.options.balance if like.model.is_balanced else None
    columns = binned(source, like, changes)
    return to_library(with_weighted_by(columns, like.model.options.weights), library_of(data))
