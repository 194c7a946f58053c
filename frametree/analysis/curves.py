"""The survival curves of a tree's segments, on any rows."""

import numpy as np

from frametree.analysis.rules import listed_nodes
from frametree.analysis.scoring import tally
from frametree.analysis.tables import Columns
from frametree.errors import OptionError
from frametree.frames.sources import Source
from frametree.frames.streams import keep_stream
from frametree.grow.recount import recount
from frametree.nodes.tree import Tree
from frametree.prepare.roles import Roles
from frametree.targets.figures import Tally
from frametree.targets.forms import Curve, Timeline

_COLUMNS = ("time", "at_risk", "events", "survival", "ci_low", "ci_high")


def timeline_of(tree: Tree) -> Timeline:
    """The words for the tree's curves, or an error if it has none."""
    timeline = tree.target.wording.timeline
    if timeline is None:
        raise OptionError(
            f"This {tree.target.wording.noun} tree has no survival curves. Fit one with "
            "`duration`, the column that says how long each row was watched."
        )
    return timeline


def segment_curves(
    source: Source, tree: Tree, roles: Roles, confidence: float
) -> tuple[dict[int, Curve], Tally]:
    """The curve of each segment that has rows, in the order of `rules`; and the rows' tally."""
    timeline_of(tree)
    needs_recount = roles.options.weights is not None or bool(roles.unit_candidates)
    if needs_recount:
        keep_stream(source)
    totals = tally(source, tree, roles)
    effective = totals.n
    if needs_recount:
        refitted = recount(source.silenced(), tree, roles, ())
        effective = refitted.effective * totals.n / refitted.n.clip(1)
    curves = tree.target.measures.curves(totals, effective, confidence)
    nodes = listed_nodes(tree, totals.n).tolist()
    return {node: curves[node] for node in nodes if node in curves}, totals


def curves_table(curves: dict[int, Curve]) -> Columns:
    """The table that `survival` returns."""
    lengths = [len(curve.time) for curve in curves.values()]
    columns: Columns = {"node": np.repeat(list(curves), lengths)}
    for name in _COLUMNS:
        columns[name] = np.concatenate([getattr(curve, name) for curve in curves.values()])
    return columns
