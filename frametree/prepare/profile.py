"""What a first look at the rows finds, from which plan.py plans the fit.

Each chunk gets a small profile: labels, ranges, counts and a sample. Profiles merge, and the result
does not depend on where the chunks were cut, so one pass serves data of any size.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from frametree.frames.column import Column
from frametree.frames.indicators import is_indicator
from frametree.frames.types import INTEGER, ColumnType, Label
from frametree.limits import MAX_CLASSES, MAX_LEVELS
from frametree.prepare.chunk import Chunk
from frametree.prepare.counts import TextCounts, merged_by_name, rows_by_code
from frametree.prepare.fence import extremes_of
from frametree.prepare.identifiers import identifier_values, merged_values
from frametree.prepare.outlying import Ends
from frametree.prepare.recognise.serial_dates import is_named_like_a_date
from frametree.prepare.roles import Roles
from frametree.prepare.sample import MOST_ROWS, Sample, sample_size
from frametree.prepare.serials import Serials
from frametree.prepare.texts import count_texts
from frametree.prepare.units import sample_of
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers
from frametree.targets.kinds import auxiliary_kind, needs_labels, needs_ranges
from frametree.targets.seen import Range

_FEW_LABELS = 10
_ROWS_A_DECLARED_LEVEL = 100  # with fewer, the levels that no row has are dropped


@dataclass(frozen=True)
class ColumnProfile:
    """What the used rows show of one column.

    Attributes:
        labels: Its levels as an ordered set, or None if it has none. One more than `MAX_LEVELS`
            are enough to show that there are too many.
        ordered, declared, wide: As in a `Column`.
        present: For a column of levels, how many rows have one. For another, 1 if any has a value.
        is_indicator: It holds no numbers but 0 and 1.
        declared_order: All the levels of an ordered target or treatment, whose `labels` are only
            those that rows have.
    """

    type: ColumnType
    labels: dict[Label, None] | None
    ordered: bool = False
    declared: bool = False
    present: float = 0
    wide: list[int] | None = None
    is_indicator: bool = False
    declared_order: tuple[Label, ...] = ()

    def merged(self, other: "ColumnProfile") -> "ColumnProfile":
        if self.labels is None or other.labels is None:
            present = max(self.present, other.present)
            both_are = self.is_indicator and other.is_indicator
            return replace(self, labels=None, present=present, is_indicator=both_are)
        labels = self.labels if len(self.labels) > MAX_LEVELS else self.labels | other.labels
        return replace(
            self,
            labels=labels,
            present=self.present + other.present,
            declared_order=tuple(dict.fromkeys((*self.declared_order, *other.declared_order))),
        )


@dataclass(frozen=True)
class DataProfile:
    """What the used rows show of all the columns.

    Attributes:
        types: Those of the features, regressors and unit candidates.
        target: Has labels only if it can be classified.
        class_rows: How many rows each of those labels has, with `counts` applied.
        rows, n: How many rows there are, as stored and with `counts` applied.
        untargeted: How many other rows have no target.
        ranges: Those of the target, the weights, and numbers that may be regressors or dates.
        extremes: A numeric target's few lowest and highest values, sorted, for its fence.
        sample: For finding the units, if need be.
        identifiers: The values of numeric features that are named so, or None if they are many.
        arms: The treatment, if there is one.
        survey: What `Target.survey` found, if there is an auxiliary column.
        texts: The cells of the columns whose reading is not settled.
        lost: The cells that a settled reading made missing.
        serials: Of the numeric columns that are named like a row number.
        few_values: A numeric target's distinct values, or None if they are not a few whole numbers.
        target_sum: A numeric target's plain sum, which gives away a row of totals.
        ends: A numeric target's lowest and highest distinct values, for a note on outlying ones.
    """

    features: dict[str, ColumnProfile]
    types: dict[str, ColumnType]
    target: ColumnProfile
    class_rows: Counter[Label]
    rows: int
    n: int
    untargeted: int
    ranges: dict[str, Range]
    extremes: Array
    sample: Sample | None
    identifiers: dict[str, set[Label] | None]
    arms: ColumnProfile | None
    survey: Any
    texts: dict[str, TextCounts]
    lost: dict[str, TextCounts]
    serials: dict[str, Serials]
    few_values: frozenset[int] | None
    target_sum: float
    ends: Ends | None

    def merged(self, other: "DataProfile") -> "DataProfile":
        return DataProfile(
            features={name: c.merged(other.features[name]) for name, c in self.features.items()},
            types=self.types,
            target=self.target.merged(other.target),
            class_rows=self.class_rows + other.class_rows,
            rows=self.rows + other.rows,
            n=self.n + other.n,
            untargeted=self.untargeted + other.untargeted,
            ranges={name: span.merged(other.ranges[name]) for name, span in self.ranges.items()},
            extremes=extremes_of(np.append(self.extremes, other.extremes)),
            sample=self.sample and other.sample and self.sample.merged(other.sample),
            identifiers={
                name: merged_values(values, other.identifiers[name])
                for name, values in self.identifiers.items()
            },
            arms=self.arms and other.arms and self.arms.merged(other.arms),
            survey=self.survey and self.survey.merged(other.survey),
            texts=merged_by_name(self.texts, other.texts),
            lost=merged_by_name(self.lost, other.lost),
            serials=merged_by_name(self.serials, other.serials),
            few_values=_union_if_few(self.few_values, other.few_values),
            target_sum=self.target_sum + other.target_sum,
            ends=self.ends and other.ends and self.ends.merged(other.ends),
        )


def profile_of(
    chunk: Chunk, roles: Roles, workers: Workers = SERIAL, is_only_chunk: bool = False
) -> DataProfile:
    """Profile one chunk. What only a fit, or only a screened fit, needs is otherwise left empty.

    Where there are more chunks, the sample must be large enough for a table of any size.
    """
    options = roles.options
    counts = chunk.used_counts
    y = chunk.of_used_rows(chunk.target.to_floats()) if chunk.target.type.is_number else None
    ranges = _ranges(chunk, roles)
    ranges[roles.target] = Range() if y is None else Range.of(y)
    target = chunk.target.to_levels() if needs_labels(options, y) else chunk.target
    target_profile, class_rows = _profile_with_rows(target, chunk)

    arms = None
    if options.treatment is not None and chunk.auxiliary is not None:
        arms, _ = _profile_with_rows(chunk.auxiliary.to_levels(), chunk)

    survey = None
    if chunk.auxiliary is not None:
        kind = auxiliary_kind(options)
        survey = kind.survey(chunk.target, chunk.auxiliary, chunk.order, chunk.weight)

    extremes = np.empty(0)
    few_values = ends = None
    target_sum = 0.0
    if y is not None:
        target_sum = float(np.einsum("i->", y))  # unlike `sum`, it does not warn of an overflow
        has_fence = bool(roles.features) and options.max_p is not None
        if has_fence or roles.screen:
            ends = Ends.of(y, counts)
            extremes = extremes_of(ends.values, ends.rows) if has_fence else extremes
            few_values = _few_values(ends.values) if roles.screen and not options.task else None

    sampled_rows = sample_size(len(chunk.order)) if is_only_chunk else MOST_ROWS
    features = [name for name in roles.features if name in chunk.columns]
    return DataProfile(
        features={name: _column_profile(chunk.feature(name), chunk) for name in features},
        types={name: column.type for name, column in chunk.columns.items()},
        target=target_profile,
        class_rows=class_rows,
        rows=len(chunk.order),
        n=len(chunk.order) if counts is None else int(counts.sum()),
        untargeted=chunk.untargeted,
        ranges=ranges,
        extremes=extremes,
        sample=sample_of(chunk, roles, workers, sampled_rows),
        identifiers=identifier_values(chunk, roles),
        arms=arms,
        survey=survey,
        texts=count_texts(chunk, roles),
        lost=chunk.lost,
        serials=Serials.in_chunk(chunk, roles),
        few_values=few_values,
        target_sum=target_sum,
        ends=ends if roles.screen else None,
    )


def _ranges(chunk: Chunk, roles: Roles) -> dict[str, Range]:
    """The ranges of the weights, and of the numbers that may be regressors or serial dates."""
    ranges = {}
    for name, column in chunk.columns.items():
        if column.type.is_number and (needs_ranges(roles.options) or is_named_like_a_date(name)):
            ranges[name] = _finite_range(column, chunk)
    if roles.options.weights is not None:
        ranges[roles.options.weights] = Range.of(chunk.of_used_rows(chunk.weights))
    return ranges


def _finite_range(column: Column, chunk: Chunk) -> Range:
    are_plain_integers = column.type == INTEGER and column.labels is None and column.wide is None
    if are_plain_integers and column.missing is None and len(chunk.order):
        integers = chunk.of_used_rows(column.values)
        return Range(float(integers.min()), float(integers.max()))
    values = chunk.of_used_rows(column.to_floats())
    return Range.of(values[np.isfinite(values)])


def _few_values(distinct: Array) -> frozenset[int] | None:
    """The values of a target's `Ends`, if they are a few whole numbers, and so all that it has."""
    if len(distinct) > _FEW_LABELS or not np.isfinite(distinct).all() or (distinct % 1).any():
        return None
    return frozenset(map(int, distinct))


def _union_if_few(
    first: frozenset[int] | None, second: frozenset[int] | None
) -> frozenset[int] | None:
    if first is None or second is None or len(first | second) > _FEW_LABELS:
        return None
    return first | second


def _column_profile(column: Column, chunk: Chunk) -> ColumnProfile:
    """Profile a feature. It takes a pass to find unused levels, so harmless ones are kept."""
    if column.labels is None:
        return ColumnProfile(
            column.type,
            labels=None,
            present=_has_value(column, chunk),
            wide=column.wide,
            is_indicator=is_indicator(column, chunk.order),
        )
    codes = chunk.of_used_rows(column.values)
    if len(chunk.counts):
        present = chunk.of_used_rows(chunk.counts)[codes >= 0].sum()
    else:
        present = column.present if chunk.is_plain else np.count_nonzero(codes >= 0)

    labels = column.labels
    if column.declared:
        most_harmless = min(max(present / _ROWS_A_DECLARED_LEVEL, _FEW_LABELS), MAX_LEVELS)
        drops_unused = len(labels) > most_harmless
    else:  # every label of plain text has a row, though perhaps not a used one
        drops_unused = len(codes) < len(column)
    if drops_unused and not column.ordered:
        used_codes = np.flatnonzero(rows_by_code(codes))
        labels = [labels[code] for code in used_codes[: MAX_LEVELS + 1].tolist()]
    levels = dict.fromkeys(islice(labels, MAX_LEVELS + 1))
    return ColumnProfile(column.type, levels, column.ordered, column.declared, float(present))


def _has_value(column: Column, chunk: Chunk) -> bool:
    """Whether any used row of a column of values has one. Mostly the first does, which is quick."""
    if not len(chunk.order):
        return False
    row = int(chunk.order[0])
    first_part = column.parts[0]
    if row < len(first_part):
        is_masked = column.missing is not None and column.missing[row]
        if not is_masked and not math.isnan(first_part[row]):
            return True
    return not chunk.of_used_rows(column.is_missing()).all()


def _profile_with_rows(column: Column, chunk: Chunk) -> tuple[ColumnProfile, Counter[Label]]:
    """Profile a column with only the levels that used rows have, and count the rows of each.

    No more than `MAX_CLASSES` levels are counted.
    """
    if column.labels is None:
        return _column_profile(column, chunk), Counter()
    rows = rows_by_code(chunk.of_used_rows(column.values), chunk.used_counts)
    used_codes = np.flatnonzero(rows)[: MAX_LEVELS + 1].tolist()
    rows_by_label = {column.labels[code]: int(rows[code]) for code in used_codes}
    levels = dict.fromkeys(rows_by_label)
    profile = ColumnProfile(column.type, levels, column.ordered, column.declared, rows.sum())
    if column.ordered:
        profile = replace(profile, declared_order=tuple(column.labels))
    return profile, Counter(dict(islice(rows_by_label.items(), MAX_CLASSES)))
