"""Settle the option `order`: which of a target's classes lie along a scale, lowest first."""

import math
from dataclasses import replace

from frametree.errors import OptionError, listing
from frametree.frames.text import Levels
from frametree.frames.types import TEXT, Label, number_text
from frametree.options import Options
from frametree.prepare.profile import DataProfile
from frametree.prepare.recognise.scales import scale_among
from frametree.prepare.roles import Roles
from frametree.targets.kinds import auxiliary_role
from frametree.targets.target import label_named

_MOST_POINTS = 12  # of a declared order; of more, those that no row has are forgotten


def with_order(roles: Roles, profile: DataProfile) -> Options:
    """The options with `order` as a list of labels, or None."""
    options = roles.options
    if options.order is None:
        return options
    if options.order != "auto":
        return replace(options, order=_as_labels(roles, profile))
    is_classified = profile.target.labels is not None and options.task != "regression"
    if not is_classified or auxiliary_role(options) or roles.target in roles.nominal:
        return replace(options, order=None)
    order = scale_among(profile.class_rows, profile.target.declared_order)
    if order is not None and len(order) > _MOST_POINTS:
        order = [label for label in order if label in profile.class_rows]
    return replace(options, order=order)


def with_new_points(options: Options, profile: DataProfile) -> Options:
    """A tree's options for other rows, whose answers may include more points of its scale."""
    if not isinstance(options.order, list):
        return options
    longer = scale_among(dict.fromkeys([*options.order, *profile.class_rows], 1)) or []
    old_points = [label for label in longer if label in options.order]
    for order, points in ((longer, old_points), (longer[::-1], old_points[::-1])):
        if points == options.order:
            return replace(options, order=order)
    return options


def _as_labels(roles: Roles, profile: DataProfile) -> list[Label]:
    """The listed points, each as the rows have it. A scale may have points that no row has."""
    classes = list(profile.target.labels or ())
    spelling = Levels(levels=tuple(label for label in classes if isinstance(label, str)))
    points = []
    for point in roles.options.order:
        label = label_named(profile.target.type, classes, point)
        if label is None and isinstance(point, str):
            (label,) = spelling.spelt([point])
        if label is None and isinstance(point, int | float) and math.isfinite(point):
            typed = number_text(point)  # one "Don't know" makes a column of numbers text
            label = typed if profile.target.type == TEXT else point
        if label is not None:
            points.append(label)
    is_a_fit = bool(roles.features)  # other rows with none of a tree's classes get another message
    if is_a_fit and classes and not set(points) & set(classes):
        raise OptionError(
            f"`order` lists no class of {roles.target!r}. Choose from {listing(classes, 12)}."
        )
    return list(dict.fromkeys(points))
