"""What a tree knows about its data and options: the JSON in the root row's `model` cell.

The JSON is written in the latest `FORMAT`, and read in any. A key that an older format lacks gets
the value that trees of that format had in effect. checks.py tests what has been read.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from frametree.frames.text import Levels, Reading, reading_from_json
from frametree.frames.types import TEXT, TYPE_NAMES, ColumnType, Label
from frametree.notes import Note
from frametree.options import NAMES, RUNNING, Options, listed_values
from frametree.targets.balance import Balance, balance_of
from frametree.targets.cells import W
from frametree.targets.kinds import kind_of
from frametree.targets.target import Target

FORMAT = 3
ROWS = ("training", "held-out", "refitted", "")  # format 1 does not say
_COLUMN_LISTS = ("features", "exclude", "nominal", "regressors")  # saved apart from the options


@dataclass(frozen=True)
class Feature:
    """A column that the tree may split.

    Attributes:
        split: "threshold", "level", or "order" for an ordered categorical.
        order: An ordered categorical's levels.
        reading: How it is read, if it was text at the fit. `type` is what that gives.
        is_indicator: It held no numbers but 0 and 1. This changes its wording, and nothing else.
    """

    name: str
    type: ColumnType
    split: str
    order: tuple[Label, ...] = ()
    reading: Reading | None = None
    is_indicator: bool = False


class Miss(NamedTuple):
    """The best first split, where it was not significant.

    Attributes:
        p_alone: Its plain p-value, on independent rows.
        by_rows: A column that would have been significant if the rows were independent.
    """

    column: str
    p_adjusted: float
    p_alone: float
    by_rows: str | None


@dataclass(frozen=True)
class Model:
    """Everything about a tree that is not about one node.

    Attributes:
        notes: On how the columns were read, and which were left out.
        rows: Which of `ROWS` the figures are from.
        near_ties: The columns that nearly tied for the first split, if there were several.
        unit_count: How many units `groups` names in the rows.
    """

    target: Target
    features: tuple[Feature, ...]
    notes: tuple[Note, ...] = ()
    rows: str = "training"
    near_ties: tuple[str, ...] = ()
    nearest_miss: Miss | None = None
    unit_count: int | None = None

    @property
    def options(self) -> Options:
        return self.target.options

    @property
    def has_units(self) -> bool:
        return bool(self.options.groups) or self.options.time is not None

    @property
    def rows_count_alike(self) -> bool:
        """Whether a node's effective sample size is its number of rows."""
        return self.target.scores.layout.w2 == W and not self.has_units and not self.is_balanced

    @property
    def is_balanced(self) -> bool:
        """Whether its `weight`s include those that balance the arms."""
        return bool(balance_of(self.options).columns)

    def with_target(self, **changes: Any) -> "Model":
        return replace(self, target=replace(self.target, **changes))

    def reporting_on(self, positive: Any) -> "Model":
        """The model with the classes that the user named, if any, as its target's `positive`."""
        if positive is None:
            return self
        reading = self.options.readings.get(self.target.name)

        def spelt(name: Any) -> Any:
            is_read = isinstance(reading, Levels) and isinstance(name, str)
            return reading.spelt([name])[0] if is_read else name

        names = listed_values(positive)
        label = self.target.class_named(spelt(positive) if names is None else [*map(spelt, names)])
        return self.with_target(positive=label, options=replace(self.options, positive=label))

    @property
    def fit_options(self) -> dict[str, Any]:
        """The keywords with which `fit_tree` repeats this fit, on the same columns."""
        as_typed = [feature.name for feature in self.features if feature.split == "level"]
        if self.target.type == TEXT:
            as_typed.append(self.target.name)
        balance = self.options.balance
        if isinstance(balance, Balance):
            balance = balance.for_other_rows
        return self._shaping_options() | {
            "balance": "auto" if self.options.treatment is None else balance,
            **self.target.fit_options,
            "features": [feature.name for feature in self.features],
            "nominal": [name for name in as_typed if name not in self.options.readings],
        }

    def _shaping_options(self) -> dict[str, Any]:
        """The options that shape a tree, less those that other keys of the JSON record."""
        skipped = (*RUNNING, *_COLUMN_LISTS, "task", "balance")
        return {name: getattr(self.options, name) for name in NAMES if name not in skipped}

    def to_json(self) -> dict[str, Any]:
        saved = {
            "format": FORMAT,
            "target": self.target.name,
            "target_type": _type_json(self.target.type),
            "task": self.target.task,
            "classes": self.target.classes,
            "positive": self.target.positive,
            "arms": self.target.arms,
            "features": [_feature_json(feature) for feature in self.features],
            "regressors": self.target.regressors,
            "options": self._shaping_options(),
            "readings": {
                name: reading.to_json()
                for name, reading in self.options.readings.items()
                if not isinstance(reading, _Classes)
            },
            "notes": [str(note) for note in self.notes],
            "note_parts": [asdict(note) for note in self.notes],
            "rows": self.rows,
            "near_ties": self.near_ties,
            "nearest_miss": self.nearest_miss and self.nearest_miss._asdict(),
            "unit_count": self.unit_count,
            **self.target.to_json(),
        }
        if self.options.treatment is not None:
            saved["balance"] = self.options.balance and self.options.balance.to_json()
        if self.target.arm_type is not None:
            saved["arm_type"] = _type_json(self.target.arm_type)
        return saved

    @staticmethod
    def from_json(saved: dict[str, Any]) -> "Model":
        readings = {name: reading_from_json(how) for name, how in saved.get("readings", {}).items()}
        features = tuple(_json_feature(feature, readings) for feature in saved["features"])
        unrecorded = {"groups": None, "time": None, "order": None}  # as before each was an option
        options = Options(
            **unrecorded | saved["options"], readings=_class_spellings(saved) | readings
        )
        options = replace(options, balance=_json_balance(saved, options))
        arms = tuple(saved.get("arms", ()))
        with_task = replace(options, task=saved["task"])
        kind = kind_of(saved["target"], with_task, has_labels=False, arm_count=len(arms))
        target = kind(
            name=saved["target"],
            type=_json_type(saved["target_type"]),
            options=options,
            classes=tuple(saved["classes"]),
            regressors=tuple(saved["regressors"]),
            positive=saved.get("positive"),
            arms=arms,
            arm_type=_json_type(saved["arm_type"]) if "arm_type" in saved else None,
        )
        return Model(
            target=target.with_json(saved),
            features=features,
            notes=_json_notes(saved),
            rows=saved.get("rows", ""),
            near_ties=tuple(saved.get("near_ties", ())),
            nearest_miss=Miss(**saved["nearest_miss"]) if saved.get("nearest_miss") else None,
            unit_count=saved.get("unit_count"),
        )


class _Classes(Levels):
    """Reads new rows' `Yes` as the class `yes`. The classes imply it, so it is never saved."""


def _class_spellings(saved: dict[str, Any]) -> dict[str, Reading]:
    """The reading of a target whose classes are text, by its name. Empty for any other target."""
    if _json_type(saved["target_type"]) != TEXT or not saved["classes"]:
        return {}
    reading = _Classes(levels=tuple(saved["classes"]))
    return {saved["target"]: reading} if reading.is_sound() else {}  # `AA` and `Aa` stay apart


def _json_balance(saved: dict[str, Any], options: Options) -> Balance | None:
    if options.treatment is None:
        return None
    if "balance" not in saved:  # formats 1 and 2, whose figures are not balanced
        return Balance(tuple(feature["name"] for feature in saved["features"]), groups="auto")
    return None if saved["balance"] is None else Balance.from_json(saved["balance"])


def _json_notes(saved: dict[str, Any]) -> tuple[Note, ...]:
    """The saved sentences, each with its parts if they were saved too."""
    records = [
        Note(parts["kind"], tuple(parts["columns"]), parts["statement"], parts["fix"])
        for parts in saved.get("note_parts", ())
    ]
    by_sentence = {str(note): note for note in records}
    sentences = saved.get("notes", ())
    return tuple(by_sentence.get(text, Note("sentence", (), text)) for text in sentences)


def _feature_json(feature: Feature) -> dict[str, Any]:
    saved = {"name": feature.name, **_type_json(feature.type), "split": feature.split}
    if feature.order:
        saved["order"] = feature.order
    if feature.is_indicator:
        saved["indicator"] = True
    return saved


def _json_feature(saved: dict[str, Any], readings: dict[str, Reading]) -> Feature:
    return Feature(
        name=saved["name"],
        type=_json_type(saved),
        split=saved["split"],
        order=tuple(saved.get("order", ())),
        reading=readings.get(saved["name"]),
        is_indicator=saved.get("indicator") is True,
    )


def _type_json(kind: ColumnType) -> dict[str, Any]:
    parts = {"type": kind.name, "scale": kind.scale, "zone": kind.zone}
    return {key: value for key, value in parts.items() if value}


def _json_type(saved: dict[str, Any]) -> ColumnType:
    kind = ColumnType(saved["type"], saved.get("scale", 0), saved.get("zone"))
    if kind.name not in TYPE_NAMES:
        raise ValueError(f"there is no column type {kind.name!r}")
    return kind
