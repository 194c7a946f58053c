"""Put boxes into words, so that each rule is true of just the rows of its segment.

A segment is a box, less the earlier boxes that it overlaps. Where one more condition would say
that, as `age <= 50` does beside `age > 35`, the rule has that condition. Otherwise it has an
exception.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from frametree.analysis.change.bins import Bins, Box
from frametree.analysis.grafts import beneath
from frametree.nodes.branches import Branch
from frametree.nodes.clauses import node_rules
from frametree.nodes.model import Feature
from frametree.nodes.tree import IN, IS_MISSING, IS_PRESENT, NOT_IN, Tree
from frametree.runtime.primitives import Array

ALL_OTHER_ROWS = "all other rows"

_BinsByColumn = dict[int, frozenset[int]]


class Rule(NamedTuple):
    """The rows that take all these branches, and not all of those of any exception."""

    branches: list[Branch]
    exceptions: list[list[Branch]]

    def parts(self, root: Tree, most_levels: int | None = None) -> tuple[str, list[str]]:
        """The text of the branches, and of each exception. `root` names the columns."""
        if self.exceptions and not self.branches:
            return ALL_OTHER_ROWS, []
        exceptions = [_text(root, branches, most_levels) for branches in self.exceptions]
        return _text(root, self.branches, most_levels), exceptions

    def text(self, root: Tree, most_levels: int | None = None) -> str:
        text, exceptions = self.parts(root, most_levels)
        if exceptions and text.endswith(" or missing"):
            text = f"({text})"
        return " and not ".join([text, *(f"({exception})" for exception in exceptions)])

    def renamed(self, names: Mapping[str, str]) -> "Rule":
        """The rule with other names for some columns."""
        return self._with_features(lambda old: replace(old, name=names.get(old.name, old.name)))

    def without_units(self) -> "Rule":
        """The rule with bare numbers: a table is the same from raw text as from clean data."""
        return self._with_features(lambda old: replace(old, reading=None))

    def _with_features(self, change: Callable[[Feature], Feature]) -> "Rule":
        def changed(branches: list[Branch]) -> list[Branch]:
            return [branch._replace(feature=change(branch.feature)) for branch in branches]

        return Rule(changed(self.branches), list(map(changed, self.exceptions)))


def _text(root: Tree, branches: list[Branch], most_levels: int | None) -> str:
    """The rule of the last node of a tree that is just one path."""
    path = root
    for branch in reversed(branches):
        path = beneath(path, [branch], [len(path)])
    return node_rules(path, [len(path) - 1], most_levels)[0]


def rules_of(
    boxes: Sequence[Box], overlaps: Array, columns: Sequence[Bins], has_rows: Sequence[Array]
) -> list[Rule]:
    """A rule for each box, and last one for the rows that are in none.

    Args:
        overlaps: As `Tallies.overlaps` gives them.
        has_rows: For each column, whether each of its bins has any.
    """
    filled = [frozenset(np.flatnonzero(mask).tolist()) for mask in has_rows]
    merged = [_by_column(box, filled) for box in boxes]

    def branches(box: _BinsByColumn) -> list[Branch]:
        return [each for k, bins in box.items() for each in _branches(columns[k], bins, filled[k])]

    rules = []
    for position, box in enumerate(merged):
        earlier = [merged[k] for k in np.flatnonzero(overlaps[position, :position])]
        box, exceptions = _simplified(box, earlier, columns, filled)
        rules.append(Rule(branches(box), list(map(branches, exceptions))))

    rest, exceptions = _simplified({}, merged, columns, filled)
    is_plain = not exceptions and len(rest) <= 1
    rules.append(Rule(branches(rest), []) if is_plain else Rule([], list(map(branches, merged))))
    return rules


def _by_column(box: Box, filled: Sequence[frozenset[int]]) -> _BinsByColumn:
    """The bins with rows that the box allows, of each column that it tests."""
    allowed: _BinsByColumn = {}
    for column, bins in sorted(box, key=lambda condition: condition.column):
        allowed[column] = allowed.get(column, filled[column]) & bins
    return allowed


def _simplified(
    box: _BinsByColumn,
    exceptions: list[_BinsByColumn],
    columns: Sequence[Bins],
    filled: Sequence[frozenset[int]],
) -> tuple[_BinsByColumn, list[_BinsByColumn]]:
    """The box with those exceptions that amount to one condition; and the others, shortened."""
    remaining: list[_BinsByColumn] = []
    for position, exception in enumerate(exceptions):
        beyond = {k: bins for k, bins in exception.items() if not box.get(k, filled[k]) <= bins}
        if any(box.get(k, filled[k]).isdisjoint(bins) for k, bins in beyond.items()):
            continue
        if len(beyond) == 1:
            ((column, bins),) = beyond.items()
            narrowed = box.get(column, filled[column]) - bins
            if not columns[column].cuts or _is_a_range(narrowed, filled[column], columns[column]):
                # A narrower box may shorten the exceptions that were passed over.
                others = remaining + exceptions[position + 1 :]
                return _simplified(box | {column: narrowed}, others, columns, filled)
        remaining.append(beyond)
    return box, remaining


def _is_a_range(bins: frozenset[int], filled: frozenset[int], column: Bins) -> bool:
    present = bins - {column.missing}
    return not present or filled.intersection(range(min(present), max(present))) <= present


def _branches(column: Bins, bins: frozenset[int], filled: frozenset[int]) -> list[Branch]:
    """The tests that a value passes if it is in these bins. Those of a number are a range."""
    feature = column.feature
    takes_missing = column.missing in bins
    present = sorted(bins - {column.missing})
    others = sorted(filled - bins - {column.missing})
    if not present:
        return [Branch(feature, IS_MISSING, None, True)]
    if not others:
        return [Branch(feature, IS_PRESENT, None, False)]
    if column.cuts:
        ends = []
        if others[0] < present[0]:
            ends.append(column.cuts[present[0] - 1].opposite())
        if others[-1] > present[-1]:
            ends.append(column.cuts[present[-1]])
        return [end._replace(missing=takes_missing) for end in ends]
    is_negated = len(others) < len(present) and not column.is_ordered
    levels = [column.labels[level] for level in (others if is_negated else present)]
    return [Branch(feature, NOT_IN if is_negated else IN, levels, takes_missing)]
