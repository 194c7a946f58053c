"""What a look at a column's texts can find, and how sure it must be."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from frametree.frames.text import Reading, is_placeholder
from frametree.runtime.primitives import Array

MANY = 20  # distinct values: more are hardly a list of levels
_GLANCED_AT = 40
_STRAY_SHARE = 0.02


class Finding(NamedTuple):
    """A column's reading, with an example as its `note`; or no reading, and why not.

    Attributes:
        caveat: What the reading had to assume, and how to undo that.
        is_unusable: The text would mislead as levels too.
    """

    reading: Reading | None
    note: str
    caveat: str = ""
    is_unusable: bool = False


@dataclass
class Texts:
    """The distinct cells of a column, and the rows of each."""

    name: str
    counts: Mapping[str, float]

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.counts)

    @cached_property
    def filled(self) -> list[str]:
        return [text for text in self._sorted if not is_placeholder(text)]

    @cached_property
    def array(self) -> Any:
        return pa.array(self.filled, pa.large_string())

    @cached_property
    def rows(self) -> Array:
        return np.array([self.counts[text] for text in self.filled])

    @cached_property
    def _glance(self) -> list[str]:
        some = self._sorted[:: len(self.counts) // _GLANCED_AT + 1]
        return [text for text in some if not is_placeholder(text)]

    def look_like(self, pattern: re.Pattern[str]) -> bool:
        """A quick test that spares most columns a closer look."""
        found = sum(bool(pattern.search(text)) for text in self._glance)
        return found > 0 and 2 * found >= len(self._glance)

    def where(self, chosen: Array) -> list[str]:
        return [self.filled[i] for i in np.flatnonzero(chosen).tolist()]

    def are_read(self, read: Array) -> bool:
        """Whether the cells that are not `read` are slips, or a word or two for no value."""
        good, strays, rows = read.sum(), (~read).sum(), self.rows.sum()
        if good > MANY and strays <= 2:
            return True
        are_rare = self.rows[~read].sum() <= max(_STRAY_SHARE * rows, rows >= MANY)
        return bool(good >= 2 and are_rare and strays <= max(5, _STRAY_SHARE * good))


def odd_spaces(texts: Iterable[str]) -> list[str]:
    """Tabs, no-break spaces and the like, of those in the texts."""
    return sorted(
        c for c in set("".join(texts)) if c != " " and (c.isspace() or c in "\u200b\ufeff")
    )


def conversion(name: str, in_pandas: str, in_polars: str) -> str:
    """Code to paste, from two templates in which `@` is the column."""
    in_pandas = in_pandas.replace("@", f"data[{name!r}].astype(str).str")
    in_polars = in_polars.replace("@", f"pl.col({name!r}).str")
    return (
        f"`data[{name!r}] = {in_pandas}` (pandas) or "
        f"`data = data.with_columns({in_polars})` (Polars)"
    )
