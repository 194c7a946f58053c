"""Fit a tree. The three functions are one fit, in grow/, under different defaults."""

from collections.abc import Mapping
from typing import Any, Unpack

from frametree.api.signatures import Lazy, Table, spelt_out
from frametree.frames.frame import Frame
from frametree.frames.sources import Source, prepared_source
from frametree.grow.fit import fit
from frametree.nodes.writing import write_tree
from frametree.options import CART, DEFAULTS, ID3, Keywords, make_options


@spelt_out(DEFAULTS)
def fit_tree(data: Table | Lazy, target: str | int, **options: Unpack[Keywords]) -> Table:
    """Fit a small tree whose every split is significant.

    Args:
        data: A pandas, Polars or pyarrow frame; or a LazyFrame, DuckDB relation, pyarrow dataset
            or Spark DataFrame, which need not fit in memory.
        target: The column to predict.
        **options: The keywords below.

    Other Parameters:
        features (names or selectors): The columns that may split. Default: all the others.
        exclude (names or selectors): Columns that may not.
        nominal (names or selectors): Columns to split by level whatever their type, such as codes.
            Their text, or a listed target's, stays as typed, and is not read as numbers or dates.
        task (str): "classification" or "regression". By default text, boolean, categorical and
            0/1 targets classify, and other numbers regress.
        order (classes): The target's classes that lie along a scale, lowest first. Tests then look
            for a trend too, and views keep the order. "auto" (default) finds it for an ordered
            categorical, bands, and answers such as "strongly agree". None, or listing the target
            in `nominal`, leaves the classes unordered.
        positive (class or classes): The class that views and tables report on, or a list of those
            to count as one. Default: the top of a scale; else 1, True or yes, if there is such a
            class; else the rarest, by rows.
        costs (dict): What it costs to miss a row of each class, such as `{"bad": 5}`; any other
            costs 1. It changes the predicted class, and never a rate or a test. With a
            `treatment`, what each arm costs a row, in the target's units: `{"call": 0.02}`.
        monotone (dict): Columns with which the prediction, or the rate of `positive`, may only
            rise (1) or fall (-1), all else being equal.
        quantiles (numbers): Give every node these quantiles of a numeric target: `[0.5, 0.9]` adds
            the columns `q50` and `q90`. The splits and `prediction` stay those of the mean.
        exposure (name): The target counts events over this much time or volume. The prediction
            is events per unit.
        trials (name): The target counts successes out of this many. The prediction is their rate.
        duration (name): The target is an event (0 or 1, boolean, yes or no), and each row was
            watched for this long. Splits compare survival, and the prediction is the chance of the
            event by `horizon`. Timedeltas are counted in days.
        horizon (number or timedelta): Default: a round time near the median duration.
        treatment (name): A column with 2 to 10 arms. Splits follow the arms' effects. With two,
            the prediction is how much higher the target is in the treated arm. With more, or with
            `costs` or `better`, it is the best arm.
        control (level): The arm that effects are measured from. Default: False, or 0 if the arms
            are numbered from it.
        better (str): Whether the best arm has the "higher" target (default) or the "lower".
        balance (names): The columns on which to make the arms alike. "auto" (default) takes those
            that predict the arm: of the features, and of the columns that `features` omits and
            that stand before `treatment`. None compares the arms as they are.
        groups (names): The columns that name the unit that rows repeat, such as a customer. Tests
            and intervals then count units. "auto" (default) finds them, unless `max_p` is None.
            None: rows are independent, and `time` is not guessed either.
        time (name): A column along which neighbouring rows are alike. Tests then count periods of
            it. "auto" (default) finds a date along which the target drifts.
        criterion (str): Class impurity, "entropy" (default) or "gini". Regression uses SSE.
        select (str): How columns compete: "p_value" (default), "gain" or "gain_ratio".
        categorical (str): "grouped" (default): a branch for each group of levels that differ.
            "multiway": a branch a level. "binary": the best subset. "one_vs_rest": one level.
        threshold (str): Where in the gap between two values a cut goes: "round" (default),
            "midpoint" or "observed".
        leaves (str): "constant" (default), or "linear" for a model tree.
        regressors (names or selectors): The columns of linear leaves. Default: numeric features.
        stabilize (bool): Give linear leaves a light ridge, and keep them from extrapolating.
            Default True.
        max_p (float or None): Prune splits with a larger p-value. Default 0.05.
        adjust (bool): Correct p-values for the search. Default True.
        min_leaf (int or float): The fewest rows in a branch or, under 1, their share. "auto"
            (default) is 5 rows, or 0.2% of the rows if that is more and `max_leaves` is "auto".
        min_improvement (float): The least fall in total loss, n x gain, for a split. Default 0.
        max_depth (int or None): The most splits from the root to a leaf.
        max_leaves (int or None): Keep the best tree with at most so many leaves. "auto" (default)
            is 50, or no cap with `max_p=None`.
        first (name): Force the root's column.
        weights (name): A column of importance weights. Their scale changes nothing.
        counts (name): A column of row counts: 3 means three such rows.
        engine (str): "auto" (default), "groupby" or "compiled". It never changes the tree.
        memory_limit (int): The bytes that a lazy source may take. Default 2 GiB.
        progress (bool): Show a bar after two seconds, on a terminal or in a notebook.

    Returns:
        The node table, a row a node: in pandas or pyarrow if `data` is, else in Polars.
    """
    return _fit(data, target, options, screen=True)


@spelt_out(DEFAULTS | ID3)
def fit_id3(data: Table | Lazy, target: str | int, **options: Unpack[Keywords]) -> Table:
    """Fit the textbook ID3 tree: information gain, a branch a level, grown in full.

    This is `fit_tree` with task="classification", select="gain", categorical="multiway",
    threshold="midpoint", max_p=None, adjust=False, groups=None, balance=None, order=None and
    min_leaf=1. It keeps identifier-like text.
    """
    return _fit(data, target, {**ID3, **options}, screen=False)


@spelt_out(DEFAULTS | CART)
def fit_cart(data: Table | Lazy, target: str | int, **options: Unpack[Keywords]) -> Table:
    """Fit the textbook CART tree: Gini or squared error, binary splits, grown in full.

    This is `fit_tree` with criterion="gini", select="gain", categorical="binary",
    threshold="observed", stabilize=False, max_p=None, adjust=False, groups=None, balance=None,
    order=None and min_leaf=1. It keeps identifier-like text.
    """
    return _fit(data, target, {**CART, **options}, screen=False)


def _fit(data: Any, target: str | int, options: Mapping[str, Any], screen: bool) -> Any:
    """Fit a tree, and write its node table. With `screen`, identifier-like text is left out.

    Inside the library, `data` may also be a `Frame` or a `Source`.
    """
    checked_options = make_options(options)
    is_read_again = checked_options.treatment is not None and checked_options.balance is not None
    is_users_data = not isinstance(data, Frame | Source)
    source = prepared_source(data) if is_read_again and is_users_data else Source.of(data)
    return write_tree(fit(source, target, checked_options, screen), source.library)
