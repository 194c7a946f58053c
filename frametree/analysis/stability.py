"""Would other rows like these have given the same splits?

The rows are resampled by the bootstrap (Efron, 1979), and each resample *votes* at every split of
the tree for a column and a cut. Counting how often each is chosen follows Philipp, Zeileis and
Strobl (2016, "A toolkit for stability assessment of tree-based learners"). They grow a whole new
tree on each resample. Searching each node beneath the tree's own splits is this project's own way,
so that a shaky root does not hide a firm split below it.

A resample is not a copy of the rows: it only counts each of them a new number of times.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from frametree.analysis.tables import Columns
from frametree.analysis.units import unit_numbers
from frametree.engines.block import BlockRows
from frametree.engines.opening import open_rows
from frametree.engines.rows import Rows
from frametree.errors import OptionError, listing
from frametree.frames.frame import Frame
from frametree.frames.keys import HIGHEST
from frametree.frames.sources import Source
from frametree.frames.types import number_text
from frametree.grow.assemble import cuts_in_gaps
from frametree.grow.contest import winners
from frametree.grow.corrections import search_params
from frametree.grow.descent import each_level
from frametree.grow.interactions import pair_splits
from frametree.nodes.partition import (
    COLUMN,
    CUT,
    END_LEVEL,
    FIRST_LEVEL,
    ON_MISSING,
    ON_OTHER,
    SplitTable,
)
from frametree.nodes.tree import NONE, Tree
from frametree.options import Options
from frametree.prepare.plan import Plan
from frametree.prepare.roles import resolve_roles
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL, Workers
from frametree.search.splits import Frontier, Splits

_CELLS_WORTH_ALL_THREADS = 10**7  # smaller resamples take a thread each
_RESAMPLES_BETWEEN_REPORTS = 5  # for each thread
_QUANTILES = {"cut_low": 0.05, "cut_median": 0.5, "cut_high": 0.95}

# The keys of a resample's values on either side of its cut. Any cut between them divides it alike.
_Gap = tuple[int, int]


@dataclass
class _Votes:
    """What some resamples chose at one node.

    Attributes:
        columns: How many chose each column.
        gaps: Where those that chose the tree's own column cut it.
        same_split: How many cut where the tree does, or kept each of its groups of levels whole.
    """

    columns: Counter[str] = field(default_factory=Counter)
    gaps: list[_Gap] = field(default_factory=list)
    same_split: int = 0

    def add(self, other: "_Votes") -> None:
        self.columns += other.columns
        self.gaps += other.gaps
        self.same_split += other.same_split

    def runner_up(self, chosen: str) -> str | None:
        """The column with the most votes, other than the one that the tree has chosen."""
        return next((name for name, _ in self.columns.most_common() if name != chosen), None)


def resampled_splits(
    frame: Frame, tree: Tree, options: Options, resamples: int, seed: int | None
) -> Columns:
    """The table that `stability` returns. The nodes are searched under these `options`."""
    target = tree.target.name
    nodes = np.flatnonzero(~tree.is_leaf)
    names = [tree.model.features[column].name for column in tree.split_feature[nodes]]
    features = resolve_roles(Source(frame), target, options, screen=False).features
    if absent := [name for name in dict.fromkeys(names) if name not in features]:
        raise OptionError(f"The tree splits {listing(absent)}, so keep them among the features.")
    options = replace(options, features=features)

    # Each resample has a generator of its own, so that threads do not change the result.
    randoms = np.random.default_rng(seed).spawn(resamples if len(nodes) else 0)
    opened = open_rows(frame.silenced(), target, options, screen=False, fits=len(randoms))
    with opened as (rows, plan):
        assert isinstance(rows, BlockRows)  # a frame is in memory
        votes_by_node = _poll(rows, plan, tree, randoms, options.progress)
    votes = [votes_by_node[node] for node in nodes.tolist()]

    runners_up = [at.runner_up(name) for at, name in zip(votes, names, strict=True)]
    cut_ranges = [_cut_range(plan, name, at.gaps) for at, name in zip(votes, names, strict=True)]
    quantiles = np.reshape([cuts for cuts, _ in cut_ranges], (len(nodes), len(_QUANTILES)))

    def frequencies(columns: list[str] | list[str | None]) -> Array:
        """The share of the resamples that chose, at each node, the column given for it."""
        pairs = zip(votes, columns, strict=True)
        return np.array([0 if name is None else at.columns[name] for at, name in pairs]) / resamples

    return {
        "node": nodes,
        "feature": names,
        "frequency": frequencies(names),
        "same_split": np.array([at.same_split for at in votes]) / resamples,
        "runner_up": runners_up,
        "runner_up_frequency": frequencies(runners_up),
        "threshold": tree.threshold[nodes + 1],  # that of each node's first branch
        **dict(zip(_QUANTILES, quantiles.T, strict=True)),
        "cut_range": [text for _, text in cut_ranges],
    }


def _no_votes(tree: Tree) -> dict[int, _Votes]:
    return {node: _Votes() for node in np.flatnonzero(~tree.is_leaf).tolist()}


def _poll(
    rows: BlockRows, plan: Plan, tree: Tree, randoms: list[np.random.Generator], progress: bool
) -> dict[int, _Votes]:
    """The votes at each split's node, of one resample for each of the `randoms`."""
    block = rows.block
    counts = block.response.n[block.order].astype(int)
    # Where rows have both groups and times, the groups come first.
    units = unit_numbers(block.units[0], block.order) if block.units else None
    is_small = plan.rows * len(plan.model.features) < _CELLS_WORTH_ALL_THREADS

    def votes_of_a_resample(random: np.random.Generator) -> dict[int, _Votes]:
        new_counts = _bootstrap_counts(random, counts, units)
        resample = rows.resampled(new_counts, SERIAL if is_small else rows.workers)
        return _vote(resample, replace(plan, n=int(new_counts.sum())), tree)

    votes = _no_votes(tree)
    with Workers(is_small, progress) as workers:
        step = _RESAMPLES_BETWEEN_REPORTS * workers.count
        for start in range(0, len(randoms), step):
            for ballot in workers.map(votes_of_a_resample, randoms[start : start + step]):
                for node, vote in ballot.items():
                    votes[node].add(vote)
            workers.report(f"resample {start + 1}", start * plan.rows, len(randoms) * plan.rows)
    return votes


def _bootstrap_counts(random: np.random.Generator, counts: Array, units: Array | None) -> Array:
    """How many times each row counts in one resample. All three arrays have shape (rows,).

    As many rows as there are, counting each as `counts` says, are drawn with replacement. If rows
    repeat units, whole units are drawn instead: the cluster bootstrap (Field and Welsh, 2007).
    """

    def times_drawn(size: int) -> Array:
        return np.bincount(random.integers(size, size=size), minlength=size)

    if units is not None:
        return times_drawn(units.max() + 1)[units] * counts
    if counts.max() > 1:
        return random.multinomial(counts.sum(), counts / counts.sum())
    return times_drawn(len(counts))


def _vote(rows: Rows, plan: Plan, tree: Tree) -> dict[int, _Votes]:
    """One resample's votes. It has none at a node where its rows cannot be split."""
    votes = _no_votes(tree)
    for nodes, frontier, tree_splits in each_level(rows, plan, tree):
        # The arrays here have an entry for each of these nodes.
        splits, partners = _search(rows, plan, tree, nodes, frontier)
        tree_columns = tree_splits.tests[:, COLUMN]
        # Either column of a pair may come first, so a pair with the tree's column is a vote for it.
        chosen = np.where(partners == tree_columns, tree_columns, splits.column)
        for node, column in zip(nodes.tolist(), chosen.tolist(), strict=True):
            if column != NONE:
                votes[node].columns[plan.model.features[column].name] += 1

        has_same_column = splits.column == tree_columns
        is_by_level = rows.levels[tree_columns] >= 0
        for i in np.flatnonzero(has_same_column & is_by_level).tolist():
            votes[nodes[i]].same_split += _keeps_groups(splits.table, tree_splits, i)

        is_cut = has_same_column & ~is_by_level
        if not is_cut.any():
            continue
        cuts = splits.take(is_cut).table
        no_centres = frontier.centres[:0]  # only the gaps are wanted, and no sums
        gaps = rows.divide(frontier.nodes[is_cut], cuts, no_centres).gaps.tolist()
        for node, test, tree_test, (low, high) in zip(
            nodes[is_cut], cuts.tests, tree_splits.tests[is_cut], gaps, strict=True
        ):
            votes[node].same_split += _cut_alike(test, (low, high), tree_test)
            splits_off_only_missing = test[CUT] == HIGHEST
            if not splits_off_only_missing:
                votes[node].gaps.append((low, high))
    return votes


def _search(
    rows: Rows, plan: Plan, tree: Tree, nodes: Array, frontier: Frontier
) -> tuple[Splits, Array]:
    """The best split of each node of a level, and the column that it is paired with, or `NONE`.

    Pairs of columns are tried only where the tree's own split was found as one of a pair.
    """
    params = search_params(plan)
    splits = winners(rows, plan, params, frontier).splits
    paired = np.flatnonzero((tree.interaction[nodes] != NONE) & splits.has_split)
    partners = np.full(len(nodes), NONE)
    for slot, pair in pair_splits(rows, plan, params, frontier, paired, tree.depth[nodes[0]]):
        splits = splits.with_split(slot, pair.table)
        partners[slot] = pair.partner
    return splits, partners


def _cut_alike(test: Array, gap: _Gap, tree_test: Array) -> bool:
    """Whether the tree's cut divides a resample's rows as the resample's own `test` does."""
    low, high = gap
    has_values_above = high != HIGHEST
    is_in_gap = low <= tree_test[CUT] and (tree_test[CUT] < high or not has_values_above)
    sends_missing_alike = test[ON_MISSING] in (NONE, tree_test[ON_MISSING])
    return bool(is_in_gap and sends_missing_alike)


def _keeps_groups(splits: SplitTable, tree_splits: SplitTable, i: int) -> bool:
    """Whether a resample's i-th split keeps together the levels of each of the tree's branches.

    With two branches, that makes it the same split. A split with more may have been joined from
    several divisions (grow/joining.py), of which a resample's one search can make only the first.
    """
    tree_branch = _branch_by_level(tree_splits, i)
    on_other = int(tree_splits.tests[i, ON_OTHER])
    matches = {
        (branch, tree_branch.get(level, on_other))
        for level, branch in _branch_by_level(splits, i).items()
    }
    tree_branches = {branch for _, branch in matches}
    return len(matches) == len(tree_branches)


def _branch_by_level(splits: SplitTable, i: int) -> dict[int, int]:
    """The branch of each level that the i-th split lists. `NONE` is the level of missing values."""
    test = splits.tests[i]
    listed = slice(test[FIRST_LEVEL], test[END_LEVEL])
    levels = splits.levels[listed].tolist()
    branch_by_level = dict(zip(levels, splits.branch[listed].tolist(), strict=True))
    if test[ON_MISSING] != NONE:
        branch_by_level[NONE] = int(test[ON_MISSING])
    return branch_by_level


def _cut_range(plan: Plan, name: str, gaps: list[_Gap]) -> tuple[Array, str | None]:
    """The `_QUANTILES` of the resamples' cuts in a column, and the outer two in words.

    Each quantile is the cut of the resample that is nearest to it in rank. A column of ordered
    levels has words only.
    """
    no_numbers = np.full(len(_QUANTILES), np.nan)
    if not gaps:
        return no_numbers, None
    column = [feature.name for feature in plan.model.features].index(name)
    feature = plan.model.features[column]
    ranks = np.array(list(_QUANTILES.values())) * (len(gaps) - 1)
    quantile_gaps = np.array(sorted(gaps))[ranks.round().astype(int)]  # (quantiles, 2)
    if feature.split == "order":
        cuts = no_numbers
        texts = [str(feature.order[code]) for code in quantile_gaps[:, 0]]
    else:
        cuts, exact = cuts_in_gaps(plan, np.full(len(quantile_gaps), column), quantile_gaps)
        texts = [text or number_text(cut) for cut, text in zip(cuts.tolist(), exact, strict=True)]
        cuts = np.sort(cuts)  # where gaps overlap, their cuts may be out of order
    lowest, highest = texts[0], texts[-1]
    return cuts, lowest if lowest == highest else f"{lowest} to {highest}"
