"""Figures and reasons in words, the same in every view."""

import math

import numpy as np

from frametree.nodes.branches import level_text
from frametree.nodes.linear import intercept
from frametree.nodes.tree import NONE, STOP_REASONS, Tree

_MOST_CLASSES = 3

_WHY_ONE_LEAF = {
    "pure": "the root already predicts every row exactly. Check the target and any filters.",
    "too few rows": "there are too few rows for two branches. Try a lower min_leaf.",
    "max_depth": "max_depth is 0. Try a larger one.",
    "no split": "no column divides the rows into branches of min_leaf rows. Try a lower min_leaf, or other features.",
    "min_improvement": "no split lowers the loss by min_improvement. Try a lower one.",
    "not significant": "none was significant. Try more rows or other features, a larger max_p, or max_p=None with max_depth=2 to see the best that chance offers.",
    "max_leaves": "no split that lowers the loss fits in max_leaves. Try a larger one.",
    "too many branches for max_leaves": 'the best split has more branches than max_leaves allows. Try a larger one, or categorical="binary".',
    "cp": "no split was worth its cp. Try a lower one.",
    "holdout": "no split lowered the error on the holdout rows. Try more rows, or other features.",
    "pruned by hand": "the root was pruned by hand. Try pruning a deeper node.",
}


def why_one_leaf(tree: Tree) -> str:
    return f"No split was made: {_WHY_ONE_LEAF[STOP_REASONS[tree.stop[0]]]}"


def figure(value: float, spread: float = math.nan) -> str:
    """Four digits, and more where it takes them to show differences the size of `spread`."""
    if not value or not math.isfinite(value):
        return f"{value:g}"
    size = math.floor(math.log10(abs(value)))
    digits = min(max(4, size - math.floor(math.log10(spread)) + 2 if spread > 0 else 0), 16)
    if not -5 < size < 15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(digits - size - 1, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(rate: float) -> str:
    """A rate that never rounds to all or nothing unless it is."""
    nearest = min(rate, 1 - rate)
    places = (
        0 if nearest >= 0.095 or nearest < 1e-12 else max(1, -math.floor(math.log10(nearest)) - 1)
    )
    return f"{rate:.{places}%}"


def p_text(tree: Tree, node: int) -> str:
    """The p-value that pruning reads, and why else the split is there."""
    p = tree.p_value[node] if math.isnan(tree.p_adjusted[node]) else tree.p_adjusted[node]
    text = "p<1e-99" if p < 1e-99 else f"p={p:.2g}" if p >= 1e-3 else f"p={p:.0e}"
    if tree.interaction[node] != NONE:
        text += f" with {tree.model.features[tree.interaction[node]].name}"
    return text + ", forced" * bool(tree.forced[node])


def outcome(tree: Tree, node: int) -> str:
    """What a node predicts: its mean, or its likeliest classes with their rates."""
    if not tree.model.classes:
        return figure(tree.value[node], tree.sd[0])
    rates = tree.rates[node]
    likeliest = np.argsort(-rates.round(12), kind="stable")[:_MOST_CLASSES]
    return ", ".join(
        f"{level_text(tree.model.classes[k])} {percent(rates[k])}"
        for k in likeliest
        if rates[k] > 0
    )


def equation(tree: Tree, node: int) -> str:
    """A model tree node's linear fit."""
    slopes = zip(tree.linear["coef"][node].tolist(), tree.model.regressors, strict=True)
    terms = [
        f" {'-' if slope < 0 else '+'} {figure(abs(slope))} * {name}"
        for slope, name in slopes
        if slope
    ]
    return figure(intercept(tree, node), tree.sd[0]) + "".join(terms)


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
