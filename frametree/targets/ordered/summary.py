"""The figures of classes along a scale: those of any classes, in order, with a test of trend."""

import numpy as np

from frametree.runtime.primitives import Array
from frametree.targets.cells import TINY
from frametree.targets.classes.summary import ClassSummary
from frametree.targets.figures import Figures
from frametree.targets.ordered.kernels import GENERAL_SHARE, TREND_SHARE
from frametree.targets.ordered.scores import centred_ranks


class OrderedSummary(ClassSummary):
    def p_values(self, nodes: Figures, rank: Array) -> Array:
        """The lesser of Pearson's p-value and the trend's, each over its share of the error."""
        general = super().p_values(nodes, rank)
        of_either = np.minimum(general / GENERAL_SHARE, self._trend_p_values(nodes) / TREND_SHARE)
        return np.where(rank > 1, np.minimum(of_either, 1), general)

    def _trend_p_values(self, nodes: Figures) -> Array:
        """The test of Kruskal and Wallis (1952), with n for n - 1, as Pearson's test has it."""
        from scipy import special

        ranks = centred_ranks(nodes.rates, list(self.target.scale))
        variance = (nodes.rates * ranks**2).sum(axis=1)
        mean_ranks = (nodes.rates[1:] * ranks[nodes.parent[1:]]).sum(axis=1)
        share_between = nodes.branch_mean(mean_ranks**2) / np.maximum(variance, TINY)
        p_values: Array = special.chdtrc(nodes.branches - 1, nodes.effective * share_between)
        return p_values
