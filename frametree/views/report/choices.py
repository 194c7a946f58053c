"""The opening's sentences on what each segment advises, such as its best arm."""

from typing import Any

from frametree.analysis.findings import Segment
from frametree.frames.words import all_of, percent
from frametree.views.report.markup import between, listed, tag
from frametree.views.report.subject import Subject

_MOST_NUMBERS = 6  # more segments are counted, and not named


def choices(about: Subject) -> Any:
    """What is chosen for all the rows and for each segment, and where that is in doubt."""
    overall = about.wording.choice(about.tree, 0)
    if overall is None:
        return ""
    whose = about.the(about.own_rows)
    start = [f"For {whose} as a whole, the {overall.noun} is ", tag("b.level", overall.chosen)]
    doubt = f", though {all_of(overall.rivals)} cannot be ruled out" if overall.rivals else ""
    if len(about.tree) == 1:
        return [start, doubt, "."]

    by_choice: dict[str, list[Segment]] = {}
    in_doubt = []
    for segment in about.findings.segments:
        choice = about.wording.choice(about.tree, segment.node)
        assert choice is not None
        by_choice.setdefault(choice.chosen, []).append(segment)
        if choice.rivals:
            in_doubt.append(segment)
    advice = [
        [tag("b.level", chosen), f" in {_named(segments)} ({_share(about, segments)})"]
        for chosen, segments in by_choice.items()
    ]
    sentences = [[start, doubt, "."], ["By segment, it is ", listed(advice), "."]]
    if in_doubt:
        sentences.append([f"In {_named(in_doubt)}, its lead is too small to be sure of."])
    return between(" ", sentences)


def _named(segments: list[Segment]) -> str:
    if len(segments) > _MOST_NUMBERS:
        return f"{len(segments):,} segments"
    numbers = all_of([f"{segment.number:,}" for segment in segments])
    return f"segment {numbers}" if len(segments) == 1 else f"segments {numbers}"


def _share(about: Subject, segments: list[Segment]) -> str:
    return f"{percent(sum(segment.own.share for segment in segments))} of {about.size_name}"
