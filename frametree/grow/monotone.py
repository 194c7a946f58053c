"""Keep a tree monotone in some columns.

A cut in such a column must order its two sides, and the middle of their values then limits every
node beneath them, whatever column it splits. Any pruning of such a tree is monotone too.
"""

from dataclasses import replace

import numpy as np

from frametree.errors import listing, warn
from frametree.frames.keys import HIGHEST
from frametree.nodes import partition as p
from frametree.nodes.model import Model
from frametree.nodes.tree import AT_MOST, IN, Tree
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets
from frametree.search.splits import Frontier
from frametree.targets.base import Target
from frametree.targets.cells import LEAST, MARGIN, MOST, Summary

NO_LIMITS = np.array([[-np.inf, np.inf]])


def directions_of(model: Model) -> Array:
    """The way that the value may move with each feature, or 0. Empty if it may move any way."""
    ways = model.options.monotone
    return np.array([ways.get(f.name, 0) for f in model.features] if ways else [], np.int64)


def held_within(target: Target, frontier: Frontier, limits: Array, summary: Summary) -> Frontier:
    """The nodes to search, with their limits drawn in by more than rounding moves a value."""
    shapes, offset = frontier.shapes, target.search_offsets(frontier.centres)
    if target.options.monotone:
        shapes[:, MARGIN] = margin = target.value_margins(frontier.centres, summary)
        shapes[:, LEAST], shapes[:, MOST] = (
            limits[:, 0] - offset + margin,
            limits[:, 1] - offset - margin,
        )
    return frontier


def limits_beneath(
    model: Model, limits: Array, tests: Array, centres: Array, summary: Summary
) -> Array:
    """The least and greatest value under the children of some splits, given their summary."""
    branches = tests[:, p.BRANCHES]
    if not model.options.monotone:
        return limits.repeat(branches, axis=0)
    values = model.target.values_of(centres, summary)
    ways = directions_of(model)[tests[:, p.COLUMN]] * (tests[:, p.CUT] != HIGHEST)
    limits, first = limits.repeat(branches, axis=0), offsets(branches)[:-1][ways != 0]
    lower, upper = first + (ways[ways != 0] < 0), first + (ways[ways != 0] > 0)
    limits[lower, 1] = limits[upper, 0] = (values[lower] + values[upper]) / 2
    return limits


def _ordered_splits(tree: Tree) -> list[tuple[str, int, int, bool]]:
    """Each cut in a monotone column: its name, lower and upper child, and whether it is a cut.

    A forced split may list ordered levels that are no range.
    """
    found, ways = [], directions_of(tree.model)
    for node in np.flatnonzero(~tree.is_leaf).tolist() if len(ways) else ():
        column, children = tree.split_feature[node], tree.children(node)
        if ways[column] and tree.operator[children[0]] in (AT_MOST, IN):
            feature = tree.model.features[column]
            is_cut = feature.split != "level"
            if feature.split == "order":
                listed = [level for child in children for level in tree.operand[child]]
                is_cut = listed == sorted(listed, key=feature.order.index)
            lower, upper = children[:2][:: ways[column]]
            found.append((feature.name, lower, upper, is_cut))
    return found


def limits_of(tree: Tree) -> Array:
    """The limits that each node had as it grew."""
    limits, values = NO_LIMITS.repeat(len(tree), axis=0), tree.target.node_values(tree)
    for _, lower, upper, _ in _ordered_splits(tree):
        below, above = slice(lower, tree.end[lower]), slice(upper, tree.end[upper])
        middle = (values[lower] + values[upper]) / 2
        # After a refit, the other side may reach past the middle.
        limits[below, 1] = limits[below, 1].clip(max=min(middle, values[above].min()))
        limits[above, 0] = limits[above, 0].clip(min=max(middle, values[below].max()))
    return limits


def broken_columns(tree: Tree) -> list[str]:
    """The monotone columns with a cut whose lower side reaches above its upper side."""
    values = tree.target.node_values(tree)
    broken = [
        name
        for name, lower, upper, is_cut in _ordered_splits(tree)
        if not is_cut
        or values[lower : tree.end[lower]].max() > values[upper : tree.end[upper]].min()
    ]
    return list(dict.fromkeys(broken))


def without_broken_rules(tree: Tree) -> Tree:
    """A refitted tree, claiming to be monotone only in the columns in which it surely is."""
    if not (broken := broken_columns(tree)):
        return tree
    warn(
        f"On these rows the tree is no longer sure to be monotone in {listing(broken)}. To keep "
        "that, prune it before refitting, or fit a new tree to these rows."
    )
    kept = {name: way for name, way in tree.model.options.monotone.items() if name not in broken}
    options = replace(tree.model.options, monotone=kept or None)
    return replace(tree, model=tree.model.with_target(options=options))
