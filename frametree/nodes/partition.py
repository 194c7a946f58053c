"""Send rows down a split. Fitting and predicting both route through this module.

A split is a row of integers in a `SplitTable`, and it tests *keys* (`frames.keys`): integers that
sort as the values do. `partition` is the compiled form, which reorders row numbers in place so that
each branch's rows lie together. `branches_taken` and `sort_by_branch` do the same with NumPy.
"""

from typing import NamedTuple

import numpy as np

from frametree.frames.keys import HIGHEST, MISSING, Store, gather_keys, placement
from frametree.runtime.jit import helper, inlined
from frametree.runtime.primitives import Array, pick, prefetch_at, unsigned
from frametree.runtime.stretches import offsets

# The fields of a test: a row of `SplitTable.tests`.
COLUMN = 0  # the position of the column that it reads
BRANCHES = 1  # how many branches the split has
CUT = 2  # in a test without levels, keys up to this take branch 0, and the others branch 1
ON_MISSING = 3  # the branch of a missing value
ON_OTHER = 4  # the branch of a level that is not listed
FIRST_LEVEL = 5  # where its levels start in `SplitTable.levels`
END_LEVEL = 6  # and where they end

_STOPS = -1  # in place of a branch: the row stays at the node
_CHUNK = 512  # rows whose keys are read at a time
# A lookup table of level codes may have this many entries for each row, and some more.
_LOOKUP_PER_ROW = 2
_LOOKUP_SPARE = 64


class SplitTable(NamedTuple):
    """Splits as kernels read them. A branch of -1 means that the row stops at the node.

    Attributes:
        tests: Shape (splits, 7), with the fields named above.
        levels: The level codes of every test, end to end, rising within each test.
        branch: The branch of each of those levels.
    """

    tests: Array
    levels: Array
    branch: Array


def blank_tests(count: int) -> Array:
    return np.zeros((count, END_LEVEL + 1), np.int64)


def no_splits() -> SplitTable:
    return SplitTable(blank_tests(0), np.empty(0, np.int64), np.empty(0, np.int64))


def one_split(
    column: int, cut: int, on_missing: int, levels: Array | None = None, branch: Array | None = None
) -> SplitTable:
    """A table of one split in two: at a cut or, given levels and their branches, by level."""
    levels = np.array(() if levels is None else levels, np.int64)
    branch = np.array(() if branch is None else branch, np.int64)
    tests = blank_tests(1)
    tests[0, COLUMN] = column
    tests[0, BRANCHES] = 2
    tests[0, CUT] = cut
    tests[0, ON_MISSING] = on_missing
    tests[0, ON_OTHER] = _STOPS
    tests[0, END_LEVEL] = len(levels)
    return SplitTable(tests, levels, branch)


class Scratch(NamedTuple):
    """The buffers that `partition` works in, as a kernel may not allocate.

    Attributes:
        keys: One chunk's keys, and then their branches.
        rows: Row numbers that wait to be put back in their new order.
        branch: The branch of each of those rows. A split in two lists here the rows that stop.
        lookup: The branch of each level code, then of any other level, then of a missing value.
        ends: The result: where each branch's rows end, and last where the rows that stop do.
    """

    keys: Array
    rows: Array
    branch: Array
    lookup: Array
    ends: Array


def make_scratch(rows: int, branches: int) -> Scratch:
    """Buffers for splits of at most this many rows and branches."""
    return Scratch(
        keys=np.empty(_CHUNK, np.int64),
        rows=np.empty(rows + 1, np.int32),
        branch=np.empty(rows, np.int32),
        lookup=np.empty(_LOOKUP_PER_ROW * rows + _LOOKUP_SPARE, np.int32),
        ends=np.empty(branches + 1, np.int64),
    )


def branches_taken(splits: SplitTable, test: int, keys: Array) -> Array:
    """Each key's branch under one test, or one past the last branch if its row stops."""
    fields = splits.tests[test]
    listed = slice(fields[FIRST_LEVEL], fields[END_LEVEL])
    levels = splits.levels[listed]
    if len(levels):
        position = np.searchsorted(levels[:-1], keys)  # without the last, it stays within `levels`
        is_listed = levels[position] == keys
        branch = np.where(is_listed, splits.branch[listed][position], fields[ON_OTHER])
    else:
        branch = (keys > fields[CUT]).astype(np.int64)
    branch[keys == MISSING] = fields[ON_MISSING]
    return np.where(branch < 0, fields[BRANCHES], branch)


def sort_by_branch(rows: Array, branch: Array, branches: int) -> Array:
    """Reorder `rows` by their `branches_taken`. Returns the `offsets` of the branches.

    Rows that stop come last, and rows of one branch keep their order.
    """
    narrow = branch.astype(np.min_scalar_type(branches))  # NumPy sorts small types by counting
    rows[:] = rows.take(narrow.argsort(kind="stable"))
    return offsets(np.bincount(branch, minlength=branches)[:branches])


@inlined
def _branch_of_level(splits: SplitTable, first: int, end: int, on_other: int, key: int) -> int:
    """A binary search of `splits.levels[first:end]`, with no jump for the processor to guess."""
    size = end - first
    while size > 1:
        half = size >> 1
        first += pick(splits.levels[unsigned(first + half)] <= key, half, 0)
        size -= half
    return pick(splits.levels[unsigned(first)] == key, splits.branch[unsigned(first)], on_other)


@helper
def partition(
    store: Store, splits: SplitTable, test: int, rows: Array, scratch: Scratch
) -> tuple[int, int]:
    """Reorder `rows` by their branch under one test, and set `scratch.ends`.

    Rows that stop come last, and rows of one branch keep their order. For each chunk of rows, step
    1 turns keys into branches and step 2 sets the rows aside. Step 3 puts them back: a stable
    partition for two branches, and a counting sort for more.

    Returns:
        For a test by a cut, the greatest key on its low side and the least on its high side.
    """
    fields = splits.tests[test]
    branches = fields[BRANCHES]
    cut = fields[CUT]
    on_missing = fields[ON_MISSING]
    on_other = fields[ON_OTHER]
    first_level, end_level = fields[FIRST_LEVEL], fields[END_LEVEL]
    keys = scratch.keys
    waiting = scratch.rows
    lookup = scratch.lookup
    ends = scratch.ends

    # Where the rows outnumber the level codes, a table of every code beats a search.
    has_levels = first_level < end_level
    code_count = HIGHEST
    if has_levels and splits.levels[first_level] >= 0:
        code_count = splits.levels[end_level - 1] + 1
    lookup_size = _LOOKUP_PER_ROW * len(rows) + _LOOKUP_SPARE
    uses_lookup = code_count < lookup_size - 1  # two more entries follow the codes
    if uses_lookup:
        for code in range(code_count + 1):
            lookup[unsigned(code)] = on_other
        lookup[code_count + 1] = on_missing
        for i in range(first_level, end_level):
            lookup[unsigned(splits.levels[unsigned(i)])] = splits.branch[unsigned(i)]

    low, high = MISSING, HIGHEST
    left_count, right_count = 0, 0
    stopped_count = 0
    for branch in range(branches + 1):
        ends[branch] = 0
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]

        # 1. Read the keys, and overwrite each with its branch.
        gather_keys(store, fields[COLUMN], chunk, keys)
        if not has_levels:
            for i in range(len(chunk)):
                key = keys[unsigned(i)]
                low = max(low, MISSING if key > cut else key)
                high = min(high, key if key > cut else HIGHEST)
                keys[unsigned(i)] = on_missing if key == MISSING else int(key > cut)
        elif uses_lookup:
            for i in range(len(chunk)):
                key = keys[unsigned(i)]
                is_code = (key >= 0) & (key < code_count)
                other_or_missing = code_count + (key == MISSING)
                keys[unsigned(i)] = lookup[unsigned(pick(is_code, key, other_or_missing))]
        else:
            for i in range(len(chunk)):
                key = keys[unsigned(i)]
                if_present = _branch_of_level(splits, first_level, end_level, on_other, key)
                keys[unsigned(i)] = pick(key == MISSING, on_missing, if_present)

        # 2. Set the rows aside, while the next chunk's values are fetched into the cache.
        next_rows = rows[min(start + _CHUNK, len(rows) - len(chunk)) :]
        address, value_size = placement(store, fields[COLUMN], next_rows[0])
        if branches == 2:  # the left rows move up in place, and only the right ones wait
            for i in range(len(chunk)):
                prefetch_at(address + value_size * int(next_rows[unsigned(i)]))
                branch = keys[unsigned(i)]
                row = chunk[unsigned(i)]
                if branch < 0:
                    scratch.branch[stopped_count] = row
                    stopped_count += 1
                    continue
                # Writing to both sides, and counting on one, avoids a jump that is hard to guess.
                rows[unsigned(left_count)] = row
                waiting[unsigned(right_count)] = row
                left_count = left_count + 1 - branch
                right_count = right_count + branch
        else:  # every row waits, and `ends` counts the rows of each branch
            for i in range(len(chunk)):
                prefetch_at(address + value_size * int(next_rows[unsigned(i)]))
                branch = pick(keys[unsigned(i)] < 0, branches, keys[unsigned(i)])
                scratch.branch[unsigned(start + i)] = branch
                waiting[unsigned(start + i)] = chunk[unsigned(i)]
                ends[unsigned(branch)] += 1

    # 3. Put the rows back.
    if branches == 2:
        for i in range(right_count):
            rows[unsigned(left_count + i)] = waiting[unsigned(i)]
        for i in range(stopped_count):
            rows[left_count + right_count + i] = scratch.branch[i]
        ends[0] = left_count
        ends[1] = left_count + right_count
        ends[2] = len(rows)
        return low, high
    # Each count becomes its branch's start, which moves on with each row until it is the end.
    branch_start = 0
    for branch in range(branches + 1):
        row_count = ends[branch]
        ends[branch] = branch_start
        branch_start += row_count
    for i in range(len(rows)):
        row_branch = unsigned(scratch.branch[unsigned(i)])
        rows[unsigned(ends[row_branch])] = waiting[unsigned(i)]
        ends[row_branch] += 1
    return low, high
