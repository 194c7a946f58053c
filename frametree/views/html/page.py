"""A tree as one web page that needs nothing else.

The page is a table with a row for each entry of the outline, set into the template `page.html`.
`page.css` lays it out for wide screens, narrow ones and paper, and `page.js` folds its branches.
"""

import re
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from frametree.frames import words
from frametree.nodes.clauses import node_rules, other_rules
from frametree.nodes.tree import Tree
from frametree.views import palette, remarks, wording
from frametree.views.class_colors import class_colors, named_colors
from frametree.views.folding import Entry, outline
from frametree.views.html.boxes import box_plot
from frametree.views.measure import Measure, measure_of

MAX_PAGE_LEAVES = 5000
_MOST_INDENTS = 12  # deeper rows state their depth
_FOLDED = f"A page holds at most {MAX_PAGE_LEAVES:,} leaves, so some branches do not open."
_LONGEST_UNBROKEN = 16  # letters of a name, which fit a narrow column


class Page(str):
    """The text of a web page. A notebook shows it in a frame, which keeps its styles to itself."""

    height = 560

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Decision tree" srcdoc="{escape(self)}" data-fit '
            f'style="width:100%;height:{self.height}px;border:0"></iframe>'
        )


def as_html(tree: Tree, max_leaves: int | None, top: int) -> str:
    """The page holds all the entries that it can, and opens at `max_leaves` ends."""
    entries = outline(tree, MAX_PAGE_LEAVES, top)
    open_nodes = {entry.node for entry in outline(tree, max_leaves, top) if entry.children}
    measure = measure_of(tree)
    outcomes = [wording.outcome(tree, entry) for entry in entries]
    row_starts = _row_starts(tree, entries, open_nodes)
    bars = _bars(measure, entries)
    bar_name = f"{measure.name}, against overall" if measure.from_overall else measure.name
    key = ""
    if measure.is_stacked and tree.target.scale:
        bars = _stacked_bars(tree, entries)
        bar_name = bar_name.replace("the likeliest class", "rows")
        key = _key(tree)
    if measure.boxes:
        bars = _box_plots(measure, entries)
        bar_name = measure.spread_name
        key = f"{breakable(measure.box_key)} "
    rows = [
        f"{start}{_cells(tree, entry, bar, outcome)}</tr>"
        for start, entry, bar, outcome in zip(row_starts, entries, bars, outcomes, strict=True)
    ]
    is_folded = any(entry.is_folded for entry in entries)
    deepest = max(entry.depth for entry in entries)
    page = Template(_asset("page.html")).substitute(
        style=palette.css_colors() + _asset("page.css") + box_style(measure),
        script=_asset("page.js"),
        title=_escaped(wording.title(tree)),
        heading=breakable(wording.title(tree)),
        bar_name=breakable(bar_name),
        rows="\n".join(rows),
        note=key + breakable(remarks.footnote(tree, _FOLDED if is_folded else "")),
        indents=min(max(deepest, 1), _MOST_INDENTS),
        count_letters=len(f"{entries[0].rows(tree):,}"),
        outcome_letters=max(map(len, outcomes)),
    )
    return Page(page.encode("ascii", "xmlcharrefreplace").decode())


def breakable(text: str) -> str:
    """Text as HTML that wraps well: within `Amount.Funded.By.Investors`, but not in `700-704`."""
    return re.sub(r"\S+", lambda name: _breakable_name(name[0]), wording.printable(text))


def _breakable_name(name: str) -> str:
    if len(name) > _LONGEST_UNBROKEN:
        return "<wbr>".join(map(escape, re.split(wording.BETWEEN_WORDS_OF_A_NAME, name)))
    if "-" in name.strip("-"):
        return f'<span style="white-space:nowrap">{escape(name)}</span>'
    return escape(name)


def _escaped(text: str) -> str:
    return escape(wording.printable(text))


def _asset(name: str) -> str:
    return files("frametree.views.html").joinpath(name).read_text(encoding="utf-8")


def box_style(measure: Measure) -> str:
    """The style sheet of box plots, if there are any."""
    return _asset("boxes.css") if measure.boxes else ""


def _row_starts(tree: Tree, entries: list[Entry], open_nodes: set[int]) -> list[str]:
    """Each entry's `<tr>`, with its state and with what the page shows when it is chosen."""
    rules = node_rules(tree, [entry.node for entry in entries])
    is_hidden: list[bool] = []
    tags = []
    for entry, rule in zip(entries, rules, strict=True):
        is_hidden.append(
            entry.depth > 0
            and (is_hidden[entry.parent] or entries[entry.parent].node not in open_nodes)
        )
        if entry.less:
            rule = f"other: {other_rules(tree, entry.nodes)[0]}"
        elif not entry.is_node:
            rule = wording.condition(tree, entry, None)
        state = f'aria-level="{entry.depth + 1}"'
        if entry.children:
            state += f' aria-expanded="{"true" if entry.node in open_nodes else "false"}"'
        if is_hidden[-1]:
            state += " hidden"
        tags.append(
            f'<tr {state} tabindex="-1" style="--indent:{min(entry.depth, _MOST_INDENTS)}" '
            f'data-rule="{_escaped(rule)}" data-figures="{_escaped(_figures(tree, entry))}">'
        )
    return tags


def _bars(measure: Measure, entries: list[Entry]) -> list[str]:
    """Each entry's bar, from the measure's start to its value. Together they fill their column."""
    values = np.array([measure.of(entry) for entry in entries])
    ends = np.sort(np.column_stack([np.full(len(values), measure.start), values]))
    percentages = 100 * (ends - ends.min()) / (np.ptp(ends) or 1)
    bars = []
    for value, (left, right) in zip(values, percentages, strict=True):
        tone = ' class="high"' if value > measure.overall and not measure.is_stacked else ""
        bars.append(f'<i{tone} style="margin-left:{left:.1f}%;width:{right - left:.1f}%"></i>')
    return bars


def _stacked_bars(tree: Tree, entries: list[Entry]) -> list[str]:
    """Each entry's bar, with a stretch for each class of a scale."""
    colors = class_colors(tree)
    bars = []
    for entry in entries:
        edges = [0, *entry.average(tree, tree.rates)[list(colors)].cumsum()]
        stretches = zip(colors.values(), edges, edges[1:], strict=False)
        stops = [f"{hue} {start:.1%} {stop:.1%}" for hue, start, stop in stretches if stop > start]
        bars.append(f'<i style="background:linear-gradient(to right,{",".join(stops)})"></i>')
    return bars


def _key(tree: Tree) -> str:
    swatches = (
        f'<span><i style="background:{color}"></i>{breakable(name)}</span>'
        for name, color in named_colors(tree)
    )
    return f'<span class="key">{" ".join(swatches)}</span>'


def _box_plots(measure: Measure, entries: list[Entry]) -> list[str]:
    """Each entry's box and mean, on one scale that fills their column."""
    extent = measure.extent(entries)
    least = min(extent)
    span = max(extent) - least or 1

    def place(value: float) -> float:
        return (value - least) / span

    plots = []
    for entry in entries:
        mean = measure.of(entry)
        tone = "high" if mean > measure.overall else "low"
        plots.append(f"<div>{box_plot(measure.box_of(entry), mean, place, tone)}</div>")
    return plots


def _cells(tree: Tree, entry: Entry, bar: str, outcome: str) -> str:
    """A row's cells, in the order of the template's headings."""
    condition = breakable(wording.condition(tree, entry, wording.MOST_LEVELS))
    if entry.depth > _MOST_INDENTS:
        condition = f"<small>depth {tree.depth[entry.node]}</small> {condition}"
    if entry.leaves > 1:
        condition += f' <small class="count">{entry.leaves:,} leaves</small>'
    cells = [
        condition,
        entry.node if entry.is_node else "",
        f"{entry.rows(tree):,}",
        bar,
        breakable(outcome),
        breakable(wording.p_text(tree, entry.node)) if entry.children else "",
    ]
    return "".join(f"<td>{cell}</td>" for cell in cells)


def _figures(tree: Tree, entry: Entry) -> str:
    """The line beneath the rule of the chosen row."""
    rows = wording.rows(tree, entry.rows(tree))
    size = f"{rows}, {words.percent(entry.share(tree))} of all{wording.weighting(tree)}"
    if not entry.is_node:
        return size
    node = entry.node
    if tree.is_leaf[node]:
        split = f"not split further: {remarks.why_a_leaf(tree, node)}"
    else:
        column = wording.split_column(tree, node)
        gain = words.figure(tree.gain[node])
        split = f"splits on {column}, gain {gain}, {wording.p_text(tree, node)}"
    return " · ".join([f"Node {node}", size, *tree.target.wording.details(tree, node), split])
