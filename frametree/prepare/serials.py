"""Columns that number the rows. Their names give them away, as row order must not matter."""

import re
from typing import NamedTuple

import numpy as np

from frametree.prepare.chunk import Chunk
from frametree.prepare.roles import IDENTIFIER, Roles
from frametree.prepare.sample import Least, hashed
from frametree.prepare.texts import FEW_LEVELS, is_like_an_identifier
from frametree.targets.seen import Range

_SAMPLED = 4096
_SURELY = re.compile(
    r"\s*|unnamed: \d+(\.\d+)?|__index_level_0__"
    r"|(row|record)[\W_]?(id|n[or]|num|number|names?|index)?",
    re.IGNORECASE,
)
# These can name a quantity too, so their values must run without many gaps.
_PERHAPS = re.compile(
    r"(?i:(^|[\W_])(s[lr]?)?(n[or°º]|num|number)\.?$|id$|^(#|id[\W_].*|index|idx|serial|seq|obs|case"
    r"|instant|column0+|_c0|level_0|\.\.\.1)$)|[a-z](No|Num|Number)$|^X$"
)


class Serials(NamedTuple):
    """A column's range, and all the rows of some of its values. Those of chunks add up."""

    some: Least
    range: Range
    rows: float

    @staticmethod
    def in_chunk(chunk: Chunk, roles: Roles) -> dict[str, "Serials"]:
        found = {}
        for name in filter(chunk.columns.__contains__, roles.features if roles.screen else ()):
            column = chunk.feature(name)
            is_named = _is_surely_named(name) or _PERHAPS.search(name.strip())
            if is_named and column.type.is_number and column.labels is None:
                x = chunk.kept(column.to_floats())
                counts = chunk.n
                x, counts = x[np.isfinite(x)], counts[np.isfinite(x)]
                some = Least.of(hashed(x), [x, counts], np.uint64(2**64 - 1), _SAMPLED)
                found[name] = Serials(some, Range.of(x), float(counts.sum()))
        return found

    def merged(self, other: "Serials") -> "Serials":
        both = self.some.merged(other.some), self.range.merged(other.range)
        return Serials(*both, self.rows + other.rows)

    def number_the_rows(self, name: str) -> bool:
        values, counts = self.some.values
        distinct = len(np.unique(values))
        if (values % 1).any() or distinct <= FEW_LEVELS:
            return False
        if _is_surely_named(name):
            return is_like_an_identifier(distinct, counts.sum())
        return bool(distinct == counts.sum() and self.range.high - self.range.low < 2 * self.rows)


def _is_surely_named(name: str) -> bool:
    return bool(_SURELY.fullmatch(name) or IDENTIFIER.search(name.strip()))
