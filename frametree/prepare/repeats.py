"""Guess, from a sample, the units that rows repeat, and whether the target drifts over time.

A candidate is a way to group the rows: by one column, by the day that several columns spell, or by
being copies of each other (duplicates.py). It names units if the rows of a group have alike targets
(agreement.py), by enough to matter to a test. What matters is the design effect, 1 + r (m - 1), for
units of m rows that correlate by r (Kish 1965).

The rules for each kind of column, and their thresholds, are this project's own. docs/units.md gives
them as a table.
"""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np

from frametree.prepare.agreement import Groups, Scores
from frametree.prepare.duplicates import are_copies, matching_pairs, row_keys
from frametree.prepare.roles import IDENTIFIER, date_parts
from frametree.prepare.sample import Least, Sample, hashed, sample_size, scrambled
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets
from frametree.targets.seen import Scoring

MOST_CATEGORIES = 1000  # a column that names more units is not kept as a feature
_FEW_CATEGORIES = 80  # text with fewer values is a plain category, unless it has attributes

_LEAST_DESIGN_EFFECT = 1.15  # units with less are not worth counting
_CLEAR_DESIGN_EFFECT = 1.5  # from here up, a column's units are preferred to copied rows
_MOST_SHARING = 0.1  # the chance that two rows share a unit; any more leaves too few units to test
_FEWEST_UNITS = 16
_FEWEST_INSTANTS = 24
_FEWEST_DISTINCT_ROWS = 25  # fewer cannot show how often rows match by chance

_LIKELY_Z = 2.0
_SURE_Z = 4.0
_BEYOND_DOUBT_Z = 10.0

# What a numeric column needs, if jumps in the target are its only evidence.
_MANY_UNITS = 50
_LARGE_CORRELATION = 0.2
# A number restates the target if, along the target, its steps are this small a part of its spread.
_SMOOTH_STEPS = 0.01

# An attribute is a column that describes the units, such as a shop's town.
_FEWEST_ATTRIBUTES = 2
_LEAST_EQUAL_WITHIN = 0.97  # the share of pairs from one unit that agree in it
_MOST_EQUAL_BETWEEN = 0.8  # the same, for pairs from different units


class _Kind(NamedTuple):
    """A kind of column that may name units.

    Attributes:
        evidence_weight: What its z statistic is multiplied by, in the contest between columns.
        category_rows: The mean rows a unit from which the column is worth keeping as a feature.
    """

    evidence_weight: float
    category_rows: float


_IDENTIFIER = _Kind(evidence_weight=1.5, category_rows=35)  # more often names a person than text
_TEXT = _Kind(evidence_weight=1.0, category_rows=15)
_NUMBER = _Kind(evidence_weight=2 / 3, category_rows=math.inf)


class Key(NamedTuple):
    """Columns that name units.

    Attributes:
        design_effect: What the units multiply the variance of the target's mean by.
        evidence: The z statistic of their agreement, weighted by the kind of column.
        is_category: Whether the units are few or large enough for a split to name them.
    """

    columns: list[str]
    design_effect: float
    evidence: float = 0
    is_category: bool = False


class Repeats:
    """The search of one sample, which was drawn from a table with so many `rows`.

    `nominal` names the columns of unordered levels, and `scoring` is that of the target.

    Attributes:
        values: The columns that `names` lists, as numbers, of shape (columns, sampled rows).
        feature_hashes: A hash of each row of `values`, of shape (sampled rows,).
        target: The target's own values in those rows.
        scores: The target of those rows, or None if there are no rows.
        sampled_share: The chance that a row of the table was drawn.
        copies: The key of all the columns, if rows are copies of each other.
    """

    def __init__(
        self, sample: Sample, target: str, rows: int, nominal: set[str], scoring: Scoring
    ) -> None:
        self.names = sample.names
        self.dates = list(sample.instants)
        self.nominal = nominal

        drawn = sample.rows.cut_to(sample_size(rows))
        self.sampled_share = drawn.share
        self.copies = _key_of_copies(drawn, [*sample.names, target])
        if self.copies:
            # Copies would make the rows of any group look alike, so only one of each stays.
            _, first_rows = np.unique(row_keys(drawn), return_index=True)
            drawn = drawn.take(first_rows)
        drawn = _as_if_drawn_apart(drawn)

        self.feature_hashes = drawn.keys
        self.values = drawn.values[:-1]
        self.target = drawn.values[-1]
        self.scores = Scores(self.target, scoring) if len(drawn.keys) else None

    def best(self) -> Key | None:
        """Find the key with the most evidence of naming units, or None if rows do not repeat."""
        if self.scores is None:
            return None
        candidates = [self._key_of_column(name) for name in self._repeating_columns()]
        candidates.append(self._key_of_day())
        # Rounding lets the first of two columns that group the rows alike win, whatever the order
        # in which their sums were taken.
        best = max(filter(None, candidates), key=lambda key: round(key.evidence, 6), default=None)
        if self.copies and (best is None or best.design_effect < _CLEAR_DESIGN_EFFECT):
            return self.copies
        return best

    def drifting(self) -> str | None:
        """Find the column of dates along which the target most surely drifts, if there is one.

        The dates are cut into periods. The target drifts if rows of one period have alike targets.
        """
        if self.scores is None:
            return None
        best_name = None
        best_z = _SURE_Z
        for name in self.dates:
            ranks, instants = _factorized(self._column(name), sort=True)
            if len(instants) < _FEWEST_INSTANTS:
                continue
            # A slow drift shows in long periods, and a quick one only in short ones.
            for period_count in {_FEWEST_INSTANTS, len(instants) // 4, len(instants)}:
                periods = ranks * period_count // len(instants)  # a missing date stays at -1
                z = self._groups(periods).agreement().z
                if z > best_z:
                    best_name = name
                    best_z = z
        return best_name

    def _column(self, name: str) -> Array:
        values: Array = self.values[self.names.index(name)]
        return values

    def _groups(self, codes: Array) -> Groups:
        assert self.scores is not None
        return Groups(codes, self.scores)

    def _repeating_columns(self) -> list[str]:
        """List the columns, other than dates, that have enough values but fewer than rows."""
        sorted_values = np.sort(self.values, axis=1)
        rises = sorted_values[:, 1:] > sorted_values[:, :-1]
        distinct_counts = np.count_nonzero(rises, axis=1) + 1
        sampled_rows = len(self.feature_hashes)
        may_repeat = (distinct_counts >= _FEWEST_UNITS) & (distinct_counts < sampled_rows)
        return [name for name in compress(self.names, may_repeat) if name not in self.dates]

    def _key_of_column(self, name: str) -> Key | None:
        if IDENTIFIER.search(name):
            kind = _IDENTIFIER
        elif name in self.nominal:
            kind = _TEXT
        else:
            kind = _NUMBER
        return self._key_if_units([name], self._column(name), kind)

    def _key_of_day(self) -> Key | None:
        """Try the days that columns such as `month` and `day` spell between them."""
        parts = date_parts(self.names)
        if not parts:
            return None
        days = np.sum([hashed(self._column(name), salt) for salt, name in enumerate(parts)], axis=0)
        key = self._key_if_units(parts, days, _TEXT)
        return key._replace(is_category=False) if key else None

    def _key_if_units(self, columns: list[str], values: Array, kind: _Kind) -> Key | None:
        """Group the rows by `values`, and make a key of `columns` if the groups are units."""
        codes, distinct = _factorized(values)
        groups = self._groups(codes)
        agreement = groups.agreement()

        # A row's peers are the other rows of its unit: the m - 1 of the design effect. The sample
        # holds only a share of them.
        mean_peers = float(groups.sizes @ (groups.sizes - 1)) / len(values)
        design_effect = 1 + min(agreement.correlation, 1) * mean_peers / self.sampled_share
        sharing_chance = mean_peers / len(values)
        if sharing_chance > _MOST_SHARING or design_effect < _LEAST_DESIGN_EFFECT:
            return None

        # A name like an identifier's is evidence in itself, so it needs less from the target.
        if agreement.z <= (_LIKELY_Z if kind is _IDENTIFIER else _SURE_Z):
            return None
        is_short_list = kind is _TEXT and len(distinct) < _FEW_CATEGORIES
        if is_short_list and not self._has_attributes(codes, distinct):
            return None
        if kind is _NUMBER and not self._numbers_are_units(groups, codes, distinct, sharing_chance):
            return None

        rows_per_unit = groups.rows / self.sampled_share / len(distinct)
        are_large = rows_per_unit >= kind.category_rows and len(distinct) <= MOST_CATEGORIES
        evidence = agreement.z * kind.evidence_weight
        return Key(columns, design_effect, evidence, is_category=are_large or is_short_list)

    def _numbers_are_units(
        self, groups: Groups, codes: Array, distinct: Array, sharing_chance: float
    ) -> bool:
        """Whether a column's numbers stand for units, as an income may stand for a customer.

        A number that really affects the target also makes its rows alike. But such an effect
        changes smoothly, whereas the target jumps from one unit to the next.
        """
        if groups.effective_repeated < _FEWEST_UNITS:  # as where the only common amount is 0
            return False
        jumps = groups.agreement_beyond_trend(distinct.argsort())
        is_rough = jumps.z > _BEYOND_DOUBT_Z and jumps.correlation > _LARGE_CORRELATION
        are_many = len(distinct) >= _MANY_UNITS and sharing_chance < 1 / _MANY_UNITS
        if is_rough and are_many:
            return not self._follows_target(codes, distinct)
        return jumps.z > _SURE_Z and self._has_attributes(codes, distinct)

    def _follows_target(self, codes: Array, distinct: Array) -> bool:
        """Whether a column is a smooth function of the target, as an error's size is of the error.

        Along the target, the ranks of such a column move in small steps (von Neumann et al. 1941).
        """
        has_value = codes >= 0
        ranks = distinct.argsort().argsort()[codes[has_value]]
        _, first_rows, target_codes = np.unique(
            self.target[has_value], return_index=True, return_inverse=True
        )
        rank_by_target = ranks[first_rows]
        if (ranks != rank_by_target[target_codes]).any():  # it is no function of the target
            return False
        return bool((np.diff(rank_by_target) ** 2).mean() < _SMOOTH_STEPS * ranks.var())

    def _has_attributes(self, codes: Array, distinct: Array) -> bool:
        """Whether enough other columns are fixed within these groups, and vary between them.

        One row represents each group. It is compared with the group's other rows, and with the
        representative of the group that has the next value.
        """
        rows = np.flatnonzero(codes >= 0)
        rows_by_hash = rows[self.feature_hashes[rows].argsort()]  # so row order does not matter
        representatives = np.empty(len(distinct), np.intp)
        representatives[codes[rows_by_hash]] = rows_by_hash  # the last of each group stays

        other_rows = rows[representatives[codes[rows]] != rows]
        equal_within = _share_equal(self.values, other_rows, representatives[codes[other_rows]])
        neighbours = representatives[distinct.argsort()]
        equal_between = _share_equal(self.values, neighbours[1:], neighbours[:-1])

        is_attribute = (equal_within > _LEAST_EQUAL_WITHIN) & (equal_between < _MOST_EQUAL_BETWEEN)
        attributes = np.count_nonzero(is_attribute) - 1  # the grouping column itself passes too
        return bool(attributes >= _FEWEST_ATTRIBUTES)


def _key_of_copies(drawn: Least, columns: list[str]) -> Key | None:
    """Make a key of all the `columns`, if enough of the rows are copies of each other."""
    # Copies correlate by 1, and a sample holds all of a row's copies or none.
    mean_peers = 2 * matching_pairs(row_keys(drawn)) / max(len(drawn.keys), 1)
    design_effect = 1 + mean_peers
    if design_effect <= _LEAST_DESIGN_EFFECT or not are_copies(drawn):
        return None
    has_enough_rows = len(np.unique(drawn.keys)) >= _FEWEST_DISTINCT_ROWS
    return Key(columns, design_effect) if has_enough_rows else None


def _as_if_drawn_apart(drawn: Least) -> Least:
    """Thin a sample until pairs with equal features are as rare as if each row were drawn alone.

    Rows with equal features were drawn as one set, so their pairs are too common. Each set now
    stays whole with the chance that a row had of being drawn. Otherwise one of its rows stays.
    Hashes stand in for random numbers, so that the result depends on the rows' content alone.
    """
    if drawn.share >= 1 or not matching_pairs(drawn.keys):
        return drawn
    by_target = drawn.values[-1].argsort()
    set_keys, set_of_row, set_sizes = np.unique(
        drawn.keys[by_target], return_inverse=True, return_counts=True
    )
    # NumPy sorts integers of 16 bits or fewer in linear time.
    set_of_row = set_of_row.astype(np.min_scalar_type(len(set_keys)))
    by_set_and_target = by_target[set_of_row.argsort(kind="stable")]
    set_starts = offsets(set_sizes)[:-1]
    uniform = scrambled(set_keys) / 2**64
    second_uniform = uniform * 2**16 % 1  # from the hash's lower bits

    stays = (uniform < drawn.share).repeat(set_sizes)
    one_row_of_each = set_starts + (set_sizes * second_uniform).astype(int)
    stays[one_row_of_each] = True
    return drawn.take(by_set_and_target[stays])


def _share_equal(values: Array, rows: Array, paired_rows: Array) -> Array:
    """For each column of `values` (columns, rows), the share of these pairs that agree in it."""
    first = values.take(rows, axis=1)
    second = values.take(paired_rows, axis=1)
    both_missing = np.isnan(first) & np.isnan(second)
    shares: Array = ((first == second) | both_missing).mean(axis=1)
    return shares


def _factorized(values: Array, sort: bool = False) -> tuple[Array, Array]:
    """Give each row's code, which is -1 if its value is missing, and the value of each code."""
    import pandas as pd

    codes, distinct = pd.factorize(values, sort=sort)
    return codes, distinct
