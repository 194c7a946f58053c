"""One box plot as HTML, for the page and the report. `boxes.css` styles it."""

from collections.abc import Callable

from frametree.targets.forms import Box


def box_plot(
    box: Box | None, mean: float | None, place: Callable[[float], float], tone: str
) -> str:
    """A box and a dot, or either. `place` says how far along its track a value lies, up to 1."""

    def mark(kind: str, start: float, stop: float) -> str:
        width = place(stop) - place(start)
        return f'<i class="{kind}" style="left:{place(start):.1%};width:{width:.1%}"></i>'

    marks = []
    if box is not None:
        marks.append(mark("whisker", box.low, box.high))
        marks.append(mark("box", box.bottom, box.top))
        for value in box.lines:
            kind = "across" if box.bottom <= value <= box.top else "cap"
            marks.append(mark("median" if value == box.median else kind, value, value))
    if mean is not None:
        marks.append(mark("mean", mean, mean))
    return f'<span class="boxplot {tone}">{"".join(marks)}</span>'
