"""Fit a tree without each fold of the rows.

divisions.py says which rows are in a fold. Both sides of a fold take their columns from one
`PreparedFrame`, so that no column is converted twice.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from frametree.analysis.divisions import Divisible, Division, holding_out, into_folds
from frametree.analysis.ordering import content_hashes
from frametree.analysis.tables import unused_name
from frametree.analysis.units import unit_numbers
from frametree.errors import DataError, OptionError
from frametree.frames.column import Column
from frametree.frames.frame import Frame
from frametree.frames.prepared import PreparedFrame
from frametree.frames.sources import Source
from frametree.frames.text import read_as
from frametree.grow.descent import options_of
from frametree.grow.fit import fit
from frametree.nodes.tree import Tree
from frametree.options import Options
from frametree.prepare.chunk import Chunk, read_chunk
from frametree.prepare.target import tree_roles
from frametree.prepare.units import instants_of, sample_of, units_of
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers


class Fold(NamedTuple):
    """A tree, the rows that it was fitted on, and the rows that were held out.

    Attributes:
        is_of_units: The held-out rows are whole units, drawn at random.
    """

    tree: Tree
    train: Source
    test: Source
    is_of_units: bool = False


def read_rows(frame: Frame, tree: Tree) -> Chunk:
    """The target and counts of the rows that a fit like this tree's would use."""
    frame = frame.silenced()
    return read_chunk(frame, tree_roles(Source(frame), tree, {}), SERIAL)


def row_units(frame: Frame, tree: Tree) -> Array | None:
    """The unit of each of those rows, numbered from 0: its group or else its block of time."""
    frame = frame.silenced()
    roles = tree_roles(Source(frame), tree, {}, units=True)
    if not roles.unit_candidates:
        return None
    chunk = read_chunk(frame, roles, SERIAL)
    options = roles.options
    units = units_of(chunk, options, instants_of(sample_of(chunk, roles), options.time))[0]
    return unit_numbers(units, chunk.order)


def fitted_folds(
    frame: PreparedFrame,
    like: Tree,
    changes: Mapping[str, Any],
    folds: int,
    seed: Any,
    stratify: bool = True,
    units: Array | None = None,
    time: str | None = None,
    share: float | None = None,
) -> Iterator[Fold]:
    """Each fold's tree, fitted with the options of `like` but for `changes`, and its rows.

    Folds go in `time` order if it is given, and else keep `units` whole. With `share`, there is
    just one fold, which holds out that share of the rows.
    """
    chunk = read_rows(frame, like)
    options = options_of(like, {"first": like.model.options.first, **changes})
    order = chunk.order
    strata = like.target.strata(_levels_as_met(chunk.target))[order]
    counts = chunk.of_used_rows(chunk.counts).astype(np.int64) if len(chunk.counts) else None
    times = None
    if time is not None:
        times = read_as(frame.column(time), options.readings.get(time)).take(order)
    rows = Divisible(strata if stratify else np.zeros_like(strata), counts, units, times)
    random = np.random.default_rng(seed)
    divisions: Iterable[Division]
    if share is None:
        divisions = into_folds(rows, folds, random)
    else:
        divisions = [holding_out(rows, share, content_hashes(frame, like)[order], random)]

    with Workers(False, options.progress) as workers:
        for done, division in enumerate(divisions):
            workers.report(f"fold {done + 1} of {folds}", done * len(order), folds * len(order))
            try:
                fold = fit_fold(frame, order, division, like.target.name, options)
            except DataError as error:  # its figures are not those of the user's data
                raise DataError(
                    f"With some rows held out, the rest gave no tree. {error}"
                ) from None
            yield fold._replace(
                tree=_reporting_as(like, fold.tree), is_of_units=units is not None and time is None
            )


def _reporting_as(like: Tree, tree: Tree) -> Tree:
    """A fold's tree with the `positive` of `like`, unless its rows lack such a class."""
    try:
        return tree.reporting_on(like.model.options.positive)
    except OptionError:
        return tree


def _levels_as_met(column: Column) -> Column:
    """Unordered levels, coded in the order in which the rows meet them, whatever their library."""
    if column.labels is None or column.ordered:
        return column
    codes, first_rows = np.unique(column.values, return_index=True)
    met = [column.labels[code] for code in codes[first_rows.argsort()].tolist() if code >= 0]
    return column.recoded({label: code for code, label in enumerate(met)})


def fit_fold(
    frame: PreparedFrame, rows: Array, division: Division, target: str, options: Options
) -> Fold:
    """Fit a tree, with no warnings, on the training side of a division of these `rows`."""
    if division.train.dtype == bool:
        train, test = (frame.subset(rows[side]) for side in division)
    else:
        name = unused_name("count", frame.position)
        train, test = (_recounted(frame, name, rows, side) for side in division)
        options = replace(options, counts=name)
    options = replace(options, progress=False)
    tree = fit(train.silenced(), target, options, screen=False, is_part=True)
    return Fold(tree, Source(train), Source(test))


def _recounted(frame: PreparedFrame, name: str, rows: Array, counts: Array) -> PreparedFrame:
    """The frame with a new column of counts, which is zero but in these rows."""
    all_counts = np.zeros(frame.height, np.int64)
    all_counts[rows] = counts
    return frame.with_integers(name, all_counts)
