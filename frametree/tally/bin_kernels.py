"""The compiled engine's loops over rows."""

from frametree.frames.keys import MISSING, Store, gather_keys, holds_floats, number_of
from frametree.runtime.jit import fitting, helper
from frametree.runtime.primitives import Array, add_four, mix, prefetch, unsigned
from frametree.runtime.sorting import SortSpace, sort_by_key
from frametree.tally.bins import SEGMENTS, Batch, Knots, Values
from frametree.tally.cells import Layout, Response, fill_cell

_AHEAD = 12  # rows between asking for memory and using it
_CACHED_SUMS = 50_000  # columns are tallied in groups whose bins fit the second-level cache


@fitting.kernel
def encode(
    store: Store,
    knots: Knots,
    levels: Array,
    rows: Array,
    keys: Array,
    codes: Array,
    binned: Array,
    extremes: Array,
) -> None:
    for start in range(0, len(rows), len(keys)):
        chunk = rows[start : start + len(keys)]
        for j in range(len(levels)):
            gather_keys(store, j, chunk, keys)
            if levels[j] < 0:
                _ordered_codes(knots, j, holds_floats(store, j), keys[: len(chunk)], codes)
            found, on_missing = (codes, 1 << knots.bits) if levels[j] < 0 else (keys, levels[j])
            for i in range(len(chunk)):
                code = on_missing if keys[unsigned(i)] == MISSING else found[unsigned(i)]
                binned[unsigned(chunk[unsigned(i)]), unsigned(j)] = code
            if levels[j] < 0 and knots.tied[j]:
                seen = extremes[j]
                for i in range(len(chunk)):
                    key, at = keys[unsigned(i)], unsigned(codes[unsigned(i)])
                    if key != MISSING and (key < seen[at, 0] or key > seen[at, 1]):
                        seen[at, 0], seen[at, 1] = min(seen[at, 0], key), max(seen[at, 1], key)


@helper
def _ordered_codes(knots: Knots, column: int, is_float: bool, keys: Array, codes: Array) -> None:
    at, slopes, on_knot = knots.knots[column], knots.slopes[column], knots.on_knot[column]
    per_segment = (1 << knots.bits) // SEGMENTS
    # Counting the knots below a value vectorises, which a binary search does not.
    for i in range(len(keys)):
        x, segment = number_of(keys[unsigned(i)], is_float), 0
        for k in range(1, 8):
            segment += x >= at[8 * k]
        codes[unsigned(i)] = 8 * segment
    for i in range(len(keys)):
        x, first, segment = number_of(keys[unsigned(i)], is_float), codes[unsigned(i)], 0
        for k in range(8):
            segment += x >= at[unsigned(first + k)]
        segment = max(first + segment - 1, 0)
        knot = at[unsigned(segment)]
        step = (x - knot) * slopes[unsigned(segment)]
        code = segment * per_segment + int(min(step if step > 0 else 0.0, per_segment - 1.0))
        codes[unsigned(i)] = on_knot[unsigned(segment)] if x == knot else code


@fitting.kernel
def tally_bins(
    layout: Layout,
    response: Response,
    binned: Array,
    order: Array,
    spans: Array,
    batch: Batch,
    cell: Array,
    cells: Array,
) -> None:
    columns, width = binned.shape[1], layout.width
    for i in range(len(spans)):
        rows, centre = order[spans[i, 0] : spans[i, 1]], batch.centres[i]
        starts, shifts = batch.starts[i * columns :], batch.shifts[i * columns :]
        first = 0
        while first < columns:
            end = min(first + 8, columns)
            while end < columns and (starts[end + 1] - starts[first]) * width <= _CACHED_SUMS:
                end += 1
            cells[starts[first] : starts[end]] = 0.0
            for at in range(len(rows)):
                coming = rows[unsigned(min(at + _AHEAD, len(rows) - 1))]
                prefetch(binned, coming * columns + first)
                prefetch(binned, coming * columns + end - 1)
                prefetch(response.y, coming)
                codes = binned[unsigned(rows[unsigned(at)])]
                fill_cell(layout, response, centre, rows[unsigned(at)], cell)
                for k in range(0, width, 4):
                    a, b, c, d = cell[k], cell[k + 1], cell[k + 2], cell[k + 3]
                    if k == 0 or a != 0 or b != 0 or c != 0 or d != 0:
                        for j in range(first, end):
                            place = starts[unsigned(j)] + (
                                codes[unsigned(j)] >> shifts[unsigned(j)]
                            )
                            add_four(cells, place * width + k, a, b, c, d)
            first = end


@fitting.kernel
def tally_values(
    layout: Layout,
    response: Response,
    store: Store,
    binned: Array,
    order: Array,
    spans: Array,
    batch: Batch,
    live: Array,
    first: int,
    end: int,
    wanted: Array,
    picked: Array,
    space: SortSpace,
    cell: Array,
    values: Values,
) -> None:
    columns = binned.shape[1]
    column, start, shift, cursor = wanted[0], wanted[1], wanted[2], wanted[3]
    for i in range(len(spans)):
        rows, count = order[spans[i, 0] : spans[i, 1]], 0
        for segment in range(i * columns + first, i * columns + end):
            if values.starts[segment + 1] > values.starts[segment]:
                column[count], cursor[count] = segment - i * columns, values.starts[segment]
                start[count], shift[count] = batch.starts[segment], batch.shifts[segment]
                count += 1
        for at in range(len(rows) if count else 0):
            prefetch(
                binned, rows[unsigned(min(at + 2 * _AHEAD, len(rows) - 1))] * columns + column[0]
            )
            row = rows[unsigned(at)]
            codes = binned[unsigned(row)]
            for k in range(count):
                place = cursor[unsigned(k)]
                picked[unsigned(place)] = row
                code = codes[unsigned(column[unsigned(k)])] >> shift[unsigned(k)]
                cursor[unsigned(k)] = place + live[unsigned(start[unsigned(k)] + code)]
        for k in range(count):
            segment = i * columns + column[k]
            begin = values.starts[segment]
            chosen, keys = picked[begin : cursor[k]], values.keys[begin : cursor[k]]
            gather_keys(store, column[k], chosen, keys)
            sort_by_key(keys, chosen, space)
            size = 0
            for at in range(len(chosen)):
                if at == 0 or keys[unsigned(at)] != keys[unsigned(size - 1)]:
                    keys[unsigned(size)], total = (
                        keys[unsigned(at)],
                        values.cells[unsigned(begin + size)],
                    )
                    size += 1
                    mix(total, cell, -1.0, cell)
                    fill_cell(layout, response, batch.centres[i], chosen[unsigned(at)], total)
                else:
                    total = values.cells[unsigned(begin + size - 1)]
                    fill_cell(layout, response, batch.centres[i], chosen[unsigned(at)], cell)
                    mix(total, total, 1.0, cell)
            values.sizes[segment] = size
