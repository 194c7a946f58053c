"""The opening's sentences on what the tree found. Segments are named by their number.

Each function gives the parts of one item, or nothing if there is nothing to say.
"""

import math
from typing import Any

import numpy as np

from frametree.analysis.findings import Segment, Verdict
from frametree.frames.words import all_of, counted, percent
from frametree.nodes.tree import Tree
from frametree.runtime.primitives import Array
from frametree.views import remarks
from frametree.views.class_colors import mean_place
from frametree.views.report.markup import Html, between, column, joined, listed, tag
from frametree.views.report.subject import NO_FIGURE, Subject, rows, segment_flag

MOST_KEY_COLUMNS = 3  # units that take more columns to name are not spelt out
_MOST_DRIVERS = 3
_LEAST_DRIVER_SHARE = 0.05


def no_segments(about: Subject) -> Any:
    tree = about.tree
    if len(tree) > 1:
        return ""
    nothing = tag("b", f"The tree found no segments that differ in {about.wording.topic}")
    within = ", within the directions that were set" if tree.model.options.monotone else ""
    sentences = [[nothing, f": {remarks.why_a_leaf(tree, 0)}{within}."]]
    miss = tree.model.nearest_miss
    if miss is not None and miss.by_rows is not None:
        alike = _which_are_related(tree)
        sentences.append(
            [column(miss.by_rows), " would stand out if each row were fresh evidence,"]
        )
        sentences.append([f"but rows {alike} are related."])
    if miss is not None:
        sentences.append(["There may be differences that these rows are too few to show."])
    return between(" ", sentences)


def _which_are_related(tree: Tree) -> str:
    groups = tree.model.options.groups
    if not groups:
        return f"that are close in {tree.model.options.time}"
    if tree.target.name in groups or len(groups) > MOST_KEY_COLUMNS:
        return "that repeat each other"
    return f"with the same {all_of(groups)}"


def overall(about: Subject) -> Any:
    tree = about.tree
    findings = about.findings
    whose = about.the(about.own_rows)
    if about.measure.is_stacked:
        commonest = int(tree.rates[0].argmax())
        count = int(np.count_nonzero(tree.rates[0]))
        kinds = (
            f"{whose.capitalize()} have {counted(count, 'kind', 'kinds')} of {tree.target.name}. "
        )
        name = tag("b.level", about.class_name(commonest))
        share = about.text(tree.rates[0, commonest])
        return [kinds, "None is commoner than ", name, f", with {share}."]
    own = about.text(about.measure.overall)
    sentence: list[Any] = [f"Overall, the {about.measure.name} is ", tag("b", own)]
    if about.is_checked:
        checked = tag("b", about.text(findings.overall))
        sentence += [f" in {whose}, and ", checked, f" in the {about.checking_rows} rows"]
    interval = findings.segments[0].interval if len(tree) == 1 else None
    return [sentence, ".", _particulars(about, 0, findings.quartiles, interval)]


def _particulars(
    about: Subject, node: int, quartiles: Array | None, interval: tuple[float, float] | None
) -> Html:
    """A difference also gets its range, which tells whether there may be none."""
    lines = about.particulars(node, quartiles)
    if about.measure.contrast and interval is not None and interval[0] < interval[1]:
        low, high = map(about.text, interval)
        lines.append(f"the {about.measure.word} is likely to be from {low} to {high}")
    if not lines:
        return Html()
    whose = "its" if node else "all"
    if about.is_checked:
        whose += f" {about.checking_rows}"
    return tag("small.particulars", f" In {whose} rows: {'; '.join(lines)}.")


def drivers(about: Subject) -> Any:
    ranked = about.findings.drivers
    if not ranked:
        return ""
    names = [column(about.tree.model.features[driver.feature].name) for driver in ranked]
    if len(ranked) == 1:
        return ["The segments are set by one column, ", names[0], "."]
    whose = f" in the {about.own_rows} rows" if about.is_checked else ""
    first = [
        "The column that matters most is ",
        names[0],
        f", with {percent(ranked[0].share)} of the differences that the tree finds{whose}.",
    ]
    others = [
        joined([name, f" ({percent(driver.share)})"])
        for name, driver in zip(names[1:_MOST_DRIVERS], ranked[1:], strict=False)
        if driver.share >= _LEAST_DRIVER_SHARE
    ]
    if not others:
        return first
    return [first, " Next comes " if len(others) == 1 else " Next come ", listed(others), "."]


def slopes(about: Subject) -> Any:
    names = about.wording.leading_regressors(about.tree)[:_MOST_DRIVERS]
    if not names:
        return ""
    equation = "A row's prediction comes from an equation, which leans on "
    return [equation, listed([column(name) for name in names]), "."]


def extremes(about: Subject) -> dict[str, Any]:
    """The first and the last segment of the table, unless all have the same figure."""
    ranked = [segment for segment in about.findings.segments if not math.isnan(segment.own.value)]
    if len({segment.own.value for segment in ranked}) < 2:
        return {}
    return {
        "highest": _extreme(about, ranked, "highest", "higher", 1),
        "lowest": _extreme(about, ranked[::-1], "lowest", "lower", -1),
    }


def _extreme(about: Subject, ranked: list[Segment], most: str, more: str, sign: int) -> Any:
    """Of the first of these segments. `sign` turns their values so that its own is the greatest."""
    segment = ranked[0]
    start = f"In the {about.own_rows} rows, the" if about.is_checked else "The"
    is_tied = ranked[1].own.value == segment.own.value
    superlative = tag("b", f"joint {most}" if is_tied else most)
    value = tag(f"b.{about.tone(segment.node)}", about.text(segment.own.value))
    sentences = [
        [f"{start} {about.measure.word} is ", superlative, ", at ", value, ", in "],
        [_named(about, segment), "."],
        _on_checking_rows(about, segment),
        _particulars(about, segment.node, segment.quartiles, segment.interval),
    ]
    ahead = [
        other
        for other in ranked
        if sign * other.checked.value > sign * segment.checked.value
        and about.text(other.checked.value) != about.text(segment.checked.value)
    ]
    if ahead:
        rival = max(ahead, key=lambda other: (sign * other.checked.value, other.checked.n))
        figures = f"{about.text(rival.checked.value)} in {rows(rival.checked.n)}"
        on_rows = f"On the {about.checking_rows} rows"
        sentences.append([f" {on_rows}, segment {rival.number:,} is {more}: {figures}."])
    return sentences


def largest(about: Subject) -> dict[str, Any]:
    """Among many classes no segment is highest, so the table and this go by size."""
    segments = about.findings.segments
    if len(segments) < 2:
        return {}
    if about.tree.target.scale:
        return _ends_of_scale(about)
    first = segments[0]
    items = {"largest": _of_class(about, first, "largest segment")}
    for segment in segments:
        if about.predicted_class(segment) != about.predicted_class(first):
            items["other_class"] = _of_class(about, segment, "largest that predicts another kind")
            break
    return items


def _ends_of_scale(about: Subject) -> dict[str, Any]:
    """The segments with the highest and lowest mean place. Of any that tie, the largest."""
    tree = about.tree
    segments = about.findings.segments
    places = np.array([mean_place(tree, tree.rates[segment.node]) for segment in segments])
    if not np.fmax.reduce(places) > np.fmin.reduce(places):
        return {"largest": _of_class(about, segments[0], "largest segment")}
    points = list(tree.target.scale)
    ends = {"top": (np.nanargmax(places), points[-1]), "bottom": (np.nanargmin(places), points[0])}
    items = {}
    for kind, (position, code) in ends.items():
        claim = f"segment that leans furthest toward {about.class_name(code)}"
        segment = segments[position]
        items[kind] = [*_of_class(about, segment, claim), _of_end(about, segment, code)]
    return items


def _of_end(about: Subject, segment: Segment, code: int) -> str:
    """A segment's share of the class at one end of the scale, unless that has been given."""
    name = about.class_name(code)
    if name == about.predicted_class(segment) or not about.tree.is_leaf[segment.node]:
        return ""
    share, overall = (about.text(about.tree.rates[node, code]) for node in (segment.node, 0))
    rows_meant = f"its {about.own_rows} rows" if about.is_checked else "its rows"
    return f" Also, {share} of {rows_meant} are {name}, against {overall} overall."


def _of_class(about: Subject, segment: Segment, claim: str) -> Any:
    start = f"In the {about.own_rows} rows, the" if about.is_checked else "The"
    share = tag("b", about.text(segment.own.value))
    name = tag("b.level", about.predicted_class(segment))
    return [
        [f"{start} {claim} is ", _named(about, segment), ". Of its rows, ", share, " are ", name],
        f", against {about.text(segment.own.overall)} overall.",
        _on_checking_rows(about, segment),
    ]


def _named(about: Subject, segment: Segment) -> list[Any]:
    rule = tag("span.rule", about.conditions.rule(segment.node, examples=True))
    return [f"segment {segment.number:,} ({rows(segment.own.n)}), where ", rule]


def _on_checking_rows(about: Subject, segment: Segment) -> list[Any]:
    """The segment's other figure, and its verdict with the reason."""
    checked, verdict = segment.checked, segment.verdict
    if verdict is None:
        return []
    if not checked.n:
        return [f" It has no {about.checking_rows} rows to check that."]
    size = rows(checked.n, about.checking_rows)
    if about.text(checked.value) == NO_FIGURE:
        return [f" Its {size} cannot give a figure to check that."]
    value = tag("b", about.text(checked.value))
    side = "above" if checked.value > checked.rest else "below"
    if verdict is Verdict.HELD:
        reason = f"still {side} the rest"
    elif verdict is Verdict.REVERSED:
        reason = f"now {side} the rest"
    elif segment.interval is None:
        reason = "its rows are too few, or too closely related"
    else:
        reason = "chance could explain its gap from the rest"
    subject = "that share" if about.measure.is_stacked else "it"
    return [f" In its {size} {subject} is ", value, ": ", segment_flag(segment), f" ({reason})."]


def capture(about: Subject) -> Any:
    top = about.findings.capture
    if top is None:
        return ""
    subject = {1: "Segment 1 has", 2: "Segments 1 and 2 have"}.get(
        top.segments, f"Segments 1 to {top.segments:,} have"
    )
    size = rows(top.n, about.checking_rows if about.is_checked else "")
    return [
        f"{subject} {size}. Those make up {percent(top.share)} of the {about.size_name}, and ",
        tag("b", percent(top.event_share)),
        f" of the {about.wording.event_name}.",
    ]
