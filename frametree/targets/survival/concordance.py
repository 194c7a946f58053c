"""Harrell's concordance (Harrell, Califf, Pryor, Lee and Rosati, 1982), from life tables.

A pair of rows can be compared if one had the event while the other was still going. It is
*concordant* if the first was given the higher risk, and counts as half if their risks tie.

Pairs are counted as inversions are in a merge sort, so the cost is lines x log(distinct risks).
"""

import numpy as np

from frametree.targets.survival.life_table import LifeTable


def concordance(risks: list[float], tables: list[LifeTable]) -> float:
    """The concordant share of the pairs, or NaN if there are none. A table's rows share a risk."""
    total_weight = sum(table.at_risk[0] for table in tables)
    by_risk: dict[float, list[LifeTable]] = {}
    for risk, table in zip(risks, tables, strict=True):
        shares = LifeTable(table.time, table.events / total_weight, table.exits / total_weight)
        by_risk.setdefault(risk, []).append(shares)
    rising = [LifeTable.merged(*by_risk[risk]) for risk in sorted(by_risk)]
    concordant, whole = _concordant_pairs(rising)
    pairs = _pairs(whole, whole)
    return concordant / pairs if pairs else np.nan


def _concordant_pairs(rising: list[LifeTable]) -> tuple[float, LifeTable]:
    """The weight of those among the rows of tables that rise in risk, and the table of them all."""
    if len(rising) == 1:
        return _pairs(rising[0], rising[0]) / 2, rising[0]
    middle = len(rising) // 2
    within_low, low = _concordant_pairs(rising[:middle])
    within_high, high = _concordant_pairs(rising[middle:])
    return within_low + within_high + _pairs(high, low), low.merged(high)


def _pairs(first: LifeTable, second: LifeTable) -> float:
    """The weight of the pairs in which a row of `second` outlasts the event of a row of `first`."""
    return float(first.events @ second.survivors_at(first.time))
