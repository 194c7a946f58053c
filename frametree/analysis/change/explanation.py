"""Explain a change: prepare the rows, find the segments, and measure them as `compare` does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from frametree.analysis.change.bins import Bins, Box, bins_of
from frametree.analysis.change.contrasts import WY, N, W
from frametree.analysis.change.rules import Rule, rules_of
from frametree.analysis.change.screening import is_summary_table, notes_on_restating, restates_side
from frametree.analysis.change.search import Limits
from frametree.analysis.change.segments import boxes_behind_change
from frametree.analysis.change.sides import Sides, on_two_sides, transformed
from frametree.analysis.change.tallies import Coding, Tallies
from frametree.analysis.changes import change_columns
from frametree.analysis.grafts import beneath, blank_root
from frametree.analysis.tables import Columns, unused_name, with_weighted_by
from frametree.errors import DataError, OptionError, listing
from frametree.frames.frame import Frame
from frametree.frames.prepared import PreparedFrame
from frametree.frames.sources import Source
from frametree.frames.streams import keep_stream
from frametree.frames.types import INTEGER, label_series
from frametree.grow.recount import recount
from frametree.nodes.branches import Branch
from frametree.nodes.model import Feature
from frametree.nodes.tree import IN, Tree
from frametree.notes import Note
from frametree.options import AMOUNTS, AUXILIARY, Options
from frametree.prepare.chunk import read_chunk
from frametree.prepare.counts import merged_by_name
from frametree.prepare.plan import Plan, make_plan
from frametree.prepare.profile import DataProfile, profile_of
from frametree.prepare.roles import resolve_roles
from frametree.prepare.target import tree_roles
from frametree.prepare.texts import count_texts, settled
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers

_MOST_SEGMENTS = 8  # by default, with that of all other rows
_MOST_CONDITIONS = 4  # by default


@dataclass(frozen=True)
class Change:
    """A change, and the segments behind it with the largest effect first.

    Attributes:
        root: A tree of one leaf, with the figures of both sides together.
        overall: The figures of `compare` for all the rows, each of shape (1,).
        segments: The same for the segments.
        numbers: Each segment's place among those that a row may be in, from 1. The rest's is 0.
        notes: On the columns and rows that were read or left out.
    """

    root: Tree
    sides: Sides
    overall: Columns
    segments: Columns
    numbers: Array
    rules: list[Rule]
    notes: tuple[Note, ...]
    confidence: float

    @property
    def effects(self) -> Array:
        effects: Array = self.segments["mix_effect"] + self.segments["rate_effect"]
        return effects

    def table(self) -> Columns:
        """The table that `explain_change` returns."""
        rules = [rule.without_units().text(self.root) for rule in self.rules]
        columns = {"node": self.numbers, "rule": rules, **self.segments, "effect": self.effects}
        _, after = self.sides.labels
        level = label_series(self.sides.type, [after] * len(rules))
        columns = {unused_name(self.sides.by, columns): level} | columns
        return with_weighted_by(columns, self.root.model.options.weights)


def explained(
    source: Source,
    target: Any,
    by: Any,
    levels: tuple[Any, Any],
    options: Options,
    confidence: float,
) -> Change:
    """Explain the change from the first of two `levels` of `by`. Either may be None."""
    keep_stream(source)
    by = source.find(by, "`by` column")
    taken = [target, *(getattr(options, role) for role in (*AMOUNTS, *AUXILIARY))]
    if by in [str(name) for name in taken if name is not None]:
        raise OptionError(f"{by!r} has another role. Give `by` the column that names the periods.")
    rows, sides, side_notes = on_two_sides(source, by, *levels)
    rows = rows.silenced()
    excluded = [*source.select(options.exclude, "excluded column"), by]
    with Workers(parallel=source.kind != "spark") as threads:
        workers = SERIAL if source.kind == "spark" else threads  # threads cannot go to executors
        plan, profile = _planned(rows, target, replace(options, exclude=excluded), workers)
        root = blank_root(plan.model)
        _require_one_figure(root)
        lowest = _lowest_value(plan, profile)
        roles = tree_roles(rows, root, {}, units=True)
        coding = Coding(root, roles, plan, sides, bins_of(rows, plan, workers), max(lowest, 0))
        tallies = Tallies(rows, coding, options.memory_limit, workers)
        boxes, rules, restating = _searched(tallies, options, is_signed=lowest < 0)

    column_notes = notes_on_restating(restating, by)
    source.warn(*plan.header_notes, *plan.warnings, *side_notes, *column_notes)
    notes = (*plan.model.notes, *plan.warnings, *side_notes, *column_notes)
    measured = _measured(rows, coding, boxes)
    return _change_of(measured, sides, rules, tuple(dict.fromkeys(notes)), confidence)


def _planned(
    rows: Source, target: Any, options: Options, workers: Workers
) -> tuple[Plan, DataProfile]:
    """The plan that a fit would make: how text is read, the features, the target and the units."""
    unsettled = resolve_roles(rows, target, options, screen=True)
    texts = rows.reduce(
        unsettled.needed,
        lambda frame: count_texts(read_chunk(frame, unsettled, workers), unsettled, workers),
        merged_by_name,
    )
    roles = settled(unsettled, texts)
    profile = rows.reduce(
        roles.needed,
        lambda frame: profile_of(read_chunk(frame, roles, workers), roles, workers),
        DataProfile.merged,
    )
    plan = make_plan(profile, roles)
    features = plan.model.features
    too_wide = [feature.name for feature, wide in zip(features, plan.wide, strict=True) if wide]
    if too_wide and rows.kind != "memory":
        raise DataError(
            f"{listing(too_wide)} holds numbers with more digits than 64 bits do, which works only "
            "in memory. Cast it to a float, or exclude it."
        )
    return plan, profile


def _require_one_figure(root: Tree) -> None:
    target = root.target
    if target.wording.shown(root).is_stacked:
        raise OptionError(
            f"A change is in one rate, and {target.name!r} has the classes "
            f"{listing(target.classes)}. Name one, as in positive={target.classes[-1]!r}."
        )


def _lowest_value(plan: Plan, profile: DataProfile) -> float:
    """The lowest number that is averaged. For a rate, 0 will do."""
    is_a_rate = bool(plan.target.classes or plan.target.weighed_by)
    return 0.0 if is_a_rate else float(profile.ranges[plan.target.name].low)


def _searched(
    tallies: Tallies, asked: Options, is_signed: bool
) -> tuple[list[Box], list[Rule], list[str]]:
    """The boxes, their rules, and the names of the columns that merely restate `by`."""
    coding = tallies.coding
    options = coding.plan.model.options
    total = tallies.total()
    _require_both_sides(total, coding)
    (by_bin,) = tallies.by_bin([()], ())
    columns = {
        k: bins for k, bins in enumerate(coding.columns) if not restates_side(bins, by_bin[k])
    }

    counts_events = coding.root.target.weighed_by and not (options.weights or options.counts)
    events = total[:, WY].sum()
    is_summary = bool(counts_events and events) and is_summary_table(tallies, list(columns))
    if is_summary:
        event_size = 1.0 if options.trials else total[:, W].sum() / events
        tallies = tallies.of_events(event_size, asked.memory_limit)

    named_units = [k for k, bins in columns.items() if options.groups == [bins.feature.name]]
    limits = Limits(
        columns=columns,
        least_evidence=_least_evidence(options.max_p),
        least_rows=options.min_leaf,
        most_conditions=_MOST_CONDITIONS if options.max_depth is None else options.max_depth,
        zero=None if is_signed else -coding.centre,
        has_units=coding.plan.has_units and not is_summary,
        unit_column=named_units[0] if named_units else None,
    )
    most_segments = _MOST_SEGMENTS if asked.max_leaves == "auto" else asked.max_leaves or math.inf
    boxes = boxes_behind_change(tallies, limits, total, most_segments - 1)

    overlaps = tallies.overlaps(boxes) if len(boxes) > 1 else np.ones((1, 1))
    has_rows = [cells[..., N].sum(axis=1) > 0 for cells in by_bin]
    restating = [bins.feature.name for k, bins in enumerate(coding.columns) if k not in columns]
    return boxes, rules_of(boxes, overlaps, coding.columns, has_rows), restating


def _least_evidence(max_p: float | None) -> float:
    """Rate and mix each get half of `max_p`."""
    if max_p is None:
        return -math.inf
    return -math.log(max_p / 2) if max_p else math.inf


def _require_both_sides(total: Array, coding: Coding) -> None:
    for label, rows in zip(coding.sides.labels, total[:, N], strict=True):
        if not rows:
            raise DataError(
                f"No row with {label!r} in {coding.sides.by!r} has a value for "
                f"{coding.root.target.name!r} and a weight above zero. Pass rows of both periods."
            )


def _measured(rows: Source, coding: Coding, boxes: Sequence[Box]) -> Tree:
    """A tree that splits by side and then by segment, with the figures of all the rows.

    Under each side come the boxes in their order, and last the rows that are in none.
    """
    name = unused_name("segment", rows.names)
    columns = coding.columns

    def with_segments(frame: PreparedFrame) -> Frame:
        return frame.with_integers(name, _first_boxes(frame, boxes, columns))

    needs = [columns[condition.column].feature.name for box in boxes for condition in box]
    rows = transformed(rows, with_segments, needs)
    segment = Feature(name, INTEGER, "level")
    branches = [Branch(segment, IN, [position], False) for position in range(len(boxes) + 1)]
    by_segment = beneath(coding.root, branches, [1] * len(branches))
    side = Feature(coding.sides.by, coding.sides.type, "level")
    branches = [Branch(side, IN, [label], False) for label in coding.sides.labels]
    by_side = beneath(by_segment, branches, [len(by_segment)] * 2)
    return recount(rows, by_side, coding.roles, ())


def _first_boxes(frame: Frame, boxes: Sequence[Box], columns: Sequence[Bins]) -> Array:
    """The position of the first box that each row is in, or one past the last."""
    used = {condition.column for box in boxes for condition in box}
    bins = {column: columns[column].of_rows(frame) for column in used}
    first = np.full(frame.height, len(boxes))
    for position in reversed(range(len(boxes))):
        passed = [c.passes(bins[c.column], columns[c.column].missing + 1) for c in boxes[position]]
        first[np.logical_and.reduce(passed)] = position
    return first


def _change_of(
    measured: Tree, sides: Sides, rules: list[Rule], notes: tuple[Note, ...], confidence: float
) -> Change:
    def figures(tree: Tree, nodes: Array) -> Columns:
        """Compare the segments that end at some nodes, of shape (sides, segments)."""
        before, after = map(tree.target.summary.segments(tree).take, nodes)
        return change_columns(tree.target, before, after, confidence)

    by_side = measured.collapse(measured.depth == 1, "max_depth")
    leaves = np.flatnonzero(measured.is_leaf).reshape(2, -1)
    segments = figures(measured, leaves)
    effects = np.abs(segments["mix_effect"] + segments["rate_effect"])
    order = np.argsort(-(effects / (effects.max() or 1)).round(9), kind="stable")
    order = order[measured.n[leaves[:, order]].sum(axis=0) > 0]
    return Change(
        root=measured.take(np.zeros(1, int)),
        sides=sides,
        overall=figures(by_side, np.array([[1], [2]])),
        segments={name: values[order] for name, values in segments.items()},
        numbers=(order + 1) % len(rules),
        rules=[rules[position] for position in order],
        notes=notes,
        confidence=confidence,
    )
