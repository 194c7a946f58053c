"""HTML in which all plain text is escaped."""

from collections.abc import Container, Iterable
from html import escape
from typing import Any

from frametree.views.html.page import breakable
from frametree.views.wording import printable


class Html(str):
    """Text that is markup already."""


def joined(parts: Iterable[Any]) -> Html:
    """Markup, text and lists of either, end to end."""
    return Html("".join(map(_as_markup, parts)))


def _as_markup(part: Any) -> str:
    if isinstance(part, Html):
        return part
    return escape(printable(part)) if isinstance(part, str) else joined(part)


def tag(name: str, *parts: Any, **attributes: Any) -> Html:
    """An element. Its name may be followed by classes, as in "td.number"."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    spelt = "".join(
        f' {key.replace("_", "-")}="{escape(printable(str(value)))}"'
        for key, value in attributes.items()
    )
    return Html(f"<{name}{spelt}>{joined(parts)}</{name}>")


def wrapping(text: str) -> Html:
    """Text whose long names go on to a new line between their words."""
    return Html(breakable(text))


def column(name: str) -> Html:
    return tag("b.column", wrapping(name))


def lead(*sentences: Any) -> Html:
    """The paragraph that says how to read what follows. Empty sentences are left out."""
    return tag("p.lead", between(" ", filter(None, sentences)))


def between(joint: str, parts: Iterable[Any]) -> Html:
    """`str.join` for markup."""
    return Html(joint.join(map(_as_markup, parts)))


def listed(parts: list[Any], last: str = "and") -> Html:
    """As in "a, b and c"."""
    *others, final = parts
    return joined([between(", ", others), f" {last} ", final] if others else [final])


def table(kind: str, heads: list[str], rows: Iterable[Any], numeric: Container[int] = ()) -> Html:
    """Each cell knows its heading, as a narrow page has no room for a row of them."""
    classes = [".number" if i in numeric else "" for i in range(len(heads))]

    def line(cells: list[Any]) -> Html:
        described = zip(classes, cells, heads, strict=True)
        return tag(
            "tr", (tag(f"td{style}", cell, data_head=head) for style, cell, head in described)
        )

    top = [tag(f"th{style}", head, scope="col") for style, head in zip(classes, heads, strict=True)]
    return tag(f"table.{kind}", tag("thead", tag("tr", top)), tag("tbody", map(line, rows)))


def tiled(figures: Iterable[tuple[Any, Any, Any]]) -> Html:
    """A row of boxes, each with a figure, its name and a remark."""
    boxes = (
        tag("div", tag("b", figure), tag("span", name), tag("small", remark))
        for figure, name, remark in figures
    )
    return tag("div.tiles", boxes)


def bar(kind: str, start: float, stop: float) -> Html:
    """A mark between two places, from 0 to 1, along its parent."""
    return tag(f"i.{kind}", style=f"left:{min(start, stop):.1%};width:{abs(stop - start):.1%}")
