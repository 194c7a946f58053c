"""The segments that a picture ranks: each one's rule, rows, figure and interval."""

from typing import NamedTuple

import numpy as np
import polars as pl

from frametree.analysis.rules import rules_in_words, segments
from frametree.nodes.tree import Tree
from frametree.runtime.primitives import Array
from frametree.targets.inference import wilson_interval
from frametree.views import wording
from frametree.views.class_colors import mean_place
from frametree.views.folding import Entry, stopped_at
from frametree.views.measure import Measure

CONFIDENCE = 0.95


class Segment(NamedTuple):
    """The rows that end at one node.

    Attributes:
        low, high: The interval of `value`, or NaN if it has none.
        overall: The same figure, of all rows.
        height: What it is ranked by: its `value`, or how high it lies on a scale.
    """

    node: int
    rule: str
    n: int
    value: float
    low: float
    high: float
    overall: float
    height: float


class Ranking(NamedTuple):
    """Segments from the highest down. `skipped` more lie between `highest` and `lowest`."""

    highest: list[Segment]
    skipped: int
    lowest: list[Segment]


def ranked_segments(measure: Measure, most: int) -> Ranking:
    """All the segments or, of more than `most`, half as many from each end."""
    table = _table(measure).sort("height", "n", descending=True, maintain_order=True)
    if len(table) <= most:
        return Ranking(_with_rules(measure, table), 0, [])
    high_count = (most + 1) // 2
    # The sorts are stable, so among equal values the largest segments are taken at both ends.
    lowest = table[high_count:].sort("height", maintain_order=True).head(most - high_count)
    lowest = lowest.sort("height", descending=True, maintain_order=True)
    highest = table.head(high_count)
    return Ranking(_with_rules(measure, highest), len(table) - most, _with_rules(measure, lowest))


def shows_scale(measure: Measure) -> bool:
    """Whether all the classes are on show, and lie along a scale."""
    return measure.is_stacked and bool(measure.tree.target.scale)


def end_at(tree: Tree, node: int) -> Entry:
    """The rows that end at a node."""
    return (stopped_at(tree, node) or [Entry([node])])[0]


def _with_rules(measure: Measure, table: pl.DataFrame) -> list[Segment]:
    rules = rules_in_words(measure.tree, table["node"].to_numpy(), wording.MOST_LEVELS)
    rows = table.with_columns(pl.Series("rule", rules)).select(Segment._fields).iter_rows()
    return [Segment(*row) for row in rows]


def _table(measure: Measure) -> pl.DataFrame:
    """The fields of `Segment` but the rule, for each segment that has a value."""
    tree = measure.tree
    rules = segments(tree, CONFIDENCE)
    nodes = rules["node"].to_numpy()
    ends = [end_at(tree, node) for node in nodes.tolist()]
    overall = np.full(len(nodes), measure.overall)
    if measure.is_stacked:
        overall = tree.rates[0, tree.value[nodes]]
        value, low, high = _rates_of_predicted_classes(measure, ends, rules["n"].to_numpy())
    else:
        low, high = rules["ci_low"].to_numpy(), rules["ci_high"].to_numpy()
        if measure.word in rules.columns:
            value = rules[measure.word].to_numpy()
        else:  # the tree gives the mean of the rows that fit no branch, but not their spread
            value = np.array([measure.of(end) for end in ends])
            low, high = np.where(tree.is_leaf[nodes], [low, high], np.nan)
    height = value
    if shows_scale(measure):
        places = [mean_place(tree, end.average(tree, tree.rates)) for end in ends]
        height = np.nan_to_num(places, nan=-np.inf)
    columns = {"value": value, "low": low, "high": high, "overall": overall, "height": height}
    table = pl.DataFrame({"node": nodes, "n": rules["n"], **columns})
    return table.filter(pl.col("value").is_not_nan())


def _rates_of_predicted_classes(
    measure: Measure, ends: list[Entry], row_counts: Array
) -> tuple[Array, Array, Array]:
    """At each end, the rate of the class that it predicts, and Wilson's interval for that."""
    tree = measure.tree
    nodes = [end.node for end in ends]
    rates = np.array([end.average(tree, tree.rates)[tree.value[end.node]] for end in ends])
    # The rows that fit no branch have their share of the node's effective sample size.
    effective = tree.effective[nodes] * row_counts / tree.n[nodes].clip(1)
    interval = wilson_interval(rates, effective.clip(1), CONFIDENCE)
    return rates, interval["ci_low"], interval["ci_high"]
