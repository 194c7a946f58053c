"""What a report finds, as records. Its sentences and its tables are both made from these.

A finding has a figure on two sets of rows: the tree's `own`, and those that `checked` it. Segments
are ranked on the tree's own rows alone, so that the other figure is not flattered by the choice.
If there are no other rows, the two figures are the same, and there is no verdict.
"""

from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from frametree.analysis.importance import importances
from frametree.analysis.review import Review
from frametree.analysis.tables import Columns
from frametree.nodes.tree import NONE, Tree
from frametree.runtime.primitives import Array

SIGNIFICANCE = 0.05
_FEWEST_FOR_AN_INTERVAL = 4  # effective rows
_CAPTURED_SHARE, _MOST_CAPTURED_SHARE = 0.2, 0.5  # of the rows


class Verdict(Enum):
    """What the checking rows say of a difference that the tree's own rows showed."""

    HELD = "held"
    TOO_CLOSE = "too close to call"
    REVERSED = "reversed"

    @staticmethod
    def of(is_beyond_chance: bool, is_same_way: bool) -> "Verdict":
        if not is_beyond_chance:
            return Verdict.TOO_CLOSE
        return Verdict.HELD if is_same_way else Verdict.REVERSED


class Figure(NamedTuple):
    """A segment in one set of rows: its size, its value, and the value of the whole set.

    Attributes:
        rest: The mean of the other segments' values. Effects need not average to the `overall`.
    """

    n: int
    share: float
    value: float
    overall: float
    rest: float


@dataclass(frozen=True)
class Segment:
    """The rows that end at a node.

    Attributes:
        number: Its rank, from 1. None for rows that stop at a split, as they fit no branch.
        interval: Of the `checked` value. None if the rows are too few to give a useful one.
        verdict: On whether it differs from the rest of the rows.
        change_p: The test of whether its two values differ.
        quartiles: Of its checking rows, if the target has a long tail.
    """

    node: int
    number: int | None
    own: Figure
    checked: Figure
    interval: tuple[float, float] | None
    verdict: Verdict | None
    change_p: float
    quartiles: Array | None = None


class Split(NamedTuple):
    """`verdict` is None for the first of a pair of splits, which need not differ by itself."""

    node: int
    verdict: Verdict | None
    p_value: float


class Driver(NamedTuple):
    """A column that the tree splits, by its position among the features."""

    feature: int
    share: float
    splits: int


class Capture(NamedTuple):
    """How many of the checking rows, and what share of their events, the highest segments have."""

    segments: int
    n: int
    share: float
    event_share: float


@dataclass(frozen=True)
class Findings:
    """All that is found of one tree.

    Attributes:
        segments: One for each leaf, in the order of their numbers.
        strays: The rows that fit no branch of a split.
        splits: Empty if the tree was not checked on other rows.
        overall: The figure of all the checking rows.
        quartiles: Of all the checking rows, if the target has a long tail.
        psi: The population stability index of the segments' sizes.
    """

    segments: list[Segment]
    strays: list[Segment]
    splits: list[Split]
    drivers: list[Driver]
    capture: Capture | None
    overall: float
    quartiles: Array | None
    psi: float

    def splits_with(self, verdict: Verdict | None) -> list[Split]:
        return [split for split in self.splits if split.verdict is verdict]


def findings_of(review: Review, by_class: bool) -> Findings:
    """Segments go highest first or, `by_class`, largest first, each on the class it predicts."""
    tree = review.tree
    table = review.segments()
    every = _by_predicted_class(review, table["node"]) if by_class else _segments(review, table)
    overall_quartiles = None
    if quartiles := review.quartiles():
        overall_quartiles, at_nodes = quartiles
        every = [replace(segment, quartiles=at_nodes[segment.node]) for segment in every]

    def rank(segment: Segment) -> tuple[float, ...]:
        size = -segment.own.n
        value = np.nan_to_num(segment.own.value, nan=-np.inf)
        return (size,) if by_class else (-value, size)

    leaves = sorted((segment for segment in every if tree.is_leaf[segment.node]), key=rank)
    segments = [replace(segment, number=k) for k, segment in enumerate(leaves, 1)]
    can_capture = tree.target.wording.counts_events and not by_class
    return Findings(
        segments=segments,
        strays=[segment for segment in every if not tree.is_leaf[segment.node]],
        splits=_splits(review) if review.is_checked else [],
        drivers=_drivers(tree),
        capture=_capture(review, segments) if can_capture else None,
        overall=_overall(review.refitted),
        quartiles=overall_quartiles,
        psi=float(table["psi"].sum()),
    )


def _overall(tree: Tree, positive: object = None) -> float:
    return float(tree.reporting_on(positive).target.summary.node_values(tree)[0])


def _by_predicted_class(review: Review, nodes: Array) -> list[Segment]:
    tree = review.tree
    segments = []
    for code in np.unique(tree.value[nodes]):
        label = tree.target.classes[code]
        on_class = _segments(review, review.segments(label), label)
        segments += [segment for segment in on_class if tree.value[segment.node] == code]
    return segments


def _segments(review: Review, table: Columns, positive: object = None) -> list[Segment]:
    """A record for each line of a table of `compare`."""
    is_checked = review.is_checked
    own = _figures(table, "before", _overall(review.tree, positive))
    checked = _figures(table, "after", _overall(review.refitted, positive)) if is_checked else own
    low, high, is_useful = _intervals(review, table)
    direction = _against_the_rest(table["value_after"], table["share_after"], low, high)
    has_treatment = review.tree.model.options.treatment is not None
    segments = []
    for line, node in enumerate(table["node"].tolist()):
        verdict = None
        # Where the best arm is the control, its benefit is 0 on any rows.
        is_zero_by_definition = has_treatment and low[line] == high[line] == own[line].value == 0
        if is_checked and len(review.tree) > 1 and own[line].n and not is_zero_by_definition:
            is_beyond_chance = is_useful[line] and direction[line] != 0
            expected = own[line].value - own[line].rest
            verdict = Verdict.of(is_beyond_chance, direction[line] * expected > 0)
        segment = Segment(
            node=node,
            number=None,
            own=own[line],
            checked=checked[line],
            interval=(low[line], high[line]) if is_useful[line] else None,
            verdict=verdict,
            change_p=table["p_value"][line],
        )
        segments.append(segment)
    return segments


def _figures(table: Columns, side: str, overall: float) -> list[Figure]:
    sizes, shares, values = (table[f"{name}_{side}"] for name in ("n", "share", "value"))
    rests = _mean_of_the_others(values, shares)
    lines = zip(sizes.tolist(), shares.tolist(), values.tolist(), rests.tolist(), strict=True)
    return [Figure(n, share, value, overall, rest) for n, share, value, rest in lines]


def _sum_of_the_others(amounts: Array, value: Array) -> Array:
    """For each segment, the sum over the others that have a value."""
    amounts = np.where(np.isnan(value), 0, amounts)
    return amounts.sum() - amounts


def _mean_of_the_others(value: Array, share: Array) -> Array:
    with np.errstate(all="ignore"):  # a segment may have no others
        return _sum_of_the_others(share * value, value) / _sum_of_the_others(share, value)


def _intervals(review: Review, table: Columns) -> tuple[Array, Array, Array]:
    """Each segment's interval, held to the values that are possible; and whether it says anything.

    One of very few rows or units does not, and nor does one that spans all those values.
    """
    least, most = review.limits
    low, high = table["ci_low"], table["ci_high"]
    refitted, nodes = review.refitted, table["node"]
    effective = refitted.effective[nodes] * table["n_after"] / np.maximum(refitted.n[nodes], 1)
    spans_all = (low <= least) & (high >= most) & (least < most)
    is_useful = (effective >= _FEWEST_FOR_AN_INTERVAL) & (high - low <= most - least) & ~spans_all
    return np.fmax(low, least), np.fmin(high, most), is_useful


def _against_the_rest(value: Array, share: Array, low: Array, high: Array) -> Array:
    """1 where a segment is above the mean of the others beyond chance, -1 below, and else 0.

    The interval of each difference comes from those of its parts: the margins on the side that
    matters are added in squares, as in Newcombe's (1998) interval for two proportions.
    """
    rest = _sum_of_the_others(share, value)
    difference = value - _mean_of_the_others(value, share)
    with np.errstate(all="ignore"):  # a segment may have no others

        def margin(of_segment: Array, of_others: Array) -> Array:
            squares = np.maximum(_sum_of_the_others((share * of_others) ** 2, value), 0)
            rounding = 1e-9 * np.abs(value)
            return np.sqrt(of_segment**2 + squares / rest**2) + rounding

        is_above = difference > margin(value - low, high - value)
        is_below = -difference > margin(high - value, value - low)
    return np.where(rest > 0, is_above.astype(int) - is_below, 0)


def _splits(review: Review) -> list[Split]:
    tree = review.tree
    splits = []
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        p_value = float(review.split_p_values[node])
        verdict = Verdict.of(p_value <= SIGNIFICANCE, not review.refitted.reversed[node])
        is_first_of_pair = tree.interaction[node] != NONE
        splits.append(Split(node, None if is_first_of_pair else verdict, p_value))
    return splits


def _drivers(tree: Tree) -> list[Driver]:
    """As `importance`, but a column that only nearly won a split gets nothing: it is in no rule."""
    table = importances(tree, tolerance=0)
    position = {feature.name: j for j, feature in enumerate(tree.model.features)}
    lines = zip(
        table["feature"], table["importance"].tolist(), table["splits"].tolist(), strict=True
    )
    return [Driver(position[name], share, splits) for name, share, splits in lines if splits]


def _capture(review: Review, segments: list[Segment]) -> Capture | None:
    """Of as many of the highest segments as come nearest to a fifth of the rows."""
    nodes = [segment.node for segment in segments]
    events = review.tree.target.measures.events(review.tree, review.tally)
    shares = np.cumsum([segment.checked.share for segment in segments])
    count = int(np.abs(shares - _CAPTURED_SHARE).argmin()) + 1
    if not (events.sum() > 0 and 0 < shares[count - 1] <= _MOST_CAPTURED_SHARE):
        return None
    return Capture(
        segments=count,
        n=sum(segment.checked.n for segment in segments[:count]),
        share=float(shares[count - 1]),
        event_share=float(events[nodes[:count]].sum() / events.sum()),
    )
