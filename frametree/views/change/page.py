"""A change as one web page, in the style of a report."""

import math
from typing import Any

from frametree.views import wording
from frametree.views.change.sentence import sentence
from frametree.views.change.waterfall import ARROW, Step, Waterfall
from frametree.views.drawing.scale import Scale
from frametree.views.report.markup import Html, bar, lead, table, tag, tiled, wrapping
from frametree.views.report.page import Report, laid_out

_CAUTION = "Segments show where the change lies, not what caused it."


def as_change_report(waterfall: Waterfall, title: str | None) -> Report:
    title = waterfall.title if title is None else str(title)
    findings = [
        tag("li", wrapping(sentence(waterfall))),
        *(tag("li.outlying", wrapping(caution)) for caution in waterfall.cautions),
        tag("li.caution", _CAUTION),
    ]
    opening = [
        tag("header", tag("h1", wrapping(title)), tag("p", wrapping(waterfall.rows))),
        tag("ul.findings", findings),
        _tiles(waterfall),
    ]
    notes = [tag("li", wrapping(n.statement)) for n in waterfall.change.notes if n.statement]
    sections = {"Step by step": _steps(waterfall), "Segments": _segments(waterfall)}
    if notes:
        sections["Notes on the columns"] = [tag("ul.notes", notes)]
    return laid_out(title, opening, sections)


def _tiles(waterfall: Waterfall) -> Html:
    word = waterfall.measure.word
    before, after = map(waterfall.value, waterfall.values)
    tiles = [
        (before, "Before", waterfall.periods[0]),
        (after, "After", waterfall.periods[1]),
        (waterfall.signed(waterfall.total), "Change", _p_text(waterfall.p_value)),
    ]
    if len(waterfall.steps) > 1:
        mix = sum(step.mix for step in waterfall.steps)
        rate = sum(step.rate for step in waterfall.steps)
        tiles.append((waterfall.signed(mix), "From mix", "segments' shares moved"))
        tiles.append((waterfall.signed(rate), "From rate", f"segments' own {word}s moved"))
    return tiled((figure, name, wrapping(detail)) for figure, name, detail in tiles)


def _p_text(p_value: float) -> str:
    return "" if math.isnan(p_value) else wording.p_value_text(p_value)


def _rule(waterfall: Waterfall, step: Step) -> list[Html]:
    rule, exceptions = waterfall.rule(step)
    return [wrapping(rule), tag("small", wrapping(exceptions))]


def _steps(waterfall: Waterfall) -> list[Html]:
    scale = waterfall.scale(steps=4)
    start = scale.place(waterfall.values[0])

    def track(*marks: Html) -> Html:
        return tag("span.fall", bar("overall", start, start), marks)

    def end(side: int, effects: list[str]) -> list[Any]:
        value = waterfall.values[side]
        name = tag("b", wrapping(f"{waterfall.periods[side]}: {waterfall.value(value)}"))
        point = bar("point", scale.place(value), scale.place(value))
        return [name, *(effect and tag("b", effect) for effect in effects), track(point)]

    def line(step: Step) -> list[Any]:
        first, turn, last = map(scale.place, (step.start, step.turn, step.end))
        bars = track(bar("mix.low", first, turn), bar("rate.high", turn, last))
        effects = map(waterfall.signed, (step.mix, step.rate, step.effect))
        return [_rule(waterfall, step), *effects, bars]

    steps = waterfall.steps
    totals = sum(step.mix for step in steps), sum(step.rate for step in steps), waterfall.total
    rows = [end(0, [""] * 3), *map(line, steps), end(1, list(map(waterfall.signed, totals)))]
    word = waterfall.measure.word
    key = (tag("span", tag(f"i.{tone}"), name) for tone, name in (("low", "Mix"), ("high", "Rate")))
    return [
        lead(
            "Each row is in one segment, and the segments' effects add up to the change.",
            f"Mix is the effect of a move in a segment's share: one with a high {word} adds by",
            f"growing. Rate is the effect of a move in its own {word}.",
            tag("span.key", key),
        ),
        table("steps.stacks", ["Segment", "Mix", "Rate", "Both", _ends(scale)], rows, (1, 2, 3)),
    ]


def _ends(scale: Scale) -> str:
    return f"From {scale.labels[0]} on the left to {scale.labels[-1]}"


def _segments(waterfall: Waterfall) -> list[Html]:
    def line(step: Step) -> list[Any]:
        low, high = step.interval
        interval = f"{waterfall.value(low)} to {waterfall.value(high)} after"
        return [
            _rule(waterfall, step),
            f" {ARROW} ".join(f"{n:,}" for n in step.n),
            f" {ARROW} ".join(waterfall.shares_of(step)),
            [waterfall.values_of(step), tag("small", "" if math.isnan(low) else interval)],
            _p_text(step.p_value),
        ]

    word = waterfall.measure.word
    heads = ["Segment", "Rows", f"Share of {waterfall.size_name}", word.capitalize(), "Test"]
    return [
        lead(
            f"Figures are before {ARROW} after, with a {waterfall.change.confidence:.0%} interval.",
            f"The test is of the move in a segment's {word}.",
            "Segments were chosen on these same rows, so their moves tend to be overstated, and "
            "their p-values too small."
            if len(waterfall.steps) > 1
            else "",
        ),
        table("moves.stacks", heads, map(line, waterfall.steps), (1, 2, 3, 4)),
    ]
