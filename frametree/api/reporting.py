"""One page to hand over.

The rows are first put in an order that their content decides, so that the page is the same for any
order that they came in. Then a tree is fitted or read, a `Review` sends rows down it, and
views/report/ words what that finds.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from frametree.analysis.divisions import TooFewToDivide
from frametree.analysis.findings import findings_of
from frametree.analysis.folds import read_rows
from frametree.analysis.ordering import in_content_order
from frametree.analysis.review import Performance, Review, cross_validated
from frametree.analysis.stability import resampled_splits
from frametree.analysis.tables import whole_number
from frametree.api.changing import change_in
from frametree.api.fitting import fit_tree
from frametree.api.judging import folds_like, with_units_of_folds
from frametree.api.signatures import spelt_out
from frametree.errors import DataError, OptionError, TreeError
from frametree.frames.frame import library_of
from frametree.frames.output import to_library
from frametree.frames.prepared import PreparedFrame
from frametree.frames.sources import Source, in_memory, prepared_source
from frametree.grow.balancing import with_balance
from frametree.grow.descent import options_of
from frametree.grow.fit import fit
from frametree.nodes.clauses import worded_for
from frametree.nodes.export.sql import case_expression
from frametree.nodes.reading import is_node_table, read_tree_and_source
from frametree.nodes.tree import Tree
from frametree.nodes.writing import write_tree
from frametree.notes import Note, notes_on_rows_left_out
from frametree.options import DEFAULTS, RUNNING, Keywords, Options, make_options
from frametree.targets.kinds import outcome_columns
from frametree.views.change.page import as_change_report
from frametree.views.change.waterfall import Waterfall
from frametree.views.measure import NumberFormat, measure_of
from frametree.views.report.page import Report, Sql, as_report, sql_output
from frametree.views.report.subject import Choice, Stability, Subject

_USUAL_SHARE = 0.25
_FEWEST_TO_HOLD_OUT = 2000  # rows
_FEWEST_TO_CROSS_VALIDATE = 20  # rows
_FOLDS = (5, 3, 2)  # the first that there are enough units for
_RESAMPLED_DEPTH = 3
_RESAMPLED_CELLS = 2e7  # rows times columns, over all resamples
_FEWEST_RESAMPLES, _MOST_RESAMPLES = 20, 40


class _Check(NamedTuple):
    """A tree under the user's own columns, and how it is checked.

    Attributes:
        review: Its tree may count rows by a column that only its own frames have.
        choice: How rows were set aside, if the report did that.
    """

    tree: Tree
    review: Review
    choice: Choice | None = None
    cross_validated: Performance | None = None


@spelt_out(DEFAULTS)
def report(
    data: Any,
    tree_or_target: Any,
    *,
    by: Any = None,
    baseline: Any = None,
    current: Any = None,
    holdout: float | Literal["auto"] | None = "auto",
    title: str | None = None,
    labels: Mapping[Any, str] | None = None,
    number_format: NumberFormat = None,
    dialect: str = "duckdb",
    resamples: int | None = None,
    seed: int | None = 0,
    **options: Unpack[Keywords],
) -> Report:
    """One self-contained page on what drives the target, and how well that holds.

    Given a target, it fits a tree on some of the rows and checks it on the rest: the latest, if
    `time` is given; else whole units, if there are any. Given a tree, it checks that on `data`.
    With `by`, the page is instead on why the target moved, as `explain_change` finds it. It does
    not depend on the order of the rows.

    Args:
        data: A frame. With a tree or `by`, it may be a lazy source, for which stability and medians
            are left out.
        tree_or_target: The column to predict, or a node table.
        by: The column that names two periods, to explain the change between them.
        baseline: The level of `by` that stands for *before*, as in `explain_change`.
        current: The level that stands for *after*.
        holdout: With a target, the share of rows to hold out. With None, the page shows
            `fit_tree`'s own tree, with cross-validated measures. "auto" is 0.25 from 2,000 rows,
            and None for fewer.
        title: The heading.
        labels: Other names for columns, as in `plot_tree`. The SQL keeps the real ones.
        number_format: How values are written, as in `plot_tree`.
        dialect: Of the SQL, as in `to_sql`. Without sqlglot, the page has none.
        resamples: For `stability` of the top three levels. Default: 20 to 40, by size. 0: none.
        seed: Seeds the holdout, the folds and the resamples.
        **options: Options of `fit_tree`. With a tree, only `positive` applies.

    Returns:
        The page, as ASCII text that a notebook shows inline. Its `save(path)` writes it, and its
        `tree` is the node table. With `by` it has none, and `segments` is `explain_change`'s table.
    """
    holdout = _checked_holdout(holdout)
    resamples = None if resamples is None else whole_number("resamples", resamples, 0)
    if by is not None:
        _refuse_options_of_a_check(holdout, resamples)
        change = change_in(data, tree_or_target, by, (baseline, current), options)
        page = as_change_report(Waterfall(change, labels, number_format), title)
        page.segments = to_library(change.table(), library_of(data))
        return page
    if baseline is not None or current is not None:
        raise OptionError("`baseline` and `current` are levels of `by`. Name that column too.")

    asked = make_options(options)
    if is_node_table(tree_or_target):
        _refuse_options_of_a_fit(options, holdout)
        check = _of_given_tree(data, tree_or_target, asked.positive)
        all_rows = check.review.rows
        table = tree_or_target
    elif is_node_table(data):
        raise TreeError("A report needs rows. Pass the data first and the tree second.")
    else:
        frame = in_memory(data, "report, given a target,")
        check = _of_new_tree(frame, tree_or_target, dict(options), holdout, seed)
        all_rows = Source(frame)
        table = write_tree(check.tree, library_of(data))

    review = check.review
    measure = measure_of(worded_for(review.rows.empty, check.tree), labels, number_format)
    sql = Sql()
    with suppress(ImportError):
        sql = _sql_of(check.tree, dialect, sql_output(measure))
    subject = Subject(
        review=review,
        findings=findings_of(review, by_class=measure.is_stacked),
        measure=measure,
        choice=check.choice,
        cross_validated=check.cross_validated,
        stability=_stability(review, resamples, seed, asked),
        rows_left_out=_rows_left_out(all_rows, check.tree),
    )
    page = as_report(subject, title, sql, dialect)
    page.tree = table
    return page


def _sql_of(tree: Tree, dialect: str, output: str) -> Sql:
    by_quantile = tuple(
        (level, case_expression(tree.predicting(level), dialect, "prediction"))
        for level in tree.model.options.quantiles or ()
    )
    return Sql(case_expression(tree, dialect, output), by_quantile)


def _rows_left_out(rows: Source, tree: Tree) -> list[Note]:
    """The note on rows with no target. A lazy source is not read again for it."""
    if rows.kind != "memory":
        return []
    outcomes = outcome_columns(tree.target.name, tree.model.options)
    return notes_on_rows_left_out(read_rows(rows.empty, tree).untargeted, *outcomes)


def _checked_holdout(holdout: Any) -> Any:
    if holdout is None or (isinstance(holdout, str) and holdout == "auto"):
        return holdout
    if isinstance(holdout, Real) and 0 < float(holdout) < 1:
        return float(holdout)
    if np.ndim(holdout) or hasattr(holdout, "columns"):
        raise OptionError(
            "`holdout` is a share of the rows. To check a tree on rows of your own, "
            "call report(rows, tree)."
        )
    raise OptionError(
        f"holdout={holdout!r} is not allowed. Give a share between 0 and 1, such as 0.25; "
        "None, to hold out no rows; or 'auto'."
    )


def _refuse_options_of_a_check(holdout: Any, resamples: int | None) -> None:
    if isinstance(holdout, float) or resamples:
        name = "resamples" if resamples else "holdout"
        raise OptionError(f"`{name}` checks a tree, and the page on a change has none. Omit it.")


def _refuse_options_of_a_fit(options: Mapping[str, Any], holdout: Any) -> None:
    unused = [name for name in options if name not in ("positive", *RUNNING)]
    if isinstance(holdout, float):
        unused.append("holdout")
    if unused:
        raise OptionError(f"{unused[0]!r} is an option of a fit. Pass a target, or omit it.")


def _of_given_tree(data: Any, table: Any, positive: Any) -> _Check:
    tree, rows = read_tree_and_source(prepared_source(data), table, positive)
    if isinstance(rows.empty, PreparedFrame):
        rows = Source(in_content_order(rows.empty, tree))
    return _Check(tree, Review(tree, rows))


def _of_new_tree(
    frame: PreparedFrame, target: Any, options: dict[str, Any], holdout: Any, seed: Any
) -> _Check:
    # A fit with no splits settles the task, the features and the units, and gives the warnings.
    like = fit(frame, target, make_options({**options, "max_depth": 0}))
    frame = in_content_order(frame, like).silenced()
    if isinstance(holdout, float):
        try:
            return _held_out(frame, like, options, holdout, seed)
        except TooFewToDivide:
            raise DataError(
                "The data is all one row, unit or instant, so none can be held out. "
                "Pass holdout=None."
            ) from None
    if holdout == "auto" and like.n[0] >= _FEWEST_TO_HOLD_OUT:
        with suppress(TooFewToDivide, DataError):  # as when one side has too few rows of an arm
            check = _held_out(frame, like, options, _USUAL_SHARE, seed)
            _ = check.review.refitted  # which raises that of the held-out side, and is cached
            return check
    tree = _with_notes_of(like, fit(frame, target, make_options(options)))
    rows = Source(frame)
    performance = _cross_validated(frame, like, options, seed)
    return _Check(tree, Review(tree, rows, rows), _choice(like, options), performance)


def _held_out(
    frame: PreparedFrame, like: Tree, options: dict[str, Any], share: float, seed: Any
) -> _Check:
    (fold,) = folds_like(frame, like, fit_tree, options, 1, seed, share=share)
    tree = _with_notes_of(like, fold.tree.reporting_on(options.get("positive")))
    users_options = replace(tree.model.options, counts=like.model.options.counts)
    users_tree = replace(tree, model=tree.model.with_target(options=users_options))
    return _Check(users_tree, Review(tree, fold.test, fold.train), _choice(like, options))


def _with_notes_of(like: Tree, tree: Tree) -> Tree:
    """The notes are on all the rows, in the order in which the user has them."""
    return replace(tree, model=replace(tree.model, notes=like.model.notes))


def _choice(like: Tree, options: Mapping[str, Any]) -> Choice:
    is_timed = options.get("time") is not None and str(options["time"]) != "auto"
    if is_timed:
        return "latest"
    kept_whole = with_units_of_folds(like, options).model.options
    if kept_whole.groups:
        return "units"
    return "periods" if kept_whole.time else "rows"


def _cross_validated(
    frame: PreparedFrame, like: Tree, options: dict[str, Any], seed: Any
) -> Performance | None:
    """None if the rows are too few to fit and test on parts of them."""
    if like.n[0] < _FEWEST_TO_CROSS_VALIDATE:
        return None
    for folds in _FOLDS:
        # All the rows could be fitted, so a refusal is of a part that lacks an arm or the like.
        with suppress(DataError, OptionError):
            return cross_validated(folds_like(frame, like, fit_tree, options, folds, seed))
    return None


def _stability(
    review: Review, resamples: int | None, seed: Any, asked: Options
) -> Stability | None:
    """Of the top splits, on the tree's own rows if they are at hand."""
    rows = review.fitted_on or review.rows
    tree = review.tree
    if rows.kind != "memory" or resamples == 0 or len(tree) == 1:
        return None
    options = options_of(tree, {name: getattr(asked, name) for name in RUNNING})
    # Other rows may lack the columns that the tree does not use.
    present = review.roles.options
    options = replace(
        options,
        features=[name for name in options.features if name in rows.position],
        nominal=[name for name in options.nominal if name in rows.position],
        weights=present.weights,
        counts=present.counts,
        groups=present.groups,
        time=present.time,
    )
    options = with_balance(rows, tree.target.name, options)
    if resamples is None:
        affordable = _RESAMPLED_CELLS / (rows.empty.height * len(options.features))
        resamples = int(np.clip(affordable, _FEWEST_RESAMPLES, _MOST_RESAMPLES))
    top = tree.collapse(tree.depth >= _RESAMPLED_DEPTH, "max_depth")
    table = resampled_splits(rows.empty, top, options, resamples, seed)
    node_in_tree = np.flatnonzero(tree.depth <= _RESAMPLED_DEPTH)
    return Stability(table | {"node": node_in_tree[table["node"]]}, resamples)
