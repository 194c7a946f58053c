"""The cumulative gains table: how much of the target the highest segments hold.

Segments are ranked by the tree's own values, and their events are counted on the rows given.
"""

import numpy as np

from frametree.analysis.rules import listed_nodes, segment_rules
from frametree.analysis.tables import Columns
from frametree.nodes.tree import Tree
from frametree.targets.figures import Tally


def gains_table(tree: Tree, totals: Tally) -> Columns:
    """The table that `gains` returns, from the tally of some rows."""
    measures = tree.target.measures
    nodes = listed_nodes(tree, totals.n)
    values = tree.target.summary.node_values(tree)
    nodes = nodes[np.argsort(-values[nodes], kind="stable")]

    weight = totals.weight[nodes]
    events = measures.events(tree, totals)[nodes]
    all_events = np.nansum(events) or np.nan  # with no events, shares of them are undefined
    rate = events / np.where(weight > 0, weight, np.nan)
    overall_rate = all_events / weight.sum()
    return {
        "node": nodes,
        "rule": segment_rules(tree, nodes),
        "n": totals.n[nodes].astype(np.int64),
        "events": events,
        "rate": rate,
        "lift": rate / overall_rate,
        "cumulative_share": weight.cumsum() / weight.sum(),
        "cumulative_event_share": np.nancumsum(events) / all_events,
        "ks": measures.separation(tree, totals)[nodes],
        **measures.gain_columns(totals, nodes),
    }
