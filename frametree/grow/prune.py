"""The ways to cut a tree back. Each takes a `Tree` and returns one.

| Function | Keeps |
|---|---|
| `by_depth` | The nodes down to a depth |
| `by_significance` | The splits that are significant, and those above them |
| `by_leaves` | The subtree of least loss with at most so many leaves |
| `by_complexity` | The subtree of least loss plus a price for each leaf, as in CART |
| `by_error` | The splits that lower the error on other rows |

A tree's nodes are numbered depth first, so a loop over them backwards visits children first.
"""

import heapq
from dataclasses import replace
from typing import Any

import numpy as np

from frametree.grow.corrections import TIGHT_CAP
from frametree.grow.joining import with_levels_joined
from frametree.nodes.tree import NONE, Tree, stop_code, tiers
from frametree.runtime.primitives import Array

ROUNDING = 1e-9  # two figures that differ by less than this share are equal
_SUMS_A_BLOCK = 2**16  # bounds the memory of `by_leaves`, where the cap is large


def with_options(tree: Tree, **limits: Any) -> Tree:
    """The tree, recording the tighter of its own limits and these."""
    options = tree.model.options
    tighter = {}
    for name, limit in limits.items():
        recorded = getattr(options, name)
        tighter[name] = limit if recorded is None else min(recorded, limit)
    return replace(tree, model=tree.model.with_target(options=replace(options, **tighter)))


def by_options(tree: Tree) -> Tree:
    """A grown tree, cut back as its options say: by significance first, and then to its cap."""
    options = tree.model.options
    max_p = options.max_p
    max_leaves = options.max_leaves
    if max_p is None:
        if max_leaves is not None:
            tree = by_leaves(tree, max_leaves)
    else:
        tree = by_significance(tree, max_p)
        # Within the cap, `by_leaves` is not run. It drops a split whose saving is only rounding,
        # and beside one wild value that is how a significant split's saving can look.
        if max_leaves is not None and tree.is_leaf.sum() > max_leaves:
            tree = by_leaves(tree, max_leaves)
            # A split may have been kept for one beneath it that is now gone.
            tree = by_significance(tree, max_p, "max_leaves")

    has_tight_cap = max_leaves is not None and max_leaves < TIGHT_CAP
    divides_levels_in_steps = max_p is not None or tree.model.has_units or has_tight_cap
    if options.categorical == "grouped" and divides_levels_in_steps:
        return with_levels_joined(tree)
    return tree


def by_depth(tree: Tree, max_depth: int) -> Tree:
    return tree.collapse(tree.depth >= max_depth, "max_depth")


def by_significance(tree: Tree, max_p: float, reason: str = "not significant") -> Tree:
    """From the bottom up: a split goes if it, and every split beneath it, has p over `max_p`.

    A forced split always stays. One that was tested as half of a pair needs a split beneath it.
    """
    p_values = np.where(np.isnan(tree.p_adjusted), tree.p_value, tree.p_adjusted)
    is_significant = p_values <= max_p * (1 + ROUNDING)
    stands_alone = (is_significant & (tree.interaction == NONE)) | tree.forced
    return tree.collapse(tree.subtree_sums(stands_alone) == 0, reason)


def by_leaves(tree: Tree, max_leaves: int) -> Tree:
    """The subtree of least loss with at most so many leaves, and the fewest on a tie.

    This is optimal pruning (Bohanec and Bratko, 1994, "Trading accuracy for simplicity in decision
    trees"), solved as a knapsack on the tree. From the bottom up, it finds each node's least loss
    for every number of leaves. From the top down, it then shares the leaves out among the children.

    A subtree's *extra* leaves are those after its first, so a node that is not split has 0.
    """
    tolerance = ROUNDING * tree.loss[0]
    most_leaves = np.full(len(tree), min(max_leaves, len(tree)))  # in each node's subtree
    for level in tiers(tree.depth)[1:]:
        parent = tree.parent[level]
        siblings = tree.branches[parent] - 1  # each needs a leaf
        most_leaves[level] = most_leaves[parent] - siblings
    root_losses, child_extra = _least_losses(tree, most_leaves, tolerance)

    is_split = np.zeros(len(tree), bool)
    fewest_that_tie = int((root_losses <= root_losses.min() + tolerance).argmax())
    stack = [(0, fewest_that_tie)]
    while stack:
        node, extra = stack.pop()
        children = tree.children(node)
        to_share = extra - (len(children) - 1)  # the split itself adds the others
        if children and to_share >= 0:
            is_split[node] = True
            for child in reversed(children):
                share = int(child_extra[child][to_share])
                stack.append((child, share))
                to_share -= share

    is_too_wide = (tree.branches > 2) & (tree.branches > most_leaves)
    reasons = np.where(
        is_too_wide, stop_code("too many branches for max_leaves"), stop_code("max_leaves")
    )
    return tree.collapse(~is_split, reasons)


def _least_losses(
    tree: Tree, most_leaves: Array, tolerance: float
) -> tuple[Array, dict[int, Array]]:
    """The tables of `by_leaves`: the root's least losses, and how each split shares its leaves.

    Entry k of the first is the least loss with at most k extra leaves. In the second, entry k for a
    child is how many it takes, if it and its earlier siblings have k extra leaves between them.
    """
    loss = tree.loss
    # After a refit, rows may stop at an inner node. Their loss stays whether or not it is split.
    children_loss = np.bincount(tree.parent[1:], loss[1:], len(tree))
    stopped_loss = loss - tree.loss_saved - children_loss
    merge_tolerance = tolerance * 1e-3  # many merges must not add up to the whole tolerance

    least_losses: dict[int, Array] = {}
    child_extra: dict[int, Array] = {}
    for node in np.flatnonzero(most_leaves > 0)[::-1].tolist():
        children = tree.children(node)
        if not children or most_leaves[node] < len(children):
            least_losses[node] = loss[node : node + 1]
            continue
        most_shared = most_leaves[node] - len(children)
        if_split = stopped_loss[node : node + 1]
        for child in children:
            if_split, child_extra[child] = _min_plus_convolution(
                if_split, least_losses[child], most_shared + 1, merge_tolerance
            )
        too_few_to_split = [loss[node]] * (len(children) - 1)
        least_losses[node] = np.concatenate([too_few_to_split, np.minimum(if_split, loss[node])])
    return least_losses[0], child_extra


def _min_plus_convolution(
    earlier: Array, child: Array, most_entries: int, tolerance: float
) -> tuple[Array, Array]:
    """For each k, the least `earlier[i] + child[j]` with i + j = k; and the j that gives it.

    Both results stop at `most_entries`. Sums within `tolerance` tie, and the smaller j then wins.
    """
    entries = min(len(earlier) + len(child) - 1, most_entries)
    if len(earlier) == 1:
        return earlier + child[:entries], np.arange(entries)
    if len(child) == 1:
        return earlier[:entries] + child, np.zeros(entries, np.int64)

    least = np.empty(entries)
    best_j = np.empty(entries, np.int64)
    most_ways = min(len(earlier), len(child))  # to make one k
    block_size = max(_SUMS_A_BLOCK // most_ways, 1)
    for start in range(0, entries, block_size):
        k = np.arange(start, min(start + block_size, entries))
        lowest_j = np.maximum(k - (len(earlier) - 1), 0)
        highest_j = np.minimum(k, len(child) - 1)
        # Shape (ways, k). A k with fewer ways repeats its last.
        j = np.minimum(lowest_j + np.arange(most_ways)[:, None], highest_j)
        sums = earlier[k - j] + child[j]
        best_j[k] = lowest_j + (sums <= sums.min(axis=0) + tolerance).argmax(axis=0)
        least[k] = earlier[k - best_j[k]] + child[best_j[k]]
    return least, best_j


def complexities(tree: Tree) -> Array:
    """The least cp at which each split is pruned, of shape (nodes,), with NaN for a leaf.

    These are the critical values of weakest-link pruning (Breiman, Friedman, Olshen and Stone,
    1984, "Classification and Regression Trees"), over the root's loss. They are found in one pass
    from the bottom up, and not by pruning again and again.

    A *link* is a set of splits that are pruned together, and its *strength* is the loss that they
    save for each leaf that they add. Each split starts as a link by itself. A link beneath it that
    is at least as strong would outlast it, but cannot, so the two merge.
    """
    root_loss = float(tree.loss[0])
    saved = tree.loss_saved.tolist()
    branches = tree.branches.tolist()
    parent = tree.parent.tolist()
    complexity = np.zeros(len(tree))
    # The links beneath each node, as a heap of (-strength, saving, leaves): the strongest first.
    links_beneath: dict[int, list[tuple[float, float, int]]] = {}
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        links = links_beneath.pop(node, [])
        saving = saved[node]
        leaves = branches[node] - 1
        while links and -links[0][0] >= saving / leaves:
            _, more_saving, more_leaves = heapq.heappop(links)
            saving += more_saving
            leaves += more_leaves
        strength = saving / leaves
        complexity[node] = strength / root_loss if root_loss else 0.0
        heapq.heappush(links, (-strength, saving, leaves))

        # Hand the links up to the parent. It is quicker to move the shorter heap into the longer.
        shorter, longer = sorted((links, links_beneath.get(parent[node], [])), key=len)
        for link in shorter:
            heapq.heappush(longer, link)
        links_beneath[parent[node]] = longer

    for level in tiers(tree.depth)[1:]:  # no split outlasts the one above it
        complexity[level] = np.minimum(complexity[level], complexity[tree.parent[level]])
    return np.where(tree.is_leaf, np.nan, np.maximum(complexity, 0))


def by_complexity(tree: Tree, cp: float) -> Tree:
    """The smallest subtree that minimises loss + cp x the root's loss x leaves."""
    return tree.collapse(complexities(tree) <= greatest_pruned_by(cp), "cp")


def greatest_pruned_by(cp: Any) -> Any:
    """The greatest complexity that a cp prunes, allowing for rounding. It may be an array."""
    return cp * (1 + ROUNDING) + 1e-15


def by_error(tree: Tree, as_leaf: Array, stopped: Array) -> Tree:
    """From the bottom up, keep a split only if it lowers the error on some held-out rows.

    This is reduced-error pruning (Quinlan, 1987, "Simplifying decision trees"). `as_leaf` is each
    node's error on all the rows that reach it, and `stopped` its error on those that end there.
    """
    as_split = stopped.astype(float)  # its children's least errors are added to this
    is_pruned = np.zeros(len(tree), bool)
    for level in reversed(tiers(tree.depth)):
        is_pruned[level] = as_leaf[level] <= as_split[level] * (1 + ROUNDING)
        is_root = level[0] == 0
        if not is_root:
            np.add.at(as_split, tree.parent[level], np.minimum(as_leaf[level], as_split[level]))
    return tree.collapse(is_pruned, "holdout")
