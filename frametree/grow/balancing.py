"""Find what predicts the arm of a treatment, so that an effect compares like rows with like.

Rows get overlap weights, which for two arms are their chance of the arm that they are not in.
prepare/propensity.py estimates the chances, by a logistic regression.

This module chooses that regression's terms, in a way that is this project's own. A tree for the arm
finds the columns, their sharp cuts and their interactions. The regression turns those into weights.
Another tree then looks at the weighted rows for what is left, until one finds nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from frametree.engines.opening import open_rows
from frametree.errors import OptionError, listing
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.frames.streams import keep_stream
from frametree.grow import prune
from frametree.grow.assemble import assemble
from frametree.grow.descent import options_of
from frametree.grow.loop import Start, grow
from frametree.nodes.tree import Tree
from frametree.notes import Note
from frametree.options import RUNNING, Options, make_options
from frametree.prepare.chunk import read_chunk
from frametree.prepare.propensity import Arms, Propensity, arms_of, terms_of
from frametree.prepare.roles import Roles, resolve_roles, unit_columns
from frametree.prepare.sample import row_hashes
from frametree.prepare.target import target_roles, tree_roles
from frametree.prepare.texts import settled_for
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL
from frametree.targets.balance import Balance, balance_of

_MOST_TREES = 5
_MOST_MIXED = 0.1  # the share of units with a second arm, if the units were treated whole
_MOST_UNMATCHED_IN_PERIODS = 0.25  # a share of the rows
_SAVED_DECIMALS = 9  # columns that save the same loss to so many places tie


def with_balance(source: Source, target: object, options: Options) -> Options:
    """The options, with the weights that balance the arms of these rows, if they need any."""
    if options.treatment is None or options.balance is None:
        return replace(options, balance=None)
    asked = _asked(source, target, options)
    if absent := [name for name in asked.columns if name not in source.position]:
        statement = f"The data lacks {listing(absent)}, on which the tree's arms were balanced."
        source.warn(Note("columns absent", tuple(absent), statement, "Add it."))
    keep_stream(source)
    search = _ArmSearch.of(source, target, options, asked)
    return replace(options, balance=search.balanced(asked.columns))


def balanced_roles(
    source: Source, tree: Tree, amounts: Mapping[str, Any], units: bool = False
) -> Roles:
    """The roles that `tree_roles` gives, with the arms of these rows balanced."""
    roles = tree_roles(source, tree, amounts, units)
    return replace(roles, options=with_balance(source, roles.target, roles.options))


def warn_of_unmatched(source: Source, options: Options) -> None:
    """Warn of rows that balancing left out. A tree's views say so, but a table cannot."""
    if (balance := balance_of(options)).unmatched:
        source.warn(Note("balance", balance.columns, " ".join(balance.sentences())))


def balanced_options(source: Source, tree: Tree, changes: Mapping[str, Any]) -> Options:
    """The options that `options_of` gives, with the arms of these rows balanced."""
    return with_balance(source, tree.target.name, options_of(tree, changes))


def notes_on_later_columns(source: Source, target: object, options: Options) -> list[Note]:
    """Name the columns that differ by arm and stand after the treatment, as outcomes tend to.

    No figure tells an outcome from a column that was known beforehand, so only the user can say.
    """
    treatment_position = source.position[options.treatment]
    later = set(source.names[treatment_position:]) - set(unit_columns(options))
    notes = []
    if balanced := [name for name in balance_of(options).columns if name in later]:
        statement = f"Balancing takes {listing(balanced)} to be known before the treatment."
        fix = "A column that the treatment may change belongs in `exclude`."
        notes.append(Note("balance", tuple(balanced), statement, fix))
    if unbalanced := _omitted_that_differ(source, target, options):
        statement = f"The arms are not balanced on {listing(unbalanced)}, in which they differ."
        fix = "A column that was known before the treatment belongs in `balance`."
        notes.append(Note("balance", tuple(unbalanced), statement, fix))
    return notes


def _omitted_that_differ(source: Source, target: object, options: Options) -> list[str]:
    """The columns that balancing did not look at, and in which the balanced arms still differ."""
    balance = balance_of(options)
    omitted = _omitted(source, resolve_roles(source, target, options, screen=False))
    later = tuple(name for name in omitted if name not in balance.candidates)
    if not later:
        return []
    search = _ArmSearch.of(source, target, options, Balance(later, groups=balance.groups))
    return _split_columns(search.first_tree(balance))


def _asked(source: Source, target: object, options: Options) -> Balance:
    """Resolve the option `balance` to candidates, and the `columns` to balance on in any case."""
    if isinstance(options.balance, Balance):
        return options.balance
    roles = resolve_roles(source, target, options, screen=False)
    is_guessed = options.groups is None or str(options.groups) == "auto"
    groups = options.groups if is_guessed else tuple(source.select(options.groups, "`groups`"))
    nominal = tuple(sorted(roles.nominal))
    if str(options.balance) != "auto":
        listed = tuple(source.select(options.balance, "`balance` column"))
        if reserved := [name for name in listed if name in _reserved(roles)]:
            raise OptionError(f"{listing(reserved)} has another role. Leave it out of `balance`.")
        return Balance(listed, nominal, groups, columns=listed)
    # Balancing on another outcome would hide the effect. Files put those after the treatment.
    before_treatment = source.names[: source.position[roles.options.treatment]]
    earlier = set(_omitted(source, roles)).intersection(before_treatment)
    wanted = {*roles.features, *earlier, *unit_columns(roles.options)} - _reserved(roles)
    return Balance(tuple(name for name in source.names if name in wanted), nominal, groups)


def _reserved(roles: Roles) -> set[str]:
    """The columns that have another role, and so are never balanced on."""
    options = roles.options
    return {roles.target, options.treatment, options.weights, options.counts}


def _omitted(source: Source, roles: Roles) -> list[str]:
    """The columns that `features` omits, and that `exclude` does not name."""
    excluded = source.select(roles.options.exclude, "excluded column")
    accounted_for = {*roles.features, *excluded, *_reserved(roles)}
    return [name for name in source.names if name not in accounted_for]


def _split_columns(tree: Tree) -> list[str]:
    """The columns that a tree splits, in falling order of the loss that their splits save."""
    is_split = ~tree.is_leaf
    positions = tree.split_feature[is_split]
    saved = np.bincount(positions, tree.loss_saved[is_split]).round(_SAVED_DECIMALS)
    in_order = sorted(set(positions.tolist()), key=lambda j: (-saved[j], j))
    return [tree.model.features[j].name for j in in_order]


@dataclass
class _ArmSearch:
    """Trees for the arm, on the rows that `roles` lets take part.

    Attributes:
        candidates: Those of `asked` that these rows have, less any that restate the arm.
        units: The columns that name the units that were treated whole, if there are any.
    """

    source: Source
    roles: Roles
    asked: Balance
    candidates: list[str]
    units: list[str] | None = None

    @staticmethod
    def of(source: Source, target: object, options: Options, asked: Balance) -> "_ArmSearch":
        source = source.silenced()  # the pass that uses the balance will warn of these rows
        roles = target_roles(source, target, replace(options, balance=None))
        is_unread = not isinstance(options.balance, Balance)  # a tree's readings are settled
        if is_unread and roles.target not in source.select(options.nominal, "nominal column"):
            roles, _ = settled_for(source, roles)  # reading text may leave rows with no target
        present = set(source.names) - _reserved(roles)
        return _ArmSearch(
            source, roles, asked, [name for name in asked.candidates if name in present]
        )

    @cached_property
    def arms(self) -> Arms | None:
        return arms_of(self.source, self.roles)

    def balanced(self, required: Sequence[str]) -> Balance:
        """Balance on the `required` columns, and on any others that predict the arm here.

        A column that gives the arm away leaves no like rows to compare. It is set aside as
        *restating* the arm, and the search starts again without it.
        """
        unweighted = replace(self.asked, columns=(), restating=(), unmatched=0, weigh=None)
        arms = self.arms
        arms_are_periods = False
        while arms is not None and self.candidates:
            propensity = self._propensity(Propensity(self.roles, arms), required)
            if not propensity.columns:
                break
            # Two periods share the month in which one ends, but no rows of it are alike in time.
            leaves_many_out = propensity.unmatched > _MOST_UNMATCHED_IN_PERIODS * arms.rows
            is_coarser_time = arms_are_periods and leaves_many_out
            if propensity.has_overlap and not is_coarser_time:
                return _weighted_by(unweighted, propensity)
            strongest = propensity.columns[0].feature
            arms_are_periods |= strongest.type.name in ("date", "datetime")
            self.candidates.remove(strongest.name)
            unweighted = replace(unweighted, restating=(*unweighted.restating, strongest.name))
        return unweighted

    def first_tree(self, balance: Balance) -> Tree:
        """A tree for the arm, whose tests count units if those were treated whole."""
        tree = self._tree(balance)
        if len(tree) > 1 and self.units is None and (units := self._treated_units()):
            self.units = units
            self.candidates = [name for name in self.candidates if [name] != units]
            return self._tree(balance) if self.candidates else prune.by_depth(tree, 0)
        return tree

    def _propensity(self, propensity: Propensity, required: Sequence[str]) -> Propensity:
        """Add trees to a blank propensity model, until the weighted arms no longer differ.

        It stops early if the arms cease to overlap.
        """
        tree = self.first_tree(Balance(()))
        features = {feature.name: feature for feature in tree.model.features}

        def refitted(trees: tuple[Tree, ...], names: Sequence[str]) -> Propensity:
            columns = tuple(
                terms_of(self.source, self.roles, propensity.arms, features[name], trees)
                for name in dict.fromkeys([*propensity.names, *names])
            )
            return replace(propensity, trees=trees, columns=columns).fitted(self.source)

        while len(tree) > 1 and len(propensity.trees) < _MOST_TREES:
            features |= {feature.name: feature for feature in tree.model.features}
            propensity = refitted((*propensity.trees, tree), _split_columns(tree))
            if not propensity.has_overlap:
                return propensity
            tree = self._tree(_weighted_by(self.asked, propensity))
        # A small set of new rows may not show what the tree's own rows did.
        usable = features.keys() & self.candidates
        unseen = [name for name in required if name in usable and name not in propensity.names]
        return refitted(propensity.trees, unseen) if unseen else propensity

    def _tree(self, balance: Balance, **changes: Any) -> Tree:
        """The default tree for the arm, on the rows that have a target, under this balance."""
        roles = self.roles
        options = roles.options
        # Unlike `features`, `exclude` leaves identifiers to be screened out.
        keywords = {
            "exclude": [name for name in self.source.names if name not in self.candidates],
            "nominal": [options.treatment, *(set(self.asked.nominal) & set(self.candidates))],
            "task": "classification",
            "groups": self.units,
            "time": None,
            **{name: getattr(options, name) for name in ("weights", "counts", *RUNNING)},
        }

        def weigh(frame: Frame) -> Array:
            has_target = np.zeros(frame.height)
            has_target[read_chunk(frame, roles, SERIAL).order] = 1
            return has_target if balance.weigh is None else has_target * balance.weigh(frame)

        # A pass reads a balance's `columns`, so they name all that `weigh` needs.
        rows_of_fit = Balance((), columns=(roles.target, *balance.columns), weigh=weigh)
        if self.arms and not self.arms.untargeted:  # rows without weights are tallied much faster
            rows_of_fit = replace(rows_of_fit, weigh=balance.weigh)
        asked = replace(make_options(keywords | changes), balance=rows_of_fit)
        with open_rows(self.source, options.treatment, asked, screen=True) as (rows, plan):
            tree = assemble(grow(rows, plan, Start()), plan, forced=False)
        # Only its branches are wanted, and they travel to Spark's executors.
        without_weights = replace(plan.model.options, balance=None)
        return replace(
            prune.by_options(tree), model=plan.model.with_target(options=without_weights)
        )

    def _treated_units(self) -> list[str] | None:
        """The columns that name units of one arm each, such as shops that were randomised.

        Units that hold several arms are strata, and their rows were treated one by one.
        """
        groups = self.asked.groups
        if groups == "auto":
            groups = self._tree(Balance(()), groups="auto", max_depth=0).model.options.groups
        names = [name for name in groups or () if name in self.source.position]
        names = [name for name in names if name not in _reserved(self.roles)]
        if not names:
            return None
        roles = self.roles

        def distinct_keys(frame: Frame) -> tuple[Array, Array]:
            """A hash of each unit, and one of each pair of a unit and an arm."""
            rows = read_chunk(frame, roles, SERIAL).order
            labels = [frame.column(name) for name in names]
            arm = frame.column(roles.options.treatment)
            unit_keys = row_hashes(labels, frame.height, SERIAL)
            pair_keys = row_hashes([*labels, arm], frame.height, SERIAL)
            return np.unique(unit_keys[rows]), np.unique(pair_keys[rows])

        def merge(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
            return np.union1d(first[0], second[0]), np.union1d(first[1], second[1])

        units, pairs = self.source.reduce([*roles.needed, *names], distinct_keys, merge)
        # A unit makes a pair with each of its arms.
        return names if len(pairs) <= (1 + _MOST_MIXED) * len(units) else None


def _weighted_by(balance: Balance, propensity: Propensity) -> Balance:
    """The balance with this propensity model's columns and overlap weights."""
    return replace(
        balance,
        columns=tuple(propensity.names),
        unmatched=propensity.unmatched,
        has_many_arms=len(propensity.arms.labels) > 2,
        weigh=propensity.weights,
    )
