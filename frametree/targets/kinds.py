"""The kinds of target, and how the options and the column choose one.

The last functions here answer what `prepare` must know before it has seen enough rows to choose.
"""

from frametree.errors import OptionError
from frametree.options import AUXILIARY, Options
from frametree.runtime.primitives import Array
from frametree.targets.arms.target import BestArm, ClassBestArm
from frametree.targets.classes.target import Classes
from frametree.targets.effect.target import ClassEffect, Effect
from frametree.targets.linear.target import Linear
from frametree.targets.mean.target import Mean
from frametree.targets.ordered.target import Ordered
from frametree.targets.quantiles.target import Quantiles
from frametree.targets.rate.target import Rate
from frametree.targets.survival.target import Survival
from frametree.targets.target import Target

# By `task`, and by the option that names an auxiliary column or else by what leaves hold.
KINDS: dict[tuple[str, str], type[Target]] = {
    ("classification", "constant"): Classes,
    ("classification", "treatment"): ClassEffect,
    ("regression", "constant"): Mean,
    ("regression", "linear"): Linear,
    ("regression", "quantiles"): Quantiles,
    ("regression", "exposure"): Rate,
    ("regression", "trials"): Rate,
    ("regression", "duration"): Survival,
    ("regression", "treatment"): Effect,
}
_CHOOSING_AN_ARM: dict[type[Target], type[Target]] = {Effect: BestArm, ClassEffect: ClassBestArm}


def kind_of(name: str, options: Options, has_labels: bool, arm_count: int = 0) -> type[Target]:
    """The kind of the target with this name. It `has_labels` if a first look listed its values."""
    is_classified = has_labels and not counts_events(options)
    task = options.task or ("classification" if is_classified else "regression")
    role = "quantiles" if options.quantiles else auxiliary_role(options)
    kind = KINDS.get((task, role or options.leaves))
    if kind is None:
        needs = f"`{role}` needs" if role else "Linear leaves need"
        otherwise = "leave it out" if role else "use constant leaves"
        raise OptionError(
            f"{needs} a numeric target, and {name!r} is classified. "
            f'Pass task="regression", or {otherwise}.'
        )
    chooses_an_arm = arm_count > 2 or options.costs or options.better
    if role == "treatment" and chooses_an_arm:
        kind = _CHOOSING_AN_ARM[kind]
    elif options.costs and kind is not Classes:
        raise OptionError(
            f"`costs` chooses the class to predict, and this tree predicts a number for {name!r}. "
            "Leave it out."
        )
    if not isinstance(options.order, list):
        return kind
    if kind is not Classes:
        raise OptionError(
            f"`order` puts classes along a scale, and this tree predicts a number for {name!r}. "
            "Leave it out."
        )
    return Ordered


def auxiliary_role(options: Options) -> str | None:
    """The option that names a column to read with the target, if any."""
    return next((role for role in AUXILIARY if getattr(options, role) is not None), None)


def outcome_columns(target: str, options: Options) -> list[str]:
    """The columns that hold a row's outcome. A row with no value in one takes no part."""
    return [target] if options.duration is None else [target, options.duration]


def counts_events(options: Options) -> bool:
    """Whether the target is an amount of events, even if it holds just 0 and 1, or yes and no."""
    return auxiliary_role(options) in ("exposure", "trials", "duration")


def auxiliary_kind(options: Options) -> type[Target]:
    """A kind that takes the auxiliary column. Its static methods serve for every task."""
    return KINDS["regression", str(auxiliary_role(options))]


def needs_labels(options: Options, numbers: Array | None) -> bool:
    """Whether a first look lists the target's values. It has `numbers`, if it is numeric."""
    if options.task is None and isinstance(options.order, list):
        return True
    if options.task is None and numbers is not None:
        return not counts_events(options) and bool(((numbers == 0) | (numbers == 1)).all())
    return bool(options.task == "classification")


def needs_ranges(options: Options) -> bool:
    """Whether a first look finds the extremes of every numeric column."""
    return bool(options.leaves == "linear")
