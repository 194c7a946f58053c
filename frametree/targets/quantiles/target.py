"""A numeric column with `quantiles`. Its leaves predict the mean or, on request, one of those."""

from dataclasses import replace
from typing import Any

from frametree.errors import OptionError
from frametree.options import checked_quantile
from frametree.runtime.primitives import Array
from frametree.targets.figures import Figures
from frametree.targets.mean.target import Mean
from frametree.targets.quantiles.levels import column_name, column_names
from frametree.targets.quantiles.measures import OneQuantileMeasures, QuantileMeasures
from frametree.targets.quantiles.summary import QuantileSummary, quantiles_of
from frametree.targets.quantiles.wording import QuantileWording
from frametree.targets.target import Target


class Quantiles(Mean):
    parts = Mean.parts._replace(
        summary=QuantileSummary, measures=QuantileMeasures, wording=QuantileWording
    )

    def predicting(self, nodes: Figures, quantile: Any) -> tuple[Target, Array]:
        """Levels are matched by their columns' names, so that 0.1 + 0.2 finds 0.3."""
        levels = self.options.quantiles
        names = column_names(levels)
        name = column_name(checked_quantile(quantile))
        if name not in names:
            raise OptionError(
                f"quantile={quantile} is not among the tree's quantiles={levels}. "
                "Choose one of those, or fit again with this one too."
            )
        position = names.index(name)
        options = replace(self.options, quantiles=[levels[position]])
        return _OneQuantile(self.name, self.type, options), quantiles_of(nodes)[:, position]


class _OneQuantile(Mean):
    """The target of a tree whose values are one quantile. It is used, and never shown or saved."""

    parts = Mean.parts._replace(measures=OneQuantileMeasures)
