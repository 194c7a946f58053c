"""A tree as text."""

import unicodedata
from typing import Any

from frametree.nodes.reading import read_tree
from frametree.nodes.tree import Tree
from frametree.views import wording
from frametree.views.folding import DEFAULT_LEAVES, Entry, outline

_MOST_INDENTS = 40  # deeper lines state their depth, so that the text grows linearly
_ALIGNED_UP_TO = 72


def to_text(tree: Any, *, max_leaves: int | None = DEFAULT_LEAVES, node: int = 0) -> str:
    """The tree as indented text: each node's number, condition, rows, prediction and p-value.

    Args:
        tree: A node table.
        max_leaves: Fold a larger tree to its most informative leaves, and shorten long lists of
            levels. None shows everything.
        node: Show only the subtree under this node.
    """
    fitted = read_tree(tree)
    entries = outline(fitted, max_leaves, fitted.find(node))
    labels = _labels(fitted, entries, None if max_leaves is None else wording.MOST_LEVELS)
    widths = [_columns(label) for label in labels]
    aligned = min(max(widths), _ALIGNED_UP_TO)
    digits = len(f"{entries[0].rows(fitted):,}")
    lines = [wording.title(fitted)]
    lines += [
        f"{label}{' ' * (aligned - width)}  n={entry.rows(fitted):<{digits},}  "
        f"{wording.outcome(fitted, entry)}{_remark(fitted, entry)}"
        for entry, label, width in zip(entries, labels, widths, strict=True)
    ]
    lines.append(wording.footnote(fitted, entries, "to_text"))
    return "\n".join(_one_line(line) for line in lines if line)


def _labels(tree: Tree, entries: list[Entry], most_levels: int | None) -> list[str]:
    """Each entry's number and condition, after the lines that join it to its parent."""
    labels, indents = [], [""] * len(entries)
    for position, entry in enumerate(entries):
        lead = ""
        if position:
            is_last = entries[entry.parent].children[-1] == position
            joint, rail = ("└─ ", "   ") if is_last else ("├─ ", "│  ")
            lead = indents[entry.parent] + joint
            indents[position] = (indents[entry.parent] + rail)[: 3 * _MOST_INDENTS]
        if entry.depth > _MOST_INDENTS:
            lead += f"(depth {tree.depth[entry.node]}) "
        number = "" if entry.is_pooled else f"[{entry.node}] "
        labels.append(_one_line(lead + number + wording.condition(tree, entry, most_levels)))
    return labels


def _remark(tree: Tree, entry: Entry) -> str:
    if entry.children:
        return f"  ({wording.p_text(tree, entry.node)})"
    return f"  ({entry.leaves:,} leaves folded)" * entry.is_folded


def _one_line(text: str) -> str:
    return wording.printable(text).replace("\n", "\\n")


def _columns(text: str) -> int:
    """The width in a terminal, where Chinese takes two columns and an accent none."""
    return len(text) + sum(
        (unicodedata.east_asian_width(letter) in "WF") - bool(unicodedata.combining(letter))
        for letter in text
        if letter > "\x7f"
    )
