"""The group-by that a summary may take of a finished tree's rows, for figures that no cell gives.

A quantile or a survival curve needs a node's rows by value. The summary says what *lines* each row
makes, and the engine adds up the lines of each node and value, wherever the rows lie.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from frametree.runtime.primitives import Array
from frametree.targets.cells import Response


class Lines(NamedTuple):
    """Amounts by node and value. Every array has shape (lines,).

    Attributes:
        node: A position in the tree, or any other whole number by which a summary groups its rows.
        value: Whole numbers, or 64-bit floats that are not NaN.
        amounts: What is added up, by name.
    """

    node: Array
    value: Array
    amounts: dict[str, Array]

    def take(self, lines: Array | slice) -> "Lines":
        amounts = {name: amount[lines] for name, amount in self.amounts.items()}
        return Lines(self.node[lines], self.value[lines], amounts)


# Makes lines of some rows, given the position of each row's leaf. A row may make any number of
# them. Spark pickles the function, and runs it on its executors.
LinesOf = Callable[[Response, Array], Lines]


class GroupBy(Protocol):
    """One pass over the rows of a tree's leaves. Their weights are on the scale of its `weight`."""

    def __call__(self, lines_of: LinesOf) -> Lines:
        """A line for each leaf and value that occur, sorted by both.

        The result is held in memory, so values that may all differ should be binned, or filtered by
        an earlier pass.
        """
