"""Score every cut of one column, and not just the best.

The rows' scores are summed by the column's value, in one group-by over any source. The search of
the group-by engine then gives the gain of each cut, as it would at the root of a fit.
"""

from dataclasses import replace

import numpy as np

from frametree.analysis.groups import Groups, group, missing_last, series_of
from frametree.analysis.tables import Columns
from frametree.engines.by_value import ByValue
from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.keys import column_of, keys_of
from frametree.frames.sources import Source
from frametree.prepare.chunk import read_chunk
from frametree.prepare.plan import Plan, make_block
from frametree.prepare.roles import Roles
from frametree.prepare.target import plan_target
from frametree.prepare.texts import settled_for
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL
from frametree.search.exhaustive import score_cuts
from frametree.targets.cells import N, W
from frametree.targets.kernels import losses

# Both are shares of the loss before any cut.
_SAME_GAIN = 1e-9  # missing values go low unless the high side gains this much more
_LEAST_GAIN = 1e-13  # anything less is rounding

_SIDE_NAMES = np.array(["low", "high", None], object)  # of `LOW`, `HIGH` and `NO_SIDE`, which is -1


def threshold_table(source: Source, roles: Roles, name: str) -> Columns:
    """The table that `scan_thresholds` returns, for the column `name`."""
    with_readings, notes = settled_for(source, replace(roles, features=[name]))
    roles = replace(roles, options=with_readings.options)
    plan, profile = plan_target(source, roles)
    scores = plan.target.scores

    # Squares that are summed about the middle of the target's range keep their digits.
    centre = scores.blank_centres(1)
    low, high = profile.ranges[roles.target]
    if low <= high:
        centre += low / 2 + high / 2
    groups = _scores_by_value(source, roles, plan, name, centre)
    column = groups.columns[0].in_order()
    if column.type.name == "text" and not column.ordered:
        raise DataError(
            f"Column {name!r} holds levels with no order, so it has no thresholds. Use "
            "contingency or information_gain, or convert it to numbers or ordered categories."
        )

    keys = keys_of(column)
    order = missing_last(keys).argsort(kind="stable")
    at_root = np.zeros_like(keys)
    by_value = ByValue(at_root, keys[order], np.array([s[order] for s in groups.sums.values()]))
    total = by_value.totals  # (width, 1)
    root_loss = max(losses(plan.layout, total, total)[0], 0)
    cuts = score_cuts(plan.layout, by_value).better_sides(_SAME_GAIN * root_loss)
    gain = np.where(cuts.gain > _LEAST_GAIN * root_loss, cuts.gain, 0).clip(0, root_loss)

    loss_per_impurity = total[W, 0] * scores.impurity_unit
    impurity_left = (root_loss - gain) / loss_per_impurity
    loss_name, multiple = scores.loss_column(total[N, 0])
    n_low = cuts.left[N].astype(np.int64)
    source.warn(*notes, *plan.warnings)
    return {
        "threshold": series_of(column_of(cuts.key, column)),
        loss_name: impurity_left * multiple,
        "gain": gain / loss_per_impurity,
        "n_low": n_low,
        "n_high": int(total[N, 0]) - n_low,
        "missing": _SIDE_NAMES[cuts.on_missing].tolist(),
    }


def _scores_by_value(source: Source, roles: Roles, plan: Plan, name: str, centre: Array) -> Groups:
    """The cell of each value of a column: the sums of its rows' scores about the `centre`."""

    def row_sums(frame: Frame) -> dict[str, Array]:
        block = make_block(read_chunk(frame, roles, SERIAL), plan)
        takes_part = np.zeros(frame.height, bool)
        takes_part[block.order] = True
        sums = plan.target.scores.row_sums(block.response, centre)
        return {slot: np.where(takes_part, amounts, 0) for slot, amounts in sums.items()}

    return group(source, [name], row_sums, roles.needed, roles.options.readings)
