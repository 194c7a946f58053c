"""Hypothesis strategies for frames and trees, and the invariants of a node table."""

from frametree.testing.invariants import check_tree
from frametree.testing.strategies import KINDS, fit_options, fits, frames, new_rows, trees

__all__ = ["KINDS", "check_tree", "fit_options", "fits", "frames", "new_rows", "trees"]
