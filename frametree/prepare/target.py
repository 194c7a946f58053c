"""Roles and a plan for a pass that reads the target, the weights and the counts, and no feature.

Such a pass serves the functions that measure a fitted tree on rows, and search for no split.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from frametree.errors import OptionError, listing
from frametree.frames.sources import Source
from frametree.nodes.routing import require_columns
from frametree.nodes.tree import Tree
from frametree.notes import Note
from frametree.options import AMOUNTS, AUXILIARY, Options
from frametree.prepare.chunk import read_chunk
from frametree.prepare.order import with_new_points
from frametree.prepare.plan import Plan, make_plan
from frametree.prepare.profile import DataProfile, profile_of
from frametree.prepare.roles import Roles, unit_columns
from frametree.runtime.workers import SERIAL


def target_roles(source: Source, target: object, options: Options, units: bool = False) -> Roles:
    """Roles with no features. With `units`, the columns of `groups` and `time` are read too."""
    named: dict[str, Any] = {
        role: source.find(name, f"`{role}` column")
        for role in (*AMOUNTS, *AUXILIARY)
        if (name := getattr(options, role)) is not None
    }
    target_name = source.find(target, "target")
    absent = [name for name in unit_columns(options) if name not in source.position]
    if units and absent:
        statement = (
            f"The data lacks {listing(absent)}, which named the tree's units, so each row counts."
        )
        source.warn(Note("columns absent", tuple(absent), statement))
    if absent or not units:
        named |= {"groups": None, "time": None}
    options = replace(options, positive=None, **named)
    return Roles(
        target=target_name,
        features=[],
        named_by_user=set(),
        nominal=set(),
        regressors=None,
        options=options,
        screen=False,
        unit_candidates=unit_columns(options),
    )


def tree_roles(
    source: Source, tree: Tree, amounts: Mapping[str, Any], units: bool = False
) -> Roles:
    """As `target_roles`, under a tree's options. `amounts` may name other weights or counts."""
    given = given_amounts(source, tree, amounts)
    options = replace(tree.model.options, task=tree.target.task, **given)
    return target_roles(source, tree.target.name, options, units)


def given_amounts(source: Source, tree: Tree, amounts: Mapping[str, Any]) -> dict[str, Any]:
    """The columns of weights and counts for these rows: those in `amounts`, or else the tree's."""
    if unknown := [name for name in amounts if name not in AMOUNTS]:
        raise OptionError(f"There is no option {unknown[0]!r} here. Give `weights` or `counts`.")
    require_columns(tree, source.names)
    given = {role: getattr(tree.model.options, role) for role in AMOUNTS} | dict(amounts)
    for role, name in given.items():
        if name is None:
            continue
        is_the_trees = role not in amounts
        if is_the_trees and name not in source.position:
            statement = (
                f"The data lacks the tree's {role} column {name!r}, so its rows count equally."
            )
            source.warn(Note("columns absent", (name,), statement))
            given[role] = None
        else:
            given[role] = source.find(name, f"`{role}` column")
    return given


def plan_target(source: Source, roles: Roles) -> tuple[Plan, DataProfile]:
    """Check the target as a fit does, in one pass, and find its classes."""
    profile = source.reduce(
        roles.needed,
        lambda frame: profile_of(read_chunk(frame, roles, SERIAL), roles),
        DataProfile.merged,
    )
    options = with_new_points(roles.options, profile)
    if options.treatment is not None and options.task == "classification":
        # An effect on many classes needs one named. Any will do, until a refit puts in the tree's.
        options = replace(options, positive=next(iter(profile.class_rows), None))
    return make_plan(profile, replace(roles, options=options)), profile
