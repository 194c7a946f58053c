"""Find, in a sample, what the rows repeat. docs/units.md describes each sign."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from frametree.prepare.roles import IDENTIFIER
from frametree.prepare.sample import MOST_ROWS, Least, Sample, hashed
from frametree.runtime.primitives import Array

_FEWEST_UNITS = 50  # fewer are more likely a column's levels; a third as many if it fixes others
_LEAST_EFFECT = 1.15  # of the units on a variance, to be worth counting them
_SURE = 3.0  # standard errors
_BEYOND_CHANCE = 3.0  # how many times as often as chance allows rows must match
_BEYOND_DOUBT, _PLAIN_SHARE = 10.0, 0.2  # the z and the share that a doubtful key needs
_LARGEST_MATCH = 0.08  # the chance that two rows share a unit; any more leaves too few to test
_MOST_SEEDS = 30
_BLOCK_COUNTS = (24, 192, 1536)


class Agreement(NamedTuple):
    """The share of the target's variance that rows of one group have in common, and its z."""

    share: float
    z: float


def agreement(code: Array, y: Array) -> Agreement:
    """Within groups, against between each group and the next: a smooth trend counts for nothing."""
    sizes, spread = np.bincount(code), (y * y).sum(axis=0)
    freedom, total = len(code) - len(sizes), spread.mean() if len(code) else 0
    if freedom < 5 or len(sizes) < 5 or total <= 0:
        return Agreement(0, 0)
    means = np.array([np.bincount(code, own) for own in y]) / sizes
    within = max(((y - means.take(code, axis=1)) ** 2).sum() / freedom, 1e-9 * total)
    weight = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    between = max(weight @ (np.diff(means) ** 2).sum(axis=0) / len(weight), 1e-9 * total)
    # The fewer rows share a group, the more a lumpy target makes `within` vary.
    lumpy = (spread.var() / total**2) * (sizes == 1).sum() / len(code)
    z = math.log(between / within) / math.sqrt((2 + lumpy) / freedom + 3 / len(weight))
    return Agreement((between - within) / (2 * weight.mean() * total), z)


def scores(y: Array, labelled: bool) -> Array:
    """The target, centred: a row for each of its commonest classes, or one of its ranks."""
    _, code, sizes = np.unique(y, return_inverse=True, return_counts=True)
    found = (sizes.cumsum() - sizes / 2)[code][None]
    if labelled:
        found = code == np.argsort(-sizes, kind="stable")[:8, None]
    centred: Array = found - found.sum(axis=1, keepdims=True) / max(len(y), 1)
    return centred


def _group_sizes(keys: Array) -> Array:
    ranked, opens = np.sort(keys), np.ones(len(keys) + 1, bool)
    opens[1:-1] = ranked[1:] != ranked[:-1]
    starts = opens.nonzero()[0]
    return starts[1:] - starts[:-1]


def _pairs(keys: Array) -> float:
    sizes = _group_sizes(keys)
    return float(sizes @ sizes - len(keys)) / 2


def _ordered(hashes: Array) -> Array:
    """A stable argsort. Each position rides in its hash's last bits, as a plain sort is faster."""
    places = np.uint64(MOST_ROWS - 1)
    order: Array = np.sort(hashes & ~places | np.arange(len(hashes), dtype=np.uint64)) & places
    return order.view(np.int64)


def _ranks(values: Array) -> Array:
    """Each value's place among the distinct ones."""
    ranks: Array = np.unique(values, return_inverse=True)[1].astype(np.int16)
    return ranks


def _means_from(starts: Array, y: Array) -> Array:
    means: Array = np.add.reduceat(y, starts, axis=1) / np.diff(starts, append=y.shape[1])
    return means


class Repeats:
    """The search of one sample. A *key* is a list of positions among its columns."""

    def __init__(self, sample: Sample, rows: int, nominal: set[str], labelled: bool) -> None:
        size = max(4096, int(16 * math.sqrt(rows)))
        drawn = Least.of(sample.rows.keys, list(sample.rows.values), sample.rows.limit, size)
        order = _ranks(drawn.values[-1]).argsort(kind="stable")
        order = order[_ordered(drawn.keys[order])]
        self.sample, self.nominal, self.labelled = sample, nominal, labelled
        self.values, self.rows, cells = drawn.values.take(order, axis=1), rows, drawn.keys[order]
        self.hashes = np.array([hashed(own, salt) for salt, own in enumerate(self.values)])
        self.y, self.target = scores(self.values[-1], labelled), len(sample.names)
        self.distinct = np.flatnonzero(np.append(True, cells[1:] != cells[:-1])[: len(cells)])
        self.by_row = self.hashes.T[self.distinct].astype(np.uint32)  # enough to tell values apart
        # Rows that agree everywhere were drawn together, so their pairs are too many.
        surplus = 1 - float(drawn.limit) / 2**64
        self.draws = self.distinct if surplus else np.arange(len(order))  # where each one starts
        self.surplus = surplus * _pairs(cells), surplus * _pairs(cells + self.hashes[-1])
        self.all_pairs = max(len(order) * (len(order) - 1) / 2 - self.surplus[0], 1)
        self.chance = np.array([self.match([j]) for j in range(self.target + 1)])

    def codes(self, key: list[int]) -> Array:
        return functools.reduce(np.add, map(self.hashes.__getitem__, key), self.hashes[0] * 0)

    def match(self, key: list[int], codes: Array | None = None) -> float:
        """The chance that two rows agree in these columns."""
        pairs = _pairs(self.codes(key) if codes is None else codes)
        return max(pairs - self.surplus[self.target in key], 0) / self.all_pairs

    def beyond_chance(self, key: list[int]) -> bool:
        """Whether rows that agree in all but one of these columns tend to agree in that too."""
        codes, exact = self.codes(key), self.match(key)
        for j in sorted(key, key=lambda j: -self.chance[j]):
            near = self.match([k for k in key if k != j], codes - self.hashes[j]) - exact
            if _BEYOND_CHANCE * near * self.chance[j] > exact * (1 - self.chance[j]) + 1e-15:
                return False
        return len(key) > 1

    def count(self, key: list[int]) -> int:
        return len(_group_sizes(self.codes(key)))

    def best(self) -> list[int]:
        """The key that names the units, if rows repeat. A less plain key must matter much more."""
        found, most = [], _LEAST_EFFECT
        for key, share in self._candidates():
            match = self.match(key, self._named(key))
            effect = 1 + match * (self.rows - 1) * min(share, 1)
            if effect > most and match < _LARGEST_MATCH:
                found, most = key, 2 * effect
        return found

    def _named(self, key: list[int]) -> Array:
        """The key's codes, with one to itself for each row that has no value in it."""
        unnamed = np.isnan(self.values[key]).all(axis=0)
        return np.where(unnamed, np.arange(self.y.shape[1], dtype=np.uint64), self.codes(key))

    def _candidates(self) -> Iterator[tuple[list[int], float]]:
        """Keys, plainest first, each with the share of the target that a unit's rows have alike."""
        names, every = self.sample.names, list(range(self.target))
        repeating = [j for j in every if self.chance[j] * self.rows > _LEAST_EFFECT - 1]
        many = [j for j in repeating if self.count([j]) >= _FEWEST_UNITS]
        for j in many:
            share = (
                agreement(_ranks(self._named([j])), self.y).share
                if IDENTIFIER.search(names[j])
                else 0
            )
            if share > 0:
                yield [j], max(share, 0.02)
        parts = [j for j in every if names[j].lower() in ("year", "month", "day")]
        if {"month", "day"} <= {names[j].lower() for j in parts}:
            yield from self._if_agreed(parts, self.y, is_plain=self.count(parts) >= _FEWEST_UNITS)
        if len(repeating) == len(every) and self.count(every) >= _FEWEST_UNITS / 3:
            # If the features decide the target, that it repeats too is no sign.
            decided = self.match([*every, self.target]) > 0.8 * self.match(every)
            if self.beyond_chance(every if decided else [*every, self.target]):
                yield [*every, self.target], 1
        for j in many:
            if names[j] in self.nominal and self.match([j], self._named([j])) < 0.5 / _FEWEST_UNITS:
                yield from self._if_agreed([j], self.y, is_plain=True)
        whole = [every] if len(repeating) == len(every) and self.beyond_chance(every) else []
        for key in (*self._together(repeating), *whole):
            is_plain = len(key) > 2 and 0.9 * self.chance[key].min() < self.match(key)
            yield from self._if_agreed(key, self._unexplained(key), is_plain)
        for j in many:
            if names[j] not in self.nominal and names[j] not in self.sample.timelines:
                yield from self._if_agreed([j], self.y, is_plain=False)

    def _agreement(self, key: list[int], y: Array) -> Agreement:
        """Units follow the key's finest column, so that its neighbours are compared."""
        starts = self.draws if len(key) < self.target else np.arange(y.shape[1])
        known = ~np.isnan(self.values[key][:, starts]).all(axis=0)
        rows, drawn = starts[known], _means_from(starts, y)[:, known]
        along = min(key, key=lambda j: (self.sample.names[j] in self.nominal, self.chance[j]))
        codes = self.codes(key)[rows]
        order = _ordered(codes)
        order = order[_ranks(self.values[along, rows])[order].argsort(kind="stable")]
        share, z = agreement(
            (np.diff(codes[order], prepend=codes[order[:1]]) != 0).cumsum(), drawn[:, order]
        )
        return Agreement(share * (y**2).sum() / max((self.y**2).sum(), 1e-300), z)

    def _if_agreed(
        self, key: list[int], y: Array, is_plain: bool
    ) -> Iterator[tuple[list[int], float]]:
        """A key that does not plainly name units needs many, and a target that leaves no doubt."""
        if is_plain or self.match(key, self._named(key)) < 1 / _FEWEST_UNITS:
            share, z = self._agreement(key, y)
            if z > _SURE + 1 if is_plain else z > _BEYOND_DOUBT and share > _PLAIN_SHARE:
                yield key, share

    def _unexplained(self, key: list[int]) -> Array:
        """The target, less what the key's columns explain of it, each by itself."""
        codes = self.codes(key)
        code, first = _ranks(codes), _ordered(codes)
        sizes = np.bincount(code)
        first = first[sizes.cumsum() - sizes]
        terms = [np.ones((len(first), 1))]
        for j in sorted(key, key=lambda j: -self.chance[j]):
            level = np.unique(self.values[j, first], return_inverse=True)[1]
            if self.sample.names[j] not in self.nominal:
                level = level * min(8, level.max() + 1) // (level.max() + 1)
            if sum(own.shape[1] for own in terms) + level.max() <= min(len(first) / 2, 100):
                terms.append(level[:, None] == np.arange(1, level.max() + 1))
        design = np.hstack(terms)
        means = np.array([np.bincount(code, own) / sizes for own in self.y])
        weighted = design.T * sizes
        # A faint ridge stands in for an SVD, whose threads crawl on a busy machine.
        products = weighted @ design
        inverse = np.linalg.inv(products + 1e-9 * sizes.sum() * np.eye(len(products)))
        slopes, rank = inverse @ (weighted @ means.T), (inverse * products).sum()
        left = (means - (design @ slopes).T) * math.sqrt(len(first) / (len(first) - rank))
        found: Array = self.y + (left - means)[:, code]
        return found

    def _together(self, repeating: list[int]) -> Iterator[list[int]]:
        """Keys that grow from one column, by those that its rows agree in, until beyond chance."""
        varied = sorted((j for j in repeating if self.chance[j] < 0.9), key=self.chance.__getitem__)
        seeds = [j for j in varied[:_MOST_SEEDS] if self.chance[j] < 0.2]
        fixed = {j: self._fixed_by([j], varied) for j in seeds}
        taken: set[int] = set()
        for seed in sorted(seeds, key=lambda j: -fixed[j].max())[:8]:
            key, by_key = [seed], fixed[seed]
            while seed not in taken and by_key.max() > 0:
                key += [varied[k] for k in np.flatnonzero(by_key >= min(by_key.max(), 0.95))]
                by_key = self._fixed_by(key, varied)
                enough = self.count(key) >= _FEWEST_UNITS / (3 if len(key) > 2 else 1)
                if by_key.max() < 0.95 and enough and self.beyond_chance(key):
                    taken.update(key)
                    yield sorted(key)

    def _fixed_by(self, key: list[int], columns: list[int]) -> Array:
        """How far each column is fixed by the key: from 0, as by chance, to 1."""
        codes = self.codes(key)[self.distinct]
        codes = codes[order := _ordered(codes)]
        at = np.flatnonzero(codes[1:] == codes[:-1])[:2000]
        if len(at) < 20:
            return np.zeros(len(columns))
        one, other = (self.by_row.take(order[rows], axis=0) for rows in (at, at + 1))
        chance = self.chance[columns]
        fixed = (
            (np.ones(len(at), np.float32) @ (one == other))[columns] / np.float64(len(at)) - chance
        ) / (1 - chance)
        is_sure = fixed > 0.03 + _SURE * np.sqrt(chance / (1 - chance) / len(at))
        return np.where(is_sure & [j not in key for j in columns], fixed, 0)

    def drifting(self) -> str | None:
        """The column of dates along which the target most surely drifts, if any."""
        found, surest = None, _SURE
        for name, (instants, earliest) in self.sample.timelines.items():
            if len(instants) < _BLOCK_COUNTS[0]:
                continue
            # Near neighbours show only in a run of rows, and a slow drift only over them all.
            early = np.unique(earliest.keys, return_inverse=True)[1] // 4
            tries = [(early, scores(earliest.values[0], self.labelled))]
            times = self.values[self.sample.names.index(name), self.draws]
            known = ~np.isnan(times)
            place, y = np.searchsorted(instants, times[known]), _means_from(self.draws, self.y)
            tries += [(place * n // len(instants), y[:, known]) for n in _BLOCK_COUNTS]
            z = max(agreement(_ranks(hashed(block * 1.0)), own).z for block, own in tries)
            found, surest = (name, z) if z > surest else (found, surest)
        return found
