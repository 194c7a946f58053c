"""The opening's sentences on how far to trust the tree.

Each function gives the parts of one item, or nothing if there is nothing to say.
"""

from typing import Any

from frametree.analysis.findings import Verdict
from frametree.frames.words import all_of, counted
from frametree.targets.balance import balance_of
from frametree.views import remarks
from frametree.views.report.markup import tag
from frametree.views.report.subject import NO_FIGURE, Subject, rows

_MANY_STRAYS = 0.05  # of the checking rows


def performance(about: Subject) -> Any:
    tree = about.tree
    predicts_one_figure = len(tree) == 1
    if predicts_one_figure or not (about.is_checked or about.cross_validated):
        return ""
    if about.cross_validated:
        judged = about.cross_validated
        start = "Tested on rows that it has not seen, a tree grown in this way "
    else:
        judged = about.review.performance
        start = f"On the {about.checking_rows} rows, the tree "
    if comparison := about.wording.comparison(judged.measures):
        return [start, comparison]
    gauge = about.wording.headline
    if gauge is None:
        error, unsplit_error = map(tree.target.measures.mean_error, judged[:2])
        comparison = "better" if error < unsplit_error * (1 - 1e-9) else "no better"
        return [
            start,
            "predicts ",
            tag("b", comparison),
            f" than one {about.measure.word} for all.",
        ]
    value, unsplit = (about.gauge_text(gauge, measures) for measures in judged[:2])
    if NO_FIGURE in (value, unsplit):
        return ""
    gain = judged.measures[gauge.key] - judged.unsplit[gauge.key]
    is_better = value != unsplit and (gain > 0) == gauge.higher_is_better
    conclusion = "" if is_better else tag("b", " So by this measure the tree does not help.")
    return [start, about.wording.performance(value, unsplit), ".", conclusion]


def splits(about: Subject) -> Any:
    findings = about.findings
    if len(about.tree) == 1:
        return ""
    if not about.is_checked:
        return [
            tag("b", "The segments' figures are from the same rows that chose the segments."),
            " On other rows, the gaps between them may be smaller.",
        ]
    held = len(findings.splits_with(Verdict.HELD))
    on_rows = f" on the {about.checking_rows} rows"
    if held == len(findings.splits):
        every = "The one split held" if held == 1 else "Every split held"
        return [tag("b", every), f"{on_rows}: its sides still differ in the same way."]
    outcomes = {
        Verdict.TOO_CLOSE: ("was too close to call", "were too close to call"),
        Verdict.REVERSED: ("was reversed", "were reversed"),
        None: (
            "only prepares the next split, and is not judged",
            "only prepare the next split, and are not judged",
        ),
    }
    others = [
        counted(len(findings.splits_with(verdict)), *words)
        for verdict, words in outcomes.items()
        if findings.splits_with(verdict)
    ]
    tally = tag("b", f"{held:,} of {counted(len(findings.splits), 'split', 'splits')} held")
    meaning = ", with sides that still differ in the same way" if held else ""
    return [tally, f"{on_rows}{meaning}; {all_of(others)}."]


def strays(about: Subject) -> Any:
    stopped = about.findings.strays
    count = sum(stray.checked.n for stray in stopped)
    if count < _MANY_STRAYS * about.review.tally.n.sum():
        return ""
    size = tag("b", rows(count, about.checking_rows))
    return ["No segment takes ", size, ", as they have a value that the tree had not met."]


def leak(about: Subject) -> Any:
    note = remarks.leak(about.tree)
    if note is None:
        return ""
    (name,) = note.columns
    target = about.tree.target.name
    return [
        tag("b", f"By itself, {name} all but settles {target}."),
        f" If it is another form of {target}, or is known only afterwards, it explains nothing.",
    ]


def outlying(about: Subject) -> Any:
    if not any(note.kind == "outlying" for note in about.tree.model.notes):
        return ""
    warning = tag("b", f"Some values of {about.tree.target.name} lie far from all the rest")
    return [warning, ", and may distort these figures. The notes below name them."]


def balance(about: Subject) -> str:
    """What was done, in either set of rows, to compare like with like."""
    sentences = balance_of(about.tree.model.options).sentences()
    in_fit = balance_of(about.review.tree.model.options)
    in_check = balance_of(about.review.roles.options) if about.is_checked else in_fit
    if not set(in_check.columns) <= set(in_fit.columns):
        columns = all_of(in_check.columns)
        sentences.append(f"In the {about.checking_rows} rows, the arms are balanced on {columns}.")
    if about.is_checked and in_check.unmatched:
        size = rows(in_check.unmatched, about.checking_rows)
        sentences.append(f"The check left out {size} with none alike in {in_check.lacking_arm}.")
    if in_fit.columns or in_check.columns:
        sentences.append("So each arm's figure is a weighted one, and not that of a plain count.")
    return " ".join(sentences)
