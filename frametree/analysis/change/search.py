"""Find the one box that moved most surely, in rate or in mix, among some rows.

A box's *score* is the evidence that it moved apart from the other rows, less the costs of its
conditions. A beam search adds one condition at a time, as in subgroup discovery, so that a segment
is found though no one of its conditions shows much. Each condition of the best box is then chosen
afresh, given the others. It stays only if it is *needed*: among the rows that pass the others, it
makes a significant difference of the same kind.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from frametree.analysis.change.bins import Bins, Box
from frametree.analysis.change.contrasts import KINDS, Contrast, Metric, N
from frametree.analysis.change.splits import Splits
from frametree.analysis.change.tallies import Tallies
from frametree.runtime.primitives import Array

_DECIMALS = 6  # merits that agree to so many tie, whatever the order of their sums


@dataclass(frozen=True)
class Limits:
    """What a search may try, and what it must show.

    Attributes:
        columns: Those that may have conditions, by position.
        least_evidence: For a box, and for each of its conditions, after their costs.
        unit_column: The position of the column that names the units, if any.
        width: How many boxes of each kind the beam holds.
        look_ahead: How many conditions a box may take on trust, while it grows.
    """

    columns: Mapping[int, Bins]
    least_evidence: float
    least_rows: float
    most_conditions: int
    metric: Metric
    has_units: bool
    unit_column: int | None
    width: int = 4
    look_ahead: int = 2


class Candidate(NamedTuple):
    """A box, with the cost of each of its conditions.

    Attributes:
        is_significant: By its score.
        merit: What ranks it: its score or, once that is significant, its fit less its costs.
        effect: Its part in the change of the rows that were searched.
        is_needed: Of its last condition.
    """

    kind: int
    box: Box = ()
    costs: tuple[float, ...] = ()
    is_significant: bool = False
    merit: float = -np.inf
    effect: float = 0.0
    is_needed: bool = False

    def without(self, position: int) -> "Candidate":
        box = self.box[:position] + self.box[position + 1 :]
        return Candidate(self.kind, box, self.costs[:position] + self.costs[position + 1 :])


class Search:
    """A search of the rows `within` one box that are in no `excluded` one.

    Attributes:
        total: Their cells, of shape (sides, sums).
    """

    def __init__(
        self, tallies: Tallies, limits: Limits, within: Box, excluded: Sequence[Box]
    ) -> None:
        self._tallies = tallies
        self._limits = limits
        self._within = within
        self._excluded = tuple(excluded)
        self._least_effect = 0.0
        self.total = self._tallied([()])[0][0].sum(axis=0)

    def best(self, least_effect: float, kinds: Sequence[int] = KINDS) -> Candidate | None:
        """The best box with at least this effect, if any is significant."""
        self._least_effect = least_effect
        while self._limits.columns and self.total[:, N].all():
            polished = [self._polished(candidate) for candidate in self._best_of_each(kinds)]
            best = max(polished, key=_rank, default=None)
            if best is None or not best.is_significant:
                break
            column = self._column_that_units_reject(best)
            if column is None:
                return best
            columns = {k: bins for k, bins in self._limits.columns.items() if k != column}
            self._limits = replace(self._limits, columns=columns)
        return None

    def _tallied(self, boxes: Sequence[Box]) -> list[list[Array]]:
        return self._tallies.by_bin([self._within + box for box in boxes], self._excluded)

    def _best_of_each(self, kinds: Sequence[int]) -> list[Candidate]:
        """The beam search. It gives the best box of each kind whose last condition is needed."""
        limits = self._limits
        best = {kind: Candidate(kind) for kind in kinds}
        beam = list(best.values())
        for depth in range(limits.most_conditions):
            self._tallied([candidate.box for candidate in beam])
            longer = [each for candidate in beam for each in self._extensions(candidate)]
            longer.sort(key=_rank, reverse=True)
            beam = []
            for kind in kinds:
                of_kind = [candidate for candidate in longer if candidate.kind == kind]
                best[kind] = max([best[kind], *filter(self._may_win, of_kind)], key=_rank)
                promising = [c for c in of_kind if c.is_needed or depth < limits.look_ahead]
                promising.sort(key=lambda candidate: not candidate.is_needed)
                distinct = {frozenset(candidate.box): candidate for candidate in promising}
                beam += list(distinct.values())[: limits.width]
        return [candidate for candidate in best.values() if candidate.box]

    def _may_win(self, candidate: Candidate) -> bool:
        return candidate.is_needed and abs(candidate.effect) >= self._least_effect

    def _extensions(self, parent: Candidate) -> list[Candidate]:
        """The parent with the best further condition on each column: a needed one, if any is."""
        limits = self._limits
        kind = parent.kind
        (by_bin,) = self._tallied([parent.box])
        splits = Splits(kind, by_bin, limits.columns, limits.metric)
        against_all = Contrast(splits.cells, self.total, limits.metric)
        evidence = against_all.evidence(kind)
        costs = splits.cost + sum(parent.costs)
        is_significant = evidence - costs >= limits.least_evidence
        merits = np.where(is_significant, against_all.fit(kind), evidence) - costs
        merits = merits.round(_DECIMALS)
        effects = against_all.effect(kind)

        within_parent = splits.evidence() if parent.box else evidence
        is_needed = within_parent - splits.cost >= limits.least_evidence
        may_win = is_needed & (np.abs(effects) >= self._least_effect)
        has_rows = splits.fewest_rows() >= limits.least_rows
        is_allowed = has_rows & (within_parent > 0) & against_all.stands_out(kind)

        ranked = np.lexsort((-merits, ~is_significant, ~may_win))
        ranked = ranked[is_allowed[ranked]]
        _, first_of_column = np.unique(splits.column[ranked], return_index=True)
        return [
            Candidate(
                kind,
                box=(*parent.box, splits.condition(position)),
                costs=(*parent.costs, splits.cost[position]),
                is_significant=is_significant[position],
                merit=merits[position],
                effect=effects[position],
                is_needed=is_needed[position],
            )
            for position in ranked[first_of_column].tolist()
        ]

    def _polished(self, candidate: Candidate) -> Candidate:
        """The box with each condition in turn replaced by the best that is needed, or dropped."""
        settled = 0  # how many conditions, at the end of the box, have been chosen afresh
        while settled < len(candidate.box):
            others = candidate.without(0)
            replacements = list(filter(self._may_win, self._extensions(others)))
            candidate = max(replacements, key=_rank, default=others)
            settled = settled + 1 if replacements else 0
        return candidate

    def _column_that_units_reject(self, candidate: Candidate) -> int | None:
        """The weakest condition's column, if it or the box fails once units are counted."""
        if not self._limits.has_units:
            return None
        kind, box, costs = candidate.kind, candidate.box, candidate.costs
        scores = [
            self._evidence_by_units(kind, (condition,), candidate.without(k).box) - costs[k]
            for k, condition in enumerate(box)
        ]
        weakest = box[int(np.argmin(scores))]
        if len(box) > 1:
            scores.append(self._evidence_by_units(kind, box, ()) - sum(costs))
        return weakest.column if min(scores) < self._limits.least_evidence else None

    def _evidence_by_units(self, kind: int, box: Box, given: Box) -> float:
        """A box that names units is about those very units, so its rows count."""
        zero = self._limits.metric.zero
        by_unit = self._tallies.by_unit(box, self._within + given, self._excluded)
        evidence = [units.evidence(kind, zero) for units in by_unit]
        if any(condition.column == self._limits.unit_column for condition in box):
            evidence[0] = float(by_unit[0].contrast(zero).evidence(kind))  # the groups come first
        return min(evidence)


def _rank(candidate: Candidate) -> tuple[bool, float]:
    return candidate.is_significant, candidate.merit
