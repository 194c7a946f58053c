"""One tree from each peer, fitted from a pandas frame with the encoding that the peer needs.

Each function returns one that predicts from such a frame.
"""

import lightgbm
import pandas as pd
import xgboost
import ydf
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

ydf.verbose(0)


def _nominal(data):
    return [name for name, dtype in data.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]


def _categorical(data):
    text = {name: "category" for name in _nominal(data) if data[name].dtype != "category"}
    features = data.drop(columns="y", errors="ignore")
    return features.astype(text) if text else features


def scikit_learn(data, classes, depth, min_leaf):
    many = any(data[name].nunique() > 500 for name in _nominal(data)) if len(data) > 500 else False
    encoder = OrdinalEncoder() if many else OneHotEncoder(sparse_output=False, dtype="float32")
    tree = DecisionTreeClassifier if classes else DecisionTreeRegressor
    model = make_pipeline(
        make_column_transformer((encoder, _nominal(data)), remainder="passthrough"),
        tree(max_depth=depth, min_samples_leaf=min_leaf),
    )
    return model.fit(data.drop(columns="y"), data["y"]).predict


def light_gbm(data, classes, depth, min_leaf):
    objective = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    settings = {"objective": objective, "num_class": classes if classes > 2 else 1, "verbose": -1}
    settings |= {"max_depth": depth, "num_leaves": 2**depth, "min_data_in_leaf": min_leaf}
    model = lightgbm.train(settings, lightgbm.Dataset(_categorical(data), data["y"]), 1)
    return lambda new: model.predict(_categorical(new))


def _xgboost(method, matrix, encode, data, classes, depth, min_leaf):
    objective = {0: "reg:squarederror", 2: "binary:logistic"}.get(classes, "multi:softprob")
    settings = {"objective": objective, "tree_method": method, "max_depth": depth}
    settings |= {"min_child_weight": min_leaf / (4 if classes else 1)}
    settings |= {"num_class": classes} if classes > 2 else {}
    model = xgboost.train(settings, matrix(encode(data), data["y"], enable_categorical=True), 1)
    return lambda new: model.inplace_predict(encode(new))


def xgboost_hist(*job):
    return _xgboost("hist", xgboost.QuantileDMatrix, _categorical, *job)


def xgboost_exact(*job):
    def codes(data):
        features = _categorical(data)
        return features.assign(**{name: features[name].cat.codes for name in _nominal(features)})

    return _xgboost("exact", xgboost.DMatrix, codes, *job)


def ydf_cart(data, classes, depth, min_leaf):
    task = ydf.Task.CLASSIFICATION if classes else ydf.Task.REGRESSION
    learner = ydf.CartLearner(
        "y", task=task, max_depth=depth + 1, min_examples=min_leaf, validation_ratio=0.0
    )
    return learner.train(data).predict


ALL = {
    "LightGBM": light_gbm,
    "XGBoost hist": xgboost_hist,
    "XGBoost exact": xgboost_exact,
    "YDF": ydf_cart,
    "scikit-learn": scikit_learn,
}
