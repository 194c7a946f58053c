"""What makes a table of nodes a tree.

A user can edit a node table, or damage it in saving. So reading.py checks each one that it opens:
its model, its shape, its branches and its figures. The first fault raises a `TreeError`.
"""

import math
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from frametree.errors import TreeError
from frametree.frames.arrow import known_zone
from frametree.frames.types import TEXT, ColumnType, parse_exact
from frametree.nodes.model import ROWS, Feature, Model
from frametree.nodes.tree import ABOVE, AT_MOST, IN, IS_MISSING, IS_PRESENT, NONE, NOT_IN, Tree
from frametree.notes import KINDS, Note
from frametree.options import AUXILIARY, NAMES, Options, make_options
from frametree.runtime.primitives import Array

_LARGEST = sys.float_info.max
_NO_OPERAND = np.array(None)
_ROUNDING = 1e-9
_OVERLAP = "the branches of node {} overlap, or leave a gap"

# The scales that each column type may have. Any other has just 0.
_SCALES = {"decimal": range(39), "datetime": (3, 6, 9), "duration": (3, 6, 9), "time": (9,)}
# The bounds of each type's stored integers. Any other has those of 64 bits.
_BOUNDS = {"integer": 2**128, "decimal": 10**38, "date": 2**31}
_LONGEST_VALUE = 100  # characters
_HUGE_EXPONENT = re.compile(r"e[-+]?\d{3}", re.IGNORECASE)
# The JSON types of each column type's labels. Any other has text.
_LABEL_TYPES: dict[str, set[type]] = {
    "boolean": {bool},
    "integer": {int},
    "float32": {int, float},
    "float64": {int, float},
    "decimal": {int, float, str},
}


def broken(fault: str) -> TreeError:
    return TreeError(
        f"The node table is not a whole tree: {fault}. Use prune or regrow to change a tree, "
        "and Parquet to save one."
    )


def require(holds: object, fault: str) -> None:
    if not holds:
        raise broken(fault)


def _require_each(holds: Any, nodes: Array, fault: str) -> None:
    """Require a condition of each of these nodes. The first that fails fills `{}` in `fault`."""
    if not holds.all():
        raise broken(fault.format(nodes[holds.argmin()]))


def _require_key(holds: object, key: str) -> None:
    require(holds, f"`{key}` in its `model` cell is wrong")


def check_model(model: Model) -> None:
    """The model cell is one that a fit could have written."""
    target = model.target
    _require_key(_are_labels(TEXT, [target.name]), "target")
    _require_key(_is_type(target.type), "target_type")
    _require_key(_are_labels(target.type, target.classes), "classes")
    for key, holds in target.soundness().items():
        _require_key(holds, key)
    for positive in (target.positive, model.options.positive):
        labels = positive if isinstance(positive, list) else [positive]
        are_classes = labels and all(label in target.classes for label in labels)
        _require_key(positive is None or are_classes, "positive")

    names = [feature.name for feature in model.features]
    _require_key(_are_labels(TEXT, names) and target.name not in names, "features")
    _require_key(all(map(_is_feature, model.features)), "features")
    _require_key(_are_labels(TEXT, target.regressors), "regressors")

    _require_key(all(map(_is_note, model.notes)), "notes")
    _require_key(model.rows in ROWS, "rows")
    _require_key(_are_labels(TEXT, model.near_ties), "near_ties")
    _require_key(set(model.near_ties) <= set(names), "near_ties")
    _require_key(model.unit_count is None or type(model.unit_count) is int, "unit_count")
    if miss := model.nearest_miss:
        _require_key(miss.column in names and miss.by_rows in (None, *names), "nearest_miss")
        _require_key(all(type(p) is float for p in (miss.p_adjusted, miss.p_alone)), "nearest_miss")
    _check_options(model.options)


def _check_options(options: Options) -> None:
    """The options are ones that a user could give, in the form that a fit resolves them to."""
    keywords = {name: getattr(options, name) for name in NAMES}
    _require_key(replace(make_options(keywords), readings=options.readings) == options, "options")
    _require_key(options.balance is None or options.balance.is_sound(), "balance")
    _require_key(all(reading.is_sound() for reading in options.readings.values()), "readings")
    _require_key(options.groups is None or isinstance(options.groups, list), "options")
    _require_key("auto" not in (options.min_leaf, options.max_leaves), "options")
    _require_key(not isinstance(options.costs, dict), "options")
    for label, _ in options.costs or ():
        _require_key(isinstance(label, str | float | int), "options")
    named = [getattr(options, role) for role in ("weights", "counts", "first", "time", *AUXILIARY)]
    for column in (*named, *(options.groups or ())):
        _require_key(column is None or _are_labels(TEXT, [column]), "options")


def _is_feature(feature: Feature) -> bool:
    kind = feature.type
    can_be_cut = kind.name not in ("text", "boolean")
    splits = ("level", "order", "threshold") if can_be_cut else ("level", "order")
    return _is_type(kind) and feature.split in splits and _are_labels(kind, feature.order)


def _is_type(kind: ColumnType) -> bool:
    if kind.zone is not None and (kind.name != "datetime" or known_zone(kind.zone) != kind.zone):
        return False
    return type(kind.scale) is int and kind.scale in _SCALES.get(kind.name, (0,))


def _is_note(note: Note) -> bool:
    texts = {note.statement, note.fix, *note.columns}
    return note.kind in KINDS and _are_labels(TEXT, texts)


def _are_labels(kind: ColumnType, labels: Collection[Any]) -> bool:
    """Whether these are distinct values of one type, as `label_of` writes them."""
    written_as = _LABEL_TYPES.get(kind.name, {str})
    if not (set(map(type, labels)) <= written_as and len(set(labels)) == len(labels)):
        return False
    if kind.is_float:
        return not any(map(math.isnan, labels))
    if kind.name == "text":
        "".join(labels).encode()  # raises where JSON has spelt what is not Unicode
        return True
    return kind.name == "boolean" or all(_is_value(kind, str(label)) for label in labels)


def _is_value(kind: ColumnType, text: str, on_step: bool = True) -> bool:
    """Whether a column of this type reaches the value. Unless `on_step`, it may be between two."""
    if len(text) > _LONGEST_VALUE or _HUGE_EXPONENT.search(text):  # too slow to expand
        return False
    stored = parse_exact(kind, text) / kind.step
    bound = _BOUNDS.get(kind.name, 2**63)
    is_whole = stored.denominator == 1
    return -bound <= stored < bound and (is_whole or not on_step)


def check_figures(tree: Tree) -> None:
    """Each figure is one that rows could give. Whether they add up is for `check_tree`."""
    nodes = np.arange(len(tree))

    def within(name: str, cells: Array, least: float, most: float, or_empty: bool = False) -> None:
        holds = ((least <= cells) & (cells <= most)) | (or_empty & np.isnan(cells))
        fault = f"`{name}` of node {{}} is {'' if or_empty else 'empty or '}out of range"
        _require_each(holds.reshape(len(tree), -1).all(axis=1), nodes, fault)

    require(tree.n[0] > 0 and tree.weight[0] > 0, "the root's `n` or `weight` is not above zero")
    within("n", tree.n, 0, np.inf)
    within("weight", tree.weight, 0, min(2 * float(tree.weight[0]), _LARGEST))
    within("effective_n", tree.effective, 0, _LARGEST, or_empty=True)
    within("prob_<class>", tree.rates, 0, 1 + _ROUNDING)
    for name in ("sd", "impurity", "p_value", "p_adjusted"):
        within(name, getattr(tree, name), 0, _LARGEST, or_empty=True)
    within("gain", tree.gain, -_LARGEST, _LARGEST, or_empty=True)
    for fault, holds in tree.target.summary.requirements(tree):
        _require_each(holds, nodes, fault)


def check_shape(tree: Tree, marked_leaf: Array) -> None:
    """Nodes are numbered depth first, and each split has at least two branches."""
    nodes = np.arange(len(tree))
    children = nodes[1:]
    parents = tree.parent[1:]
    require(tree.parent[0] == NONE and tree.depth[0] == 0, "the root has a parent, making a cycle")
    has_earlier_parent = (parents >= 0) & (parents < children)
    _require_each(has_earlier_parent, children, "node {} is in a cycle or has no parent")
    _require_each((tree.depth >= 0) & (tree.depth <= nodes), nodes, "the depth of node {} is wrong")
    is_one_deeper = tree.depth[1:] == tree.depth[parents] + 1
    is_depth_first = is_one_deeper & (parents == _latest_one_level_up(tree.depth))
    _require_each(is_depth_first, children, "the parent or depth of node {} is wrong")
    _require_each(tree.branches != 1, nodes, "node {} has a single branch")
    _require_each(tree.is_leaf == marked_leaf, nodes, "`is_leaf` of node {} is wrong")


def _latest_one_level_up(depth: Array) -> Array:
    """For each node but the root, the last node before it that is one level higher.

    In depth-first order, that is its parent.
    """
    count = len(depth)
    keys = depth * count + np.arange(count)  # these sort by depth, and then by number
    sorted_keys = np.sort(keys)
    keys_one_level_up = keys[1:] - count
    latest: Array = sorted_keys[np.searchsorted(sorted_keys, keys_one_level_up) - 1] % count
    return latest


def check_branches(tree: Tree) -> None:
    """The branches of a split test one column, and no value fits two of them."""
    children = tree.by_parent
    parents = tree.parent[children]
    eldest = children[tree.child_starts[parents]]  # each child's first sibling, or itself
    feature = tree.feature[children]
    tests_one_column = (feature >= 0) & (feature == tree.feature[eldest])
    _require_each(tests_one_column, parents, "the branches of node {} do not test one column")
    _check_cells_of_branches(tree, children)
    _require_each(_fit_their_splits(tree, children, eldest), parents, _OVERLAP)
    _check_listed_levels(tree, children)

    operator = tree.operator[children]
    for node in children[(operator == AT_MOST) & np.isnan(tree.threshold[children])].tolist():
        text = tree.operand[node]
        kind = tree.model.features[tree.feature[node]].type
        is_value = isinstance(text, str) and _is_value(kind, text, on_step=False)
        require(is_value, f"the `operand` of node {node} is not a value of its column")

    is_rest = operator == NOT_IN
    lists_siblings_levels = tree.operand[children[is_rest]] == tree.operand[eldest[is_rest]]
    _require_each(lists_siblings_levels, parents[is_rest], _OVERLAP)


def _of_column(tree: Tree, children: Array, holds: Callable[[Feature], bool]) -> Array:
    """Whether something holds of the column that each of these branches tests."""
    by_feature = np.array([holds(feature) for feature in tree.model.features], bool)
    by_branch: Array = by_feature[tree.feature[children]]
    return by_branch


def _check_cells_of_branches(tree: Tree, children: Array) -> None:
    """Each branch has a `threshold` or an `operand` only if it uses one."""
    operator = tree.operator[children]
    cut = tree.threshold[children]
    has_cut = ~np.isnan(cut)
    is_side = (operator == AT_MOST) | (operator == ABOVE)
    fault = "node {} has a `threshold`, but is no side of a cut"
    _require_each(is_side | ~has_cut, children, fault)

    is_number = _of_column(tree, children, lambda feature: feature.type.is_number)
    is_float = _of_column(tree, children, lambda feature: feature.type.is_float)
    # Only a cut at -inf parts a float column's -inf from its lowest finite value.
    is_value = (is_number & np.isfinite(cut)) | (is_float & (cut < 0))
    fault = "the `threshold` of node {} is not a value of its column"
    _require_each(is_value | ~has_cut, children, fault)

    has_operand = np.not_equal(tree.operand[children], _NO_OPERAND)
    needs_no_operand = has_cut | (operator == IS_MISSING) | (operator == IS_PRESENT)
    fault = "node {} has an `operand` that its branch does not use"
    _require_each(~(has_operand & needs_no_operand), children, fault)


def _fit_their_splits(tree: Tree, children: Array, eldest: Array) -> Array:
    """Whether each branch belongs in the sort of split that its eldest sibling opens.

    A split is a cut (`<=`, then `>`), a test of presence (`is not missing`, then `is missing`), or
    lists of levels. Missing values take one branch at most.
    """
    parents = tree.parent[children]
    operator = tree.operator[children]
    is_eldest = children == eldest
    is_one_of_two = tree.branches[parents] == 2
    is_cut_column = _of_column(tree, children, lambda feature: feature.split == "threshold")

    fits_cut = _have_the_same_cut(tree, children, eldest, among=is_one_of_two & is_cut_column)
    fits_cut &= is_eldest | (operator == ABOVE)
    fits_presence = is_one_of_two & (is_eldest | (operator == IS_MISSING))
    is_rest = is_one_of_two & ~is_eldest & (operator == NOT_IN)
    fits_lists = ~is_cut_column & ((operator == IN) | (operator == IS_MISSING) | is_rest)
    opening = tree.operator[eldest]
    fits: Array = np.select(
        [opening == AT_MOST, opening == IS_PRESENT], [fits_cut, fits_presence], fits_lists
    )

    takes_missing = tree.missing[children]
    fits &= np.bincount(parents, takes_missing, len(tree))[parents] <= 1
    tests_presence = (operator == IS_MISSING) | (operator == IS_PRESENT)
    fits &= ~tests_presence | (takes_missing == (operator == IS_MISSING))
    return fits


def _have_the_same_cut(tree: Tree, children: Array, eldest: Array, among: Array) -> Array:
    """Mark the branches, `among` some, that have a cut and share it with their eldest sibling.

    A cut that no float holds is text in `operand`, which a column of floats never needs.
    """
    cut = tree.threshold[children]
    operand = tree.operand[children]
    is_float = _of_column(tree, children, lambda feature: feature.type.is_float)
    is_text = np.isnan(cut) & np.not_equal(operand, _NO_OPERAND) & ~is_float
    is_same: Array = among & ((cut == tree.threshold[eldest]) | is_text)
    is_same[is_same] = operand[is_same] == tree.operand[eldest[is_same]]
    return is_same


def _check_listed_levels(tree: Tree, children: Array) -> None:
    """No level is listed by two branches of a split, and each is a value of its column."""
    lists = children[tree.operator[children] == IN]
    by_split: dict[int, set[object]] = {}
    for split, levels in zip(tree.parent[lists].tolist(), tree.operand[lists], strict=True):
        earlier = by_split.setdefault(split, set())
        if not (isinstance(levels, list) and levels and earlier.isdisjoint(levels)):
            raise broken(_OVERLAP.format(split))
        earlier.update(levels)

    by_feature: dict[int, set[object]] = {}
    positions = tree.split_feature[list(by_split)].tolist()
    for position, levels in zip(positions, by_split.values(), strict=True):
        by_feature.setdefault(position, set()).update(levels)
    for position, levels in by_feature.items():
        feature = tree.model.features[position]
        a_level = f"a level of {feature.name!r}"
        require(_are_labels(feature.type, levels), f"{a_level} is not of its column's type")
        is_in_order = not feature.order or levels <= set(feature.order)
        require(is_in_order, f"{a_level} is not in its `order`")
