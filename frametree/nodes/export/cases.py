"""A tree as first-match lists of tests: the shape of SQL's CASE and of Polars' when/then.

The plain way is a list for each split, with a nested list for each branch that splits again. But
engines limit how deep an expression nests. So one branch of a split may be *continued* instead:
the list disposes of every row that does not take that branch, and goes on with the branch's own
tests. Continuing the branch that would nest deepest turns a chain of 3,000 splits into one list.
"""

from typing import NamedTuple

import numpy as np

from frametree.errors import OptionError, suggestion
from frametree.nodes.branches import Branch, all_branches
from frametree.nodes.tree import AT_MOST, IS_MISSING, IS_PRESENT, NOT_IN, Tree

_NESTING_BUDGET = 8  # lists nest this deep before they are flattened


class Case(NamedTuple):
    """A row gets the result of the first test that it passes. A result is a node, or a `Case`."""

    whens: list[tuple[Branch, "Case | int"]]
    otherwise: int


def as_cases(tree: Tree) -> Case | int:
    """The lists that give each row the node at which it ends. A tree of one leaf is just 0."""
    branch_into = dict(enumerate(all_branches(tree), start=1))
    nesting_needed = _nesting_needed(tree)

    def subtree_as_cases(node: int, budget: int) -> Case | int:
        whens: list[tuple[Branch, Case | int]] = []
        known_present: set[str] = set()  # columns whose missing values this list has disposed of
        while children := tree.children(node):
            branches = [branch_into[child] for child in children]
            feature = branches[0].feature
            takes_every_value = _takes_every_value(branches)
            takes_every_row = takes_every_value and any(branch.missing for branch in branches)

            deepest = max(children, key=nesting_needed.__getitem__)
            if nesting_needed[deepest] >= budget:
                continued = deepest
            elif takes_every_row:
                continued = children[-1]  # it needs no test: it gets all the rows that are left
            else:
                continued = None
            for child in children:
                if child != continued:
                    whens.append((branch_into[child], subtree_as_cases(child, budget - 1)))
            if continued is None:
                break

            # Rows that take no branch end at this node, and must not meet the tests that follow.
            if not takes_every_value:
                whens.append((branch_into[continued].opposite(), node))
            elif not takes_every_row and feature.name not in known_present:
                whens.append((Branch(feature, IS_MISSING, None, True), node))
                known_present.add(feature.name)
            node = continued
        return Case(whens, otherwise=node) if whens else node

    return subtree_as_cases(0, max(nesting_needed[0], _NESTING_BUDGET))


def _takes_every_value(branches: list[Branch]) -> bool:
    """Whether a split has a branch for every value that is not missing, new levels included."""
    return branches[0].operator in (AT_MOST, IS_PRESENT) or branches[1].operator == NOT_IN


def _nesting_needed(tree: Tree) -> list[int]:
    """The least depth of nesting for each subtree. It grows with the logarithm of the size.

    The child that needs most is continued, at no cost, and the others nest one deeper. This is the
    recurrence of the Strahler number, counted from 0 at the leaves.
    """
    needed = [0] * len(tree)
    for node in reversed(np.flatnonzero(~tree.is_leaf).tolist()):  # children before parents
        *_, second_most, most = sorted(needed[child] for child in tree.children(node))
        needed[node] = max(most, second_most + 1)
    return needed


def check_output(tree: Tree, output: object) -> None:
    """Refuse an `output` that is not one of the columns that `augment` adds."""
    known = ["prediction", "node", *tree.target.summary.rate_outputs(tree)]
    if output not in known:
        raise OptionError(f"output={output!r} is not allowed. {suggestion(str(output), known)}")
