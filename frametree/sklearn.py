"""scikit-learn estimators that take raw dataframes, and hold the node table as `tree_`.

`fit` adds y and the sample weights to X as columns, and calls `fit_tree`. An estimator's parameters
are the options of `fit_tree`: `spelt_out` lists them in the signature, where scikit-learn looks.
"""

from inspect import signature
from typing import Any, Literal, Self, Unpack, get_args

import numpy as np
import polars as pl

from frametree.analysis.importance import importances
from frametree.analysis.tables import unused_name
from frametree.api.fitting import fit_tree
from frametree.api.signatures import spelt_out
from frametree.errors import DataError, OptionError
from frametree.frames.frame import Frame, is_instance
from frametree.frames.output import with_columns
from frametree.frames.readers import from_polars
from frametree.nodes.predictions import predicted_values
from frametree.nodes.reading import read_tree
from frametree.nodes.routing import route
from frametree.nodes.tree import Tree
from frametree.options import AUXILIARY, DEFAULTS, Keywords, checked
from frametree.prepare.recognise.scales import scale_among
from frametree.runtime.extras import require_extra
from frametree.runtime.primitives import Array

require_extra("sklearn", "scikit-learn", "frametree.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_array, check_consistent_length, column_or_1d  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["TreeClassifier", "TreeRegressor"]

_DEFAULTS = DEFAULTS | {"progress": False}
# The options that `fit` sets itself, or that an X and a y have no use for.
_NOT_PARAMETERS = (
    "task",
    "weights",
    "counts",
    "memory_limit",
    *AUXILIARY,
    "horizon",
    "control",
    "better",
    "balance",
)
_Weighting = Literal["weights", "counts"]


class _TreeEstimator(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_")

    def _store_parameters(self, estimator: type, **given: Any) -> None:
        """Set an attribute for every parameter, given or not, as `get_params` expects."""
        bound = signature(estimator).bind(**given)
        bound.apply_defaults()
        self.__dict__.update(bound.arguments)

    def _frame(self, X: Any, reset: bool) -> Frame:
        """Validate X, and make it a frame. `reset` is for a fit, which records its columns.

        As everywhere in scikit-learn, later columns are matched to those of the fit by position.
        """
        if reset:  # a fit that fails must not leave the old tree beside new names and classes
            self.__dict__.pop("tree_", None)
        if not _is_dataframe(X):
            X = X if hasattr(X, "shape") else np.array(X, object)  # a list may mix types
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            is_array = isinstance(X, np.ndarray)
            self._names = [f"x{i}" for i in range(X.shape[1])] if is_array else Frame(X).names
        return Frame(_with_names(X, self._names))

    def _fit(self, frame: Frame, y: Array, y_name: str, sample_weight: Any, **settled: Any) -> Self:
        """`settled` are the options of `fit_tree` that the estimator chooses itself."""
        check_consistent_length(frame.data, y)
        options = self.get_params() | settled
        weighting = options.pop("weighting")
        if weighting not in get_args(_Weighting):
            raise OptionError(
                f"weighting={weighting!r} is not allowed. Give 'weights' or 'counts'."
            )

        target = unused_name(y_name, frame.names)
        new_columns = [_series(y).alias(target)]
        if options["task"] == "classification":
            # A nominal target keeps its labels as they were typed, and so as `classes_` has them.
            options["nominal"] = [*frame.select(options["nominal"], "nominal column"), target]
        if sample_weight is not None:
            weights_name = unused_name("sample_weight", [*frame.names, target])
            new_columns.append(pl.Series(weights_name, _row_weights(sample_weight, y.shape)))
            options[weighting] = weights_name
        self.tree_ = fit_tree(with_columns(frame, new_columns), target, **options)
        return self

    def _routed(self, X: Any) -> tuple[Frame, Tree, Array]:
        """Give X as a frame, the fitted tree, and the node that each row ends at."""
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        tree = read_tree(self.tree_)
        return frame, tree, route(frame, tree)

    def apply(self, X: Any) -> Array:
        """The `node` of `tree_` that each row ends at."""
        _, _, nodes = self._routed(X)
        return nodes

    @property
    def feature_importances_(self) -> Array:
        """Each column's `importance`, in the order of X."""
        check_is_fitted(self)
        table = importances(read_tree(self.tree_))
        shares = dict(zip(table["feature"], table["importance"], strict=True))
        return np.array([shares.get(name, 0.0) for name in self._names])


class TreeClassifier(ClassifierMixin, _TreeEstimator):
    """`fit_tree` for classes. The keywords are its options, with its defaults, and one more.

    Args:
        weighting: What `sample_weight` holds: "weights" for importance, or "counts" for
            repeated rows.

    Attributes:
        tree_: The node table, in the library of X; in pandas for an array.
        classes_: The sorted classes: the columns of `predict_proba`.
    """

    @spelt_out(_DEFAULTS, but=(*_NOT_PARAMETERS, "leaves", "regressors", "stabilize", "quantiles"))
    def __init__(self, *, weighting: _Weighting = "weights", **options: Unpack[Keywords]) -> None:
        self._store_parameters(TreeClassifier, weighting=weighting, **options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the tree. X is a dataframe or an array, and may hold text and missing values."""
        frame = self._frame(X, reset=True)
        labels = _target(y, None)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        order = checked("order", self.order)
        if order == "auto":
            order = _order_of(y, self.classes_)
        name = _name_of(y)
        return self._fit(frame, labels, name, sample_weight, task="classification", order=order)

    def predict(self, X: Any) -> Array:
        """The most common class at each row's node."""
        _, tree, nodes = self._routed(X)
        return self.classes_[self._class_positions(tree)[tree.value[nodes]]]

    def predict_proba(self, X: Any) -> Array:
        """The class rates at each row's node."""
        _, tree, nodes = self._routed(X)
        rates = np.zeros((len(tree), len(self.classes_)))
        rates[:, self._class_positions(tree)] = tree.rates
        return rates[nodes]

    def _class_positions(self, tree: Tree) -> Array:
        """Find the tree's classes in `classes_`, which also has any whose rows weigh nothing."""
        classes = from_polars("", _series(self.classes_)).to_levels()  # labelled as the tree's are
        assert classes.labels is not None
        labels = [classes.labels[code] for code in classes.values.tolist()]
        position_of = {label: position for position, label in enumerate(labels)}
        return np.array([position_of[label] for label in tree.target.classes])


class TreeRegressor(RegressorMixin, _TreeEstimator):
    """`fit_tree` for numbers. The keywords are its options, with its defaults, and one more.

    Args:
        weighting: As for `TreeClassifier`.

    Attributes:
        tree_: The node table, in the library of X; in pandas for an array.
    """

    @spelt_out(_DEFAULTS, but=(*_NOT_PARAMETERS, "criterion", "order", "positive", "costs"))
    def __init__(self, *, weighting: _Weighting = "weights", **options: Unpack[Keywords]) -> None:
        self._store_parameters(TreeRegressor, weighting=weighting, **options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the tree. X is a dataframe or an array, and may hold text and missing values."""
        frame = self._frame(X, reset=True)
        return self._fit(frame, _target(y, float), _name_of(y), sample_weight, task="regression")

    def predict(self, X: Any, quantile: float | None = None) -> Array:
        """The mean, the linear fit, or one `quantile` of its `quantiles`, at each row's node."""
        frame, tree, nodes = self._routed(X)
        return predicted_values(frame, tree.predicting(quantile), nodes)


def _is_dataframe(X: Any) -> bool:
    return (
        isinstance(X, pl.DataFrame)
        or is_instance(X, "pandas", "DataFrame")
        or is_instance(X, "pyarrow", "Table")
    )


def _with_names(X: Any, names: list[str]) -> Any:
    """Give a dataframe's columns these names. An array becomes a pandas frame."""
    if isinstance(X, np.ndarray):
        import pandas as pd

        return pd.DataFrame(X, columns=names, copy=False).infer_objects()
    if isinstance(X, pl.DataFrame):
        return pl.DataFrame(dict(zip(names, X, strict=True)))
    if is_instance(X, "pandas", "DataFrame"):
        return X.set_axis(names, axis=1)
    return X.rename_columns(names)


def _row_weights(sample_weight: Any, shape: tuple[int, ...]) -> Array:
    """Give a weight for each row, from an array of them or from one number for all."""
    weights = np.asarray(sample_weight, float)
    if weights.shape not in ((), shape):
        raise DataError(f"sample_weight has shape {weights.shape}. Give one for each row.")
    if not weights.any():
        raise DataError("Every sample_weight is zero. Give some row a weight above zero.")
    return np.full(shape, weights)


def _target(y: Any, dtype: Any) -> Array:
    """Validate y as scikit-learn does, and give it as a flat array."""
    if y is None:
        raise DataError("The estimator requires y to be passed, but the target y is None.")
    flat = column_or_1d(y, warn=True)
    if is_instance(y, "pandas", "Series") and y.dtype.kind in "biu" and not y.hasnans:
        flat = np.array(y.tolist())  # scikit-learn turns nullable integers into floats
    return check_array(flat, dtype=dtype, ensure_2d=False, input_name="y")


def _order_of(y: Any, classes: Array) -> list[Any] | None:
    """What order="auto" finds. An array of y has lost the order of its categories."""
    declared: list[Any] = []
    if isinstance(y, pl.Series) or is_instance(y, "pandas", "Series"):
        column = Frame(y.to_frame("y")).column("y")
        declared = list(column.labels or ()) if column.ordered else []
    return scale_among(dict.fromkeys(classes.tolist(), 1), declared)


def _series(values: Array) -> pl.Series:
    return pl.Series(values.tolist() if values.dtype == object else values)


def _name_of(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if name and isinstance(name, str) else "target"
