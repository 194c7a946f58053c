"""A tree as nested dictionaries."""

from typing import Any

from frametree.errors import TreeError
from frametree.nodes.branches import branch_into
from frametree.nodes.linear import intercept
from frametree.nodes.predictions import typed
from frametree.nodes.reading import read_tree
from frametree.nodes.tree import IN, Tree
from frametree.views.wording import split_column

MAX_NESTED_DEPTH = 300  # two dictionaries a split; Python prints and compares about 1,000


def to_dict(tree: Any) -> Any:
    """The tree in the nested form of textbooks: `{column: {branch: subtree or prediction}}`.

    A branch that takes one level has that level as its key. Any other has its test as text, such
    as `"<= 84 or missing"`, `"in {a, b}"` or `"is missing"`. A leaf is its class or mean; in a
    model tree, a list of (term, coefficient) pairs that starts with the intercept.

    Args:
        tree: A node table, at most 300 splits deep.

    Returns:
        The dictionary or, for a tree of one leaf, that leaf.
    """
    fitted = read_tree(tree)
    if fitted.depth.max() > MAX_NESTED_DEPTH:
        raise TreeError(
            f"The tree is {fitted.depth.max():,} splits deep, and to_dict has a depth limit of "
            f"{MAX_NESTED_DEPTH}, as Python cannot print or compare much deeper dictionaries. "
            f"Use prune(tree, max_depth={MAX_NESTED_DEPTH}), or the node table itself."
        )
    built = typed(fitted.model, fitted.value).to_list()
    for node in reversed(range(len(fitted))):
        if children := fitted.children(node):
            branches = zip(_keys(fitted, children), (built[c] for c in children), strict=True)
            built[node] = {split_column(fitted, node): dict(branches)}
        elif fitted.linear:
            slopes = zip(fitted.model.regressors, fitted.linear["coef"][node].tolist(), strict=True)
            built[node] = [("intercept", intercept(fitted, node)), *slopes]
    return built[0]


def _keys(tree: Tree, children: list[int]) -> list[Any]:
    branches = [branch_into(tree, child) for child in children]
    tests = [branch.text().removeprefix(f"{branch.feature.name} ") for branch in branches]
    keys = [
        b.levels[0] if b.operator == IN and len(b.levels) == 1 and not b.missing else test
        for b, test in zip(branches, tests, strict=True)
    ]
    # A level may be spelt like its sibling's test.
    return keys if len(set(keys)) == len(keys) else tests
