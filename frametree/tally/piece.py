"""Which columns a fit reads, and one frame's worth of them."""

from dataclasses import dataclass, replace

import numpy as np

from frametree.errors import DataError, OptionError
from frametree.frames.column import Column
from frametree.frames.frame import Frame, Names
from frametree.frames.readers import UnsupportedColumn
from frametree.limits import MAX_ROWS_IN_MEMORY
from frametree.options import Options
from frametree.runtime.primitives import Array
from frametree.runtime.workers import Workers


@dataclass(frozen=True)
class Roles:
    """The options that name columns, resolved against the data.

    Attributes:
        insisted: Features that the user named, which are never left out.
        screen: Whether to leave out text that looks like an identifier.
    """

    target: str
    features: list[str]
    insisted: set[str]
    nominal: set[str]
    regressors: list[str] | None
    options: Options
    screen: bool

    @property
    def needed(self) -> list[str]:
        names = [*self.features, *(self.regressors or []), self.target]
        names += [name for name in (self.options.weights, self.options.counts) if name is not None]
        return list(dict.fromkeys(names))


def resolve_roles(data: Names, target: object, options: Options, screen: bool) -> Roles:
    name = data.find(target, "target")
    named = {
        role: data.find(value, f"`{role}` column")
        for role in ("weights", "counts", "first")
        if (value := getattr(options, role)) is not None
    }
    options = replace(options, **named)  # type: ignore[arg-type]
    reserved = {name, options.weights, options.counts}
    left_out = {*data.select(options.exclude, "excluded column"), *reserved}
    listed = data.select(options.features, "feature")
    features = [
        f for f in (data.names if options.features is None else listed) if f not in left_out
    ]
    if options.first is not None and options.first not in features:
        raise OptionError(f"first={options.first!r} is not among the features. Include it.")
    if not features:
        raise DataError(f"There are no features to predict {name!r} from. Include another column.")
    regressors = None
    if options.regressors is not None:
        if options.leaves != "linear":
            raise OptionError('`regressors` applies to linear leaves. Add leaves="linear".')
        regressors = [r for r in data.select(options.regressors, "regressor") if r not in reserved]
    nominal = set(data.select(options.nominal, "nominal column"))
    return Roles(
        name, features, {*listed, *nominal, options.first}, nominal, regressors, options, screen
    )


@dataclass
class Piece:
    """The columns of one frame or record batch.

    Attributes:
        columns: The features and regressors that a tree can use.
        nominal: The features that the user listed as nominal, as levels.
        order: The rows with a target and a weight above zero.
        untargeted: How many rows have no target.
    """

    columns: dict[str, Column]
    nominal: dict[str, Column]
    target: Column
    weights: Array
    counts: Array
    order: Array
    untargeted: int

    def feature(self, name: str) -> Column:
        return self.nominal[name] if name in self.nominal else self.columns[name]

    def kept(self, values: Array) -> Array:
        return values if len(values) == len(self.order) else values[self.order]


def read_piece(frame: Frame, roles: Roles, workers: Workers) -> Piece:
    if frame.height > MAX_ROWS_IN_MEMORY:
        raise DataError(
            f"A frame in memory may hold {MAX_ROWS_IN_MEMORY:,} rows. Pass a LazyFrame."
        )
    target = frame.column(roles.target)
    weights = read_amounts(frame, roles.options.weights, "weights")
    counts = read_amounts(frame, roles.options.counts, "counts")
    skipped = target.is_missing()
    untargeted = int(counts[skipped].sum() if len(counts) else np.count_nonzero(skipped))
    for amounts in (weights, counts):
        if len(amounts):
            skipped = skipped | (amounts == 0)
    order = np.arange(frame.height, dtype=np.int32)
    regressors = roles.regressors or []

    def read(name: str) -> Column | None:
        try:
            return frame.column(name)
        except UnsupportedColumn:
            if name in roles.insisted or name in regressors:
                raise
            return None

    names = list(dict.fromkeys([*roles.features, *regressors]))
    columns = {column.name: column for column in workers.map(read, names) if column is not None}
    nominal = {
        name: replace(columns[name].to_levels(), ordered=False, declared=True)
        for name in roles.features
        if name in roles.nominal
    }
    order = order[~skipped] if skipped.any() else order
    return Piece(columns, nominal, target, weights, counts, order, untargeted)


def read_amounts(frame: Frame, name: str | None, role: str) -> Array:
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
        "a fraction (use `weights` for those)": (role == "counts") & (amounts != np.floor(amounts)),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise DataError(
                f"The {role} column {name!r} holds {fault}: {amounts[rows.argmax()]}. "
                "Replace such values with a number, 0 or more, or drop their rows."
            )
    return amounts
