"""Code each column as a few bins, and say which rows pass conditions on them.

A column of levels has a bin for each. A number or a time has one for each value if those are few,
and otherwise is cut at a round value near each of some quantiles of its distinct values. The last
bin of every column holds its missing values.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from frametree.frames.frame import Frame
from frametree.frames.keys import MISSING, cut_key, keys_of
from frametree.frames.sources import Source
from frametree.frames.types import Label
from frametree.grow.assemble import cuts_in_gaps
from frametree.nodes.branches import Branch
from frametree.nodes.model import Feature
from frametree.nodes.routing import read_feature
from frametree.nodes.tree import AT_MOST
from frametree.prepare.plan import Plan
from frametree.prepare.sample import scrambled
from frametree.runtime.primitives import Array
from frametree.runtime.workers import Workers

MOST_BINS = 256  # of a column that is cut
_SAMPLED_VALUES = 4096
_LOW_HASH = np.uint64(2**64 // 16)  # among many distinct values, the sample lies under this
_SLOT_BITS = 16  # a table that finds keys' bins has 2 to this power slots


class Bins(NamedTuple):
    """How one column is coded.

    Attributes:
        labels: The level of each bin, if it has levels.
        cuts: Otherwise, the test that each bin but the highest passes, with all those below it.
    """

    feature: Feature
    labels: Sequence[Label] = ()
    cuts: Sequence[Branch] = ()

    @property
    def missing(self) -> int:
        """The number of the last bin, which holds the missing values."""
        return len(self.cuts) + 1 if self.feature.split == "threshold" else len(self.labels)

    @property
    def is_ordered(self) -> bool:
        return self.feature.split != "level"

    def of_rows(self, frame: Frame) -> Array:
        """Each row's bin."""
        column = read_feature(frame, self.feature)
        if column.labels is not None:
            codes = column.with_levels(list(self.labels)).values
            return np.where(codes < 0, self.missing, codes)
        keys = keys_of(column)
        bins = _cuts_below(np.array([cut_key(column, cut.cut) for cut in self.cuts], int), keys)
        bins[keys == MISSING] = self.missing
        return bins


class Condition(NamedTuple):
    """A row passes if its bin in the column at this position is one of these."""

    column: int
    bins: frozenset[int]

    def passes(self, bins_of_rows: Array, bin_count: int) -> Array:
        is_listed = np.zeros(bin_count, bool)
        is_listed[list(self.bins)] = True
        return is_listed.take(bins_of_rows)


Box = tuple[Condition, ...]  # the rows that pass all of them


def bins_of(source: Source, plan: Plan, workers: Workers) -> list[Bins]:
    """The bins of each of the plan's features."""
    features = plan.model.features
    to_cut = [feature for feature in features if feature.split == "threshold"]

    def samples_in(frame: Frame) -> list[Array]:
        return workers.map(lambda f: _sampled(keys_of(read_feature(frame, f))), to_cut)

    def merged(first: list[Array], second: list[Array]) -> list[Array]:
        return [_sampled(np.append(a, b)) for a, b in zip(first, second, strict=True)]

    samples = iter(source.reduce([feature.name for feature in to_cut], samples_in, merged))
    return [
        Bins(feature, cuts=_cuts(plan, position, next(samples)))
        if feature.split == "threshold"
        else Bins(feature, labels=plan.labels[position])
        for position, feature in enumerate(features)
    ]


def _sampled(keys: Array) -> Array:
    """The distinct keys with the least hashes, in order. No order of the rows changes them."""

    def hashes(keys: Array) -> Array:
        return scrambled(keys.astype(np.uint64))

    def distinct(keys: Array) -> Array:
        unique = pa.array(keys).unique().to_numpy()
        return unique[unique != MISSING]

    candidates = distinct(keys[hashes(keys) < _LOW_HASH])
    if len(candidates) < _SAMPLED_VALUES:
        candidates = distinct(keys)
    return np.sort(candidates[hashes(candidates).argsort()[:_SAMPLED_VALUES]])


def _cuts(plan: Plan, position: int, keys: Array) -> list[Branch]:
    """A round cut in each gap between some evenly spaced ones of a feature's sorted keys."""
    spaced = keys[np.linspace(0, len(keys) - 1, min(len(keys), MOST_BINS)).round().astype(int)]
    gaps = np.column_stack([spaced[:-1], spaced[1:]])
    thresholds, texts = cuts_in_gaps(plan, np.full(len(gaps), position), gaps)
    feature = plan.model.features[position]
    return [
        Branch(feature, AT_MOST, text or threshold, False)
        for threshold, text in zip(thresholds.tolist(), texts, strict=True)
    ]


def _cuts_below(cuts: Array, keys: Array) -> Array:
    """`np.searchsorted(cuts, keys)`, but faster.

    A table gives the answer for each short range of keys. Only where a cut falls within a key's
    range is it searched for.
    """
    if not len(cuts) or len(keys) < 2**_SLOT_BITS:
        return np.searchsorted(cuts, keys)
    shift = max((int(cuts[-1]) - int(cuts[0])).bit_length() - _SLOT_BITS, 0)
    # A slot is a key's high bits. The first and the last also take all the keys beyond them.
    first, last = (int(cuts[0]) >> shift) - 1, (int(cuts[-1]) >> shift) + 1
    slots = np.arange(first, last + 1)
    table = np.searchsorted(cuts >> shift, slots).astype(np.int16)
    if shift:
        table[(cuts >> shift) - first] = -1
    slot_of_key = keys >> shift
    slot_of_key.clip(first, last, out=slot_of_key)
    slot_of_key -= first
    counts: Array = table.take(slot_of_key)
    unsure = np.flatnonzero(counts < 0)
    counts[unsure] = np.searchsorted(cuts, keys[unsure])
    return counts
