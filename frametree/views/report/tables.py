"""The report's lesser tables, each with a few sentences on how to read it."""

from typing import Any

import numpy as np

from frametree.analysis.findings import SIGNIFICANCE, Split, Verdict
from frametree.frames.words import counted, percent
from frametree.nodes.branches import cut_text
from frametree.options import DEFAULTS
from frametree.views import wording
from frametree.views.report.markup import Html, bar, column, lead, listed, table, tag, wrapping
from frametree.views.report.subject import NO_FIGURE, Subject, rows, verdict_flag
from frametree.views.report.summary import how_chosen

_MOST_SPLITS, _MOST_BRANCHES, _MOST_COLUMNS, _MOST_RIVALS = 12, 4, 10, 5
_MOST_CLASSES, _MOST_MISTAKES = 30, 2
_ALWAYS_SHOWN = ("max_p", "min_leaf", "max_leaves")


def drivers(about: Subject) -> list[Html]:
    every = about.findings.drivers
    entries = [
        (about.tree.model.features[driver.feature].name, driver.share, driver.splits)
        for driver in every
    ]
    if len(entries) > _MOST_COLUMNS + 1:
        _, shares, splits = zip(*entries[_MOST_COLUMNS:], strict=True)
        entries[_MOST_COLUMNS:] = [(f"{len(shares):,} other columns", sum(shares), sum(splits))]
    longest = max(share for _, share, _ in entries) or 1
    lines = [
        [wrapping(name), _track(share / longest), percent(share), f"{splits:,}"]
        for name, share, splits in entries
    ]
    explanation = lead(
        "Each column's share of the differences that the tree finds",
        f"in {about.the(about.own_rows)}, largest first.",
        "A column that is not here may still matter, if one of these stands in for it.",
        _near_ties(about),
    )
    return [explanation, table("drivers", ["Column", "", "Share", "Splits"], lines, (2, 3))]


def _track(share: float) -> Html:
    return tag("span.track", bar("plain", 0, share))


def _near_ties(about: Subject) -> Any:
    chosen = wording.split_column(about.tree, 0)
    names = (_label_of(about, name) for name in about.tree.model.near_ties)
    rivals: list[Any] = [column(name) for name in names if name != chosen]
    if not rivals:
        return ""
    if len(rivals) > _MOST_RIVALS + 1:
        rivals[_MOST_RIVALS:] = [f"{len(rivals) - _MOST_RIVALS:,} others"]
    return ["For the first split, ", listed(rivals), " did about as well as ", column(chosen), "."]


def _label_of(about: Subject, name: str) -> str:
    """The user's name for a feature."""
    real_names = [feature.name for feature in about.review.tree.model.features]
    return about.tree.model.features[real_names.index(name)].name


def measures(about: Subject) -> list[Html]:
    """Each measure on the tree's own rows, and on others with and without its splits."""
    review = about.review
    sides = {}
    if review.training_measures:
        whose = about.own_rows.capitalize() if about.is_checked else "Its own"
        sides[f"{whose} rows"] = review.training_measures
    tested = about.cross_validated or (review.performance if about.is_checked else None)
    if tested is None:
        sentences = ["These are from the tree's own rows, and so flatter it."]
    elif tested.folds:
        sides["Cross-validated"] = tested.measures
        sentences = [
            f"To cross-validate, {tested.folds} more trees were grown in the same way.",
            f"Each was tested on a part of the rows that it had not seen, {how_chosen(about)}.",
            "Judge by those figures: the tree's own rows flatter it.",
        ]
    else:
        sides[f"{about.checking_rows.capitalize()} rows"] = tested.measures
        sentences = [f"Judge the tree by the {about.checking_rows} rows: its own rows flatter it."]
    if tested is not None and len(about.tree) > 1:
        sides["With no splits"] = tested.unsplit
        sentences.append("The last column is the same test of a tree with no splits.")
    lines = [
        [
            [gauge.name, tag("small", gauge.meaning)],
            *(about.gauge_text(gauge, side) for side in sides.values()),
        ]
        for gauge in about.wording.gauges(review.performance.measures)
    ]
    return [lead(*sentences), table("measures.stacks", ["Measure", *sides], lines, (1, 2, 3))]


def classes(about: Subject) -> list[Html]:
    """What the rows of each class are predicted to be. Each line adds up to all of them."""
    weights = about.review.confusion()
    names = [*map(about.class_name, range(len(weights) - 1)), "classes new to the tree"]
    totals = weights.sum(axis=1)
    target = about.tree.target
    codes = np.argsort(-totals, kind="stable").tolist()
    if target.scale:
        codes = [*target.listed_codes, len(target.classes)]
    present = [code for code in codes if totals[code]]
    order = "in order" if target.scale else "commonest first"
    lines = []
    for code in present[:_MOST_CLASSES]:
        shares = weights[code] / totals[code]
        size = percent(totals[code] / totals.sum())
        mistakes = _mistakes(names, shares, code)
        lines.append([wrapping(names[code]), size, percent(shares[code]), wrapping(mistakes)])
    if rest := present[_MOST_CLASSES:]:
        right = weights[rest, rest].sum() / totals[rest].sum()
        name = counted(len(rest), "other class", "other classes")
        size = percent(totals[rest].sum() / totals.sum())
        lines.append([name, size, percent(right), f"others {percent(1 - right)}"])
    heads = ["Class", "Share of rows", "Predicted right", "Otherwise taken for"]
    return [
        tag("h3", "Which classes are confused"),
        lead(
            f"Each class of {about.the(about.checking_rows)}, {order}.",
            "" if about.is_checked else "These are the tree's own rows, which flatter it.",
        ),
        table("classes.stacks", heads, lines, (1, 2)),
    ]


def _mistakes(names: list[str], shares: Any, right: int) -> str:
    by_share = np.argsort(-shares, kind="stable").tolist()
    wrong = [code for code in by_share if code != right and shares[code]]
    parts = [f"{names[code]} {percent(shares[code])}" for code in wrong[:_MOST_MISTAKES]]
    if others := wrong[_MOST_MISTAKES:]:
        parts.append(f"others {percent(shares[others].sum())}")
    return ", ".join(parts) or NO_FIGURE


def doubtful_splits(about: Subject) -> list[Html]:
    findings = about.findings

    def largest_first(verdict: Verdict) -> list[Split]:
        return sorted(findings.splits_with(verdict), key=lambda split: -about.tree.n[split.node])

    doubtful = largest_first(Verdict.REVERSED) + largest_first(Verdict.TOO_CLOSE)
    if not doubtful:
        return []
    explanation = lead(
        f"A split held if its sides differ the same way in the {about.checking_rows} rows,",
        f"by more than chance (p at most {SIGNIFICANCE:g}).",
        "It is reversed if they differ that clearly the other way.",
        "One that is too close to call may be real, but short of rows.",
        "Any reversed splits come first, and then the largest.",
        f"Only {_MOST_SPLITS} of {len(doubtful):,} are listed." if doubtful[_MOST_SPLITS:] else "",
    )
    lines = [
        [_split(about, split.node), _sides(about, split.node), _verdict(about, split)]
        for split in doubtful[:_MOST_SPLITS]
    ]
    change = f"Each side's {about.measure.word}: {about.own_rows} → {about.checking_rows}"
    return [explanation, table("failed.stacks", ["Split", change, "Verdict"], lines)]


def _verdict(about: Subject, split: Split) -> list[Html]:
    assert split.verdict is not None
    count = int(about.review.refitted.n[split.node])
    p_text = "p < 0.001" if split.p_value < 0.001 else f"p = {split.p_value:.2g}"
    evidence = f"{rows(count)}, {p_text}" if count else "no rows"
    return [verdict_flag(split.verdict), tag("small", evidence)]


def _split(about: Subject, node: int) -> list[Any]:
    where = ["where ", about.conditions.path(node)] if node else "the first split"
    name = column(wording.split_column(about.tree, node))
    return [name, " ", tag("span.node", f"node\xa0{node}"), tag("small", where)]


def _sides(about: Subject, node: int) -> Html:
    tree, refitted = about.tree, about.review.refitted
    children = tree.children(node)
    own = about.measure.values
    checked = refitted.target.summary.node_values(refitted)
    of_class = ""
    if about.measure.is_stacked:  # the class on which the sides differ most
        code = int(np.ptp(tree.rates[children], axis=0).argmax())
        own, checked = tree.rates[:, code], refitted.rates[:, code]
        of_class = f" {about.class_name(code)}"
    # A node whose rows give no figure holds its parent's.
    has_figure = ~np.isnan(refitted.target.summary.segments(refitted).value) | ~tree.is_leaf
    checked = np.where(has_figure & (refitted.n > 0), checked, np.nan)
    lines = []
    for child in children[:_MOST_BRANCHES]:
        change = [f"{about.text(own[child])} → ", tag("b", about.text(checked[child])), of_class]
        lines += [tag("span", about.conditions.branch(child)), tag("span", change)]
    if unlisted := children[_MOST_BRANCHES:]:
        lines.append(tag("small", f"and {len(unlisted):,} more"))
    return tag("span.branches", lines)


def stability(about: Subject) -> list[Html]:
    if about.stability is None:
        return []
    found, resamples = about.stability
    largest = np.argsort(-about.tree.n[found["node"]], kind="stable")[:_MOST_SPLITS]
    lines = []
    for i in largest.tolist():
        node = int(found["node"][i])
        frequency = found["frequency"][i]
        runner_up = NO_FIGURE
        if (rival := found["runner_up"][i]) is not None:
            runner_up = f"{_label_of(about, rival)} ({found['runner_up_frequency'][i]:.0%})"
        meter = tag("span.meter", _track(frequency), f"{frequency:.0%}")
        lines.append([_split(about, node), meter, _usual_cuts(about, i), wrapping(runner_up)])
    whose = about.own_rows if about.review.fitted_on else about.checking_rows
    explanation = lead(
        "Would slightly different rows give the same tree?",
        f"Its top splits were searched again in {resamples:,} random redraws",
        f"of {about.the(whose)}.",
        "The more often the same column is chosen, the firmer the split.",
        "Where a runner-up often wins, the data cannot say which of the two matters.",
        "The largest splits come first.",
    )
    heads = ["Split", "Same column chosen", "Usual cuts", "Runner-up"]
    return [explanation, table("stability.stacks", heads, lines)]


def _usual_cuts(about: Subject, line: int) -> str:
    assert about.stability is not None
    findings = about.stability.table
    feature = about.tree.model.features[about.tree.split_feature[findings["node"][line]]]
    ends = [float(findings[name][line]) for name in ("cut_low", "cut_high")]
    if feature.type.is_number and not np.isnan(ends).any():
        return " to ".join(dict.fromkeys(cut_text(feature, end) for end in ends))
    return str(findings["cut_range"][line] or NO_FIGURE)


def settings(about: Subject) -> list[Html]:
    """Under the columns' real names, to repeat the fit."""
    model = about.review.tree.model
    saved = model.to_json()
    options = saved["options"] | {"counts": about.tree.model.options.counts}
    shown = {"target": model.target.name, "task": model.target.task}
    for name, value in options.items():
        if name in _ALWAYS_SHOWN or value not in (None, DEFAULTS[name]):
            shown[name] = _setting_text(value)
    if "balance" in saved and saved["balance"] is None:
        shown["balance"] = "None"
    shown["features"] = ", ".join(feature.name for feature in model.features)
    entries = ([tag("dt", name), tag("dd", wrapping(value))] for name, value in shown.items())
    return [lead("For whoever repeats the fit.", _related_rows(about)), tag("dl", entries)]


def _setting_text(value: object) -> str:
    """A list is written out. A mapping, such as `costs`, is saved as a list of pairs."""
    if not isinstance(value, list):
        return str(value)
    return ", ".join(
        ": ".join(map(str, entry)) if isinstance(entry, list) else str(entry) for entry in value
    )


def _related_rows(about: Subject) -> str:
    model = about.tree.model
    sentences = []
    if model.options.groups:
        groups = "groups" if model.unit_count is None else f"{model.unit_count:,} groups"
        sentences.append(
            "Rows that agree in the columns under “groups” are related, so tests and ranges count "
            f"the {groups}, not the rows."
        )
    if model.options.time is not None:
        sentences.append(
            f"Rows that are close in {model.options.time} are related, so tests and ranges count "
            "periods."
        )
    return " ".join(sentences)
