"""A tree as a Polars expression.

The lists of `cases` become chains of when/then that give each row's node, and a lookup turns the
node into the output. Linear leaves put their formulas in the chains instead. The column's dtype is
not known when the expression is built, so each test is written to be exact for any dtype that
could stand in for the one at the fit.
"""

import functools
import math
import operator
from fractions import Fraction

import numpy as np
import polars as pl

from frametree.frames.text import Levels
from frametree.frames.types import EXACT_INTEGERS, ColumnType, exact_text, label_series
from frametree.nodes.branches import Branch
from frametree.nodes.export.cases import Case, as_cases, check_output
from frametree.nodes.export.text_expr import read_in_polars
from frametree.nodes.tree import AT_MOST, IN, IS_MISSING, IS_PRESENT, NOT_IN, Tree
from frametree.targets.forms import Formula

_LONGEST_CHAIN = 8  # each `when` nests one deeper, so longer lists are halved
_DECIMAL_DIGITS = 38  # the most that Polars holds
# In nanoseconds:
_MICROSECOND = 10**3
_MILLISECOND = 10**6
_SECOND = 10**9


def tree_expression(tree: Tree, output: str) -> pl.Expr:
    """An expression for `output`, one of the columns that `augment` adds."""
    check_output(tree, output)
    needs_formulas = output == "prediction" and bool(tree.target.summary.used_regressors(tree))

    def result_of(case: Case | int) -> pl.Expr:
        if isinstance(case, Case):
            whens = [(_takes_branch(branch), result_of(then)) for branch, then in case.whens]
            return _first_match(whens, result_of(case.otherwise))
        return _formula(tree, case) if needs_formulas else pl.lit(case, pl.Int64)

    result = result_of(as_cases(tree))
    if len(tree) == 1:  # a bare literal would give one row, not one for each
        result = pl.when(pl.first().is_null()).then(result).otherwise(result)
    if output != "node" and not needs_formulas:
        nodes = pl.Series(np.arange(len(tree)))
        values = _output_of_each_node(tree, output)
        result = result.replace_strict(nodes, values, return_dtype=values.dtype)
    return result.alias(output)


def _output_of_each_node(tree: Tree, output: str) -> pl.Series:
    summary = tree.target.summary
    if output == "prediction":
        return summary.prediction_column(tree.value)
    return pl.Series(summary.rate_outputs(tree)[output])


def _first_match(whens: list[tuple[pl.Expr, pl.Expr]], otherwise: pl.Expr) -> pl.Expr:
    """The result of the first test that a row passes. No result may be null."""
    if len(whens) > _LONGEST_CHAIN:
        half = len(whens) // 2
        first_half = _first_match(whens[:half], pl.lit(None))
        return first_half.fill_null(_first_match(whens[half:], otherwise))
    chain = otherwise
    for test, then in reversed(whens):
        chain = pl.when(test).then(then).otherwise(chain)
    return chain


def _takes_branch(branch: Branch) -> pl.Expr:
    """True for the rows that take the branch, and false or null for the others."""
    feature = branch.feature
    column = read_in_polars(feature.name, feature.reading)
    if feature.type.is_number:
        is_missing = column.cast(pl.Float64).is_nan().fill_null(True)
    else:
        is_missing = column.is_null()

    if branch.operator == IS_MISSING:
        return is_missing
    if branch.operator == IS_PRESENT:
        return ~is_missing
    if branch.operator in (IN, NOT_IN):
        is_listed = _is_listed(column, branch).fill_null(False)
        passes = is_listed if branch.operator == IN else ~is_listed & ~is_missing
    else:
        value, cut = _value_and_cut(column, feature.type, branch.cut)
        # Polars ranks NaN above every number, so it would pass `>`.
        passes = value <= cut if branch.operator == AT_MOST else (value > cut) & ~is_missing
    return passes | is_missing if branch.missing else passes


def _value_and_cut(
    column: pl.Expr, kind: ColumnType, cut: float | Fraction
) -> tuple[pl.Expr, pl.Expr | float]:
    """A column and a cut, in forms that compare without rounding."""
    if isinstance(cut, float):  # a Float32 column would otherwise be compared in float32
        return column.cast(pl.Float64), cut
    if kind.name == "integer":
        return column, pl.lit(pl.Series([math.floor(cut)], dtype=pl.Int128)).first()
    if kind.name == "decimal":
        digits = exact_text(kind, cut)
        places = max(len(digits.partition(".")[2]), kind.scale)
        return column, pl.lit(digits).cast(pl.Decimal(_DECIMAL_DIGITS, places))
    return _nanoseconds(column, kind), pl.lit(int(cut * _SECOND), pl.Int128)


def _nanoseconds(column: pl.Expr, kind: ColumnType) -> pl.Expr:
    """Times on one scale, whatever their unit and zone. 64 bits would end in the year 2262.

    Polars counts in 64 bits, so a count of a fine unit may overflow. The finest count that agrees
    with the count of milliseconds has not, and is the one taken.
    """
    if kind.name == "time":
        return column.cast(pl.Int64).cast(pl.Int128)
    if kind.name == "duration":
        milliseconds = column.dt.total_milliseconds()
        microseconds = column.dt.total_microseconds()
        nanoseconds = column.dt.total_nanoseconds()
    else:
        milliseconds = column.dt.epoch("ms")
        microseconds = column.dt.epoch("us")
        nanoseconds = column.dt.epoch("ns")
    coarse = milliseconds.cast(pl.Int128) * _MILLISECOND

    def unless_overflowed(count: pl.Expr, unit: int) -> pl.Expr:
        fine = count.cast(pl.Int128) * unit
        return pl.when((fine - coarse).is_between(-_MILLISECOND, _MILLISECOND)).then(fine)

    return pl.coalesce(
        unless_overflowed(nanoseconds, 1), unless_overflowed(microseconds, _MICROSECOND), coarse
    )


def _is_listed(column: pl.Expr, branch: Branch) -> pl.Expr:
    """Whether a value is one of the branch's levels. Both are first brought to one dtype."""
    kind = branch.feature.type
    reading = branch.feature.reading
    labels = branch.levels
    if isinstance(reading, Levels):
        labels = [reading.key(str(label)) for label in labels]
    levels = label_series(kind, labels)
    if kind.name == "text":
        column = column.cast(pl.String)
    elif kind.dtype.is_temporal():
        column = _nanoseconds(column, kind)
        levels = levels.to_frame("x").select(_nanoseconds(pl.col("x"), kind)).to_series()
    elif kind.is_float:  # a Float32's level is its shortest digits: 0.1, not 0.10000000149
        column = column.cast(pl.String).cast(pl.Float64)
        levels = pl.Series([float(label) for label in labels])
    elif kind.name == "decimal":  # a value with more places must not round to a level
        rounded = column.cast(kind.dtype, strict=False)
        column = pl.when(rounded == column).then(rounded)
    elif max(abs(int(label)) for label in labels) < EXACT_INTEGERS:  # integers, or booleans
        column = column.cast(pl.Float64)
        levels = levels.cast(pl.Float64)
    else:
        column = column.cast(pl.Int128, strict=False)
        levels = levels.cast(pl.Int128)
    return column.is_in(pl.lit(levels.implode()).first())


def _formula(tree: Tree, node: int) -> pl.Expr:
    """A linear leaf's prediction. A regressor that is missing or infinite adds nothing to it."""
    formula = tree.target.summary.exported(tree, node)
    assert isinstance(formula, Formula)
    readings = tree.model.options.readings
    addends = [pl.lit(formula.constant, pl.Float64)]
    for term in formula.terms:
        regressor = read_in_polars(term.name, readings.get(term.name)).cast(pl.Float64)
        clipped = regressor if term.range is None else regressor.clip(*term.range)
        contribution = term.coef * (clipped - term.mean)
        addends.append(pl.when(regressor.is_finite()).then(contribution).otherwise(0.0))
    total: pl.Expr = functools.reduce(operator.add, addends)
    return total if formula.range is None else total.clip(*formula.range)
