"""Merge the branches on the way to a node into one clause a column."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from frametree.frames.types import Label, number_text
from frametree.nodes.branches import Branch, branch_into
from frametree.nodes.model import Feature
from frametree.nodes.tree import ABOVE, AT_MOST, IN, IS_MISSING, IS_PRESENT, NOT_IN, Tree


@dataclass(frozen=True)
class Clause:
    """The values of one column that are still possible.

    Attributes:
        above, at_most: The tightest cut on each side.
        levels: The only possible levels; None if any but the `excluded` are.
        present, missing: Whether any value is possible, and whether none is.
    """

    feature: Feature
    above: Branch | None = None
    at_most: Branch | None = None
    levels: tuple[Label, ...] | None = None
    excluded: tuple[Label, ...] = ()
    present: bool = True
    missing: bool = True

    def narrowed(self, branch: Branch) -> "Clause":
        above, at_most, levels, excluded = self.above, self.at_most, self.levels, self.excluded
        if branch.operator == AT_MOST and (at_most is None or branch.cut < at_most.cut):
            at_most = branch
        elif branch.operator == ABOVE and (above is None or branch.cut > above.cut):
            above = branch
        elif branch.operator == IN:
            possible = set(branch.levels if levels is None else levels).difference(excluded)
            levels = tuple(level for level in branch.levels if level in possible)
        elif branch.operator == NOT_IN:
            excluded = tuple(dict.fromkeys([*excluded, *branch.levels]))
            if levels is None and self.feature.type.name == "boolean":
                levels = (False, True)
            if levels is not None:
                levels = tuple(level for level in levels if level not in excluded)
        present = self.present and branch.operator != IS_MISSING and levels != ()
        missing = self.missing and branch.missing
        return Clause(self.feature, above, at_most, levels, excluded, present, missing)

    @cached_property
    def text(self) -> str:
        feature = self.feature
        if not self.present:
            return Branch(feature, IS_MISSING, None, True).text()
        if self.levels is not None:
            return Branch(feature, IN, self.levels, self.missing).text()
        if self.excluded:
            return Branch(feature, NOT_IN, self.excluded, self.missing).text()
        bound = self.at_most or self.above or Branch(feature, IS_PRESENT, None, False)
        text = bound._replace(missing=self.missing).text()
        if self.above and self.at_most:
            cut = self.above.operand
            return f"{number_text(cut) if isinstance(cut, float) else cut} < {text}"
        return text


Clauses = dict[str, Clause]


def node_rules(tree: Tree, nodes: Iterable[int]) -> list[str]:
    """For each node, the shortest rule for the rows that reach it."""
    nodes = [int(node) for node in nodes]
    found = {node: _sentence(clauses) for node, clauses in clauses_at(tree, nodes)}
    return [found[node] for node in nodes]


def other_rules(tree: Tree, nodes: Iterable[int]) -> list[str]:
    """For each inner node, the rule for the rows that reach it and fit none of its branches."""
    nodes, found = [int(node) for node in nodes], {}
    for node, clauses in clauses_at(tree, nodes):
        branches = [branch_into(tree, child) for child in tree.children(node)]
        feature = branches[0].feature
        clause = clauses.get(feature.name) or Clause(feature)
        if all(branch.operator in (IN, IS_MISSING) for branch in branches):
            taken = [level for b in branches if b.operator == IN for level in b.levels]
            missing = not any(branch.missing for branch in branches)
            clause = clause.narrowed(Branch(feature, NOT_IN, taken, missing))
        else:
            clause = replace(clause, present=False)
        found[node] = _sentence(clauses | {feature.name: clause})
    return [found[node] for node in nodes]


def clauses_at(tree: Tree, nodes: list[int]) -> Iterator[tuple[int, Clauses]]:
    """Each of these nodes, depth first, with the clauses that hold there."""
    wanted = np.zeros(len(tree), np.int64)
    wanted[nodes] = 1
    on_the_way = np.flatnonzero(tree.subtree_sums(wanted))
    path: list[Clauses] = []
    for node, depth in zip(on_the_way.tolist(), tree.depth[on_the_way].tolist(), strict=True):
        del path[depth:]
        clauses: Clauses = {}
        if node:
            branch = branch_into(tree, node)
            so_far = path[-1].get(branch.feature.name) or Clause(branch.feature)
            clauses = path[-1] | {branch.feature.name: so_far.narrowed(branch)}
        path.append(clauses)
        if wanted[node]:
            yield node, clauses


def _sentence(clauses: Clauses) -> str:
    several = len(clauses) > 1
    parts = [
        f"({clause.text})" if several and clause.present and clause.missing else clause.text
        for clause in clauses.values()
    ]
    return " and ".join(parts) or "all rows"
