"""A whole fit: balance any arms, open the rows, grow, assemble, prune."""

from dataclasses import replace
from functools import partial
from typing import Any

from frametree.engines.opening import open_rows
from frametree.engines.rows import Rows
from frametree.errors import OptionError
from frametree.frames.sources import Source
from frametree.grow import prune
from frametree.grow.assemble import assemble
from frametree.grow.balancing import notes_on_later_columns, with_balance
from frametree.grow.completing import completed
from frametree.grow.loop import Start, grow
from frametree.grow.monotone import UNLIMITED
from frametree.grow.monotone_checks import best_within_rules
from frametree.nodes.tree import NONE, STOP_REASONS, Tree
from frametree.options import Options
from frametree.prepare.plan import Plan
from frametree.targets.balance import balance_of


def fit(
    data: Any, target: object, options: Options, screen: bool = True, is_part: bool = False
) -> Tree:
    """Fit a tree. With `screen`, identifier-like text is left out.

    With `is_part`, the rows are some of a table that has been fitted already, as a fold's are.
    A silenced source gives no warnings.
    """
    source = Source.of(data)
    guesses_strata = options.treatment is not None and str(options.balance) == "auto"
    is_balanced = balance_of(options).weigh is not None
    if not is_balanced:
        options = with_balance(source, target, options)
    with open_rows(source, target, options, screen) as (rows, plan):
        if not is_part:
            plan.target.check_whole_table()
        plan.warn(source)
        tree = best_within_rules(partial(_grown, rows, plan))
    del rows  # the notes below may open the data again
    tree.target.check_fitted(tree)
    if guesses_strata:
        notes = notes_on_later_columns(source, target, plan.model.options)
        tree = replace(tree, model=replace(tree.model, notes=(*tree.model.notes, *notes)))
    return tree


def _grown(rows: Rows, plan: Plan, is_limited: bool) -> Tree:
    """Grow and prune one tree. Unless `is_limited`, `monotone` hands no limits down its nodes."""
    options = plan.model.options
    is_forced = options.first is not None
    start = Start(first=plan.position_of(options.first) if is_forced else NONE)
    if not is_limited:
        start = start._replace(limits=UNLIMITED)
    grown = grow(rows, plan, start)
    tree = assemble(grown, plan, forced=is_forced)
    if is_forced and len(tree) == 1 and STOP_REASONS[tree.stop[0]] == "no split":
        and_monotone = " and `monotone` holds" if options.monotone else ""
        raise OptionError(
            f"first={options.first!r} cannot be split so that each branch has "
            f"min_leaf={options.min_leaf} rows{and_monotone}. "
            "Lower min_leaf, or force another column."
        )
    if options.max_p is not None and not options.adjust:  # pruning reads the plain p-values
        tree = completed(tree, rows, plan, grown)
    return completed(prune.by_options(tree), rows, plan, grown)
