"""The units that rows repeat: which columns name them, and the unit of each row.

Rows of one customer, or of one week, are alike, so tests count such *units* and not rows. `groups`
names units by their labels, and `time` by periods. Where either is "auto", repeats.py guesses it
from a sample. grow/design_effects.py makes the corrections.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from frametree.errors import DataError
from frametree.frames.column import Column
from frametree.nodes.model import Model
from frametree.nodes.tree import NONE
from frametree.options import Options
from frametree.prepare.chunk import Chunk
from frametree.prepare.repeats import Key, Repeats
from frametree.prepare.roles import Roles
from frametree.prepare.sample import MOST_ROWS, Sample, numbers_of, row_hashes
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers
from frametree.targets.kinds import auxiliary_kind
from frametree.targets.seen import Scoring

# Time is a ladder of periods, and each rung joins some of those below. A likeness that outlasts the
# top rung's periods is taken to be real.
PERIODS_JOINED, FEWEST_PERIODS = 4, 14
INSTANTS = FEWEST_PERIODS * PERIODS_JOINED**6  # the periods of the bottom rung
UNNAMED = 2**62  # keys from here up belong to rows that name no unit


class Units(NamedTuple):
    """One way in which a chunk's rows repeat.

    Attributes:
        codes: Each row's position in `keys`, of shape (rows,).
        keys: Of shape (units,). A unit has the same key in every chunk.
        in_time: Whether the units are periods, whose keys are in order of time.
    """

    codes: Array
    keys: Array
    in_time: bool

    @staticmethod
    def of(keys: Array, missing: Array, in_time: bool = False) -> "Units":
        """A row that names no unit is one by itself, under a key that no other has."""
        if unnamed := np.count_nonzero(missing):
            keys[missing] = np.random.default_rng().integers(UNNAMED, 2**63, unnamed)
        coded = pa.array(keys).dictionary_encode()
        return Units(coded.indices.to_numpy(), coded.dictionary.to_numpy(), in_time)


def sample_of(
    chunk: Chunk, roles: Roles, workers: Workers = SERIAL, size: int = MOST_ROWS
) -> Sample | None:
    """The sample that it takes to guess the units, to divide time, or to screen for hindsight."""
    options = roles.options
    columns = list(chunk.columns.values())
    guesses_time = options.time == "auto"
    times = [c for c in columns if c.name == options.time or (guesses_time and _holds_dates(c))]
    times = [c for c in times if c.labels is None or c.ordered]  # text may yet be read as dates
    seeks_hindsight = roles.screen and options.duration is not None
    if options.groups != "auto" and not times and not seeks_hindsight:
        return None
    sampled = columns if seeks_hindsight or "auto" in (options.groups, options.time) else times
    target = chunk.target
    if chunk.auxiliary is not None:
        target = auxiliary_kind(options).sampled(target, chunk.auxiliary)
    return Sample.of(sampled, times, target, chunk.order, size, workers)


def _holds_dates(column: Column) -> bool:
    return column.type.name in ("date", "datetime") and column.labels is None


def with_units(
    roles: Roles, sample: Sample | None, rows: int, scoring: Scoring
) -> tuple[Options, Key | None]:
    """The options with what the sample shows in place of "auto", and the key if one was guessed.

    `rows` is how many the sample was drawn from.
    """
    options = roles.options
    if "auto" not in (options.groups, options.time):
        return options, None
    key = drifting = None
    if sample is not None and sample.names:
        repeats = Repeats(sample, roles.target, rows, sample.nominal | roles.nominal, scoring)
        key = repeats.best() if options.groups == "auto" else None
        drifting = repeats.drifting() if options.time == "auto" else None
    if options.groups == "auto":
        options = replace(options, groups=key and key.columns)
    if options.time == "auto":
        options = replace(options, time=drifting)
    return options, key


def instants_of(sample: Sample | None, time: str | None) -> Array:
    """Some of the distinct values of the `time` column, in order."""
    if time is None:
        return np.empty(0)
    if sample is None or time not in sample.instants:
        raise DataError(f"The `time` column {time!r} has no order. Convert it to dates or numbers.")
    return sample.instants[time]


def unit_feature(model: Model) -> int:
    """The position of the feature whose levels are the units, or `NONE`."""
    for position, feature in enumerate(model.features):
        if feature.split == "level" and model.options.groups == [feature.name]:
            return position
    return NONE


def units_of(
    chunk: Chunk, options: Options, instants: Array, workers: Workers = SERIAL
) -> list[Units]:
    """The rows' units by `groups`, and then by `time`, where there are any."""
    columns = chunk.columns | {chunk.target.name: chunk.target}
    units = []
    if options.groups:
        labels = [columns[name] for name in options.groups]
        keys = row_hashes(labels, len(chunk.target), workers)
        keys >>= np.uint64(2)  # from 64 bits to 62, and so below `UNNAMED`
        is_unnamed = reduce(np.logical_and, (column.is_missing() for column in labels))
        units.append(Units.of(keys.view(np.int64), is_unnamed))
    if options.time is not None:
        times = numbers_of(columns[options.time])
        units.append(Units.of(_periods_of(times, instants), np.isnan(times), in_time=True))
    return units


def _periods_of(times: Array, instants: Array) -> Array:
    """Each time's period on the bottom rung, from 0 to `INSTANTS`.

    The sampled `instants` are spaced evenly over that range, and other times fall between them. So
    a long gap, or a stray date, is one step like any other.
    """
    instants = instants[np.isfinite(instants)]
    if not len(instants):
        return np.zeros(len(times), np.int64)
    places = np.interp(times, instants, np.arange(len(instants)) * (INSTANTS / len(instants)))
    return np.nan_to_num(places).astype(np.int64)
