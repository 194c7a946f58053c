"""The report's first screen: which rows were used, a few sentences, and the figures to remember.

It is for a reader with no statistics. Every sentence says which rows it is about, and takes its
figures from the records that the tables show. results.py and trust.py write the sentences.
"""

from typing import Any

from frametree.analysis.findings import Verdict
from frametree.frames.words import all_of, counted
from frametree.views import wording
from frametree.views.report import results, trust
from frametree.views.report.choices import choices
from frametree.views.report.markup import Html, between, tag, tiled
from frametree.views.report.subject import Subject, rows


def introduction(about: Subject) -> Html:
    """What a tree is, and the two sets of rows that the page speaks of."""
    tree = about.tree
    count = int(tree.n[0])
    own = tag("b", rows(count, about.own_rows if about.is_checked else ""))
    sentences: list[Any]
    if len(tree) == 1:
        outcome = " for segments, or groups of rows, that differ."
        sentences = [["A decision tree searched ", own, wording.weighting(tree), outcome]]
    else:
        segments = tag("b", counted(len(about.findings.segments), "segment", "segments"))
        start = ["A decision tree sorted ", own, " into ", segments]
        sentences = [[start, ", splitting them by one column at a time."]]
    if len(tree) > 1 and tree.model.options.weights is not None:
        sentences.append([f"Figures are weighted by {tree.model.options.weights}."])
    if about.is_checked:
        checking = tag("b", rows(int(about.review.tally.n.sum()), about.checking_rows))
        sentences.append(["It was then checked on ", checking, _which_rows(about), "."])
    sentences += [[note.statement] for note in about.rows_left_out]
    return between(" ", sentences)


def _which_rows(about: Subject) -> str:
    if about.choice is not None:
        return f" that it had not seen, {how_chosen(about)}"
    if about.checking_rows == "review":
        return ", which may include its own and so flatter it"
    return ", which are taken to be new to it"


def how_chosen(about: Subject) -> str:
    """How rows were set aside, as the end of a sentence."""
    options = about.tree.model.options
    if about.choice == "latest":
        return f"the latest by {options.time}"
    if about.choice == "periods":
        return f"chosen at random in whole periods of {options.time}"
    if about.choice != "units":
        return "chosen at random"
    if about.tree.target.name in options.groups:
        return "chosen at random with copies of a row kept together"
    if len(options.groups) > results.MOST_KEY_COLUMNS:
        return "chosen at random with related rows kept together"
    return f"chosen at random in whole groups with the same {all_of(options.groups)}"


def sentences(about: Subject) -> Html:
    """Each item has a class that says which finding it is."""
    items = {
        "leak": trust.leak(about),
        "explanation": about.wording.explanation,
        "none": results.no_segments(about),
        "overall": results.overall(about),
        "choices": choices(about),
        "drivers": results.drivers(about),
        "slopes": results.slopes(about),
        **(results.largest(about) if about.measure.is_stacked else results.extremes(about)),
        "capture": results.capture(about),
        "performance": trust.performance(about),
        "splits": trust.splits(about),
        "strays": trust.strays(about),
        "outlying": trust.outlying(about),
        "balance": trust.balance(about),
        "caution": about.wording.caution
        if len(about.tree) > 1 or about.wording.explanation
        else "",
    }
    return tag("ul.findings", (tag(f"li.{kind}", item) for kind, item in items.items() if item))


def tiles(about: Subject) -> Html:
    findings = about.findings
    on_rows = f"in {about.checking_rows} rows" if about.is_checked else "in all rows"
    shown = []
    if not about.measure.is_stacked:
        shown.append((about.text(findings.overall), about.measure.name, on_rows))
    if len(about.tree) > 1:
        columns = counted(len(findings.drivers), "column", "columns")
        shown.append((f"{len(findings.segments):,}", "segments", f"from {columns}"))
    if findings.splits:
        held = len(findings.splits_with(Verdict.HELD))
        shown.append((f"{held:,} of {len(findings.splits):,}", "splits held", on_rows))
    if len(shown) < 2:  # it would only repeat a sentence
        return Html()
    return tiled(shown)
