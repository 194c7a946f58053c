"""The report's charts, as inline SVG."""

from itertools import pairwise
from typing import Any

import numpy as np

from frametree.analysis.review import CONFIDENCE
from frametree.frames.words import counted
from frametree.targets.forms import Timeline
from frametree.views.class_colors import classes_in_key
from frametree.views.curves.steps import USUAL_CURVES, spread_over, steps_of
from frametree.views.drawing.scale import Scale, scale_for
from frametree.views.gains.curve import GainsCurve, gains_curve
from frametree.views.palette import HUES
from frametree.views.report.markup import Html, tag, wrapping
from frametree.views.report.subject import Subject

_WIDTH, _HEIGHT, _TOP, _FOOT = 400, 270, 10, 24
_LETTER = 6.8  # the width of a digit
_SHARES = scale_for(np.ones(1), in_percent=True, steps=5)
_SENSIBLE_GAINS = (-0.5, 2)  # shares of a total that is near zero can be of any size
_MOST_DOTS = 200


class _Chart:
    """Marks on a grid with two scales."""

    def __init__(self, x: Scale, y: Scale) -> None:
        self.x, self.y = x, y
        overhang = _LETTER * (max(map(len, x.labels)) / 2 + 1.5)
        self.left = max(10 + _LETTER * max(map(len, y.labels)), overhang)
        self.width = _WIDTH - self.left - overhang
        self.marks: list[Html] = []
        for tick, label in zip(y.ticks, y.labels, strict=True):
            self.line("grid", [x.ticks[0], x.ticks[-1]], [tick, tick])
            self.add("text.end", label, x=self.left - 6, y=self.down(tick) + 4)
        letters = len(x.labels) * (max(map(len, x.labels)) + 2)
        step = 1 + int(_LETTER * letters / max(self.width, 1))
        for tick, label in zip(x.ticks[::step], x.labels[::step], strict=True):
            self.add("text", label, x=self.across(tick), y=_HEIGHT - 6)

    def across(self, value: float) -> float:
        return self.left + self.width * self.x.place(value)

    def down(self, value: float) -> float:
        return _TOP + (_HEIGHT - _TOP - _FOOT) * (1 - self.y.place(value))

    def add(self, name: str, *parts: Any, **places: float) -> None:
        self.marks.append(tag(name, *parts, **{key: f"{at:.1f}" for key, at in places.items()}))

    def line(self, kind: str, x: Any, y: Any, **attributes: str) -> None:
        points = (f"{self.across(a):.0f},{self.down(b):.0f}" for a, b in zip(x, y, strict=True))
        corners = " ".join(dict.fromkeys(points))
        self.marks.append(tag(f"polyline.{kind}", points=corners, **attributes))

    def figure(self, title: str, up: str, along: str, *caption: Any) -> Html:
        box = f"0 0 {_WIDTH} {_HEIGHT}"
        svg = tag("svg", self.marks, viewBox=box, role="img", aria_label=title)
        axes = tag("small.up", up), svg, tag("small.along", along)
        return tag("figure", tag("h3", title), axes, tag("figcaption", caption))


def charts(about: Subject) -> Html:
    if len(about.tree) == 1:
        return Html()
    measure = about.measure
    figures = [_gains(about) if measure.is_averaged else _misses(about)]
    if about.wording.timeline is not None:
        figures.insert(0, _survival(about, about.wording.timeline))
    if about.is_checked and not measure.is_stacked:
        figures.append(_expected_and_found(about))
    return tag("div.charts", figures)


def key(about: Subject, with_rest: bool) -> Html:
    """The colour of each class that has one, and `with_rest` the grey of all the others."""
    names = {about.hue(code): about.class_name(code) for code in classes_in_key(about.tree)}
    others = len(about.tree.target.classes) - len(about.coloured_classes)
    if with_rest and others:
        names["rest"] = counted(others, "other class", "other classes")
    swatches = (tag("span", tag(f"i.{hue}"), wrapping(name)) for hue, name in names.items())
    return tag("span.key", swatches)


def _gains_curves(about: Subject) -> dict[str, GainsCurve]:
    """By their colours: one, or one for each coloured class."""
    positives: dict[str, Any] = {"high": None}
    if about.measure.is_stacked:
        labels = about.tree.target.classes
        positives = {about.hue(code): labels[code] for code in classes_in_key(about.tree)}
    curves = {}
    least, most = _SENSIBLE_GAINS
    for hue, positive in positives.items():
        curve = gains_curve(about.review.gains(positive))
        if curve is None:
            continue
        if curve.is_qini or least <= curve.events.min() <= curve.events.max() <= most:
            curves[hue] = curve
    return curves


def _gains(about: Subject) -> Html:
    curves = _gains_curves(about)
    if not curves:
        return Html()
    is_stacked = about.measure.is_stacked
    reached = np.concatenate([curve.events for curve in curves.values()]).round(9)
    first_curve = next(iter(curves.values()))
    chart = _Chart(_SHARES, scale_for(reached, in_percent=not first_curve.is_qini, steps=5))
    chart.line("guide", [0, 1], [0, first_curve.events[-1]])
    for hue, curve in curves.items():
        chart.line(f"curve.{hue}", curve.rows, curve.events)
        if curve.is_dotted and not is_stacked:
            for x, y in zip(curve.rows[1:], curve.events[1:], strict=True):
                chart.add(f"circle.{hue}", cx=chart.across(x), cy=chart.down(y), r=2.6)
    caption: list[Any] = ["The further above the dashed line of chance, the better. "]
    if is_stacked:
        target = about.tree.target
        if len(classes_in_key(about.tree)) < len(target.classes):
            drawn = "some steps of the scale" if target.scale else "the commonest classes"
            caption.append(f"Only {drawn} are drawn. ")
        caption.append(key(about, with_rest=False))
    captured = "Share of each class" if is_stacked else f"Share of {about.wording.event_name}"
    if first_curve.is_qini:
        captured = f"Qini curve: the {about.wording.event_name}, in the treated rows"
    return chart.figure(
        "What the highest segments capture",
        captured,
        f"Share of {about.the(about.checking_rows, about.size_name)}, highest segments first",
        caption,
    )


def _survival(about: Subject, timeline: Timeline) -> Html:
    """The curves of some segments, from the highest risk to the lowest, in the checking rows."""
    tally = about.review.tally
    curves = about.tree.target.measures.curves(tally, tally.n, CONFIDENCE)
    numbers = {s.node: s.number for s in about.findings.segments if s.node in curves}
    nodes = spread_over(list(numbers), USUAL_CURVES)[::-1]
    if not nodes:
        return Html()
    longest = max(timeline.horizon, *(curves[node].end for node in nodes))
    chart = _Chart(scale_for(np.array([0, longest]), in_percent=False, steps=6), _SHARES)
    chart.line("guide", [timeline.horizon] * 2, [0, 1])
    swatches: list[Html] = []
    for node, hue in zip(nodes, HUES, strict=False):
        steps = steps_of(curves[node])
        tone = f"--tone: {hue}"
        chart.line("curve", steps.time, steps.survival, style=tone)
        swatches.insert(0, tag("span", tag("i", style=tone), f"Segment {numbers[node]}"))
    caption = "The faster a curve falls, the sooner its events come. Risk is read at the dashes. "
    if len(nodes) < len(numbers):
        caption += "Only some segments are drawn. "
    up = f"Share of {about.the(about.checking_rows)} {timeline.state}"
    return chart.figure(
        "Survival by segment", up, timeline.time_name, caption, tag("span.key", swatches)
    )


def _misses(about: Subject) -> Html:
    """A histogram of the residuals."""
    measure = about.measure
    reach = 3 * (about.review.root_mean_square_residual() or 1)
    x = scale_for(np.array([-reach, reach]), False, 7, measure.written, measure.unit.of_differences)
    edges = np.linspace(x.ticks[0], x.ticks[-1], 4 * (len(x.ticks) - 1) + 1)
    shares = about.review.residuals(edges)
    chart = _Chart(x, scale_for(shares, in_percent=True, steps=5))
    for (start, stop), share in zip(pairwise(map(chart.across, edges)), shares, strict=True):
        top = chart.down(share)
        width = max(stop - start - 1, 0)
        chart.add("rect.low", x=start + 0.5, y=top, width=width, height=chart.down(0) - top)
    chart.line("guide", [0, 0], [0, 1])
    return chart.figure(
        "How far it misses",
        f"Share of {about.the(about.checking_rows)}",
        f"Actual {about.tree.target.name} less its prediction",
        "The narrower around zero, the better. The outermost bars also hold all beyond them.",
    )


def _expected_and_found(about: Subject) -> Html:
    drawn = [
        segment
        for segment in about.findings.segments
        if not np.isnan([segment.own.value, segment.checked.value]).any()
    ]
    drawn = sorted(drawn, key=lambda segment: -segment.checked.share)[:_MOST_DOTS]
    if not drawn:
        return Html()
    values = np.array([(segment.own.value, segment.checked.value) for segment in drawn])
    scale = about.measure.scale(values, steps=5)
    chart = _Chart(scale, scale)
    chart.line("guide", scale.ticks, scale.ticks)
    for segment, (x, y) in zip(drawn, values, strict=True):
        hint = tag("title", f"Segment {segment.number}: {about.text(x)}, then {about.text(y)}")
        radius = 2.5 + 9 * (segment.checked.share / drawn[0].checked.share) ** 0.5
        dot = f"circle.dot.{about.tone(segment.node)}"
        chart.add(dot, hint, cx=chart.across(x), cy=chart.down(y), r=radius)
    word = about.measure.word.capitalize()
    return chart.figure(
        "Expected and found",
        f"{word} in {about.checking_rows} rows",
        f"{word} in {about.own_rows} rows",
        f"A dot is a segment, sized by its {about.size_name}. "
        "On the dashed line, it came out as expected.",
    )
