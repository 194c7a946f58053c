"""Decide what a fit does, and code its rows to suit.

`make_plan` takes the profile of all the rows. It chooses the kind of target, the features and their
level codes, the units and the sizes. `make_block` then codes any one chunk under that plan, so that
a code means the same in every chunk.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from frametree.errors import DataError, listing
from frametree.frames.column import Column, sorted_labels
from frametree.frames.misread import misread
from frametree.frames.sources import Source
from frametree.frames.types import INTEGER, Label
from frametree.limits import MAX_WEIGHT, MAX_WEIGHT_RATIO
from frametree.nodes.model import Feature, Model
from frametree.notes import Note, notes_on_rows_left_out
from frametree.options import Options
from frametree.prepare.chunk import Chunk, check_total
from frametree.prepare.fence import fence_of
from frametree.prepare.order import with_order
from frametree.prepare.outlying import note_on_outlying
from frametree.prepare.profile import ColumnProfile, DataProfile
from frametree.prepare.repeats import Key
from frametree.prepare.roles import IDENTIFIER, Roles, unit_columns
from frametree.prepare.screening import (
    known_in_hindsight,
    note_on_codes,
    refuse_a_row_of_totals,
    screened,
)
from frametree.prepare.sizes import with_sizes
from frametree.prepare.units import Units, instants_of, units_of, with_units
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers
from frametree.targets.cells import Layout, NodeSums, Response
from frametree.targets.kinds import kind_of, outcome_columns
from frametree.targets.seen import Range, Seen
from frametree.targets.target import Target


@dataclass(frozen=True)
class Plan:
    """What is fitted, and how its rows are coded.

    Attributes:
        labels: For each feature, the label of each level code.
        wide: For a feature that is stored as ranks, the integer that each stands for.
        rows, n: How many rows take part, as stored and with `counts` applied.
        weight_unit: Weights are tallied in this unit, so that their squares stay finite.
        fence: The range that the search pulls the target's wild values into, if it has any.
        instants: Some of the distinct values of `time`, in order.
        warnings: What a first fit to these rows should tell the user. The model keeps only some.
        header_notes: On first rows that seem to be more lines of a file's header.
    """

    model: Model
    labels: list[list[Label]]
    wide: list[list[int] | None]
    rows: int
    n: int
    weight_unit: float
    fence: tuple[float, float] | None
    instants: Array
    warnings: tuple[Note, ...] = ()
    header_notes: tuple[Note, ...] = ()

    def warn(self, source: Source) -> None:
        """Tell the user what preparing these rows found, unless their source is silent."""
        source.warn(*self.header_notes)
        source.warn(*self.warnings)

    @property
    def has_units(self) -> bool:
        return self.model.has_units

    @property
    def target(self) -> Target:
        return self.model.target

    @property
    def layout(self) -> Layout:
        return self.target.scores.layout

    @property
    def blank_columns(self) -> list[Column]:
        """Each feature with no rows: all that its keys need to be read or written."""
        codings = zip(self.model.features, self.labels, self.wide, strict=True)
        return [
            Column(feature.name, feature.type, [], labels=labels or None, wide=wide)
            for feature, labels, wide in codings
        ]

    def position_of(self, name: str) -> int:
        """Where the feature with this name stands in `model.features`."""
        return [feature.name for feature in self.model.features].index(name)

    def estimate(self, parent: Array, centres: Array, node_sums: NodeSums) -> dict[str, Any]:
        """The fields of a `Tree` that depend on the rows: all but its branches and reasons."""
        figures = self.target.summary.estimate(parent, centres, node_sums)
        return figures | {"weight": figures["weight"] * self.weight_unit}


@dataclass
class Block:
    """Training rows, ready to tally.

    Attributes:
        columns: The features. Those with labels are split by level, under the fit's own codes.
        order: The rows that take part. Dividing keeps each node's rows together in it.
    """

    columns: list[Column]
    response: Response
    order: Array
    units: Sequence[Units] = ()


def make_plan(profile: DataProfile, roles: Roles) -> Plan:
    """Plan a fit from the profile of all its rows, or raise an error if they cannot be fitted."""
    _require_rows(profile, roles)
    check_total(roles.options.counts, profile.n)
    roles = replace(roles, options=with_order(roles, profile))
    has_labels = profile.target.labels is not None
    seen = _seen_by_target(profile, roles)
    kind = kind_of(roles.target, roles.options, has_labels, len(seen.arms))
    target = kind(roles.target, profile.target.type, roles.options).checked(seen)
    refuse_a_row_of_totals(profile, roles)

    hindsight = known_in_hindsight(profile.sample, roles, target)
    usable, column_notes, fixes = screened(profile, roles, hindsight)
    sample = profile.sample and profile.sample.without(hindsight).with_target(target.unit_scores)
    unit_options, guessed_key = with_units(roles, sample, profile.rows, target.unit_scoring)
    options = with_sizes(_with_units_of(target.options, unit_options, roles), profile.n)
    target = replace(target, options=options)

    columns = {name: profile.features[name] for name in usable}
    columns, unit_notes = _with_unit_column(columns, guessed_key, profile, roles)
    labels = [_labels_in_order(column) for column in columns.values()]
    features = [_feature(name, column, options) for name, column in columns.items()]
    _require_order(features, options.monotone or {})
    regressors, regressor_notes = _regressors(features, profile, roles)

    target = target.with_regressors(seen, regressors or [])
    target_notes = [*note_on_codes(profile, roles), *note_on_outlying(target, profile.ends)]
    model = Model(target, tuple(features), notes=(*column_notes, *unit_notes, *target_notes))
    row_notes = notes_on_rows_left_out(profile.untargeted, *outcome_columns(roles.target, options))
    weights = profile.ranges.get(options.weights)
    return Plan(
        model=model.reporting_on(options.positive),
        labels=labels,
        wide=[column.wide for column in columns.values()],
        rows=profile.rows,
        n=profile.n,
        weight_unit=1.0 if weights is None else unit_of_weight(options.weights, weights, profile.n),
        fence=fence_of(profile.extremes, profile.n) if _is_clipped(target) else None,
        instants=instants_of(profile.sample, options.time),
        warnings=(*column_notes, *fixes, *row_notes, *regressor_notes),
        header_notes=roles.header_notes,
    )


def _require_rows(profile: DataProfile, roles: Roles) -> None:
    if profile.rows:
        return
    if profile.untargeted:
        outcomes = outcome_columns(roles.target, roles.options)
        why = f"none has a value for {' and '.join(map(repr, outcomes))}"
    else:
        why = "it is empty, every weight is zero, or it is a stream that has been read already"
    fix = misread(roles.target, roles.features, []) or "Check the filters that made it."
    raise DataError(f"The data has no rows to fit: {why}. {fix}")


def _seen_by_target(profile: DataProfile, roles: Roles) -> Seen:
    """The parts of the profile that a target checks itself against."""
    types = profile.types
    arms = []
    if profile.arms:
        types = types | {roles.options.treatment: profile.arms.type}
        arms = _labels_in_order(profile.arms)
    labels = _labels_in_order(profile.target)
    return Seen(labels, profile.class_rows, types, profile.ranges, arms, profile.survey)


def _with_units_of(options: Options, unit_options: Options, roles: Roles) -> Options:
    """The options with the units that were chosen, and no readings for the other candidates."""
    in_use = {*unit_columns(unit_options), *roles.features, *(roles.regressors or ())}
    unused = set(roles.unit_candidates) - in_use
    readings = {name: how for name, how in roles.options.readings.items() if name not in unused}
    return replace(options, groups=unit_options.groups, time=unit_options.time, readings=readings)


def _feature(name: str, column: ColumnProfile, options: Options) -> Feature:
    reading = options.readings.get(name)
    if column.labels is None:
        is_indicator = column.is_indicator
        return Feature(name, column.type, "threshold", reading=reading, is_indicator=is_indicator)
    if column.ordered:
        return Feature(name, column.type, "order", tuple(column.labels), reading)
    return Feature(name, column.type, "level", reading=reading)


def _is_clipped(target: Target) -> bool:
    """Whether the search sees the target with its wild values clipped."""
    options = target.options
    chooses_by_test = options.adjust and options.select == "p_value"
    # A monotone rule is about the true means.
    return bool(target.scores.clips_outliers and chooses_by_test and not options.monotone)


def _regressors(
    features: list[Feature], profile: DataProfile, roles: Roles
) -> tuple[list[str] | None, list[Note]]:
    """The columns of linear leaves: by default, the numeric features that can be summed."""
    if roles.regressors is not None or roles.options.leaves != "linear":
        return roles.regressors, []
    numeric = [f.name for f in features if f.split == "threshold" and f.type.is_number]
    off_scale = [name for name in numeric if not profile.ranges[name].can_be_summed]
    if not off_scale:
        return numeric, []
    cause = profile.ranges[off_scale[0]].off_scale(off_scale[0])
    statement = f"{cause} So {listing(off_scale)} may split, but get no slope."
    note = Note("columns left out", tuple(off_scale), statement)
    return [name for name in numeric if name not in off_scale], [note]


def _with_unit_column(
    columns: dict[str, ColumnProfile], key: Key | None, profile: DataProfile, roles: Roles
) -> tuple[dict[str, ColumnProfile], list[Note]]:
    """The features and any note, given that one of them may name the units that were guessed.

    If the units are a category, it is split by level, even where its labels are numbers. A column
    that labels many small units is left out.
    """
    if key is None or len(key.columns) > 1 or key.columns[0] not in columns:
        return columns, []
    name = key.columns[0]
    column = columns[name]
    must_stay_as_it_is = name in (*(roles.options.monotone or ()), *(roles.regressors or ()))
    if must_stay_as_it_is:
        return columns, []
    if key.is_category and (values := profile.identifiers.get(name)):
        return columns | {name: replace(column, labels=dict.fromkeys(values), wide=None)}, []

    has_levels = column.labels is not None and not column.ordered
    is_label = has_levels or IDENTIFIER.search(name)
    is_category_already = key.is_category and has_levels
    if not is_label or is_category_already or name in roles.named_by_user:
        return columns, []
    note = Note(
        "columns left out",
        (name,),
        f"Left out {name!r}, which names the units, most of them small.",
        "To split on it anyway, list it in `features` and `nominal`.",
    )
    return {other: columns[other] for other in columns if other != name}, [note]


def _require_order(features: list[Feature], monotone: dict[str, int]) -> None:
    for feature in features:
        if feature.name in monotone and feature.split == "level":
            raise DataError(
                f"Column {feature.name!r} holds levels with no order, so nothing can be monotone "
                "in it. Convert it to numbers or ordered categories, and keep it out of `nominal`."
            )


def unit_of_weight(name: str, weights: Range, rows: float) -> float:
    """The largest power of two that the largest weight reaches. Dividing by it rounds nothing."""
    if weights.high * rows > MAX_WEIGHT or weights.high > weights.low * MAX_WEIGHT_RATIO:
        raise DataError(
            f"The weights {name!r} run from {weights.low:g} to {weights.high:g}. Their total must "
            f"stay under {MAX_WEIGHT:g}, and their ratio under {MAX_WEIGHT_RATIO:g}. Divide them "
            "by the largest, and set the tiniest to 0."
        )
    return float(2.0 ** (math.frexp(weights.high)[1] - 1))


def _labels_in_order(column: ColumnProfile) -> list[Label]:
    """A column's labels in their declared order, or else sorted. A position here is a code."""
    labels = column.labels or {}
    if column.declared_order:  # chunks may have met them in any order
        return [label for label in column.declared_order if label in labels]
    return list(labels) if column.ordered else sorted_labels(labels)


def make_block(chunk: Chunk, plan: Plan, workers: Workers = SERIAL) -> Block:
    """Code a chunk's features, its response and its units under the plan, side by side."""
    features = plan.model.features

    def coded_feature(position: int) -> Column:
        feature = features[position]
        return _coded(chunk.feature(feature.name), feature, plan.labels[position])

    def without_units() -> Block:
        response, columns = workers.both(
            lambda: _response(chunk, plan),
            lambda: workers.map(coded_feature, range(len(features))),
        )
        return Block(columns, response, chunk.order)

    find_units = partial(units_of, chunk, plan.model.options, plan.instants, workers)
    block, units = workers.both(without_units, find_units)
    return replace(block, units=units)


def _response(chunk: Chunk, plan: Plan) -> Response:
    """What the target's scores sum, for every row of the chunk."""
    y, auxiliary = plan.target.with_auxiliary(plan.target.values(chunk.target), chunk.auxiliary)
    x = np.empty((len(y), len(plan.target.regressors)))
    for term, name in enumerate(plan.target.regressors):
        x[:, term] = chunk.columns[name].to_floats()
    unclipped = y[:0]  # empty, unless it differs from `y`
    if plan.fence is not None:
        unclipped = y
        y = y.clip(*plan.fence)
    response = Response(y, chunk.weights / plan.weight_unit, chunk.counts, x, unclipped, auxiliary)
    return plan.target.for_search(response)


def _coded(column: Column, feature: Feature, labels: list[Label]) -> Column:
    """The column with the plan's level codes. Ordered levels become integers, to be cut."""
    if feature.split == "threshold":
        return column
    column = column.to_levels().with_levels(labels)
    if feature.split == "order":
        return replace(column, type=INTEGER, labels=None, missing=column.is_missing())
    return column
