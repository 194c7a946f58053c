"""A report as one web page, with no script and nothing to load."""

from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from frametree import __version__
from frametree.views import palette, remarks, wording
from frametree.views.class_colors import class_colors
from frametree.views.html.page import Page, box_style
from frametree.views.measure import Measure
from frametree.views.report import summary, tables
from frametree.views.report.charts import charts
from frametree.views.report.diagram import diagram
from frametree.views.report.markup import Html, lead, tag, wrapping
from frametree.views.report.segments import segments
from frametree.views.report.subject import Subject

_LONGEST_SQL = 200_000  # letters
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
    '<link rel="icon" href="data:,">'
)


class Sql(NamedTuple):
    """Expressions for the figure that the page is about, and for each of the tree's quantiles."""

    figure: str = ""
    by_quantile: tuple[tuple[float, str], ...] = ()


class Report(Page):
    """The text of a report. `tree` is its node table, or `segments` the table of its change."""

    tree: Any = None
    segments: Any = None
    height = 900

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a file."""
        Path(path).write_text(self, encoding="ascii")

    def _repr_html_(self) -> str:
        # A frame takes its host's address as the base of its links, unless it is given its own.
        framed = Page(self.replace("<head>", '<head><base href="about:srcdoc">', 1))
        framed.height = self.height
        return framed._repr_html_()


def as_report(about: Subject, title: str | None, sql: Sql, dialect: str) -> Report:
    title = f"What drives {about.wording.topic}" if title is None else str(title)
    opening = [
        tag("header", tag("h1", wrapping(title)), tag("p", summary.introduction(about))),
        summary.sentences(about),
        summary.tiles(about),
    ]
    style = _class_hues(about) + box_style(about.measure)
    return laid_out(title, opening, _sections(about, sql, dialect), style)


def laid_out(
    title: str, opening: list[Html], parts_by_heading: dict[str, list[Html]], more_style: str = ""
) -> Report:
    """A whole page: its opening, links to its sections, and those."""
    links = []
    sections = []
    for number, (name, parts) in enumerate(parts_by_heading.items()):
        links.append(tag("a", name, href=f"#part{number}"))
        sections.append(tag("section", tag("h2", name), parts, id=f"part{number}"))
    footer = tag("footer", f"Made with frametree {__version__}.")
    body = tag("body", tag("main", opening, tag("nav", links), sections, footer))
    sheet = files("frametree.views.report").joinpath("report.css").read_text()
    style = Html(palette.css_colors() + sheet + more_style)
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    page = "<!DOCTYPE html>\n" + tag("html", head, body, lang="en")
    return Report(page.encode("ascii", "xmlcharrefreplace").decode())


def _class_hues(about: Subject) -> str:
    colors = class_colors(about.tree) if about.measure.is_stacked else {}
    return "".join(f".{about.hue(k)} {{ --tone: {color}; }}\n" for k, color in colors.items())


def _sections(about: Subject, sql: Sql, dialect: str) -> dict[str, list[Html]]:
    """Those that have something to say, by their headings."""
    has_splits = len(about.tree) > 1
    performance = [charts(about), *tables.measures(about)]
    if has_splits and about.measure.is_stacked:
        performance += tables.classes(about)
    sections = {
        "Drivers": tables.drivers(about) if has_splits else [],
        "Segments": segments(about),
        "The tree": diagram(about) if has_splits else [],
        "Lists": [],
        "How well it predicts": performance,
        "Splits that did not hold": tables.doubtful_splits(about),
        "Stability and runners-up": tables.stability(about),
        "Notes on the columns": _notes(about),
        "Settings": tables.settings(about),
        "SQL": _sql(about, sql, dialect),
    }
    if lists := about.conditions.lists():  # only now has every rule been written
        sections["Lists"] = [lead("The values that the rules name by a letter."), tag("dl", lists)]
    return {name: parts for name, parts in sections.items() if parts}


def _notes(about: Subject) -> list[Html]:
    """What was found, without the fixes, which are for whoever runs the fit."""
    notes = [*about.tree.model.notes, remarks.leak(about.tree)]
    items = [tag("li", wrapping(note.statement)) for note in notes if note and note.statement]
    return [tag("ul.notes", items)] if items else []


def sql_output(measure: Measure) -> str:
    """The rate that the page is about, if there is one; a class would hide most of its splits."""
    return "prediction" if measure.is_stacked else measure.tree.target.summary.compared_output


def _sql(about: Subject, expressions: Sql, dialect: str) -> list[Html]:
    sql = expressions.figure + "".join(each for _, each in expressions.by_quantile)
    if not sql:
        return [lead("The SQL is left out, as sqlglot was not installed.")]
    if len(sql) > _LONGEST_SQL:
        return [lead(f"The SQL is left out, as it runs to {len(sql):,} characters.")]
    # Browsers would alter a control character, so such SQL is not offered for copying.
    if wording.printable(sql) != sql:
        return [lead("The SQL is left out, as a name or a level in it holds a control character.")]
    output = sql_output(about.measure)
    what = output if output == "prediction" else f"expected {about.measure.name}"
    if expressions.by_quantile:
        what = f"expected {about.measure.name}"
    parts = [
        lead(f"This expression, in the {dialect} dialect, gives each row's {what}."),
        tag("pre", expressions.figure, tabindex=0, role="region", aria_label="SQL"),
    ]
    for level, expression in expressions.by_quantile:
        name = f"the {level:g} quantile"
        parts.append(lead(f"This one gives {name} of the row's segment."))
        parts.append(tag("pre", expression, tabindex=0, role="region", aria_label=f"SQL of {name}"))
    return parts
