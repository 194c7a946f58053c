"""A mean's figures, with each node's quantiles beside them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.cells import NodeSums
from frametree.targets.figures import Figures, Scored
from frametree.targets.group_by import GroupBy
from frametree.targets.mean.summary import MeanSummary
from frametree.targets.quantiles.levels import column_names
from frametree.targets.quantiles.selection import node_quantiles
from frametree.targets.summary import ALIKE, Estimates

_ROUNDING = 1e-9  # of a node's weight


def quantiles_of(nodes: Figures) -> Array:
    """Shape (nodes, levels), with the levels rising."""
    return nodes.kind_figures["quantiles"]


class QuantileSummary(MeanSummary):
    takes_group_by = True

    @property
    def _levels(self) -> list[float]:
        levels: list[float] = self.target.options.quantiles
        return levels

    def estimates(self, centres: Array, node_sums: NodeSums) -> Estimates:
        not_yet_known = np.full((len(centres), len(self._levels)), np.nan)
        estimates = super().estimates(centres, node_sums)
        return estimates._replace(kind_figures={"quantiles": not_yet_known})

    def grouped_figures(self, nodes: Figures, p_value: Array, group_by: GroupBy) -> dict[str, Any]:
        is_weighted = self.target.scores.layout.weighted
        memory_limit = self.target.options.memory_limit
        quantiles = node_quantiles(nodes, self._levels, group_by, is_weighted, memory_limit)
        return {"kind_figures": {"quantiles": quantiles}}

    @property
    def kind_columns(self) -> dict[str, list[str]]:
        return {"quantiles": column_names(self._levels)}

    def _columns(self, quantiles: Array) -> dict[str, Array]:
        return dict(zip(column_names(self._levels), quantiles.T, strict=True))

    def spread_columns(self, nodes: Figures) -> dict[str, Array]:
        return super().spread_columns(nodes) | self._columns(quantiles_of(nodes))

    def segment_columns(self, nodes: Figures, at: Array, confidence: float) -> dict[str, Any]:
        """Like `prediction`, the quantiles are those that the segment's rows are given."""
        interval = super().segment_columns(nodes, at, confidence)
        return interval | self._columns(quantiles_of(nodes)[at])

    def requirements(self, nodes: Figures) -> Iterator[tuple[str, Array]]:
        for name, quantiles in self._columns(quantiles_of(nodes)).items():
            yield f"`{name}` of node {{}} is empty or out of range", np.isfinite(quantiles)

    def survives_rounding(self, nodes: Figures, error: float, is_changed: bool) -> bool:
        sizes = np.abs(quantiles_of(nodes))
        least_size = sizes[sizes > 0].min(initial=np.inf)  # no format moves a zero
        return super().survives_rounding(nodes, error, is_changed) and least_size * ALIKE > error

    def invariants(self, nodes: Figures, is_whole: Array) -> dict[str, Array]:
        are_rising = np.all(np.diff(quantiles_of(nodes)) >= 0, axis=1)
        return super().invariants(nodes, is_whole) | {"the quantiles are out of order": are_rising}

    def row_invariants(self, nodes: Figures, rows: Scored) -> dict[str, Array]:
        quantiles = quantiles_of(nodes)
        under = np.zeros_like(quantiles)
        at_or_under = np.zeros_like(quantiles)
        while len(rows.y):  # each row climbs to the root
            y = rows.y[:, None]
            weight = rows.weight[:, None]
            np.add.at(under, rows.nodes, weight * (y < quantiles[rows.nodes]))
            np.add.at(at_or_under, rows.nodes, weight * (y <= quantiles[rows.nodes]))
            rows = rows.take(np.flatnonzero(rows.nodes))
            rows = rows._replace(nodes=nodes.parent[rows.nodes])
        due = np.outer(nodes.weight, self._levels)
        slack = _ROUNDING * nodes.weight[:, None]
        is_quantile = (under <= due + slack) & (due - slack <= at_or_under)
        return {"the rows that reach it have another quantile": np.all(is_quantile, axis=1)}
