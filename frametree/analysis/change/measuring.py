"""Measure the segments of a change on all their rows, as `compare` measures a tree's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from frametree.analysis.change.bins import Bins, Box
from frametree.analysis.change.sides import transformed
from frametree.analysis.change.tallies import Coding, Tallies
from frametree.analysis.changes import change_columns
from frametree.analysis.grafts import beneath
from frametree.analysis.tables import Columns, unused_name
from frametree.frames.frame import Frame
from frametree.frames.prepared import PreparedFrame
from frametree.frames.sources import Source
from frametree.frames.types import INTEGER
from frametree.grow.recount import recount
from frametree.nodes.branches import Branch
from frametree.nodes.model import Feature
from frametree.nodes.tree import IN, Tree
from frametree.prepare.roles import Roles
from frametree.runtime.primitives import Array


class Measured(NamedTuple):
    """The figures of `compare`, for a change.

    Attributes:
        root: A tree of one leaf, with the figures of both sides together.
        overall: For all the rows. Each has shape (1,).
        segments: For the boxes in their order, and last for the rows that are in none.
    """

    root: Tree
    overall: Columns
    segments: Columns


def measured(
    tallies: Tallies, boxes: Sequence[Box], names_units: Sequence[bool], confidence: float
) -> Measured:
    """A box that `names_units` is about those very units, so its rows count."""
    coding = tallies.coding
    rows, tree = _routed_by_segment(tallies.source, coding, boxes)

    def figures(tree: Tree) -> Columns:
        """Of the leaves, which are those of one side and then the same of the other."""
        segments = tree.target.summary.segments(tree)
        if coding.event_size is not None:  # each trial or event is independent
            segments = segments._replace(effective=segments.weight)
        before, after = map(segments.take, np.flatnonzero(tree.is_leaf).reshape(2, -1))
        return change_columns(tree.target, before, after, confidence)

    counted = recount(rows, tree, coding.roles, ())
    segments = figures(counted)
    overall = figures(counted.collapse(counted.depth == 1, "max_depth"))
    if coding.roles.options.groups:  # `compare` would not see that both sides have the same units
        overall["p_value"] = np.array([_p_by_units(tallies, (), ())])
        p_values = [_p_by_units(tallies, box, boxes[:k]) for k, box in enumerate([*boxes, ()])]
        segments["p_value"] = np.array(p_values)
    if any(names_units):
        by_rows = figures(recount(rows, tree, _without_groups(coding.roles), ()))
        counts_rows = [*names_units, False]
        segments = {name: np.where(counts_rows, by_rows[name], segments[name]) for name in segments}
    return Measured(counted.take(np.zeros(1, int)), overall, segments)


def _p_by_units(tallies: Tallies, box: Box, earlier: Sequence[Box]) -> float:
    """The p-value of one segment's change, by whichever kind of unit leaves it least sure."""
    return float(np.max([units.p_of_change() for units in tallies.by_unit((), box, earlier)]))


def _without_groups(roles: Roles) -> Roles:
    return replace(roles, options=replace(roles.options, groups=None))


def _routed_by_segment(rows: Source, coding: Coding, boxes: Sequence[Box]) -> tuple[Source, Tree]:
    """The rows with a column of their segments, and a tree that splits by side and then by that."""
    name = unused_name("segment", rows.names)
    columns = coding.columns

    def with_segments(frame: PreparedFrame) -> Frame:
        return frame.with_integers(name, _first_boxes(frame, boxes, columns))

    needs = [columns[condition.column].feature.name for box in boxes for condition in box]
    segment = Feature(name, INTEGER, "level")
    branches = [Branch(segment, IN, [position], False) for position in range(len(boxes) + 1)]
    by_segment = beneath(coding.root, branches, [1] * len(branches))
    side = Feature(coding.sides.by, coding.sides.type, "level")
    branches = [Branch(side, IN, [label], False) for label in coding.sides.labels]
    by_side = beneath(by_segment, branches, [len(by_segment)] * 2)
    return transformed(rows, with_segments, needs), by_side


def _first_boxes(frame: Frame, boxes: Sequence[Box], columns: Sequence[Bins]) -> Array:
    """The position of the first box that each row is in, or one past the last."""
    used = {condition.column for box in boxes for condition in box}
    bins = {column: columns[column].of_rows(frame) for column in used}
    first = np.full(frame.height, len(boxes))
    for position in reversed(range(len(boxes))):
        passed = [c.passes(bins[c.column], columns[c.column].missing + 1) for c in boxes[position]]
        first[np.logical_and.reduce(passed)] = position
    return first
