"""The figures of effects: each node's arms, their difference, and the test of the interaction.

The kind's own figures are each arm's mean (`arms`) and rows (`n`), and each treated arm's `share`
of the weight. `sd` is the effect's standard error times the root of the node's effective rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.cells import TINY, NodeSums, W
from frametree.targets.effect.interaction import add_branch, residual_squares
from frametree.targets.effect.kernels import CONTROL, TREATED
from frametree.targets.effect.scores import arm_means, each_arm
from frametree.targets.figures import Figures, Scored, Segments
from frametree.targets.summary import Estimates, Summary


def arm_means_of(nodes: Figures) -> Array:
    """(nodes, arms), with the control first."""
    return nodes.kind_figures["arms"]


def arm_rows_of(nodes: Figures) -> Array:
    """(nodes, arms), with the control first."""
    return nodes.kind_figures["n"]


def arm_shares_of(nodes: Figures) -> Array:
    """(nodes, arms), with the control first. They are shares of the node's weight."""
    of_treated = nodes.kind_figures["share"]
    return np.column_stack([1 - of_treated.sum(axis=1), of_treated])


def segment_arms(nodes: Figures) -> tuple[Array, Array]:
    """The rows and the mean of each arm of each segment. Both are (arms, nodes).

    A node that lacks an arm holds its parent's means. So its segment has none, and nor has its
    parent's, which is what is left when the branches are taken away.
    """
    rows = arm_rows_of(nodes).T
    means = arm_means_of(nodes).T
    n = np.array([nodes.left_at(of_arm) for of_arm in rows], np.int64)
    weights = arm_shares_of(nodes).T * nodes.weight
    weights_left = np.array([nodes.left_at(of_arm) for of_arm in weights])
    sums_left = np.array([nodes.left_at(of_arm) for of_arm in weights * means])
    means_left = sums_left / np.where(n > 0, weights_left, np.nan)

    lacks_an_arm = ~rows.all(axis=0)
    hides_rows = lacks_an_arm & (nodes.n > 0)
    is_unknown = lacks_an_arm | (nodes.over_children(hides_rows[1:]) > 0)
    return n, np.select([is_unknown, nodes.is_leaf], [np.nan, means], means_left)


class EffectSummary(Summary):
    """That of two arms. Most of its methods serve any number."""

    def estimates(self, centres: Array, node_sums: NodeSums) -> Estimates:
        scores = self.target.scores
        cells = node_sums.cells
        arms = each_arm(scores.layout, cells)
        means = arm_means(arms, centres, node_sums)
        squares = np.where(scores.is_pure(centres, node_sums), 0.0, arms.squares)
        variances = squares / np.maximum(arms.weight, TINY)
        effective_rows = cells[:, W] ** 2 / cells[:, scores.layout.w2]
        shares = arms.weight / cells[:, W]
        of_arms = Estimates(
            value=scores.values_of(centres, node_sums),
            sd=np.full(len(cells), np.nan),
            impurity=squares.sum(axis=0) / cells[:, W],
            kind_figures={"arms": means.T, "n": arms.n.T, "share": shares[TREATED:].T},
        )
        variances_of_means = self.variances_of_means(means, variances, arms.size)
        return self._with_errors(of_arms, (variances_of_means * effective_rows).T, shares.T)

    def _with_errors(self, estimates: Estimates, variances: Array, shares: Array) -> Estimates:
        """The effect's variance is the sum of its arms' means' variances (Neyman, 1923).

        Both arrays are (nodes, arms). `variances` are the means', times the node's effective rows.
        """
        return estimates._replace(sd=np.sqrt(variances.sum(axis=1)))

    def variances_of_means(self, means: Array, variances: Array, size: Array) -> Array:
        """The arrays have one shape. `variances` are divided by n, and not by n - 1."""
        return variances / np.where(size > 1, size - 1, np.nan)

    def estimate(self, parent: Array, centres: Array, node_sums: NodeSums) -> dict[str, Any]:
        """New rows may leave a node without an arm. It then predicts as its parent does."""
        figures = super().estimate(parent, centres, node_sums)
        values = figures["value"]
        means = figures["kind_figures"]["arms"]
        lacks_an_arm = ~figures["kind_figures"]["n"].all(axis=1)
        for node in np.flatnonzero(lacks_an_arm):  # from the top down
            figures["sd"][node] = np.nan
            values[node] = values[parent[node]]
            means[node] = means[parent[node]]
        return figures

    def gains(self, nodes: Figures) -> Array:
        """The interaction's sum of squares, per unit of the node's weight."""
        arm_weights = arm_shares_of(nodes) * nodes.weight[:, None]
        return _interaction_squares(nodes, arm_weights) / nodes.weight

    def p_values(self, nodes: Figures, rank: Array) -> Array:
        """Wald's test of whether the branches' effects differ. For two arms, Cochran's (1954) Q."""
        from scipy import special

        arm_count = len(self.target.arms)
        # Constant arms have no variance, but their effects may still differ by rounding alone.
        least_variance = (1e-12 * nodes.impurity[nodes.parent] + 1e-200) / arm_count
        variances = np.maximum(self._scaled_variances(nodes), least_variance[:, None])
        precisions = np.nan_to_num(nodes.effective[:, None] / variances)
        branches_tested = nodes.over_children(precisions[1:].min(axis=1) > 0)
        q = np.where(branches_tested > 1, _interaction_squares(nodes, precisions), np.nan)
        p_values: Array = special.chdtrc((branches_tested - 1) * (arm_count - 1), q)
        return p_values

    def _scaled_variances(self, nodes: Figures) -> Array:
        """The `variances` of `_with_errors`. Of two arms' only the sum is saved, or matters."""
        return np.column_stack([nodes.sd**2 / 2] * 2)

    # The node table

    @property
    def kind_columns(self) -> dict[str, list[str]]:
        return {
            "arms": ["control", "treated"],
            "n": ["n_control", "n_treated"],
            "share": ["treated_share"],
        }

    def requirements(self, nodes: Figures) -> Iterator[tuple[str, Array]]:
        for figures in nodes.kind_figures.values():
            yield "a figure of the arms of node {} is empty", np.isfinite(figures.sum(axis=1))

    def invariants(self, nodes: Figures, is_whole: Array) -> dict[str, Array]:
        control, treated = arm_means_of(nodes).T
        is_gap = np.abs(treated - control - nodes.value) <= 1e-9 * (abs(treated) + abs(control))
        return {"`prediction` is not `treated` less `control`": is_gap}

    def outcomes(self, rows: Scored) -> list[Array]:
        """Effects do not average to their parent's, but these parts of them do."""
        is_in_arm = list(self.target.compared_groups(rows).values())
        return [*is_in_arm, *(rows.y * members for members in is_in_arm)]

    def means(self, nodes: Figures) -> Array:
        shares = arm_shares_of(nodes)
        return np.column_stack([shares, shares * arm_means_of(nodes)])

    # Segments

    def segments(self, nodes: Figures) -> Segments:
        """Intervals take the smaller arm's degrees of freedom, which errs on the wide side.

        Rows that stop at an inner node get an effect, but no interval.
        """
        n, (control, treated) = segment_arms(nodes)
        size = np.maximum(n.min(axis=0) * nodes.effective / np.maximum(nodes.n, 1), 2)
        _, standard_error = self.coefficients(nodes)
        # The variance of one row that would give a mean of `size` rows this standard error.
        variance = np.where(nodes.is_leaf, standard_error**2 * (size - 1), np.nan)
        effect = np.where(nodes.is_leaf & n.all(axis=0), nodes.value, treated - control)
        return super().segments(nodes)._replace(value=effect, variance=variance, effective=size)

    def segment_columns(self, nodes: Figures, at: Array, confidence: float) -> dict[str, Any]:
        segments = self.segments(nodes).take(at)
        n, means = segment_arms(nodes)
        return {
            "n_control": n[CONTROL, at],
            "n_treated": n[TREATED, at],
            "control": means[CONTROL, at],
            "treated": means[TREATED, at],
            "effect": segments.value,
            **self.interval(segments, confidence),
        }

    def clear_empty(self, nodes: Figures, is_empty: Array) -> None:
        super().clear_empty(nodes, is_empty)
        arm_rows_of(nodes)[is_empty] = 0


class ClassEffectSummary(EffectSummary):
    def variances_of_means(self, means: Array, variances: Array, size: Array) -> Array:
        """Agresti and Caffo's (2000): a row of each class is added, so that none is zero."""
        rate = (means * size + 1) / (size + 2)
        variances_of_rates: Array = rate * (1 - rate) / (size + 2)
        return variances_of_rates


def _interaction_squares(nodes: Figures, precisions: Array) -> Array:
    """Each split's sum of squares, given the precision of each node's (down) mean of each arm.

    A branch takes no part unless it has every arm, each with a precision.
    """
    arm_count = precisions.shape[1]
    above = nodes.parent[1:]
    means = arm_means_of(nodes)
    takes_part = (arm_rows_of(nodes).min(axis=1) > 0) & (precisions.min(axis=1) > 0)
    precisions = np.where(takes_part[:, None], precisions, 0)
    of_branches = np.zeros((arm_count + 1, arm_count + 1, len(above)))
    add_branch(arm_count, of_branches, (means[1:] - means[above]).T, precisions[1:].T)
    of_splits = np.array([[nodes.over_children(entry) for entry in row] for row in of_branches])
    return np.asarray(residual_squares(arm_count, of_splits.astype(float)))
