"""Supervised binning: a column's bins are the leaves of a tree that splits no other column.

The tree is fitted to the rows that have a value. It is then put beneath a split on whether the
value is missing, so that one pass tallies its leaves and a bin of missing values.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from frametree.analysis.folds import read_rows, row_units
from frametree.analysis.grafts import beneath
from frametree.analysis.scoring import tally
from frametree.analysis.tables import Columns, stacked, unused_name
from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.prepared import PreparedFrame
from frametree.frames.sources import Source
from frametree.grow.descent import options_of
from frametree.grow.fit import fit
from frametree.nodes.branches import Branch
from frametree.nodes.clauses import node_rules, without_units
from frametree.nodes.model import Feature
from frametree.nodes.routing import read_feature
from frametree.nodes.tree import IS_MISSING, IS_PRESENT, Tree
from frametree.prepare.target import tree_roles
from frametree.runtime.primitives import Array


def binned(source: Source, like: Tree, changes: Mapping[str, Any]) -> Columns:
    """The bins of each of the features of `like`, fitted with its options but for `changes`.

    `like` is a tree with no splits, fitted to the same rows.
    """
    if not like.model.features:
        raise DataError("No column can be binned. Name one in `features`, or include another.")
    source = source.silenced()  # the fit of `like` has warned of these rows
    source, changes = _with_numbered_units(source, like, changes)
    trees = (_tree_of_bins(source, like, feature, changes) for feature in like.model.features)
    return stacked([_table_of_bins(source, tree) for tree in trees])


def _with_numbered_units(
    source: Source, like: Tree, changes: Mapping[str, Any]
) -> tuple[Source, Mapping[str, Any]]:
    """Where several columns name the units, put one column of unit numbers in their place.

    Duplicated rows are units that every column names. Without this, the fit of each column would
    read all the others.
    """
    frame = source.empty
    unit_names = like.model.options.groups or ()
    if not isinstance(frame, PreparedFrame) or len(unit_names) < 2:
        return source, changes
    name = unused_name("unit", frame.position)
    units: Array = np.zeros(frame.height, np.int64)
    units[read_rows(frame, like).order] = row_units(frame, like)
    return Source(frame.with_integers(name, units)), {**changes, "groups": name}


def _tree_of_bins(source: Source, like: Tree, feature: Feature, changes: Mapping[str, Any]) -> Tree:
    """A tree whose leaves are the feature's bins. The last is for missing values."""
    name = feature.name
    target = like.target

    def is_present(frame: Frame) -> Array:
        return ~read_feature(frame, feature).is_missing()

    nominal = {name, target.name} & set(like.model.fit_options["nominal"])
    options = options_of(like, {**changes, "features": [name], "nominal": nominal})
    with_value = source.filtered(is_present, [name])
    try:
        tree = fit(with_value, target.name, options, screen=False, is_part=True)
    except DataError:  # no row has both this column and the target
        tree = like
    # The rows with a value may lack a class, and every column's bins must report on the same one.
    tree = replace(tree, model=replace(tree.model, target=target))
    present = Branch(feature, IS_PRESENT, None, False)
    missing = Branch(feature, IS_MISSING, None, True)
    return beneath(tree, [present, missing], sizes=[len(tree), 1])


def _table_of_bins(source: Source, tree: Tree) -> Columns:
    """A line for each bin that has rows."""
    name = tree.model.features[tree.split_feature[0]].name
    measures = tree.target.measures
    totals = tally(source, tree, tree_roles(source, tree, {}))
    nodes = np.flatnonzero(totals.n)
    n = totals.n[nodes]
    weight = totals.weight[nodes]
    events = measures.events(tree, totals)[nodes]
    return {
        "feature": [name] * len(nodes),
        "condition": node_rules(without_units(tree), nodes),
        "n": n.astype(np.int64),
        "share": weight / weight.sum(),
        "value": events / weight,
        **measures.bin_columns(n, weight, events),
    }
