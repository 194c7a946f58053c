"""The figures of a rate: each node's rate, deviance and dispersion, and the test of its split.

Two figures are the rate's own:

- `dispersion`: how many times more the rows vary than independent events would.
- `row_size`: the exposure of one effective row. Effective rows times this is effective exposure.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.cells import BINOMIAL, NodeSums, W
from frametree.targets.figures import Figures, Segments
from frametree.targets.inference import poisson_interval, score_p, wilson_interval
from frametree.targets.rate import kernels
from frametree.targets.rate.kernels import EE, E, unit_variance
from frametree.targets.summary import Estimates, Summary


def dispersion_of(nodes: Figures) -> Array:
    return nodes.kind_figures["dispersion"][:, 0]


def row_size_of(nodes: Figures) -> Array:
    return nodes.kind_figures["row_size"][:, 0]


def whole_if_close(events: Array) -> Array:
    """Counts without the rounding that dividing and multiplying leave."""
    is_whole = np.abs(events - events.round()) < 1e-9 * events.max()
    return np.where(is_whole, events.round(), events)


class RateSummary(Summary):
    @property
    def _family(self) -> int:
        return self.target.scores.kind

    @property
    def _greatest_rate(self) -> float:
        return 1.0 if self._family == BINOMIAL else np.inf

    def estimates(self, centres: Array, node_sums: NodeSums) -> Estimates:
        """`sd` is that of one effective row's rate. A dispersion under 1 does not narrow it."""
        scores = self.target.scores
        cells = node_sums.cells.T
        rate = scores.values_of(centres, node_sums)
        deviance = 2 * np.maximum(kernels.loss(self._family, cells, cells), 0)

        observed = kernels.residual_squares(cells, rate)
        expected = kernels.expected_squares(self._family, cells, rate)
        dispersion = np.divide(observed, expected, np.zeros(len(rate)), where=expected > 0)
        row_size = cells[EE] / cells[E]
        variance = np.maximum(dispersion, 1) * unit_variance(self._family, rate) / row_size
        return Estimates(
            value=rate,
            sd=np.sqrt(variance),
            impurity=np.where(scores.is_pure(centres, node_sums), 0.0, deviance / cells[W]),
            kind_figures={"dispersion": dispersion[:, None], "row_size": row_size[:, None]},
        )

    def p_values(self, nodes: Figures, rank: Array) -> Array:
        """The analysis of deviance: by chi-square, or by F where rows are overdispersed.

        The dispersion rests on each branch's effective rows, which uneven exposures make few.
        """
        from scipy import special

        split_dof = np.maximum(nodes.branches - 1, 1)
        error_dof = nodes.over_children(np.fmax(nodes.effective[1:] - 1, 0))
        deviance_fall = nodes.gain * nodes.effective * row_size_of(nodes)
        dispersion = nodes.branch_mean(dispersion_of(nodes)[1:])
        by_chi_square = special.chdtrc(split_dof, deviance_fall)
        by_f = special.fdtrc(split_dof, error_dof, deviance_fall / split_dof / dispersion)
        return np.where(dispersion > 1 + 1e-9, by_f, by_chi_square)

    # The node table

    @property
    def kind_columns(self) -> dict[str, list[str]]:
        return {"dispersion": ["dispersion"], "row_size": ["row_size"]}

    def spread_columns(self, nodes: Figures) -> dict[str, Array]:
        return {"events": whole_if_close(nodes.value * nodes.weight), "sd": nodes.sd}

    def requirements(self, nodes: Figures) -> Iterator[tuple[str, Array]]:
        is_rate = (nodes.value >= 0) & (nodes.value <= self._greatest_rate)
        yield "the `prediction` of node {} is no rate", is_rate
        dispersion = dispersion_of(nodes)
        row_size = row_size_of(nodes)
        is_sound = np.isfinite(dispersion + row_size) & (dispersion >= 0) & (row_size > 0)
        yield "`dispersion` or `row_size` of node {} is empty or out of range", is_sound

    # Segments

    def segments(self, nodes: Figures) -> Segments:
        """A segment's effective size is the exposure that independent events would need."""
        from scipy import special

        segments = super().segments(nodes)
        rate = np.where(nodes.is_leaf, segments.value, segments.value.clip(0, self._greatest_rate))
        # A dispersion from few rows is in doubt, so it is widened as t is beside z, at 95%.
        dof = np.maximum(segments.effective - 1, 2)
        t_over_z = special.stdtrit(dof, 0.975) / special.ndtri(0.975)
        inflation = np.maximum(dispersion_of(nodes) * t_over_z**2, 1)
        return segments._replace(
            value=rate,
            variance=unit_variance(self._family, rate),
            effective=segments.effective * row_size_of(nodes) / inflation,
        )

    def interval(self, segments: Segments, confidence: float) -> dict[str, Array]:
        score_interval = wilson_interval if self._family == BINOMIAL else poisson_interval
        return score_interval(segments.value, segments.effective, confidence)

    def change_p(self, before: Segments, after: Segments) -> Array:
        return score_p(before, after, partial(unit_variance, self._family))

    def segment_columns(self, nodes: Figures, at: Array, confidence: float) -> dict[str, Any]:
        segments = self.segments(nodes).take(at)
        events = whole_if_close(np.nan_to_num(segments.value) * segments.weight)
        return {
            "trials" if self._family == BINOMIAL else "exposure": segments.weight,
            "events": events,
            "rate": segments.value,
            **self.interval(segments, confidence),
            "lift": segments.value / nodes.value[0],
            "event_share": events / events.sum(),
        }
