"""Measure a tree's segments on two sets of rows, *before* and *after*.

*Before* is the tree's own rows, as its node table records them; or else the rows of one level of a
column `by`, with each other level in turn as *after*. changes.py has the statistics.
"""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from frametree.analysis.changes import change_columns
from frametree.analysis.grafts import beneath
from frametree.analysis.levels import baseline_position, levels_of, require_two_levels
from frametree.analysis.rules import listed_nodes, segment_rules
from frametree.analysis.tables import Columns, stacked, unused_name
from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.frames.types import label_series
from frametree.grow.balancing import balanced_roles, warn_of_unmatched
from frametree.grow.recount import recount
from frametree.nodes.branches import Branch
from frametree.nodes.model import Feature
from frametree.nodes.routing import route, used_columns
from frametree.nodes.tree import IN, Tree
from frametree.notes import notes_on_rows_left_out
from frametree.prepare.chunk import read_amounts
from frametree.prepare.target import given_amounts
from frametree.runtime.primitives import Array
from frametree.targets.balance import Balance, balance_of
from frametree.targets.figures import Segments
from frametree.targets.target import Target


def against_tree(source: Source, tree: Tree, amounts: Any, confidence: float) -> Columns:
    """Compare the source's rows with the tree's own. `amounts` may name weights or counts."""
    target, after = _measured(source, tree, amounts)
    return _against_own_rows(tree, target, after, confidence)


def side_by_side(tree: Tree, refitted: Tree, confidence: float) -> Columns:
    """Compare the rows that the tree has been refitted on with its own."""
    after = refitted.target.summary.segments(refitted)
    return _against_own_rows(tree, refitted.target, after, confidence)


def _against_own_rows(tree: Tree, target: Target, after: Segments, confidence: float) -> Columns:
    """`target` is that of the rows of `after`, which has an entry for each node."""
    if not after.n.any():
        raise DataError("The data has no rows to compare. Check the filters that made it.")
    before = tree.target.summary.segments(tree)
    nodes = listed_nodes(tree, before.n + after.n)
    before = before.take(nodes)
    after = after.take(nodes)
    if tree.model.is_balanced or balance_of(target.options).columns:
        before = _unweighted(before)
        after = _unweighted(after)
    if not tree.target.summary.keeps_variances:
        before = before._replace(variance=after.variance)
    return {
        "node": nodes,
        "rule": segment_rules(tree, nodes),
        **change_columns(target, before, after, confidence),
    }


def between_levels(
    source: Source, tree: Tree, amounts: Any, confidence: float, by: str, baseline: Any
) -> Columns:
    """Compare the rows of each level of `by` with those of the level `baseline`."""
    by_type, labels = levels_of(source, by)
    require_two_levels(by, labels)
    tree = _also_balanced_on(tree, by)

    # A copy of the tree beneath each level lets one pass measure them all.
    by_feature = Feature(by, by_type, "level")
    branches = [Branch(by_feature, IN, [label], False) for label in labels]
    grafted = beneath(tree, branches, sizes=[len(tree)] * len(labels))
    target, segments = _measured(source, grafted, amounts)
    rows_without_level = int(segments.n[0])  # they stop at the new root
    source.warn(*notes_on_rows_left_out(rows_without_level, by))
    if tree.target.name in source.position:
        target.check_comparable(by, segments.value[1:])
    if balance_of(target.options).columns:
        segments = _unweighted(segments)

    # Shape (levels, nodes of the tree): the number of each node in each level's copy.
    copies = np.arange(1, len(grafted)).reshape(len(labels), len(tree))
    has_rows = segments.n[copies].any(axis=1)
    copies = copies[has_rows]
    labels = [labels[level] for level in np.flatnonzero(has_rows)]
    require_two_levels(by, labels)

    baseline_level = baseline_position(baseline, by, by_type, labels)
    other_levels = np.delete(np.arange(len(labels)), baseline_level)
    nodes = listed_nodes(tree, segments.n[copies].sum(axis=0))
    before = segments.take(copies[baseline_level, nodes])
    changes = [
        change_columns(target, before, segments.take(copies[level, nodes]), confidence)
        for level in other_levels
    ]

    level_of_line = other_levels.repeat(len(nodes))
    segment_of_line = np.tile(np.arange(len(nodes)), len(other_levels))
    columns = {
        "node": nodes[segment_of_line],
        "rule": segment_rules(tree, nodes).gather(segment_of_line),
        **stacked(changes),
    }
    return {unused_name(by, columns): label_series(by_type, labels).gather(level_of_line)} | columns


def _also_balanced_on(tree: Tree, by: str) -> Tree:
    """A tree that balances arms may do so on `by` too, whose levels may be treated unequally."""
    balance = tree.model.options.balance
    if not isinstance(balance, Balance):
        return tree
    candidates = tuple(dict.fromkeys([*balance.candidates, by]))
    options = replace(tree.model.options, balance=replace(balance, candidates=candidates))
    return replace(tree, model=tree.model.with_target(options=options))


def _unweighted(segments: Segments) -> Segments:
    """The segments with shares that are of rows.

    Under weights that balance the arms, a change in who is treated would show as one in the mix.
    """
    return segments._replace(weight=segments.n.astype(float))


def _measured(source: Source, tree: Tree, amounts: Any) -> tuple[Target, Segments]:
    """The target as these rows have it, and the figures of the rows that end at each node."""
    if tree.target.name not in source.position:
        return tree.target, _sizes_alone(source, tree, amounts)
    roles = balanced_roles(source, tree, amounts, units=True)
    roles = replace(roles, options=replace(roles.options, leaves="constant"))
    warn_of_unmatched(source, roles.options)
    refitted = recount(source, tree, roles, ()).beside(tree)
    return refitted.target, refitted.target.summary.segments(refitted)


def _sizes_alone(source: Source, tree: Tree, amounts: Any) -> Segments:
    """The segments of rows whose target is not yet known. All but `n` and `weight` is NaN."""
    given = given_amounts(source, tree, amounts)
    exposure = tree.target.weighed_by

    def sizes(frame: Frame) -> Array:
        def amounts_or_ones(role: str) -> Array:
            name = given[role]
            return read_amounts(frame, name, role) if name else np.ones(frame.height)

        counts = amounts_or_ones("counts")
        weights = amounts_or_ones("weights")
        if exposure:
            weights = weights * read_amounts(frame, exposure, "exposure")
        nodes = route(frame, tree)
        n = np.bincount(nodes, np.where(weights > 0, counts, 0), len(tree))
        weight = np.bincount(nodes, counts * weights, len(tree))
        return np.array([n, weight], float)

    needed = [*used_columns(tree), *filter(None, given.values())]
    if exposure:
        needed.append(source.find(exposure, "exposure column"))
    n, weight = source.reduce(needed, sizes, operator.add)
    unknown = np.full(len(tree), np.nan)
    return Segments(n, weight, value=unknown, variance=unknown, effective=unknown)
