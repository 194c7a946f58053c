"""Explain a change: prepare the rows, find the segments, and measure them as `compare` does."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from frametree.analysis.change.bins import Bins, Box, bins_of
from frametree.analysis.change.contrasts import WY, Metric, N, W
from frametree.analysis.change.measuring import measured
from frametree.analysis.change.rules import Rule, rules_of
from frametree.analysis.change.screening import columns_to_search, is_summary_table
from frametree.analysis.change.search import Limits
from frametree.analysis.change.segments import boxes_behind_change
from frametree.analysis.change.sides import Sides, on_two_sides
from frametree.analysis.change.tallies import Coding, Tallies
from frametree.analysis.grafts import blank_root
from frametree.analysis.tables import Columns, unused_name, with_weighted_by
from frametree.errors import DataError, OptionError, listing
from frametree.frames.sources import Source
from frametree.frames.streams import keep_stream
from frametree.frames.types import label_series
from frametree.nodes.tree import Tree
from frametree.notes import Note
from frametree.options import AMOUNTS, AUXILIARY, Options
from frametree.prepare.chunk import read_chunk
from frametree.prepare.counts import merged_by_name
from frametree.prepare.plan import Plan, make_plan
from frametree.prepare.profile import DataProfile, profile_of
from frametree.prepare.roles import resolve_roles, unit_columns, with_unit_names
from frametree.prepare.target import tree_roles
from frametree.prepare.texts import count_texts, settled
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers

_MOST_SEGMENTS = 8  # by default, with that of all other rows
_MOST_CONDITIONS = 4  # by default
_TIED_DECIMALS = 9


@dataclass(frozen=True)
class Change:
    """A change, and the segments behind it with the largest effect first.

    Attributes:
        root, overall, segments: As in `Measured`, but for the order of the segments.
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
    _refuse_two_roles(source, by, target, options)
    rows, sides, side_notes = on_two_sides(source, by, *levels)
    rows = rows.silenced()
    excluded = [*source.select(options.exclude, "excluded column"), by]
    # Threads cannot go to Spark's executors.
    with nullcontext(SERIAL) if source.kind == "spark" else Workers() as workers:
        coding = _coding(rows, target, sides, replace(options, exclude=excluded), workers)
        tallies = Tallies(rows, coding, options.memory_limit, workers)
        (total,) = tallies.by_segment([])
        _require_both_sides(total, coding)
        (by_bin,) = tallies.by_bin([()], ())
        columns, column_notes = columns_to_search(coding, by_bin)
        tallies = _by_events_if_summary(tallies, list(columns), total, options.memory_limit)
        limits = _limits(tallies.coding, columns)
        boxes = boxes_behind_change(tallies, limits, total, _most_segments(options) - 1)
        rules = _rules(tallies, boxes, by_bin)
        names_units = [any(c.column == limits.unit_column for c in box) for box in boxes]
        root, overall, segments = measured(tallies, boxes, names_units, confidence)

    plan = coding.plan
    outlying = [note for note in plan.model.notes if note.kind == "outlying"]
    warnings = (*plan.warnings, *outlying, *side_notes, *column_notes)
    source.warn(*plan.header_notes, *warnings)
    order = _largest_first(segments)
    return Change(
        root=root,
        sides=sides,
        overall=overall,
        segments={name: values[order] for name, values in segments.items()},
        numbers=(order + 1) % len(rules),
        rules=[rules[position] for position in order],
        notes=tuple(dict.fromkeys([*plan.model.notes, *warnings])),
        confidence=confidence,
    )


def _refuse_two_roles(source: Source, by: str, target: Any, options: Options) -> None:
    named = [target, *(getattr(options, role) for role in (*AMOUNTS, *AUXILIARY))]
    units = unit_columns(with_unit_names(source, options))
    if by in [str(name) for name in named if name is not None] or units == (by,):
        raise OptionError(f"The `by` column {by!r} has another role too. Give it just one.")


def _coding(rows: Source, target: Any, sides: Sides, options: Options, workers: Workers) -> Coding:
    plan, profile = _planned(rows, target, options, workers)
    named = set(rows.select(options.features, "feature"))
    root = blank_root(plan.model)
    _require_one_figure(root)
    is_a_rate = bool(plan.target.classes or plan.target.weighed_by)
    lowest = 0.0 if is_a_rate else float(profile.ranges[plan.target.name].low)
    return Coding(
        root=root,
        roles=replace(tree_roles(rows, root, {}, units=True), named_by_user=named),
        plan=plan,
        sides=sides,
        columns=bins_of(rows, plan, workers),
        lowest=lowest if plan.fence is None else max(lowest, plan.fence[0]),
    )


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


def _by_events_if_summary(
    tallies: Tallies, columns: list[int], total: Array, memory_limit: int
) -> Tallies:
    """A summary table of a rate is tested as the trials or events that it sums up would be."""
    coding = tallies.coding
    options = coding.plan.model.options
    events = total[:, WY].sum()
    is_a_plain_rate = coding.root.target.weighed_by and not (options.weights or options.counts)
    if not (is_a_plain_rate and events and is_summary_table(tallies, columns)):
        return tallies
    roles = replace(coding.roles, options=replace(coding.roles.options, groups=None, time=None))
    event_size = 1.0 if options.trials else total[:, W].sum() / events
    coding = replace(coding, roles=roles, event_size=event_size)
    return Tallies(tallies.source, coding, memory_limit, tallies.workers)


def _limits(coding: Coding, columns: dict[int, Bins]) -> Limits:
    options = coding.plan.model.options
    units = coding.roles.options
    of_units = (k for k, bins in columns.items() if units.groups == [bins.feature.name])
    return Limits(
        columns=columns,
        least_evidence=_least_evidence(options.max_p),
        least_rows=options.min_leaf,
        most_conditions=_MOST_CONDITIONS if options.max_depth is None else options.max_depth,
        metric=Metric(zero=-coding.lowest if coding.lowest >= 0 else None),
        has_units=bool(unit_columns(units)),
        unit_column=next(of_units, None),
    )


def _most_segments(asked: Options) -> float:
    return _MOST_SEGMENTS if asked.max_leaves == "auto" else asked.max_leaves or math.inf


def _rules(tallies: Tallies, boxes: list[Box], by_bin: list[Array]) -> list[Rule]:
    has_rows = [cells[..., N].sum(axis=1) > 0 for cells in by_bin]
    overlaps = tallies.overlaps(boxes) if len(boxes) > 1 else np.ones((1, 1))
    return rules_of(boxes, overlaps, tallies.columns, has_rows)


def _largest_first(segments: Columns) -> Array:
    """The positions of the segments that have rows, by the size of their effects."""
    sizes = np.abs(segments["mix_effect"] + segments["rate_effect"])
    order = np.argsort(-(sizes / (sizes.max() or 1)).round(_TIED_DECIMALS), kind="stable")
    has_rows = segments["n_before"] + segments["n_after"] > 0
    return order[has_rows[order]]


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
