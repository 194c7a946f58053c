"""The words for a tree and its nodes, the same in every view.

These are short pieces: a heading, a condition, a p-value, a value with its unit. Whole sentences
about the tree are in `remarks`.
"""

import math
import re
from functools import partial

from frametree.frames.words import Unit, all_of, counted, unit_of
from frametree.nodes.branches import OR_MISSING, Branch, branch_into, level_names
from frametree.nodes.clauses import untaken
from frametree.nodes.tree import NONE, NOT_IN, Tree
from frametree.prepare.roles import date_parts
from frametree.views.folding import Entry

MOST_LEVELS = 6  # that a condition lists, where a view shortens them
# The places where a name without spaces may go on to a new line: `Loan.Length`, `loan_length`.
BETWEEN_WORDS_OF_A_NAME = r"(?<=\w[_/-])|(?<=[^\W\d]\.)(?=[^\W\d])"
# Control characters but the newline, and those that end a line or turn text round.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SMALLEST_P = 1e-99


def printable(text: str) -> str:
    """The text with control characters, but for the newline, spelt as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0]).strip("'"), text)


def column_unit(tree: Tree, column: str) -> Unit:
    """The unit in which a column was read, such as % or months. It is empty for most columns."""
    return unit_of(tree.model.options.readings.get(column))


def name_and_unit(tree: Tree, column: str) -> str:
    """A label for an axis of a column's bare numbers, as in "Loan.Length (months)"."""
    return column_unit(tree, column).after_name(column)


def title(tree: Tree) -> str:
    leaves = counted(int(tree.is_leaf.sum()), "leaf", "leaves")
    kind = tree.target.wording.noun
    return f"{tree.target.name}: {kind} tree, {leaves}{weighting(tree)}{units(tree)}"


def units(tree: Tree) -> str:
    """The end of a heading, which says what the tests count. It is empty if they count rows."""
    options = tree.model.options
    things = []
    if options.groups:
        things.append(_counted_groups(tree))
    if options.time is not None:
        things.append(f"periods of {options.time}")
    return f"; tests count {', and '.join(things)}" if things else ""


def _counted_groups(tree: Tree) -> str:
    names = tree.model.options.groups

    def how_many(one: str, many: str) -> str:
        count = tree.model.unit_count  # formats 1 and 2 of the table lack it
        return many if count is None else counted(count, one, many)

    if tree.target.name in names:  # the units are sets of rows that are alike in every column
        return how_many("distinct row", "distinct rows")
    if set(names) == set(date_parts(names)):
        return how_many("day", "days")
    return f"{how_many('unit', 'units')}, one for each {all_of(names)}"


def weighted(tree: Tree) -> str:
    """The word "weighted" and a space, to go before the name of a figure; or nothing."""
    return "" if tree.model.options.weights is None else "weighted "


def weighting(tree: Tree) -> str:
    """The end of a heading, which names the column of weights; or nothing."""
    weights = tree.model.options.weights
    return "" if weights is None else f", weighted by {weights}"


def rows(tree: Tree, count: int, whose: str | None = None) -> str:
    """As in "300 training rows". By default they are the rows that the tree's figures are of."""
    whose = tree.model.rows if whose is None else whose
    return counted(count, f"{whose} row".lstrip(), f"{whose} rows".lstrip())


def split_column(tree: Tree, node: int) -> str:
    return tree.model.features[tree.split_feature[node]].name


def condition(tree: Tree, entry: Entry, most_levels: int | None) -> str:
    """Which of its parent's rows an entry takes. With no `most_levels`, nothing is shortened."""
    if entry.less:
        return f"other: {untaken(tree, entry.node).text(most_levels)}"
    if not entry.is_node:
        return f"{len(entry.nodes):,} more branches"
    if entry.node == 0:
        return "all rows"
    branch = branch_into(tree, entry.node)
    return branch.text() if most_levels is None else branch.short_text(tree, most_levels)


def answer(tree: Tree, entry: Entry, most_levels: int | None) -> str:
    """The condition without its column, for an edge under a box that names the column."""
    if entry.less:
        return "fits no branch"
    if not entry.is_node:
        return f"{len(entry.nodes):,} more"
    branch = branch_into(tree, entry.node)
    if branch.has_levels:
        return _level_answer(tree, branch, most_levels)
    test = branch.text().removeprefix(f"{branch.feature.name} ")
    return test.removeprefix("is ").replace("<=", "≤")


def _level_answer(tree: Tree, branch: Branch, most_levels: int | None) -> str:
    shorthand = None if most_levels is None else branch.shorthand(tree, most_levels)
    if shorthand is not None:
        levels = shorthand
    else:
        levels = ", ".join(level_names(branch.feature, branch.levels[:most_levels]))
        if most_levels is not None and len(branch.levels) > most_levels:
            levels += f" and {len(branch.levels) - most_levels:,} more"
    if branch.operator == NOT_IN:
        levels = f"not {levels}"
    if not branch.missing:
        return levels
    # There are no braces here, so "not a or missing" would seem to leave out missing values.
    may_be_negative = branch.operator == NOT_IN or shorthand is not None
    return f"missing, or {levels}" if may_be_negative else levels + OR_MISSING


def is_kept_for_below(tree: Tree, node: int) -> bool:
    """Whether a split failed `max_p`, and stays only because one beneath it passed."""
    max_p = tree.model.options.max_p
    if max_p is None or tree.forced[node]:
        return False
    limit = max_p * (1 + 1e-9)  # a saved table may have rounded the p-values
    beneath = tree.p_adjusted[node + 1 : tree.end[node]]
    return bool(tree.p_adjusted[node] > limit and (beneath <= limit).any())


def p_text(tree: Tree, node: int) -> str:
    """The p-value of a split that pruning reads, or why else the split is there."""
    if tree.reversed[node]:
        text = "reversed"
    elif is_kept_for_below(tree, node):
        text = "kept for the split below"
    elif math.isnan(tree.p_adjusted[node]):
        text = p_value_text(tree.p_value[node])
    else:
        text = p_value_text(tree.p_adjusted[node])
    if tree.interaction[node] != NONE:
        text += f" with {tree.model.features[tree.interaction[node]].name}"
    if tree.forced[node]:
        text += ", forced"
    return text


def p_value_text(p: float) -> str:
    if math.isnan(p):
        return "untested"
    if p < _SMALLEST_P:
        return f"p<{_SMALLEST_P}"
    return f"p={p:.2g}" if p >= 0.001 else f"p={p:.0e}"


def outcome_parts(tree: Tree, entry: Entry) -> list[str]:
    """What an entry predicts: its class rates, a model tree leaf's equation, or its mean."""
    wording = tree.target.wording
    average = partial(entry.average, tree)
    if entry.less:
        return wording.outcome_of_strays(tree, average, entry.node)
    leaf = entry.node if entry.leaves == 1 else None
    parts = wording.outcome(tree, average, leaf)
    return [*parts, *wording.beside_outcome(tree, entry.node)] if entry.is_node else parts


def outcome(tree: Tree, entry: Entry) -> str:
    return tree.target.wording.separator.join(outcome_parts(tree, entry))
