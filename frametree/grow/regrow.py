"""Give a tree a new subtree.

The node is first made a leaf of the *outer* tree. A tree of its own is grown on that leaf's rows,
and grafted in. Every figure of the whole is then counted again from the data.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from frametree.errors import OptionError, listing
from frametree.frames.sources import Source
from frametree.grow import prune
from frametree.grow.assemble import assemble
from frametree.grow.completing import completed
from frametree.grow.descent import look_ahead_at, options_of, rows_at
from frametree.grow.forcing import forced_split, with_branches
from frametree.grow.loop import Start, grow
from frametree.grow.monotone import UNLIMITED, safe_limits
from frametree.grow.monotone_checks import best_within_rules, broken_columns
from frametree.grow.recount import branches_only, recount
from frametree.nodes.model import Feature
from frametree.nodes.paths import possible_orders
from frametree.nodes.routing import used_features
from frametree.nodes.tree import ARRAYS, IN, NONE, STOP_REASONS, Tree
from frametree.options import Options
from frametree.prepare.sizes import most_leaves
from frametree.prepare.target import target_roles

# The arrays of a `Tree` that describe the branch into a node, and not the node itself.
_BRANCH_ARRAYS = ("parent", "feature", "operator", "threshold", "operand", "missing")
_WHY_NOT = {
    "pure": "it already predicts its rows exactly. Choose another node.",
    "too few rows": "it has too few rows for two branches. Lower min_leaf.",
    "no split": "no split leaves min_leaf rows in each branch and keeps to `monotone`. Lower "
    "min_leaf, or force another.",
    "min_improvement": "no split lowers the loss by min_improvement. Lower it.",
}


def regrown(
    source: Source, fitted: Tree, node: int, feature: Any, at: Any, options: dict[str, Any]
) -> Tree:
    """The tree grown anew from `node`, under its own options but for these.

    `feature` forces the column of the node's split, and `at` where that column is split.
    """
    fitted = fitted.reporting_on(options.pop("positive", None))
    is_root = node == 0
    fitted_first = fitted.model.options.first
    first = options.pop("first", fitted_first if is_root else None)
    if feature is None and at is not None:
        raise OptionError("`at` says where to split a column. Name the column with `feature`.")
    forced = first if feature is None else feature
    asked = options_of(fitted, options)
    asked = replace(asked, max_leaves=most_leaves(asked))
    if forced is not None:
        asked = _forcing(source, asked, forced)
    outer = fitted.collapse(np.arange(len(fitted)) == node, "pruned by hand")

    def attempt(is_limited: bool) -> Tree:
        subtree = _grown_at(source, outer, node, asked, at, is_limited)
        whole = _grafted(outer, node, subtree)
        recorded = replace(
            subtree.model.options,
            first=asked.first if is_root else fitted_first,
            task=subtree.target.task,
            **_limits_that_fit(asked, whole),
        )
        roles = target_roles(source, outer.target.name, recorded, units=True)
        return recount(source.silenced(), whole, roles, subtree.target.regressors)

    tree = best_within_rules(attempt, node)
    if broken := broken_columns(tree):
        raise OptionError(
            f"The regrown tree would not be monotone in {listing(broken)}. Force another split, "
            "regrow from a higher node, or pass `monotone` without that column."
        )
    return tree


def _forcing(source: Source, options: Options, column: object) -> Options:
    """The options with this column as `first`, and so among the features."""
    name = source.find(column, "feature")
    if options.features is not None:
        options = replace(options, features=[*source.select(options.features, "feature"), name])
    return replace(options, first=name)


def _limits_that_fit(options: Options, tree: Tree) -> dict[str, Any]:
    """`max_depth` and `max_leaves`, raised where the tree is larger than they allow."""
    max_depth = options.max_depth
    if max_depth is not None:
        max_depth = max(max_depth, int(tree.depth.max()))
    max_leaves = options.max_leaves
    if max_leaves is not None:
        max_leaves = max(max_leaves, int(tree.is_leaf.sum()))
    return {"max_depth": max_depth, "max_leaves": max_leaves}


def _options_for_subtree(options: Options, outer: Tree, node: int) -> Options:
    """The options with the leaves that the outer tree can spare, and depth for a forced split."""
    if options.max_depth is not None:
        depth = int(outer.depth[node])
        least_depth = depth if options.first is None else depth + 1
        options = replace(options, max_depth=max(options.max_depth, least_depth))
    if options.max_leaves is not None:
        other_leaves = int(outer.is_leaf.sum()) - 1
        options = replace(options, max_leaves=max(options.max_leaves - other_leaves, 1))
    return options


def _grown_at(
    source: Source, outer: Tree, node: int, options: Options, at: Any, is_limited: bool
) -> Tree:
    """A new subtree for a leaf, pruned, as a tree of its own.

    If `is_limited`, it keeps within the limits that `monotone` and the outer tree set that leaf.
    """
    options = _options_for_subtree(options, outer, node)
    depth = int(outer.depth[node])
    is_forced = options.first is not None
    with rows_at(source, outer, node, options) as (rows, plan, number):
        limits = UNLIMITED
        if is_limited:
            under_new_rules = outer.model.with_target(options=plan.model.options)
            limits = safe_limits(replace(outer, model=under_new_rules))[[node]]
        start = Start(depth, look_ahead=look_ahead_at(outer, node), node=number, limits=limits)
        if is_forced:
            start = start._replace(first=plan.position_of(options.first))
        if at is not None:
            branches, split = forced_split(rows, plan, number, start.first, at)
            start = start._replace(split=split)
        grown = grow(rows, plan, start)
        subtree = assemble(grown._replace(depth=grown.depth - depth), plan, forced=is_forced)
        prunes_by_plain_tests = options.max_p is not None and not options.adjust
        if prunes_by_plain_tests or at is not None:  # the user's own split keeps its plain test
            subtree = completed(subtree, rows, plan, grown)

    if is_forced and len(subtree) == 1:
        why_not = _WHY_NOT[STOP_REASONS[subtree.stop[0]]]
        raise OptionError(f"{options.first!r} cannot split node {node}: {why_not}")
    if at is not None:
        subtree = with_branches(subtree, branches)
    pruned = prune.by_options(subtree)
    if is_forced and len(pruned) == 1:  # a forced split stays, even past `max_leaves`
        return subtree.collapse(subtree.depth > 0, "max_leaves")
    return pruned


def _grafted(outer: Tree, node: int, subtree: Tree) -> Tree:
    """The branches of a tree whose leaf `node` is replaced by another tree."""
    features = _joint_features(outer, subtree)
    model_of_root = subtree.model if node == 0 else outer.model
    model = replace(
        outer.model,
        features=features,
        near_ties=model_of_root.near_ties,
        nearest_miss=model_of_root.nearest_miss,
    )
    outer = _renumbered(outer, features)
    subtree = _renumbered(subtree, features)

    # Depth first, the subtree's nodes take the place of `node`, and the later nodes move along.
    added = len(subtree) - 1
    outer.parent = np.where(outer.parent > node, outer.parent + added, outer.parent)
    subtree.parent = subtree.parent + node
    subtree.depth = subtree.depth + outer.depth[node]
    arrays: dict[str, Any] = {}
    for name in ARRAYS:
        around = getattr(outer, name)
        arrays[name] = np.concatenate([around[:node], getattr(subtree, name), around[node + 1 :]])
        if name in _BRANCH_ARRAYS:
            arrays[name][node] = around[node]
    whole = replace(outer, model=model, **arrays)

    # A subtree that grew apart lists ordered levels that the splits above it rule out.
    ordered_splits = [
        int(subtree.parent[child])
        for child in np.flatnonzero(subtree.operator == IN).tolist()
        if features[subtree.feature[child]].order
    ]
    for split, levels in possible_orders(whole, ordered_splits):
        possible = set(levels)
        for child in whole.children(split):
            whole.operand[child] = [level for level in whole.operand[child] if level in possible]
    return whole


def _renumbered(tree: Tree, features: tuple[Feature, ...]) -> Tree:
    """A copy of the tree's branches, which refer to columns by their positions in `features`."""
    position = {feature.name: j for j, feature in enumerate(features)}
    moved_to = [position[feature.name] for feature in tree.model.features]
    lookup = np.array([*moved_to, NONE])  # `NONE` is -1, and so finds itself
    tree = replace(
        tree,
        model=replace(tree.model, features=features),
        feature=lookup[tree.feature],
        interaction=lookup[tree.interaction],
    )
    return branches_only(tree)


def _joint_features(outer: Tree, subtree: Tree) -> tuple[Feature, ...]:
    """The features of both trees. One that the outer tree splits stays as that tree has it."""
    if len(outer) == 1:
        return subtree.model.features
    features = {feature.name: feature for feature in outer.model.features}
    in_use = {outer.model.features[j].name for j in used_features(outer)}
    for feature in subtree.model.features:
        if feature.name not in in_use:
            features[feature.name] = feature
        elif features[feature.name].split != feature.split:
            raise OptionError(
                f"Column {feature.name!r} is split by {features[feature.name].split} elsewhere in "
                f"the tree, so it cannot be split by {feature.split} here. Regrow from node 0."
            )
        elif not feature.is_indicator:
            features[feature.name] = replace(features[feature.name], is_indicator=False)
    return tuple(features.values())
