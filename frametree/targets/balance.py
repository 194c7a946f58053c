"""What an effect tree records of how its arms were balanced, and the words for that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from frametree.frames.frame import Frame
from frametree.frames.words import all_of
from frametree.options import Options
from frametree.runtime.primitives import Array


@dataclass(frozen=True)
class Balance:
    """The option `balance`, once it is resolved against some rows.

    Other rows may have been treated at other rates, so a tree keeps no weights: only where to look.

    Attributes:
        candidates: The columns that may predict the arm.
        nominal: Those of them that the user listed as nominal.
        groups: The option `groups`, as the user gave it.
        columns: The candidates that the figures are balanced on.
        restating: The candidates that tell every row's arm, and so cannot be balanced on.
        unmatched: How many rows were left out, as some arm has none like them.
        has_many_arms: Whether more than two were balanced.
        weigh: Gives each row of a frame its balancing weight. It lives for one call.
    """

    candidates: tuple[str, ...]
    nominal: tuple[str, ...] = ()
    groups: tuple[str, ...] | str | None = None
    columns: tuple[str, ...] = ()
    restating: tuple[str, ...] = ()
    unmatched: int = 0
    has_many_arms: bool = False
    weigh: Callable[[Frame], Array] | None = None

    @property
    def for_other_rows(self) -> "Balance":
        return replace(self, weigh=None)

    def relabelled(self, label: Callable[[str], str]) -> "Balance":
        """For wording alone: with other names for its columns."""
        columns = tuple(map(label, self.columns))
        return replace(self, columns=columns, restating=tuple(map(label, self.restating)))

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "weigh"}

    @staticmethod
    def from_json(saved: dict[str, Any]) -> "Balance":
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in saved.items()
        }
        return Balance(**fields)

    def is_sound(self) -> bool:
        """Whether a fit could have made it."""
        groups = () if self.groups in ("auto", None) else self.groups
        lists = (self.candidates, self.nominal, groups, self.columns, self.restating)
        are_names = all(
            isinstance(names, tuple) and all(isinstance(name, str) for name in names)
            for names in lists
        )
        return are_names and type(self.unmatched) is int and self.weigh is None

    @property
    def lacking_arm(self) -> str:
        """The words for the arm that has no rows like the `unmatched` ones."""
        return "one of the other arms" if self.has_many_arms else "the other arm"

    def sentences(self) -> list[str]:
        """What a reader of the effects should know."""
        sentences = []
        if self.columns:
            sentences.append(
                f"The arms are balanced on {all_of(self.columns)}, to compare like rows."
            )
        if self.unmatched:
            rows = "row" if self.unmatched == 1 else "rows"
            sentences.append(
                f"Left out {self.unmatched:,} {rows} with none alike in {self.lacking_arm}."
            )
        if self.restating:
            sentences.append(
                f"The arms do not overlap in {all_of(self.restating)}, so an effect includes "
                "whatever else changes with that."
            )
        return sentences


def balance_of(options: Options) -> Balance:
    """That of these options, or a blank one."""
    return options.balance if isinstance(options.balance, Balance) else Balance(())


def is_weighted(options: Options) -> bool:
    """Whether the rows that are read under these options have weights."""
    return options.weights is not None or balance_of(options).weigh is not None
