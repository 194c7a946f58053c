"""A tree as text."""

from typing import Any

from frametree.nodes.branches import branch_into
from frametree.nodes.reading import read_tree
from frametree.nodes.tree import Tree
from frametree.views.folding import DEFAULT_LEAVES, Folded, fold
from frametree.views.wording import counted, equation, outcome, p_text, why_one_leaf

_MOST_LEVELS = 6
_MOST_INDENTS = 40  # deeper lines state their depth, so that the text grows linearly
_ALIGNED_UP_TO = 64
_ONE_LINE = str.maketrans({"\n": "\\n", "\r": "\\r", "\x1b": "\\x1b"})


def to_text(tree: Any, *, max_leaves: int | None = DEFAULT_LEAVES, node: int = 0) -> str:
    """The tree as indented text: each node's number, condition, rows, prediction and p-value.

    Args:
        tree: A node table.
        max_leaves: Fold a larger tree to its most informative leaves, and shorten long lists of
            levels. None shows everything.
        node: Show only the subtree under this node.
    """
    fitted = read_tree(tree)
    top = fitted.find(node)
    folded = fold(fitted, max_leaves, top)
    rows = _rows(fitted, folded, top, None if max_leaves is None else _MOST_LEVELS)
    width = min(max(len(label) for label, _ in rows), _ALIGNED_UP_TO)
    model, leaves = fitted.model, int(folded.leaves[0])
    lines = [f"{model.target}: {model.task} tree, {counted(leaves, 'leaf', 'leaves')}"]
    lines += [f"{label:<{width}}  {figures}" for label, figures in rows]
    shown = sum(fitted.is_leaf[child] for children in folded.shown.values() for child in children)
    if len(fitted) == 1:
        lines.append(why_one_leaf(fitted))
    elif not fitted.is_leaf[top] and shown < folded.leaves[top]:
        lines.append(
            f"{folded.leaves[top] - shown:,} of {folded.leaves[top]:,} leaves are folded. See all with "
            "to_text(tree, max_leaves=None), or one branch with to_text(tree, node=...)."
        )
    return "\n".join(line.translate(_ONE_LINE) for line in lines)


def _rows(tree: Tree, folded: Folded, top: int, most_levels: int | None) -> list[tuple[str, str]]:
    """Each line's indented label, and its figures."""
    rows = []
    waiting: list[tuple[int | list[int], str, str]] = [(top, "", "")]
    while waiting:
        node, lead, indent = waiting.pop()
        if isinstance(node, list):
            rows.append((f"{lead}{len(node):,} more branches", f"n={tree.n[node].sum():,}"))
            continue
        condition = branch_into(tree, node).text(most_levels) if node else "all rows"
        if tree.depth[node] - tree.depth[top] > _MOST_INDENTS:
            lead += f"(depth {tree.depth[node]}) "
        rows.append((f"{lead}[{node}] {condition}", _figures(tree, folded, node)))
        ends: list[int | list[int]] = [*folded.shown.get(node, [])]
        ends += [folded.omitted[node]] if node in folded.omitted else []
        for position, child in enumerate(reversed(ends)):
            joint, rail = ("├─ ", "│  ") if position else ("└─ ", "   ")
            waiting.append((child, indent + joint, (indent + rail)[: 3 * _MOST_INDENTS]))
    return rows


def _figures(tree: Tree, folded: Folded, node: int) -> str:
    is_open = node in folded.shown
    said = equation(tree, node) if tree.linear and not is_open else outcome(tree, node)
    figures = f"n={tree.n[node]:<{len(f'{tree.n[0]:,}')},}  {said}"
    if is_open:
        return f"{figures}  ({p_text(tree, node)})"
    return figures if tree.is_leaf[node] else f"{figures}  (+{folded.leaves[node]:,} leaves folded)"
