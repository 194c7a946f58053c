"""The column to predict: how it is checked and read, and the way to its parts.

The defaults here are those of a numeric target.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from frametree.errors import DataError, OptionError, listing
from frametree.frames.column import Column
from frametree.frames.types import ColumnType, Label, label_series
from frametree.frames.words import level_text
from frametree.options import Options
from frametree.runtime.primitives import Array
from frametree.targets.cells import Response
from frametree.targets.figures import Figures, Scored
from frametree.targets.seen import Scoring, Seen

if TYPE_CHECKING:  # each part holds its target
    from frametree.targets.measures import Measures
    from frametree.targets.scores import Scores
    from frametree.targets.summary import Summary
    from frametree.targets.wording import Wording


class Parts(NamedTuple):
    """The classes that make up one kind of target."""

    scores: type[Scores]
    summary: type[Summary]
    measures: type[Measures]
    wording: type[Wording]


@dataclass(frozen=True)
class Target(ABC):
    """The column to predict. A node table's `model` cell records these fields.

    Attributes:
        classes: Its labels, if it is classified.
        regressors: The columns of a linear leaf.
        positive: The class that views and tables report on, or a list of those that count as one.
        arms: The levels of a `treatment`, with the control first.
        arm_type: The type of that column, if an arm is predicted.
        task: The option `task` that chooses this kind.
        read_as: The `Feature.split` of a column that is read as this one is.
        is_averaged: Whether its values are averaged, so that one wild value can spoil a figure.
    """

    name: str
    type: ColumnType
    options: Options
    classes: tuple[Label, ...] = ()
    regressors: tuple[str, ...] = ()
    positive: Label | list[Label] | None = None
    arms: tuple[Label, ...] = ()
    arm_type: ColumnType | None = None

    parts: ClassVar[Parts]
    task: ClassVar[str] = "regression"
    read_as: ClassVar[str] = "threshold"
    is_averaged: ClassVar[bool] = False

    @cached_property
    def scores(self) -> Scores:
        return self.parts.scores(self)

    @property
    def summary(self) -> Summary:
        return self.parts.summary(self)

    @property
    def measures(self) -> Measures:
        return self.parts.measures(self)

    @property
    def wording(self) -> Wording:
        return self.parts.wording(self)

    @property
    def prediction_type(self) -> ColumnType:
        """That of the labels that nodes predict, if they do."""
        return self.type

    # Setting up a fit

    @staticmethod
    def survey(target: Column, auxiliary: Column, rows: Array, weight: Array) -> Any:
        """Anything more that a first look should find in one chunk's `rows`, of these weights.

        Those of chunks are `merged`. The result must be small, and the same however they were cut.
        """
        return None

    @staticmethod
    def sampled(target: Column, auxiliary: Column) -> Column:
        """What the sample from which units are guessed keeps of each row's outcome."""
        return target

    def hindsight(
        self, sampled: Array, columns: dict[str, Array], nominal: set[str]
    ) -> dict[str, str]:
        """The columns whose values in those rows seem to follow from their outcomes, and how."""
        return {}

    def unit_scores(self, sampled: Array) -> Array:
        """From `sampled`, the numbers in which the rows of a unit would be alike."""
        return sampled

    @property
    def unit_scoring(self) -> Scoring:
        return "classes" if self.classes else "ranks"

    @abstractmethod
    def checked(self, seen: Seen) -> Self:
        """The target with what a first look at the rows tells it, or an error if they are unfit."""

    def with_regressors(self, seen: Seen, regressors: list[str]) -> Self:
        """The target with these regressors, checked, if its leaves take any."""
        return self

    def check_whole_table(self) -> None:  # noqa: B027
        """Refuse options that a user's table must bear out, though a fold of it need not."""

    def check_fitted(self, nodes: Figures) -> None:  # noqa: B027
        """Refuse a new tree, if its figures show that the rows could not answer the question."""

    def for_refit_of(self, old: Target) -> Self:
        """This target of new rows, made to agree with the `old` one that a tree was fitted to."""
        return self

    @property
    def fit_options(self) -> dict[str, Any]:
        """The keywords with which `fit_tree` chooses this target again."""
        return {"task": self.task, "regressors": None}

    # Reading rows for a fit

    @staticmethod
    def idle_rows(options: Options, target: Column, auxiliary: Column) -> Array:
        """The rows that the auxiliary column leaves out. Impossible ones are refused here."""
        return np.zeros(len(target), bool)

    def values(self, column: Column) -> Array:
        """The target's column as numbers, one a row."""
        return column.to_floats()

    def with_auxiliary(self, y: Array, column: Column | None) -> tuple[Array, Array]:
        """A `Response`'s `y` and `auxiliary`, given the auxiliary column, if any.

        A fit also passes rows that take no part, whose values may be NaN.
        """
        return y, np.empty((0, 0))

    def for_search(self, rows: Response) -> Response:
        """A fit's rows as its scores take them, if that is not as rows are judged."""
        return rows

    # Using a fitted tree

    def predicting(self, nodes: Figures, quantile: Any) -> tuple[Target, Array]:
        """The target and the nodes' values with which a tree predicts and measures a quantile."""
        raise OptionError(
            f"This tree holds no quantiles of {self.name!r}. Leave `quantile` out, or fit a tree "
            f"for a number with quantiles={quantile!r}."
        )

    # Reading rows that judge a fitted tree

    def observed(self, column: Column, rows: Array) -> Array:
        """These rows' targets, as `Scored.y`. Unlike `values`, they have not been `checked`."""
        y: Array = column.to_floats()[rows]
        self._require_finite(y)
        return y

    def scored(self, rows: Scored) -> Scored:
        """The rows, checked, and weighted as they would be in a node's value."""
        return rows

    def response(self, rows: Scored) -> Response:
        """Scored rows in the form that `for_scored.scores` sums."""
        x = np.reshape(rows.x, (-1, len(rows.y))).T
        weights = rows.weight / rows.n
        return Response(rows.y, weights, rows.n, x, auxiliary=rows.auxiliary)

    @property
    def for_scored(self) -> Self:
        """The target whose sums, of scored rows, give the loss that `Wording.loss_name` names."""
        options = replace(self.options, criterion="entropy", weights="weight")
        return replace(self, options=options)

    def strata(self, column: Column) -> Array:
        """A number for each row. Folds share out the rows of each number evenly."""
        return np.zeros(len(column), np.int8)

    @property
    def weighed_by(self) -> str | None:
        """The column that each row's weight is multiplied by, if shares are not of rows."""
        return None

    def compared_groups(self, rows: Scored) -> dict[Label, Array]:
        """If a node's value compares groups of its rows: each one's label, and a mask of them."""
        return {}

    def check_comparable(self, by: str, values: Array) -> None:  # noqa: B027
        """Refuse to compare the levels of `by`, if their segments' `values` show it cannot be."""

    # Classes

    @property
    def positive_codes(self) -> list[int]:
        """The positions among the `classes` of those that `positive` names."""
        labels = self.positive if isinstance(self.positive, list) else [self.positive]
        return [self.classes.index(label) for label in labels]

    @property
    def positive_text(self) -> str:
        """As in "yes", or "agree or strongly agree"."""
        return " or ".join(level_text(self.classes[code]) for code in self.positive_codes)

    @property
    def scale(self) -> dict[int, float]:
        """Each class that lies along a scale, lowest first: its code, and its place from 0 to 1."""
        return {}

    @property
    def listed_codes(self) -> list[int]:
        """Every class's code, in the order to list them: those along a scale first."""
        return list(dict.fromkeys([*self.scale, *range(len(self.classes))]))

    def class_codes(self, column: Column) -> Array:
        """Each row's position among the `classes`: one past the last for a class that is new."""
        codes = {label: code for code, label in enumerate(self.classes)}
        return column.to_levels().recoded(codes, len(codes)).values

    def class_named(self, positive: Any) -> Label | list[Label]:
        """The class, or list of classes, that the user means by `positive`."""
        raise OptionError(
            f"`positive` names a class, and this tree predicts the number {self.name!r}. "
            "Leave it out."
        )

    def unknown_classes(self) -> DataError:
        """The error for rows whose classes the tree has never seen."""
        return DataError(
            f"The tree knows the classes {listing(self.classes)} of {self.name!r}, and the data "
            "has others. Write them as they were written for the fit."
        )

    # Saving a table, and opening it

    def to_json(self) -> dict[str, Any]:
        """Keys of the `model` cell for any fields that this kind adds."""
        return {}

    def with_json(self, saved: dict[str, Any]) -> Self:
        """The target with those fields, from a `model` cell."""
        return self

    def soundness(self) -> dict[str, bool]:
        """For some keys of the `model` cell, whether the saved value suits this kind of target."""
        return {
            "classes": not self.classes,
            "target_type": self.type.family in ("number", "boolean"),
            "regressors": not self.regressors,
        }

    def completed(self, nodes: Figures) -> Self:
        """The target, with what a table of an older format did not record."""
        return self

    def _require_finite(self, y: Any) -> None:
        if np.isinf(y).any():
            raise DataError(
                f"The target {self.name!r} holds infinite values. Drop those rows, or cap them."
            )


def label_named(kind: ColumnType, labels: Sequence[Label], value: Any) -> Label | None:
    """The label that the user means by a value, given as it is stored or as a table shows it."""
    if np.ndim(value) != 0:
        return None
    for spellings in (list(labels), label_series(kind, labels).to_list()):
        if value in spellings:
            return labels[spellings.index(value)]
    return None


def listed_costs(
    costs: Mapping[Any, float], kind: ColumnType, labels: Sequence[Label], what: str
) -> list[list[Any]]:
    """The user's `costs`, as a tree records them: each of the `labels` named, with its cost."""
    listed = []
    for name, cost in costs.items():
        label = label_named(kind, labels, name)
        if label is None:
            raise OptionError(
                f"`costs` names {name!r}, which is not {what}. Choose from {listing(labels, 12)}."
            )
        listed.append([label, cost])
    return listed
