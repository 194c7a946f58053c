"""A tree as SQL: one CASE expression, or a WHERE clause for each node.

This module decides what to test and in what order. A `Dialect` spells each piece. Every test is
written to fail on a missing value, and `OR ... IS NULL` is added where missing values do pass.
"""

import functools
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from frametree.errors import OptionError
from frametree.frames.text import Dates, Levels
from frametree.frames.types import TEXT, ColumnType
from frametree.nodes.export.cases import Case, as_cases, check_output
from frametree.nodes.export.dialects import dialect_named
from frametree.nodes.export.dialects.standard import Inexpressible
from frametree.nodes.export.parsed_levels import whether_parsed_or_not
from frametree.nodes.export.text_sql import read_in_sql
from frametree.nodes.model import Feature
from frametree.nodes.paths import Allowed, narrowing
from frametree.nodes.tree import Tree
from frametree.targets.forms import Formula

# Not every engine has TRUE and FALSE.
_ALWAYS = "1 = 1"
_NEVER = "1 = 0"


def where_clauses(tree: Tree, nodes: Iterable[int], dialect: str) -> list[str]:
    """For each node, the condition that is true for just the rows that reach it.

    A column is tested once, however often the path splits it, so a deep path gives a short clause.
    """
    writer = _Writer(tree, dialect, known_types={})
    nodes = list(nodes)
    tests_by_node = dict(narrowing(tree, nodes, writer.test))
    return [" AND ".join(tests_by_node[node].values()) or _ALWAYS for node in nodes]


def case_expression(tree: Tree, dialect: str, output: str) -> str:
    """An expression for `output`, one of the columns that `augment` adds."""
    check_output(tree, output)
    writer = _Writer(tree, dialect, known_types={})
    expression = writer.expression(as_cases(tree), output)
    if output == "prediction":
        is_float = isinstance(tree.target.summary.exported(tree, 0), Formula)
    else:
        is_float = output != "node"
    return writer.dialect.float_result(expression) if is_float else expression


def select_list(tree: Tree, names: Mapping[str, str], types: Mapping[str, ColumnType]) -> str:
    """DuckDB's SELECT list of some outputs, from a table whose columns have the given types.

    `names` maps each output to the name of the column that is to hold it.
    """
    writer = _Writer(tree, "duckdb", known_types=types)
    cases = as_cases(tree)
    selected = []
    for output, name in names.items():
        expression = writer.expression(cases, output)
        if output == "node":
            expression = f"CAST({expression} AS BIGINT)"
        selected.append(f"{expression} AS {writer.dialect.identifier(name)}")
    return ", ".join(selected)


class _Writer:
    """Writes one tree's tests and results in one dialect.

    Attributes:
        known_types: The types of the table's columns, where the table is at hand. Any other column
            is taken to be as it was at the fit.
        readings: How to read each column that was text at the fit, and may still need reading.
        types: The type of each column, once it is read.
        column: From a column's name to the SQL of its values, once they are read.
        rates: Each node's rate of a class, by the name of that output.
    """

    def __init__(self, tree: Tree, dialect: str, known_types: Mapping[str, ColumnType]) -> None:
        self.tree = tree
        self.dialect_name = dialect
        self.dialect = dialect_named(dialect)
        self.known_types = known_types
        # Dates are read even once parsed, as a stand-in such as 9999-12-31 is still missing.
        self.readings = {
            name: reading
            for name, reading in tree.model.options.readings.items()
            if known_types.get(name, TEXT) == TEXT or isinstance(reading, Dates)
        }
        self.types = {feature.name: feature.type for feature in tree.model.features}
        for name, kind in known_types.items():
            if name not in self.readings:
                self.types[name] = kind
        self.column = functools.cache(self._read_column)
        self.rates = tree.target.summary.rate_outputs(tree)

    def _read_column(self, name: str) -> str:
        column = self.dialect.identifier(name)
        if name in self.readings:
            return read_in_sql(self.dialect, column, self.readings[name])
        return column

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        """Turn what the dialect cannot express into an error that names this column."""
        try:
            yield
        except Inexpressible as error:
            raise OptionError(
                f"dialect={self.dialect_name!r} cannot express this tree: for column {name!r} it "
                f"needs {error.need}. {error.fix}, and fit again."
            ) from None

    # The CASE expression

    def expression(self, case: Case | int, output: str) -> str:
        return "\n".join(self._lines(case, output, depth=0, prefix=""))

    def _lines(self, case: Case | int, output: str, depth: int, prefix: str) -> Iterator[str]:
        """The indented lines of a CASE or of one node's result. The first starts with `prefix`."""
        indent = "  " * depth
        if not isinstance(case, Case):
            with self._blaming(self.tree.target.name):
                result = self._result(case, output)
            yield f"{indent}{prefix}{result}"
            return
        yield f"{indent}{prefix}CASE"
        may_nest = depth + 1 < self.dialect.max_nesting
        for test, then in self._whens(case, may_nest):
            yield from self._lines(then, output, depth + 1, f"WHEN {test} THEN ")
        yield from self._lines(case.otherwise, output, depth + 1, "ELSE ")
        yield f"{indent}END"

    def _whens(self, case: Case, may_nest: bool) -> Iterator[tuple[str, Case | int]]:
        """Each test of a CASE, with its result.

        Where nothing more may nest, each inner test is joined to the one that leads to it.
        """
        for branch, then in case.whens:
            test = self.test(branch.feature, Allowed().narrowed(branch))
            if may_nest or not isinstance(then, Case):
                yield test, then
                continue
            for inner_test, node in self._whens(then, may_nest=False):
                yield f"{test} AND {inner_test}", node
            yield test, then.otherwise

    # Tests

    def test(self, feature: Feature, allowed: Allowed) -> str:
        """A condition that is true just where the feature has one of the allowed values."""
        test = self._test_as_read(feature, allowed)
        may_have_been_parsed = feature.type == TEXT and feature.name not in self.known_types
        if not may_have_been_parsed:
            return test
        column = self.dialect.identifier(feature.name)
        return whether_parsed_or_not(self.dialect, column, allowed, test)

    def _test_as_read(self, feature: Feature, allowed: Allowed) -> str:
        """`test`, for a column whose type is the one in `types`."""
        dialect = self.dialect
        type_now = self.types[feature.name]
        if isinstance(feature.reading, Levels):
            allowed = _with_keys(allowed, feature.reading)
        with self._blaming(feature.name):
            column = self.column(feature.name)
            by_level = feature.split != "threshold"
            comparable = dialect.comparable(column, feature.type, by_level)
            comparisons = self._comparisons(column, comparable, feature.type, type_now, allowed)
        if type_now.name == "time":  # 24:00:00 is missing, and may have an offset
            column = comparable
        if comparisons is None:
            return dialect.is_missing(column, type_now) if allowed.missing else _NEVER
        test = " AND ".join(comparisons) or dialect.is_present(column, type_now)
        return f"({test} OR {dialect.is_missing(column, type_now)})" if allowed.missing else test

    def _comparisons(
        self,
        column: str,
        comparable: str,
        type_at_fit: ColumnType,
        type_now: ColumnType,
        allowed: Allowed,
    ) -> list[str] | None:
        """The comparisons that an allowed value passes. No missing value passes them all.

        The list is empty if every value is allowed, and None if no value is.
        """
        dialect = self.dialect
        stored = type_now if type_now.family == type_at_fit.family else type_at_fit
        # NaN fails `<=` and `IN` everywhere, but would pass `>` and `NOT IN` where it is greatest.
        if allowed.at_most is None:
            guarded = dialect.missing_as_null(comparable, type_now)
        else:
            guarded = comparable

        comparisons = []
        if allowed.above is not None:
            lower_cut = dialect.cut(type_at_fit, stored, allowed.above)
            if lower_cut is not None:
                comparisons.append(f"{guarded} > {lower_cut}")
        if allowed.at_most is not None:
            upper_cut = dialect.cut(type_at_fit, stored, allowed.at_most)
            if upper_cut is None:
                return None
            comparisons.append(f"{comparable} <= {upper_cut}")

        negated = allowed.levels is None
        labels = allowed.excluded if allowed.levels is None else allowed.levels
        literals = [
            literal for label in labels for literal in dialect.levels(type_at_fit, stored, label)
        ]
        if not literals:
            return comparisons if negated else None
        comparisons.append(dialect.is_in(guarded if negated else comparable, literals, negated))
        if dialect.lets_missing_in(type_now, literals, negated):
            comparisons.append(dialect.is_present(column, type_now))
        return comparisons

    # Results

    def _result(self, node: int, output: str) -> str:
        """The output for the rows that end at a node."""
        if output == "node":
            return str(node)
        if output in self.rates:
            return self.dialect.double(float(self.rates[output][node]))
        prediction = self.tree.target.summary.exported(self.tree, node)
        if isinstance(prediction, Formula):
            return self._formula(prediction)
        return self.dialect.value(self.tree.target.prediction_type, prediction)

    def _formula(self, formula: Formula) -> str:
        """A constant, plus any linear terms. A missing or infinite regressor adds nothing."""
        double = self.dialect.double
        addends = [double(formula.constant)]
        for term in formula.terms:
            regressor = self._regressor(term.name)
            slope = double(term.coef)
            mean = double(term.mean)
            is_finite = f"ABS({regressor}) <= {double(sys.float_info.max)}"
            clipped = self._clipped(regressor, term.range)
            addends.append(f"CASE WHEN {is_finite} THEN {slope} * ({clipped} - {mean}) ELSE 0 END")
        return self._clipped(" + ".join(addends), formula.range)

    def _regressor(self, name: str) -> str:
        is_boolean = name in self.types and self.types[name].name == "boolean"
        with self._blaming(name):
            return self.dialect.as_double(self.column(name), is_boolean)

    def _clipped(self, value: str, limits: tuple[float, float] | None) -> str:
        if limits is None:
            return value
        low, high = map(self.dialect.double, limits)
        return f"{self.dialect.least}({self.dialect.greatest}({value}, {low}), {high})"


def _with_keys(allowed: Allowed, reading: Levels) -> Allowed:
    """The same levels by their keys, which is what reading the column in SQL gives."""
    allowed = allowed._replace(excluded=tuple(reading.key(str(each)) for each in allowed.excluded))
    if allowed.levels is None:
        return allowed
    return allowed._replace(levels=tuple(reading.key(str(each)) for each in allowed.levels))
