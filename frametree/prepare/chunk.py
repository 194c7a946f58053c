"""Read the columns that a fit needs from one frame, and find the rows that take part.

Data in memory is one chunk, and a lazy source has one for each batch. Columns keep all their rows,
so that they can share the caller's memory. A chunk's `order` lists the *used* rows.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from frametree.errors import DataError, refuse
from frametree.frames.column import Column
from frametree.frames.frame import Frame
from frametree.frames.readers import UnsupportedColumn
from frametree.frames.text import TextColumn
from frametree.frames.types import TEXT
from frametree.limits import MAX_LEVELS, MAX_ROWS, MAX_ROWS_IN_MEMORY
from frametree.prepare.counts import TextCounts, read_and_lost
from frametree.prepare.roles import Roles, unit_columns
from frametree.runtime.primitives import Array
from frametree.runtime.workers import Workers
from frametree.targets.balance import balance_of
from frametree.targets.kinds import auxiliary_kind, auxiliary_role, counts_events, outcome_columns

_MANY_ROWS = 500_000  # from here, a column of numbers too is worth a thread
_MANY_LEVELS = 100


@dataclass
class Chunk:
    """The columns of one frame or record batch.

    Attributes:
        columns: The features, regressors and unit candidates that are of a usable type.
        nominal: The features that the user listed as nominal, as levels.
        weights: The user's, times any that balance the arms. Empty if there are none.
        counts: How many rows each stands for. Empty if each stands for one.
        order: The positions of the used rows: those with a target and a weight above zero.
        untargeted: How many rows have no target, or no duration for it.
        auxiliary: The exposure, trials, duration or treatment, if any.
        lost: For each column of text that has been read, the cells that this made missing.
    """

    columns: dict[str, Column]
    nominal: dict[str, Column]
    target: Column
    weights: Array
    counts: Array
    order: Array
    untargeted: int
    auxiliary: Column | None
    lost: dict[str, TextCounts] = field(default_factory=dict)

    @property
    def is_plain(self) -> bool:
        """Whether every row takes part, once."""
        return len(self.order) == len(self.target) and not len(self.counts)

    def outcomes(self, roles: Roles) -> list[Column]:
        """The target, and the auxiliary column if that too is part of a row's outcome."""
        names = outcome_columns(roles.target, roles.options)
        return [c for c in (self.target, self.auxiliary) if c is not None and c.name in names]

    def feature(self, name: str) -> Column:
        """A feature's column, as levels if the user listed it as nominal."""
        return self.nominal[name] if name in self.nominal else self.columns[name]

    def of_used_rows(self, values: Array) -> Array:
        """Of an array with a value for every row, the values of the used rows."""
        return values if len(values) == len(self.order) else values[self.order]

    @property
    def used_counts(self) -> Array | None:
        """The counts of the used rows, or None if each counts once."""
        return self.of_used_rows(self.counts) if len(self.counts) else None

    @property
    def n(self) -> Array:
        """How many times each used row counts."""
        return self.of_used_rows(self.counts) if len(self.counts) else np.ones(len(self.order))

    @property
    def weight(self) -> Array:
        """Each used row's count times its weight."""
        return self.n * self.of_used_rows(self.weights) if len(self.weights) else self.n


def read_chunk(frame: Frame, roles: Roles, workers: Workers) -> Chunk:
    """Convert and check the columns that the roles name, and find the used rows."""
    if frame.height > MAX_ROWS_IN_MEMORY:
        raise DataError(
            f"A frame in memory may hold {MAX_ROWS_IN_MEMORY:,} rows. Pass a LazyFrame."
        )
    options = roles.options
    target = frame.column(roles.target)
    weights = read_amounts(frame, options.weights, "weights")
    counts = read_amounts(frame, options.counts, "counts")
    if (weigh := balance_of(options).weigh) is not None:
        weights = weigh(frame) * weights if len(weights) else weigh(frame)
    role = auxiliary_role(options)
    auxiliary = frame.column(getattr(options, role)) if role else None

    lacks_target = target.is_missing()
    if auxiliary is not None and auxiliary.name in outcome_columns(roles.target, options):
        lacks_target = lacks_target | auxiliary.is_missing()
    untargeted = int(counts[lacks_target].sum() if len(counts) else np.count_nonzero(lacks_target))
    is_unused = lacks_target
    for amounts in (weights, counts):
        if len(amounts):
            is_unused = is_unused | (amounts == 0)
    order = np.arange(frame.height, dtype=np.int32)
    if is_unused.any():
        order = order[~is_unused]

    columns = _read_columns(frame, roles, workers)
    nominal = {
        name: replace(columns[name].to_levels(), ordered=False, declared=True)
        for name in roles.features
        if name in roles.nominal
    }
    chunk = Chunk(columns, nominal, target, weights, counts, order, untargeted, auxiliary)
    return as_read(chunk, roles)


def _read_columns(frame: Frame, roles: Roles, workers: Workers) -> dict[str, Column]:
    """Convert the features, regressors and unit candidates. One error lists every fault.

    A column of a type that no tree can use is passed over, unless the user named it.
    """
    regressors = roles.regressors or []

    def read(name: str) -> Column | DataError | None:
        try:
            return frame.column(name)
        except UnsupportedColumn as error:
            is_named = name in (*roles.named_by_user, *regressors, *unit_columns(roles.options))
            return error if is_named else None
        except DataError as error:
            return error

    names = list(dict.fromkeys([*roles.features, *regressors, *roles.unit_candidates]))
    slow_names = []
    if workers.count > 1:
        # Numbers take little but Python's own time, which threads would only queue for.
        slow_names = [name for name in names if frame.height > _MANY_ROWS or name in frame.strings]
    by_threads = dict(zip(slow_names, workers.map(read, slow_names), strict=True))
    results = [by_threads[name] if name in by_threads else read(name) for name in names]
    refuse(str(result) for result in results if isinstance(result, DataError))
    return {result.name: result for result in results if isinstance(result, Column)}


def with_texts_in_order(chunk: Chunk, workers: Workers) -> Chunk:
    """The chunk with the levels of its text sorted, where they are many.

    Recognising them and coding them both need that order, and then find it at little cost.
    """
    unsorted = [
        column
        for column in chunk.columns.values()
        if column.type == TEXT and _MANY_LEVELS <= len(column.labels or ()) <= MAX_LEVELS
        if not isinstance(column, TextColumn)  # which would forget its parsed values
    ]
    in_order = {column.name: column for column in workers.map(Column.in_order, unsorted)}
    return replace(chunk, columns=chunk.columns | in_order)


def as_read(chunk: Chunk, roles: Roles) -> Chunk:
    """The chunk with its text read as the roles say, less the rows that then cannot be used.

    Columns that have been read already stay as they are, so this can be applied again once more
    readings are settled. Columns that the roles no longer need are dropped.
    """
    needed = set(roles.needed)
    outcomes = chunk.outcomes(roles)
    columns = {c.name: c for c in (*chunk.columns.values(), *outcomes) if c.name in needed}
    lost = dict(chunk.lost)
    for name, reading in roles.options.readings.items():
        if name in columns and name not in lost and columns[name].type == TEXT:
            columns[name], lost[name] = read_and_lost(
                columns[name], reading, chunk.order, chunk.counts
            )

    target = columns[roles.target]
    order = chunk.order
    untargeted = chunk.untargeted
    for outcome in outcomes:
        if columns[outcome.name] is not outcome:  # just read, which may have made cells missing
            is_lost = columns[outcome.name].is_missing()[order]
            lost_rows = order[is_lost]
            untargeted += int(
                chunk.counts[lost_rows].sum() if len(chunk.counts) else len(lost_rows)
            )
            order = order[~is_lost]

    auxiliary = chunk.auxiliary
    if auxiliary is not None and auxiliary.name in outcome_columns(roles.target, roles.options):
        auxiliary = columns[auxiliary.name]

    # Events cannot be checked against their exposure while they are still text.
    has_text = any(columns[outcome.name].type == TEXT for outcome in outcomes)
    awaits_reading = has_text and roles.findings is None and counts_events(roles.options)
    if auxiliary is not None and not awaits_reading:
        is_idle = auxiliary_kind(roles.options).idle_rows(roles.options, target, auxiliary)
        order = order[~is_idle[order]]

    return replace(
        chunk,
        columns={name: columns[name] for name in chunk.columns if name in needed},
        target=target,
        auxiliary=auxiliary,
        order=order,
        untargeted=untargeted,
        lost=lost,
    )


def read_amounts(frame: Frame, name: str | None, role: str) -> Array:
    """A column of "weights" or "counts", as `role` says, checked. Empty if `name` is None."""
    if name is None:
        return np.empty(0)
    column = frame.column(name)
    if column.type.family not in ("number", "boolean"):
        raise DataError(
            f"The {role} column {name!r} holds {column.type.family} values. Convert it to numbers."
        )
    amounts = column.to_floats()
    faults = {
        "a missing value": np.isnan(amounts),
        "an infinite value": np.isinf(amounts),
        "a negative value": amounts < 0,
    }
    if role == "counts":
        faults["a fraction (use `weights` for those)"] = amounts != np.floor(amounts)
    for fault, rows in faults.items():
        if rows.any():
            raise DataError(
                f"The {role} column {name!r} holds {fault}: {amounts[rows.argmax()]}. "
                "Replace such values with a number, 0 or more, or drop their rows."
            )
    if role == "counts":
        check_total(name, amounts.clip(max=2 * MAX_ROWS).sum())  # clipped, so as not to overflow
    return amounts


def check_total(name: str | None, rows: float) -> None:
    """Refuse a counts column that adds up to too many rows."""
    if rows > MAX_ROWS:
        raise DataError(
            f"The counts column {name!r} adds up to more than the limit of {MAX_ROWS:.0e} rows. "
            "If it does not count real rows, pass it as `weights`."
        )
