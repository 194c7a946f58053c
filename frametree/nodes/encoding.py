"""Branches, as the node table spells them, in the form that kernels read."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from frametree.frames.column import Column
from frametree.frames.keys import HIGHEST, cut_key, float_keys
from frametree.frames.types import Exact
from frametree.nodes import partition as p
from frametree.nodes.branches import Branch
from frametree.nodes.partition import SplitTable, blank_tests
from frametree.nodes.tree import AT_MOST, IN, NONE, NOT_IN
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import stretches


class Branches(NamedTuple):
    """How many branches each split has; then those branches, end to end, and the cut of each."""

    counts: Array
    operator: Array
    threshold: Array
    operand: Array
    missing: Array
    cut: Callable[[int], Exact]

    @staticmethod
    def of(splits: Sequence[Sequence[Branch]]) -> "Branches":
        every = list(chain.from_iterable(splits))
        _, operator, operand, missing = zip(*every, strict=True)
        cuts = [cut if isinstance(cut, float) else np.nan for cut in operand]
        cells = np.array(operator), np.array(cuts), np.fromiter(operand, object), np.array(missing)
        return Branches(np.array(list(map(len, splits))), *cells, lambda i: every[i].cut)


def split_table(branches: Branches, slot: Array, columns: list[Column]) -> SplitTable:
    """A test for each split, in the keys of the column at its `slot`."""
    counts, operator = branches.counts, branches.operator
    owner, tests = np.arange(len(counts)).repeat(counts), blank_tests(len(counts))
    branch = stretches(np.zeros_like(counts), counts)
    tests[:, p.COLUMN], tests[:, p.BRANCHES] = slot, counts
    tests[:, p.CUT], tests[:, p.ON_MISSING], tests[:, p.ON_OTHER] = HIGHEST, NONE, NONE
    for field, chosen in ((p.ON_MISSING, branches.missing), (p.ON_OTHER, operator == NOT_IN)):
        tests[owner[chosen], field] = branch[chosen]

    low = np.flatnonzero(operator == AT_MOST)
    cuts, cutting = branches.threshold[low], owner[low]
    tests[cutting, p.CUT] = float_keys(cuts)
    kinds = np.array(
        [(c.type.is_float, c.type.name == "integer" and c.wide is None) for c in columns]
    )
    is_float, is_whole = kinds[slot[cutting]].T
    is_whole &= np.abs(cuts) < 2.0**62
    tests[cutting[is_whole], p.CUT] = np.floor(cuts[is_whole])
    for i in low[np.isnan(cuts) | ~(is_float | is_whole)].tolist():
        tests[owner[i], p.CUT] = cut_key(columns[slot[owner[i]]], branches.cut(i))

    listed = operator == IN
    owners, branch, operands = owner[listed], branch[listed], branches.operand[listed].tolist()
    # A level that the tree lists and the data lacks gets a code that no row has.
    known = [column.labels or () for column in columns]
    codes = [defaultdict(own.__len__, zip(own, count())) for own in known]
    lookups = [codes[position].__getitem__ for position in tests[owners, p.COLUMN].tolist()]
    sizes = list(map(len, operands))
    levels = np.fromiter(chain.from_iterable(map(map, lookups, operands)), np.int64, sum(sizes))
    places, first = np.unique(owners.repeat(sizes) << 32 | levels, return_index=True)
    edges = np.searchsorted(places, np.arange(len(tests) + 1) << 32)
    tests[:, p.FIRST_LEVEL], tests[:, p.END_LEVEL] = edges[:-1], edges[1:]
    return SplitTable(tests, places & 0xFFFF_FFFF, branch.repeat(sizes)[first])
