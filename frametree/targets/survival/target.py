"""A column of events, read with the column that `duration` names."""

import datetime as dt
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from frametree.errors import DataError, OptionError
from frametree.frames.column import Column
from frametree.frames.types import FLOAT64, ColumnType, Label
from frametree.frames.words import unit_of
from frametree.options import Options
from frametree.runtime.primitives import Array
from frametree.targets.cells import Response
from frametree.targets.figures import Scored
from frametree.targets.seen import Scoring, Seen
from frametree.targets.survival import columns, hindsight
from frametree.targets.survival.baseline import Baseline
from frametree.targets.survival.horizon import default_horizon, unit_named_by
from frametree.targets.survival.life_table import LifeTable
from frametree.targets.survival.lifetimes import Lifetimes
from frametree.targets.survival.measures import SurvivalMeasures
from frametree.targets.survival.scores import SurvivalScores, coded, log_rank_scores
from frametree.targets.survival.summary import SurvivalSummary
from frametree.targets.survival.wording import SurvivalWording
from frametree.targets.target import Parts, Target


class _Survey(NamedTuple):
    """What a first look finds: the life table of all the rows, and the type of their durations.

    Attributes:
        blanks: As `columns.count_blanks` gives it.
    """

    lifetimes: Lifetimes
    duration_type: ColumnType
    blanks: Array

    def merged(self, other: "_Survey") -> "_Survey":
        lifetimes = self.lifetimes.merged(other.lifetimes)
        return self._replace(lifetimes=lifetimes, blanks=self.blanks + other.blanks)


@dataclass(frozen=True)
class Survival(Target):
    """Its `y` is 1 for an event and 0 for a censored row, and its auxiliary column the duration.

    Attributes:
        unit: That of the durations, such as "month", if it is known.
        has_timedeltas: The durations were timedeltas, and are counted in days.
        lifetimes: That of all the rows, as one node. It lasts as long as a fit, and is not saved.
    """

    baseline: Baseline = field(default_factory=Baseline)
    unit: str | None = None
    has_timedeltas: bool = False
    lifetimes: Lifetimes | None = field(default=None, compare=False, repr=False)

    parts = Parts(SurvivalScores, SurvivalSummary, SurvivalMeasures, SurvivalWording)
    read_as = "level"

    @property
    def horizon(self) -> float:
        return float(self.options.horizon)

    @property
    def surveyed(self) -> Lifetimes:
        """`lifetimes`, during a fit."""
        assert self.lifetimes is not None
        return self.lifetimes

    # Setting up a fit

    @staticmethod
    def survey(target: Column, auxiliary: Column, rows: Array, weight: Array) -> _Survey:
        """Text that is yet to be read, as a number or as missing, is passed over."""
        events = columns.events_of(target)
        durations = columns.durations_of(auxiliary)
        blanks = columns.count_blanks(events, durations)
        events = events[rows]
        durations = durations[rows]
        if (is_unclear := np.isnan(events) | np.isnan(durations)).any():
            events, durations, weight = (each[~is_unclear] for each in (events, durations, weight))
        columns.check_durations(auxiliary.name, durations)
        root = np.zeros(len(events), np.int64)
        lifetimes = Lifetimes(root, durations, events * weight, weight).summed()
        return _Survey(lifetimes, auxiliary.type, blanks)

    def checked(self, seen: Seen) -> Self:
        if unclear := [label for label in seen.labels if np.isnan(columns.event_of(label))]:
            raise columns.not_events(self.name, unclear)
        survey: _Survey = seen.survey
        name = self.options.duration
        columns.check_duration_type(name, survey.duration_type)
        columns.check_reading(name, self.options.readings.get(name))
        columns.check_untimed(name, survey.blanks)
        columns.check_unmarked(self.name, survey.blanks)
        whole = survey.lifetimes.tables()[0]
        has_timedeltas = survey.duration_type.name == "duration"
        suffix = unit_of(self.options.readings.get(name)).suffix  # as in "12 months"
        unit = "day" if has_timedeltas else unit_named_by(suffix) or unit_named_by(name)
        return replace(
            self,
            options=replace(self.options, horizon=self._horizon_for(whole, unit)),
            baseline=Baseline.of(whole),
            unit=unit,
            has_timedeltas=has_timedeltas,
            lifetimes=survey.lifetimes,
        )

    def _horizon_for(self, whole: LifeTable, unit: str | None) -> float:
        """The user's horizon as a number, or else the default."""
        horizon = self.options.horizon
        name = self.options.duration
        if isinstance(horizon, dt.timedelta):
            if unit != "day":
                raise OptionError(
                    f"`horizon` is a timedelta, and {name!r} holds plain numbers. "
                    "Give a number in their unit."
                )
            return horizon / dt.timedelta(days=1)
        if horizon is not None:
            return float(horizon)
        if whole.time[-1] == 0:
            raise DataError(
                f"Every duration in {name!r} is 0. Name the column that says how long each row "
                "was watched."
            )
        return default_horizon(whole, unit)

    def check_whole_table(self) -> None:
        """A fold that ends before the horizon is fitted, and its risks are projections."""
        longest = self.baseline.end
        if self.surveyed.rounded(self.horizon) > longest:
            raise DataError(
                f"horizon={self.horizon:.8g} is past the longest of {self.options.duration!r}, "
                f"{longest:.8g}, so the rows say nothing of it. Give a shorter `horizon`."
            )

    def for_refit_of(self, old: Target) -> Self:
        """New rows may not have been watched until the horizon."""
        assert isinstance(old, Survival)
        if self.baseline.end >= self.horizon:
            return self
        return replace(self, baseline=self.baseline.continued_by(old.baseline))

    @staticmethod
    def sampled(target: Column, auxiliary: Column) -> Column:
        """Each row's duration, negated if it is censored."""
        durations = columns.durations_of(auxiliary)
        signed = np.where(columns.events_of(target) == 1, durations, -durations)
        return Column(target.name, FLOAT64, [signed])

    def hindsight(
        self, sampled: Array, columns: dict[str, Array], nominal: set[str]
    ) -> dict[str, str]:
        durations = np.abs(sampled)
        is_event = ~np.signbit(sampled)
        steps = hindsight.steps_of(durations, is_event)
        duration = repr(self.options.duration)
        reasons = {}
        for name, values in columns.items():
            if hindsight.is_filled_in_by_outcome(values, is_event):
                reasons[name] = f"is filled in or not according to {self.name!r}"
            elif hindsight.restates_outcome(values, steps, is_event):
                reasons[name] = f"gives {self.name!r} away, as if recorded when the watch ended"
            elif name not in nominal and hindsight.grows_with_duration(values, steps, is_event):
                reasons[name] = f"grows with {duration}, as if recorded when the watch ended"
        passed_over = nominal | reasons.keys()
        others = {name: values for name, values in columns.items() if name not in passed_over}
        for end, start in hindsight.starts_by_end(others, durations, is_event).items():
            reasons[end] = f"differs from {start!r} by {duration}, so it dates the exit"
        return reasons

    def unit_scores(self, sampled: Array) -> Array:
        """Log-rank scores. Events alone would drift with any date that sets the time watched."""
        steps = self.surveyed.steps_of(np.abs(sampled))
        return log_rank_scores(self.surveyed.tables()[0], steps, ~np.signbit(sampled))

    @property
    def unit_scoring(self) -> Scoring:
        """The scores average 0 whatever the time watched, but their ranks do not."""
        return "values"

    # Reading rows

    @staticmethod
    def idle_rows(options: Options, target: Column, auxiliary: Column) -> Array:
        columns.check_events(target)
        if not auxiliary.is_missing().all():
            columns.check_duration_type(auxiliary.name, auxiliary.type)
        durations = columns.durations_of(auxiliary)
        columns.check_durations(auxiliary.name, durations[~target.is_missing()])
        return np.zeros(len(target), bool)

    def values(self, column: Column) -> Array:
        return columns.events_of(column)

    def observed(self, column: Column, rows: Array) -> Array:
        events: Array = columns.events_of(column)[rows]
        return events

    def with_auxiliary(self, y: Array, column: Column | None) -> tuple[Array, Array]:
        assert column is not None
        if column.type.name == "duration" and self.unit != "day":
            raise DataError(
                f"Column {column.name!r} holds timedeltas, and the tree was fitted on plain "
                "numbers. Convert it to numbers in their unit."
            )
        return y, columns.durations_of(column)[:, None]

    def for_search(self, rows: Response) -> Response:
        """Scores at the root, and the codes from which a node's own are made."""
        steps = self.surveyed.steps_of(rows.auxiliary[:, 0])
        scores = log_rank_scores(self.surveyed.tables()[0], steps, rows.y)
        return rows._replace(y=scores, auxiliary=coded(steps, rows.y))

    def response(self, rows: Scored) -> Response:
        durations = rows.auxiliary[:, 0]
        table = LifeTable.of(durations, rows.weight * rows.y, rows.weight)
        scores = log_rank_scores(table, table.time.searchsorted(durations), rows.y)
        return super().response(rows._replace(y=scores))

    def strata(self, column: Column) -> Array:
        return (columns.events_of(column) == 1).astype(np.int8)

    def class_named(self, positive: Any) -> Label:
        raise OptionError(
            f"With `duration`, the event is where {self.name!r} is 1, true or yes. Leave "
            "`positive` out, and for another event make a column that is true where it happened."
        )

    # Saving

    def to_json(self) -> dict[str, Any]:
        durations = {"unit": self.unit, "timedeltas": self.has_timedeltas}
        return {"durations": durations, "baseline": self.baseline._asdict()}

    def with_json(self, saved: dict[str, Any]) -> Self:
        return replace(
            self,
            baseline=Baseline(
                tuple(saved["baseline"]["times"]), tuple(saved["baseline"]["hazards"])
            ),
            unit=saved["durations"]["unit"],
            has_timedeltas=saved["durations"]["timedeltas"] is True,
        )

    def soundness(self) -> dict[str, bool]:
        return super().soundness() | {
            "target_type": self.type.family in ("number", "boolean", "text"),
            "options": isinstance(self.options.horizon, float),
            "baseline": self.baseline.is_sound(),
            "durations": self.unit is None or self.unit == unit_named_by(str(self.unit)),
        }
