"""The options of a fit, declared and validated once.

`Keywords` gives each option's type, default and limits. Type checkers read it as it stands. The
signatures that `help` shows, the frozen `Options` that a fit carries, and the checks in `checked`
are all derived from it.
"""

import datetime as dt
from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import field, make_dataclass
from math import inf
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args, get_origin

import numpy as np

from frametree.errors import OptionError, suggestion
from frametree.limits import MAX_QUANTILES


class Default(NamedTuple):
    """An option's default, and the limits on its numbers.

    Attributes:
        least: The lowest whole number that it takes. If this is above 0, it refuses 0.0 too.
        most: The highest float that it takes.
    """

    value: Any = None
    least: int = 0
    most: float = inf


class Amounts(TypedDict, total=False):
    """The columns that say how much a row counts."""

    weights: Annotated[Any, Default()]
    counts: Annotated[Any, Default()]


class Keywords(Amounts, total=False):
    """Every keyword of `fit_tree`, which documents them. Signatures and checks come from here."""

    features: Annotated[Any, Default()]
    exclude: Annotated[Any, Default()]
    nominal: Annotated[Any, Default()]
    task: Annotated[Literal["classification", "regression"] | None, Default()]
    order: Annotated[Any, Default("auto")]
    positive: Annotated[Any, Default()]
    costs: Annotated[Any, Default()]
    monotone: Annotated[Any, Default()]
    quantiles: Annotated[Any, Default()]
    exposure: Annotated[Any, Default()]
    trials: Annotated[Any, Default()]
    duration: Annotated[Any, Default()]
    horizon: Annotated[Any, Default()]
    treatment: Annotated[Any, Default()]
    control: Annotated[Any, Default()]
    better: Annotated[Literal["higher", "lower"] | None, Default()]
    balance: Annotated[Any, Default("auto")]
    groups: Annotated[Any, Default("auto")]
    time: Annotated[Any, Default("auto")]
    criterion: Annotated[Literal["entropy", "gini"], Default("entropy")]
    select: Annotated[Literal["p_value", "gain", "gain_ratio"], Default("p_value")]
    categorical: Annotated[
        Literal["grouped", "multiway", "binary", "one_vs_rest"], Default("grouped")
    ]
    threshold: Annotated[Literal["round", "midpoint", "observed"], Default("round")]
    leaves: Annotated[Literal["constant", "linear"], Default("constant")]
    regressors: Annotated[Any, Default()]
    stabilize: Annotated[bool, Default(True)]
    max_p: Annotated[float | None, Default(0.05, most=1)]
    adjust: Annotated[bool, Default(True)]
    min_leaf: Annotated[int | float | Literal["auto"], Default("auto", least=1, most=1)]
    min_improvement: Annotated[float, Default(0.0)]
    max_depth: Annotated[int | None, Default()]
    max_leaves: Annotated[int | Literal["auto"] | None, Default("auto", least=1)]
    first: Annotated[Any, Default()]
    engine: Annotated[Literal["auto", "groupby", "compiled"], Default("auto")]
    memory_limit: Annotated[int, Default(2**31, least=1)]
    progress: Annotated[bool, Default(True)]


# Each option's type and its `Default`.
DECLARED = {name: get_args(hint) for name, hint in Keywords.__annotations__.items()}
DEFAULTS = {name: default.value for name, (_, default) in DECLARED.items()}
NAMES = tuple(DECLARED)
AMOUNTS = tuple(Amounts.__annotations__)
# These say how a fit runs, never what it returns, so a tree does not record them.
RUNNING = ("engine", "memory_limit", "progress")
# Each of these names a column that is read with the target.
AUXILIARY = ("exposure", "trials", "duration", "treatment")

# `Options` has an attribute for each keyword. It has one more, `readings`, which says how each
# column of text is read, once a fit has settled that.
_FIELDS = [(name, Any, value) for name, value in DEFAULTS.items()]
_FIELDS.append(("readings", Any, field(default_factory=dict)))
Options: Any = make_dataclass("Options", _FIELDS, frozen=True)
Options.__module__ = __name__  # for pickle

_TEXTBOOK = {
    "select": "gain",
    "max_p": None,
    "adjust": False,
    "min_leaf": 1,
    "groups": None,
    "balance": None,
    "order": None,
}
ID3 = _TEXTBOOK | {"task": "classification", "categorical": "multiway", "threshold": "midpoint"}
CART = _TEXTBOOK | {
    "criterion": "gini",
    "categorical": "binary",
    "threshold": "observed",
    "stabilize": False,
}

# Other libraries' names for our options, which an error answers with ours.
_OTHER_TOOLS = {
    "min_samples_leaf": "min_leaf",
    "minbucket": "min_leaf",
    "max_leaf_nodes": "max_leaves",
    "sample_weight": "weights",
    "min_impurity_decrease": "min_improvement",
    "alpha": "max_p",
    "monotonic_cst": "monotone",
    "monotone_constraints": "monotone",
    "class_weight": "costs",
    "offset": "exposure",
    "quantile": "quantiles",
    "percentiles": "quantiles",
    "duration_col": "duration",
}


def make_options(given: Mapping[str, Any]) -> Options:
    """Validate keywords, and fill in the defaults."""
    for name in given:
        if name not in NAMES:
            hint = suggestion(_OTHER_TOOLS.get(name, name), NAMES)
            raise OptionError(f"There is no option {name!r}. {hint}")
    options = Options(**{name: checked(name, value) for name, value in given.items()})
    _refuse_two_kinds_of_tree(options)
    _check_options_of_a_duration(options)
    if options.treatment is None:
        _refuse_options_of_a_treatment(options)
    return options


def _refuse_two_kinds_of_tree(options: Options) -> None:
    """A tree takes one auxiliary column at most. Lines and quantiles go with none of these."""
    rivals = [f"`{name}`" for name in AUXILIARY if getattr(options, name) is not None]
    beyond_means = []  # a rule on the means would not hold for what these predict
    if options.quantiles is not None:
        beyond_means.append("`quantiles`")
    if options.leaves == "linear":
        beyond_means.append('leaves="linear"')
    if beyond_means and options.monotone and not rivals:
        rivals.append("`monotone`")
    rivals += beyond_means
    if len(rivals) > 1:
        raise OptionError(f"A tree cannot have both {rivals[0]} and {rivals[1]}. Leave one out.")


def _check_options_of_a_duration(options: Options) -> None:
    if options.duration is None and options.horizon is not None:
        raise OptionError("`horizon` is a time in the column `duration`. Name that column too.")
    if options.duration is not None and options.monotone:
        raise OptionError(
            "A tree cannot have both `duration` and `monotone`: survival curves may cross, so no "
            "rule on the splits would hold for the risks. Leave one out."
        )


def _refuse_options_of_a_treatment(options: Options) -> None:
    if options.control is not None:
        raise OptionError("`control` is an arm of the column `treatment`. Name that column too.")
    if options.better is not None:
        raise OptionError("`better` chooses among the arms of a `treatment`. Name that column too.")
    if 0 in dict(options.costs or ()).values():
        raise _unfit_costs(options.costs)
    names_columns = isinstance(options.balance, str | list | tuple) and options.balance != "auto"
    if names_columns:
        raise OptionError("`balance` evens out the arms of a `treatment`. Name that column too.")


def checked(name: str, value: Any, like: str | None = None) -> Any:
    """Give an option's value as a plain Python object, or raise an `OptionError`.

    With `like`, the value is held to the declaration of that other option.
    """
    hint, limits = DECLARED[like or name]
    if hint is Any:  # most of these name columns, and are checked against the data
        if name in _SPECIAL_CHECKS and value is not None:
            return _SPECIAL_CHECKS[name](value)
        return value

    types, choices = _types_and_choices(hint)
    if isinstance(value, str | None) and value in choices:
        return value
    if bool in types and str(value) in ("True", "False"):  # NumPy's booleans pass too
        return str(value) == "True"
    if _is_number(value):
        is_whole = isinstance(value, Integral) or float(value).is_integer()
        if int in types and is_whole and value >= limits.least:
            return int(value)
        is_refused_zero = value == 0 and limits.least > 0
        if float in types and 0 <= value <= limits.most and not is_refused_zero:
            return float(value)
    raise OptionError(f"{name}={value!r} is not allowed. Give {_allowed(types, choices, limits)}.")


def _types_and_choices(hint: Any) -> tuple[tuple[Any, ...], list[Any]]:
    """Take a type hint apart: the members of its union, and its literal values and None."""
    is_union = get_origin(hint) not in (None, Literal)
    types = get_args(hint) if is_union else (hint,)
    choices = [choice for member in types for choice in get_args(member)]
    if type(None) in types:
        choices.append(None)
    return types, choices


def _allowed(types: tuple[Any, ...], choices: list[Any], limits: Default) -> str:
    """Say in words which values an option takes."""
    wordings = {
        bool: "True or False",
        int: f"a whole number, {limits.least} or more",
        float: f"a number from 0 to {limits.most}" if limits.most < inf else "a number, 0 or more",
    }
    phrases = [wordings[member] for member in types if member in wordings]
    if len(choices) == 1:
        phrases.append(repr(choices[0]))
    elif choices:
        phrases.append(f"one of {', '.join(map(repr, choices))}")
    return ", or ".join(phrases)


def checked_leaves(value: Any) -> int | None:
    """Check a `max_leaves` outside a fit, where there is no "auto"."""
    if isinstance(value, str):
        raise OptionError(f"max_leaves={value!r} is not allowed. Give a whole number, or None.")
    leaves: int | None = checked("max_leaves", value)
    return leaves


def _checked_monotone(value: Any) -> dict[Any, int] | None:
    """Give each column's direction, 1 or -1. Columns with 0 are dropped."""
    is_valid = isinstance(value, Mapping) and all(
        _is_number(direction) and direction in (-1, 0, 1) for direction in value.values()
    )
    if not is_valid:
        raise OptionError(
            f"monotone={value!r} is not allowed. Give a dict from columns to 1, if the prediction "
            "may only rise with the column, or -1, if it may only fall."
        )
    return {name: int(direction) for name, direction in value.items() if direction} or None


def _checked_costs(value: Any) -> Any:
    """Accept a dict from classes or arms to costs or, as a tree records it, a list of pairs."""
    if isinstance(value, Mapping) and all(map(_is_cost, value.values())):
        return {label: float(cost) for label, cost in value.items()} or None
    if isinstance(value, list) and all(map(_is_recorded_cost, value)):
        return value or None
    raise _unfit_costs(value)


def _unfit_costs(value: Any) -> OptionError:
    return OptionError(
        f"costs={value!r} is not allowed. Give a dict from classes to what it costs to miss "
        "one of their rows, each above 0; or from the arms of a `treatment` to what each costs a "
        "row, 0 or more."
    )


def _is_recorded_cost(pair: Any) -> bool:
    return type(pair) is list and len(pair) == 2 and _is_cost(pair[1])


def _is_cost(value: Any) -> bool:
    return _is_number(value) and 0 <= value < inf


def _checked_order(value: Any) -> Any:
    """Accept "auto", or a sequence of distinct classes, which is given back as a list."""
    if isinstance(value, str) and value == "auto":
        return value
    points = listed_values(value)
    if points is None or isinstance(value, Set) or len(set(points)) < max(len(points), 1):
        raise OptionError(
            f'order={value!r} is not allowed. Give "auto", None, or a list of the target\'s '
            "classes, each once, lowest first."
        )
    return points


def listed_values(value: Any) -> list[Any] | None:
    """A list, array, Series or set of single values as a plain list. None for anything else."""
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return None
    items = [item.item() if isinstance(item, np.generic) else item for item in value]
    return items if all(isinstance(item, Hashable) for item in items) else None


def _checked_quantiles(value: Any) -> list[float]:
    """Give the levels, rising. One may be given by itself, and one that is repeated counts once."""
    levels = [value] if _is_number(value) else listed_values(value)
    if not levels or not all(map(_is_level, levels)):
        raise OptionError(
            f"quantiles={value!r} is not allowed. Give numbers from 0 to 1, such as [0.5, 0.9] "
            "for the median and the 90th percentile."
        )
    distinct = {percentage_of(float(level)): float(level) for level in levels}
    if len(distinct) > MAX_QUANTILES:
        raise OptionError(
            f"There are {len(distinct):,} quantiles, and the limit is {MAX_QUANTILES}. Give fewer."
        )
    return sorted(distinct.values())


def checked_quantile(value: Any) -> float:
    """Check the `quantile` that a function is asked to predict."""
    if not _is_level(value):
        raise OptionError(
            f"quantile={value!r} is not allowed. Give one number from 0 to 1, such as 0.9 for the "
            "90th percentile."
        )
    return float(value)


def percentage_of(level: float) -> str:
    """A quantile's level as its name has it: "2.5" for 0.025. Levels of one name are the same."""
    return f"{100 * level:.10g}"


def _is_level(value: Any) -> bool:
    return _is_number(value) and 0 <= value <= 1


def _checked_balance(value: Any) -> Any:
    if isinstance(value, bool):
        raise OptionError(f'balance={value} is not allowed. Give "auto", None, or column names.')
    return value


def _checked_horizon(value: Any) -> float | dt.timedelta:
    """A timedelta stays one, until a fit has seen whether its durations are timedeltas too."""
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, dt.timedelta) and value > dt.timedelta(0):
        return value
    if _is_number(value) and 0 < value < inf:
        return float(value)
    raise OptionError(f"horizon={value!r} is not allowed. Give a number above 0, or a timedelta.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


_SPECIAL_CHECKS = {
    "order": _checked_order,
    "monotone": _checked_monotone,
    "costs": _checked_costs,
    "quantiles": _checked_quantiles,
    "balance": _checked_balance,
    "horizon": _checked_horizon,
}
