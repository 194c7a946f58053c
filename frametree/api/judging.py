"""How well a tree predicts, and how firm its splits are."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, Unpack

from frametree.analysis.folds import Fold, fitted_folds, row_units
from frametree.analysis.judge import errors_at_nodes, errors_of_folds
from frametree.analysis.path import errors_along_path
from frametree.analysis.ranking import rivals_at
from frametree.analysis.scoring import tally
from frametree.analysis.stability import resampled_splits
from frametree.analysis.tables import fraction, one_row, whole_number, with_weighted_by
from frametree.api.fitting import fit_cart, fit_id3, fit_tree
from frametree.api.signatures import Lazy, Table, spelt_out
from frametree.errors import OptionError
from frametree.frames.frame import Frame, library_of
from frametree.frames.output import to_library
from frametree.frames.prepared import PreparedFrame
from frametree.frames.sources import Source, in_memory
from frametree.grow.balancing import balanced_options, balanced_roles, warn_of_unmatched
from frametree.grow.contest import NEAR_TIE
from frametree.nodes.reading import read_tree, read_tree_and_source, read_tree_for
from frametree.nodes.routing import check_readable
from frametree.nodes.tree import NONE, Tree
from frametree.options import DEFAULTS, RUNNING, Amounts, Keywords, checked_quantile
from frametree.prepare.units import unit_feature

_SIZES = ("min_leaf", "max_leaves")  # the options whose "auto" depends on the rows


@spelt_out()
def evaluate(
    data: Table | Lazy,
    tree: Any,
    *,
    by_node: bool = False,
    positive: Any = None,
    quantile: float | None = None,
    **amounts: Unpack[Amounts],
) -> Table:
    """Measure a tree's errors on rows whose target is known.

    Args:
        data: A frame or a lazy source, with the target and the columns that the tree uses.
        tree: A node table.
        by_node: Give a row for each leaf, and an "other" row for each node where rows stop.
        positive: The class that `ks` and the rates are of. Default: the tree's own.
        quantile: One of the tree's `quantiles`, to measure in place of the mean.
        **amounts: `weights` or `counts`, to name another column than the tree's own, or None.

    Returns:
        One row. For numbers: `n`, `rmse`, `mse`, `mae`, `bias` (prediction less truth) and `r2`.
        For classes: `n`, `accuracy`, `brier`, `log_loss`, `balanced_accuracy`, `auc` (the mean
        over classes, each against the rest) and `ks` (of `positive` against the rest). By node:
        `node`, `rule`, `n`, `share`, `prediction`, the `observed` mean or the `predicted_rate`
        and `observed_rate`, and the node's errors, with `weighted_by` if there are weights.
        `costs` adds the mean `cost`. A rate has `deviance`, `relative_deviance`, `events` and
        `expected`; an effect has `effect`, `predicted_effect`, `r_loss`, `r_loss_saved` and
        `qini`. A best arm has the `value` of following the tree, the `single_arm_value`, the `gap`
        by which the tree does better, its standard error `gap_se`, and the R-losses.
        A survival tree has `concordance`, and then the measures of a rate.
        `quantiles` add the share of rows at or under each, such as `coverage_q90`. With
        `quantile` the measures are `pinball_loss`, `coverage`, `mae` and `pinball_loss_saved`.
    """
    fitted, source = read_tree_and_source(data, tree, positive)
    fitted = fitted.predicting(quantile)
    roles = balanced_roles(source, fitted, amounts)
    totals = tally(source, fitted, roles)
    warn_of_unmatched(source, roles.options)
    if not by_node:
        overall = fitted.target.measures.overall(fitted, totals)
        return one_row({"n": int(totals.n.sum()), **overall}, library_of(data))
    columns = errors_at_nodes(fitted, totals)
    return to_library(with_weighted_by(columns, roles.options.weights), library_of(data))


@spelt_out()
def cross_validate(
    data: Table,
    target: str | int,
    *,
    folds: int = 5,
    seed: int | None = 0,
    stratify: bool = True,
    quantile: float | None = None,
    fit: Callable[..., Any] = fit_tree,
    **options: Unpack[Keywords],
) -> Table:
    """Fit a tree without each fold of the rows, and measure it on that fold.

    Each unit of the fit, given by `groups` or found, stays within one fold. If `time` is given,
    the rows are cut into `folds` + 1 stretches, and each but the first is predicted from all
    those before it.

    Args:
        data: A frame.
        target: The column to predict.
        folds: How many.
        seed: Seeds the shuffle.
        stratify: Give every shuffled fold the same mix of classes.
        quantile: Measure this quantile, as `evaluate` does. The error is then its pinball loss.
        fit: `fit_tree`, `fit_cart` or `fit_id3`.
        **options: Its options.

    Returns:
        A row a fold: `fold`, `leaves`, `n_train`, `n_test`, `train_error` and `test_error` (the
        mean squared error, share misclassified, `deviance` or `r_loss`), then `evaluate`'s measures
        on the training and test rows, as `train_rmse`, `test_rmse` and so on.
    """
    frame = in_memory(data, "cross_validate")
    options = _with_quantile(options, quantile)
    # A fit with no splits settles the task and the features, and gives each warning once.
    like = _fit_with(frame, target, fit, {**options, "max_depth": 0})
    folds = whole_number("folds", folds, least=2)
    fitted = folds_like(frame, like, fit, options, folds, seed, stratify)
    return to_library(errors_of_folds(_predicting(fitted, quantile)), library_of(data))


@spelt_out()
def pruning_path(
    data: Table,
    target: str | int,
    *,
    folds: int = 10,
    seed: int | None = 0,
    error: Literal["squared", "misclassification"] = "squared",
    quantile: float | None = None,
    fit: Callable[..., Any] = fit_tree,
    **options: Unpack[Keywords],
) -> Table:
    """The trees that cost-complexity pruning passes through, and their cross-validated errors.

    `prune(fit(data, target, **options), cp=cp)` gives a row's tree. Pass `max_p=None` to start
    from a fully grown tree. Folds go as in `cross_validate`.

    Args:
        data: A frame.
        target: The column to predict.
        folds: How many folds.
        seed: Seeds the shuffle.
        error: "squared", which for classes is the Brier score; or "misclassification". A rate or a
            survival tree takes its `deviance`, and an experiment its `r_loss`.
        quantile: Take the pinball loss of this quantile in place of the squared error.
        fit: `fit_tree`, `fit_cart` or `fit_id3`.
        **options: Its options.

    Returns:
        A row a tree, smallest first: the least `cp` that gives it, `leaves`, `train_error`,
        `cv_error` and its standard error `cv_se`. `least_error` marks the best row, and `one_se`
        the smallest tree within one standard error of it.
    """
    frame = in_memory(data, "pruning_path")
    if error not in ("squared", "misclassification"):
        raise OptionError(f"error={error!r} is not allowed. Give 'squared' or 'misclassification'.")
    options = _with_quantile(options, quantile)
    tree = _fit_with(frame, target, fit, options)
    predicts_classes = bool(tree.target.summary.rate_names)
    if error == "misclassification" and not predicts_classes:
        raise OptionError(f"This tree predicts no class of {target!r}. Leave `error` out.")
    folds = whole_number("folds", folds, least=2)
    fitted = folds_like(frame, tree, fit, options, folds, seed)
    path = errors_along_path(
        Source(frame), tree.predicting(quantile), _predicting(fitted, quantile), error
    )
    return to_library(path, library_of(data))


@spelt_out()
def rank_splits(
    data: Table | Lazy,
    tree: Any,
    *,
    node: int = 0,
    tolerance: float = NEAR_TIE,
    **options: Unpack[Keywords],
) -> Table:
    """Each column's best split of a node, in the order in which the fit ranks them.

    Args:
        data: The rows that the tree was fitted on, or others like them. It may be a lazy source.
        tree: A node table.
        node: Any node, a leaf too.
        tolerance: A column is a near-tie if its score is within this fraction of the best. The
            score is what `select` names: -log of the corrected p-value, gain, or gain ratio.
        **options: Options of `fit_tree` to use instead of the tree's own.

    Returns:
        A row for each column that can split the node: `feature`; `split`, its branches in words;
        `threshold`; the number of `branches`; `gain`, `p_value` and `p_adjusted`, as in the node
        table; whether the tree has `chosen` it; and `near_tie`, which is true for the best
        column and its close rivals if it has any.
    """
    fitted = read_tree_for(data, tree)
    tolerance = fraction("tolerance", tolerance)
    source = Source.of(data)
    node = fitted.find(node)
    check_readable(source, fitted)
    search_options = balanced_options(source, fitted, options)
    return to_library(rivals_at(source, fitted, node, search_options, tolerance), library_of(data))


@spelt_out()
def stability(
    data: Table,
    tree: Any,
    *,
    resamples: int = 100,
    seed: int | None = 0,
    **options: Unpack[Keywords],
) -> Table:
    """Search every split of the tree again on bootstrap resamples of the rows.

    Each node is searched beneath the tree's own splits, so a shaky root does not hide a firm
    split below it. A forced split is searched freely too.

    Args:
        data: The frame that the tree was fitted on.
        tree: A node table.
        resamples: How many.
        seed: Seeds them.
        **options: Options of `fit_tree` to use instead of the tree's own.

    Returns:
        A row a split: `node`, `feature`; the `frequency` with which resamples choose that column,
        and also cut where the tree does, or keep its groups of levels whole (`same_split`); the
        `runner_up` and its `runner_up_frequency`; the tree's `threshold`; and the 5th, 50th and
        95th percentiles of their cuts in that column, `cut_low`, `cut_median` and `cut_high`.
        `cut_range` gives the outer two in words, also for dates and ordered levels.
    """
    fitted = read_tree_for(data, tree)
    frame = in_memory(data, "stability")
    resamples = whole_number("resamples", resamples, least=1)
    source = Source(frame)
    check_readable(source, fitted)
    search_options = balanced_options(source, fitted, options)
    columns = resampled_splits(frame, fitted, search_options, resamples, seed)
    return to_library(columns, library_of(data))


def folds_like(
    frame: PreparedFrame,
    like: Tree,
    fitter: Callable[..., Any],
    options: Mapping[str, Any],
    folds: int,
    seed: int | None,
    stratify: bool = True,
    share: float | None = None,
) -> Iterator[Fold]:
    """Divide the rows into folds, and fit a tree without each.

    Each is fitted as `like` was, which `fitter` made with the user's `options`. But `like` may
    have been stopped at its root, and its automatic sizes suit all the rows. So the limits on a
    fold's size come from the `options` again. `share` is as in `fitted_folds`.
    """
    changes: dict[str, Any] = {"max_depth": None}
    if fitter is fit_tree:
        changes |= {name: DEFAULTS[name] for name in _SIZES}
    changes |= {name: options[name] for name in (*RUNNING, *_SIZES, "max_depth") if name in options}

    with_units = like
    if fitter is fit_tree and like.model.options.max_p is None:
        # A fit without tests does not look for units, and folds must still keep them whole.
        with_tests = {**options, "max_depth": 0, "max_p": DEFAULTS["max_p"]}
        with_units = _fit_with(frame.silenced(), like.target.name, fitter, with_tests)
    units = row_units(frame, with_units_of_folds(with_units, options))
    time = like.model.options.time if _is_given(options, "time") else None
    return fitted_folds(frame, like, changes, folds, seed, stratify, units, time, share)


def with_units_of_folds(tree: Tree, options: Mapping[str, Any]) -> Tree:
    """The tree, with as its `groups` only units that folds should keep whole.

    Units that were guessed, and whose column is also a feature, are dropped. The tree may split on
    that column, and such a split could say nothing of a unit that was held out whole.
    """
    if _is_given(options, "groups") or unit_feature(tree.model) == NONE:
        return tree
    by_rows = replace(tree.model.options, groups=None)
    return replace(tree, model=tree.model.with_target(options=by_rows))


def _with_quantile(options: Keywords, quantile: float | None) -> Keywords:
    """The options of fits that are judged by this quantile, if any, and so need no other."""
    return options if quantile is None else options | {"quantiles": checked_quantile(quantile)}


def _predicting(folds: Iterator[Fold], quantile: float | None) -> Iterator[Fold]:
    return (fold._replace(tree=fold.tree.predicting(quantile)) for fold in folds)


def _is_given(options: Mapping[str, Any], name: str) -> bool:
    """Whether the user set an option that is otherwise guessed."""
    return str(options.get(name, "auto")) != "auto"  # a Polars selector overloads `!=`


def _fit_with(
    frame: Frame, target: Any, fitter: Callable[..., Any], options: Mapping[str, Any]
) -> Tree:
    """The tree that one of the public fitting functions gives."""
    if not callable(fitter):
        raise OptionError(f"fit={fitter!r} is not allowed. Give fit_tree, fit_cart or fit_id3.")
    # Any other callable, such as a wrapper of one of these, expects the user's own frame.
    rows = frame if fitter in (fit_tree, fit_cart, fit_id3) else frame.data
    return read_tree(fitter(rows, target, **options))
