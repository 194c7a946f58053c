"""The one figure of a node that pictures compare, and how the user wants it written.

The target says which figure that is, in a `Shown`. A `Measure` adds the tree and the user's
choices: other names for columns, a format for numbers, and what to leave out.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from frametree.errors import OptionError, listing
from frametree.frames.words import Unit, counted
from frametree.nodes.clauses import node_rules
from frametree.nodes.tree import Tree
from frametree.options import AUXILIARY, Options
from frametree.runtime.primitives import Array
from frametree.targets.balance import Balance
from frametree.targets.forms import Box, Shown
from frametree.views import wording
from frametree.views.drawing.scale import Scale, scale_for
from frametree.views.folding import Entry

NumberFormat = str | Callable[[float], str] | None


@dataclass(frozen=True, kw_only=True)
class Measure(Shown):
    """A tree's figure, ready to be shown.

    Attributes:
        tree: The tree, under the user's names for its columns.
        unit: That of the figure, if the target was read from text such as "12.95%".
        written: The user's way to write the figure, which replaces the usual one and its unit.
        p_values, node_numbers: Whether pictures show these.
    """

    tree: Tree
    unit: Unit
    written: Callable[[float], str] | None = None
    p_values: bool = True
    node_numbers: bool = True

    @property
    def overall(self) -> float:
        """The figure of the root."""
        return float(self.values[0])

    def of(self, entry: Entry) -> float:
        """The figure of an entry's rows."""
        if self.is_stacked:
            return float(entry.average(self.tree, self.tree.rates).max())
        if entry.less and self.of_strays is not None:
            return float(self.of_strays[entry.node])
        return float(entry.average(self.tree, self.values))

    def box_of(self, entry: Entry) -> Box | None:
        """Its box plot, if the tree has one: just the rows of a node do, if there are any."""
        has_box = entry.is_node and self.tree.n[entry.node] > 0
        return self.boxes.of(entry.node) if self.boxes and has_box else None

    def box_captions(self, entry: Entry) -> list[str]:
        """The figures of its box plot. Where it has none, there are as many empty lines."""
        if self.boxes is None:
            return []
        box = self.box_of(entry)
        if box is None:
            return [""] * len(self.boxes.names)
        marks = zip(self.boxes.names, box.lines, strict=True)
        return [f"{name}={self.text(value)}" for name, value in marks]

    def extent(self, entries: list[Entry]) -> list[float]:
        """The values that a chart of these entries must span: their bars, or their box plots."""
        boxes = filter(None, map(self.box_of, entries))
        whisker_ends = [end for box in boxes for end in (box.low, box.high)]
        return [self.start, *map(self.of, entries), *whisker_ends]

    @property
    def spread_name(self) -> str:
        """What box plots are of."""
        return f"{wording.weighted(self.tree)}spread of {self.tree.target.name}"

    @property
    def box_key(self) -> str:
        """What box plots show, where they take the place of bars."""
        return f"{self.boxes.key} A dot marks the {self.word}." if self.boxes else ""

    def text(self, value: float) -> str:
        """A value of the figure, with its unit or in the user's format."""
        if self.written is not None:
            return str(self.written(float(value)))
        return self.unit.around(super().text(value))

    def scale(self, values: Array, steps: int) -> Scale:
        """About so many round ticks that span some values of the figure, labelled like them."""
        return scale_for(values, self.in_percent, steps, self.written or self.write, self.unit)

    def rows_at(self, node: int, count: int | None = None) -> str:
        """How many rows a picture shows, and which: the tree's own, or a `count` of others."""
        if count is None:
            rows = wording.rows(self.tree, int(self.tree.n[node]))
        else:
            rows = counted(count, "row", "rows")
        if node == 0:
            return rows
        (rule,) = node_rules(self.tree, [node], wording.MOST_LEVELS)
        return f"{rows} where {rule}"


def measure_of(
    tree: Tree,
    labels: Mapping[Any, Any] | None = None,
    number_format: NumberFormat = None,
    *,
    p_values: bool = True,
    node_numbers: bool = True,
) -> Measure:
    """The tree's measure, with the options of `plot_tree` checked and applied."""
    if labels is not None:
        tree = _relabelled(tree, labels)
    shown = tree.target.wording.shown(tree)
    shown = replace(shown, name=wording.weighted(tree) + shown.name)
    return Measure(
        **vars(shown),
        tree=tree,
        unit=tree.target.wording.figure_unit(shown),
        written=_writer(number_format),
        p_values=bool(p_values),
        node_numbers=bool(node_numbers),
    )


def _writer(number_format: Any) -> Callable[[float], str] | None:
    """The user's format as a function. It may be a template, "${:,.0f}", or its inside, ",.0f"."""
    if number_format is None or callable(number_format):
        return number_format
    try:
        template = number_format if "{" in number_format else f"{{:{number_format}}}"
        template.format(0.5)
    except (TypeError, ValueError, LookupError, AttributeError):
        raise OptionError(
            f"number_format={number_format!r} is not allowed. "
            'Give a format for one float, such as "{:.1%}" or "${:,.0f}", or a function.'
        ) from None
    return template.format


def _relabelled(tree: Tree, labels: Any) -> Tree:
    """The tree with other names for its columns. It is only for show: it routes no rows."""
    if not isinstance(labels, Mapping):
        raise OptionError(f"labels={labels!r} is not allowed. Give a dict of column: label.")
    new_names = {str(name): str(label) for name, label in labels.items()}

    def label(name: Any) -> Any:
        return new_names.get(name, name)

    model = tree.model
    features = tuple(replace(feature, name=label(feature.name)) for feature in model.features)
    uses = Counter(feature.name for feature in features)
    if shared := [name for name, count in uses.items() if count > 1]:
        raise OptionError(f"`labels` gives two columns the name {listing(shared)}. Change one.")
    model = model.with_target(
        name=label(model.target.name),
        regressors=tuple(map(label, model.target.regressors)),
        options=_relabelled_options(model.options, label),
    )
    miss = model.nearest_miss
    if miss is not None:
        miss = miss._replace(column=label(miss.column), by_rows=label(miss.by_rows))
    return replace(tree, model=replace(model, features=features, nearest_miss=miss))


def _relabelled_options(options: Options, label: Callable[[Any], Any]) -> Options:
    changes = {role: label(getattr(options, role)) for role in ("weights", "time", *AUXILIARY)}
    changes["readings"] = {label(name): reading for name, reading in options.readings.items()}
    if options.groups:
        changes["groups"] = [label(name) for name in options.groups]
    if isinstance(options.balance, Balance):
        changes["balance"] = options.balance.relabelled(label)
    return replace(options, **changes)
