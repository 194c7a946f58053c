"""The tree as nested lists. A wide screen lays them from left to right, and others indent them."""

from typing import Any

import numpy as np

from frametree.views import remarks
from frametree.views.folding import Entry, outline
from frametree.views.html.boxes import box_plot
from frametree.views.report.charts import key
from frametree.views.report.markup import Html, bar, lead, tag, wrapping
from frametree.views.report.subject import Subject, rows

_MOST_ENDS, _MOST_DEPTH = 16, 4
_WIDEST_VALUE = 17  # letters


def diagram(about: Subject) -> list[Html]:
    tree, measure = about.tree, about.measure
    for most in range(_MOST_ENDS, 1, -1):
        entries = outline(tree, most)
        depth = max(entry.depth for entry in entries)
        if depth <= _MOST_DEPTH:
            break
    drawing = _Drawing(about, entries)
    style = f"--inner:{max(depth - 1, 1)};--value:{drawing.value_letters()}ch"
    grouped = sum(entry.leaves for entry in entries if entry.is_folded)
    explanation = lead(
        f"Split by split, {about.the(about.own_rows)} divide into segments: the tree's leaves.",
        f"Each group shows its {measure.name}, and its rows.",
        "" if measure.is_stacked else "Orange is above the overall figure, and blue below.",
        measure.box_key,
        f"To fit, {grouped:,} of the segments are shown in groups." if grouped else "",
        remarks.footnote(tree, folded=""),
        key(about, with_rest=True) if measure.is_stacked else "",
    )
    return [explanation, tag("ul.tree", drawing.item(entries[0]), style=style)]


def _small(lines: list[str]) -> list[Any]:
    return [[tag("small", wrapping(line)), " "] for line in lines if line]


class _Drawing:
    def __init__(self, about: Subject, entries: list[Entry]) -> None:
        self.about = about
        self.entries = entries
        self.numbers = {segment.node: segment.number for segment in about.findings.segments}
        measure = about.measure
        ends = [entry for entry in entries if not entry.children]
        self.values = np.array([measure.overall, *measure.extent(ends)])

    def value_letters(self) -> int:
        """The width of the column in which the ends' figures stand."""
        about = self.about
        texts = [*map(about.text, self.values), rows(int(about.tree.n[0]))]
        texts += [caption for entry in self.entries for caption in self._captions(entry)]
        letters = max(map(len, texts)) + 1
        return _WIDEST_VALUE if about.measure.is_stacked else min(letters, _WIDEST_VALUE)

    def item(self, entry: Entry) -> Html:
        """An entry, and all those beneath it."""
        condition = tag("span", self._condition(entry))
        if entry.children:
            box = tag("div.split", condition, tag("span", self._figures(entry)))
            return tag("li", box, tag("ul", (self.item(self.entries[i]) for i in entry.children)))
        test = tag("span.test", condition, _small(self._remarks(entry)))
        value = tag("span.value", self._figures(entry))
        track = tag("span.track", self._bars(entry))
        return tag("li", tag("div.leaf", test, track, value))

    def _condition(self, entry: Entry) -> Any:
        if entry.less:
            return "fits no branch"
        if not entry.is_node:
            return f"{len(entry.nodes):,} more branches"
        return self.about.conditions.branch(entry.node) if entry.node else "all rows"

    def _figures(self, entry: Entry) -> list[Any]:
        about, tree = self.about, self.about.tree
        parts: list[Any] = [tag("b", about.text(about.measure.of(entry))), " "]
        if about.measure.is_stacked:
            likeliest = int(entry.average(tree, tree.rates).argmax())
            parts += [wrapping(about.class_name(likeliest)), " "]
        return [parts, _small([*self._captions(entry), rows(entry.rows(tree))])]

    def _captions(self, entry: Entry) -> list[str]:
        """What goes with a leaf's figure, such as its margin."""
        is_leaf = entry.is_node and entry.leaves == 1
        captions = self.about.wording.captions(self.about.tree, entry.node) if is_leaf else []
        return captions if entry.children else [*captions, *self.about.measure.box_captions(entry)]

    def _remarks(self, entry: Entry) -> list[str]:
        if entry.is_folded:
            return [f"{entry.leaves:,} segments"]
        if not entry.is_node:
            return []
        equation = self.about.wording.equation(self.about.tree, entry.node, most=2)
        return [" ".join(equation), f"segment {self.numbers[entry.node]:,}"]

    def _bars(self, entry: Entry) -> list[Html]:
        about, measure = self.about, self.about.measure
        if measure.is_stacked:
            rates = entry.average(about.tree, about.tree.rates)[about.coloured_classes]
            edges = [0, *rates.cumsum(), 1]
            hues = [*map(about.hue, about.coloured_classes), "rest"]
            stretches = zip(hues, edges, edges[1:], strict=False)
            return [bar(hue, start, stop) for hue, start, stop in stretches if stop - start > 1e-9]
        value = measure.of(entry)
        start, stop, overall = map(self._place, (measure.start, value, measure.overall))
        tone = "high" if stop > overall else "low"
        mark = bar(tone, start, stop)
        if measure.boxes:
            mark = Html(box_plot(measure.box_of(entry), value, self._place, tone))
        return [mark, bar("overall", overall, overall)]

    def _place(self, value: float) -> float:
        """How far along its track a value lies, from 0 to 1."""
        return float((value - self.values.min()) / (np.ptp(self.values) or 1))
