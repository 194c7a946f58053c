"""The units that rows repeat: which columns name them, and the unit of each row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from frametree.errors import DataError
from frametree.frames.column import Column
from frametree.options import Options
from frametree.prepare.chunk import Chunk
from frametree.prepare.repeats import Repeats
from frametree.prepare.roles import IDENTIFIER, Roles
from frametree.prepare.sample import Sample, numbers_of, row_hashes
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers

MOST_BLOCKS = 1024  # of time
UNNAMED = 2**62  # keys from here up belong to rows that name no unit


class Units(NamedTuple):
    """One way in which a chunk's rows repeat. A unit has the same key in every chunk."""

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


def sample_of(chunk: Chunk, roles: Roles, workers: Workers = SERIAL) -> Sample | None:
    """What it takes to find the units, or to divide time into blocks."""
    groups, time = roles.options.groups, roles.options.time
    columns = list(chunk.columns.values())
    times = [c for c in columns if c.name == time or (time == "auto" and _holds_dates(c))]
    times = [c for c in times if c.labels is None or c.ordered]  # text may yet be read as dates
    if groups != "auto" and not times:
        return None
    return Sample.of(
        columns if "auto" in (groups, time) else times, times, chunk.target, chunk.order, workers
    )


def _holds_dates(column: Column) -> bool:
    return column.type.name in ("date", "datetime") and column.labels is None


def with_units(
    roles: Roles, sample: Sample | None, rows: int, nominal: set[str], labelled: bool
) -> Roles:
    """The roles, with what the sample shows in place of "auto"."""
    groups, time = roles.options.groups, roles.options.time
    repeats = None
    if sample is not None and sample.names and len(sample.rows.keys) and "auto" in (groups, time):
        repeats = Repeats(sample, rows, nominal, labelled)
    if time == "auto":
        time = repeats and repeats.drifting()
    if groups == "auto":
        groups = (
            repeats and [[*repeats.sample.names, roles.target][j] for j in repeats.best()] or None
        )
    return replace(roles, options=replace(roles.options, groups=groups, time=time))


def time_edges(sample: Sample | None, time: str | None, most: int = MOST_BLOCKS) -> Array:
    """Where blocks of time start. Each holds as many distinct values."""
    if time is None:
        return np.empty(0)
    if sample is None or time not in sample.timelines:
        raise DataError(f"The `time` column {time!r} has no order. Convert it to dates or numbers.")
    instants = sample.timelines[time].instants
    return instants[:: max(-(-len(instants) // most), 1)]


def units_of(
    chunk: Chunk, options: Options, edges: Array, workers: Workers = SERIAL
) -> list[Units]:
    """The rows' units by `groups`, and then by `time`, where there are any."""
    columns, found = chunk.columns | {chunk.target.name: chunk.target}, []
    if options.groups:
        keys = row_hashes([columns[name] for name in options.groups], len(chunk.target), workers)
        missing = np.logical_and.reduce([columns[name].is_missing() for name in options.groups])
        keys >>= np.uint64(2)
        found.append(Units.of(keys.view(np.int64), missing))
    if options.time is not None:
        times = numbers_of(columns[options.time])
        found.append(Units.of(np.searchsorted(edges, times, "right"), np.isnan(times), True))
    return found


def names_the_unit(name: str, roles: Roles, is_nominal: bool) -> bool:
    """Whether a feature is merely the identifier of the units that were found."""
    is_label = is_nominal or bool(IDENTIFIER.search(name))
    return is_label and roles.options.groups == [name] and name not in roles.insisted
