"""The table of segments: each one's rule, its figure on both sets of rows, and its verdict."""

import math
from typing import Any

import numpy as np

from frametree.analysis.findings import SIGNIFICANCE, Figure, Segment
from frametree.analysis.review import CONFIDENCE
from frametree.frames.words import percent
from frametree.views.drawing.scale import Scale
from frametree.views.html.boxes import box_plot
from frametree.views.report.markup import Html, bar, lead, table, tag, wrapping
from frametree.views.report.subject import Subject, rows, segment_flag

_MOST_SEGMENTS, _MOST_STRAYS = 100, 10


def segments(about: Subject) -> list[Html]:
    every = about.findings.segments
    shown = every
    if len(every) > _MOST_SEGMENTS:
        half = _MOST_SEGMENTS // 2
        shown = every[:_MOST_SEGMENTS] if about.measure.is_stacked else every[:half] + every[-half:]
    return [
        lead(_order(about, len(shown)), *_legend(about, shown)),
        _table(about, shown),
        *_strays(about),
        _drift(about),
    ]


def _order(about: Subject, shown: int) -> str:
    count = len(about.findings.segments)
    if count == 1:
        return ""
    whose = f" in the {about.own_rows} rows" if about.is_checked else ""
    if about.measure.is_stacked:
        order = f"by their size{whose}, largest first. Each has the share of the class it predicts"
        cut = f"the first {shown}"
    else:
        order = f"by the {about.measure.name}{whose}, highest first"
        cut = f"the first {shown // 2} and the last {shown // 2}"
    sentence = f"The {count:,} segments are sorted {order}."
    return sentence if shown == count else f"{sentence} Only {cut} are listed."


def _legend(about: Subject, shown: list[Segment]) -> list[str]:
    word = about.measure.word
    whose = f"{about.checking_rows} " if about.is_checked else ""
    sentences = [
        f"The dot is the {whose}{word}, and the line its likely range: "
        f"a {CONFIDENCE:.0%} interval, given where there is enough data."
    ]
    if about.is_checked:
        sentences.append(f"The ring is the {about.own_rows} {word}.")
    if not about.measure.is_stacked:
        sentences.append(f"The dashed line is the overall {about.text(about.findings.overall)}.")
    if choice := about.wording.choice(about.tree, 0):
        sentences.append(
            f"The {choice.noun} is that of {about.the(about.own_rows)}, and those in brackets "
            "are too close to rule out."
        )
    if about.measure.boxes:
        sentences.append(f"Beneath them is how {about.the(about.checking_rows)} spread.")
        sentences.append(about.measure.boxes.key)
    if about.findings.quartiles is not None:
        sentences.append(
            "Half of the rows lie below a median, so a few extreme ones cannot move it. "
            "A quarter lie below the middle half, and a quarter above."
        )
    if any(segment.verdict for segment in shown):
        sentences.append(
            f"A segment held if its {whose}rows are on the same side of the rest, by more than "
            "chance, and is reversed if they are that far on the other side. Otherwise it is too "
            "close to call, or its rows are too few."
        )
    if any(_has_moved(about, segment) for segment in shown):
        sentences.append(
            "One that has shifted differs between its two figures by more than chance."
        )
    if not about.is_checked and len(shown) > 1:
        sentences.append("These figures are from the same rows that chose the segments.")
    return sentences


def _has_moved(about: Subject, segment: Segment) -> bool:
    """Among many segments a few would differ by chance, so the test is Bonferroni's."""
    return about.is_checked and segment.change_p < SIGNIFICANCE / len(about.findings.segments)


def _table(about: Subject, shown: list[Segment], kind: str = "segments") -> Html:
    scale = _scale(about, shown)
    word = about.measure.word
    heads = [word.capitalize()]
    if about.is_checked:
        heads = [f"{whose.capitalize()} {word}" for whose in (about.own_rows, about.checking_rows)]
    lines = []
    for segment in shown:
        figures = [_checked_cell(about, segment)]
        if about.is_checked:
            figures.insert(
                0, [tag("span", about.text(segment.own.value)), _size(about, segment.own)]
            )
        lines.append([_described(about, segment), *figures, _marks(about, segment, scale)])
    axis = f"{scale.labels[0]} to {scale.labels[-1]}"
    return table(f"{kind}.stacks", ["Segment", *heads, axis], lines, range(1, len(heads) + 1))


def _described(about: Subject, segment: Segment) -> list[Any]:
    tree, node = about.tree, segment.node
    parts: list[Any] = []
    if segment.number is not None:
        parts += [tag("span.rank", f"{segment.number:,}"), " "]
    if about.measure.is_stacked:
        swatch = tag(f"i.{about.tone(node)}")
        parts += [
            tag("span.key", tag("span", swatch, wrapping(about.predicted_class(segment)))),
            " ",
        ]
    parts += [about.conditions.rule(node), " ", tag("span.node", f"node\xa0{node}")]
    if choice := about.wording.choice(tree, node):
        parts.append(tag("small", f"{choice.noun}: ", tag("b", wrapping(str(choice)))))
    if terms := about.wording.equation(tree, node):
        parts.append(tag("small.equation", wrapping(f"{tree.target.name} = {' '.join(terms)}")))
    return parts


def _size(about: Subject, figure: Figure) -> Html:
    if not figure.n:
        return tag("small", "no rows")
    share = percent(figure.share)
    if about.size_name == "rows":
        return tag("small", f"{rows(figure.n)} ({share})")
    return tag("small", f"{rows(figure.n)}, {share} of {about.size_name}")


def _checked_cell(about: Subject, segment: Segment) -> list[Any]:
    lines = []
    if segment.interval is not None:
        low, high = map(about.text, segment.interval)
        if low != high:
            lines.append(f"likely {about.range_text(*segment.interval)}")
    if segment.number is not None:
        lines += about.particulars(segment.node, segment.quartiles)
    value = tag("b", about.text(segment.checked.value))
    return [value, _size(about, segment.checked), [tag("small", line) for line in lines]]


def _scale(about: Subject, shown: list[Segment]) -> Scale:
    values = np.array([[each.own.value, each.checked.value, each.own.overall] for each in shown])
    values = np.append(values[~np.isnan(values)], about.findings.overall)
    ends = np.array([segment.interval for segment in shown if segment.interval is not None])
    if len(shown) > 2:  # the wide interval of a small segment must not squash all the others
        margin = (np.nanmax(values) - np.nanmin(values)) / 8
        ends = ends.clip(np.nanmin(values) - margin, np.nanmax(values) + margin)
    boxes = [(box.low, box.high) for box in map(about.box, shown) if box]
    return about.measure.scale(np.concatenate([values, ends.ravel(), np.ravel(boxes)]), steps=4)


def _marks(about: Subject, segment: Segment, scale: Scale) -> list[Any]:
    """A small chart of the segment's figures, and its verdict."""
    tone = about.tone(segment.node)

    def mark(kind: str, start: float, stop: float | None = None) -> Html:
        if math.isnan(start):
            return Html()
        return bar(kind, scale.place(start), scale.place(start if stop is None else stop))

    marks = []
    if not about.measure.is_stacked:
        marks.append(mark("overall", about.findings.overall))
    if segment.interval is not None:
        marks.append(mark(f"span.{tone}", *segment.interval))
    if about.is_checked:
        marks.append(mark("ring", segment.own.value))
    marks.append(mark(f"point.{tone}", segment.checked.value))
    flags = []
    if segment.verdict is not None:
        flags.append(segment_flag(segment))
    if _has_moved(about, segment):
        flags.append(tag("span.flag", "shifted"))
    tracks = [tag("span.dots", marks)]
    if box := about.box(segment):
        tracks.append(tag("span.dots", Html(box_plot(box, None, scale.place, tone))))
    return [tracks, [[" ", flag] for flag in flags]]


def _strays(about: Subject) -> list[Html]:
    strays = sorted(about.findings.strays, key=lambda stray: -stray.checked.n)
    if not strays:
        return []
    explanation = lead(
        "A row that fits no branch of a split has a value that the tree had not met there.",
        "It gets the prediction of all the rows that reach that split.",
        "These groups are sorted by size.",
        f"Only {_MOST_STRAYS} of {len(strays):,} are listed." if strays[_MOST_STRAYS:] else "",
    )
    listing = _table(about, strays[:_MOST_STRAYS], "strays")
    return [tag("h3", "Rows in no segment"), explanation, listing]


def _drift(about: Subject) -> Html:
    if not about.is_checked or len(about.tree) == 1:
        return Html()
    return tag(
        "p.lead.after",
        "How far the segments' sizes differ between the two sets of rows is their population "
        f"stability index: {about.findings.psi:.3f}. Lower is better, and under 0.1 is usually "
        "read as stable.",
    )
