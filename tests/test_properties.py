"""What holds for every fit, over mixed types, nulls, ties and weights."""

import io
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import frametree as ft
from frametree.frames.output import to_library
from frametree.testing import check_tree, fit_options, fits, frames, trees

SEEDS = st.integers(0, 2**32 - 1)


def with_amounts(data, seed):
    rng = np.random.default_rng(seed)
    weights = rng.choice([0, 0.5, 1, 3.7], len(data))
    weights[0] = 1
    return data.hstack([pl.Series("w", weights), pl.Series("k", rng.integers(1, 4, len(data)))])


def assert_same(one, other, but=()):
    one, other = (pl.DataFrame(tree).drop(but, strict=False) for tree in (one, other))
    assert_frame_equal(one, other)
    assert one["threshold"].to_list() == other["threshold"].to_list()


def reaching(data, tree):
    """A mask of the rows that reach each node."""
    ends = ft.augment(data, tree)["node"].to_numpy()
    masks = np.arange(len(tree))[:, None] == ends
    for node in range(len(tree) - 1, 0, -1):
        masks[tree["parent"][node]] |= masks[node]
    return masks


def loss(y, w, criterion):
    if y.dtype.kind == "f":
        return np.sum(w * (y - np.average(y, weights=w)) ** 2)
    rates = np.array([w[y == label].sum() for label in set(y)]) / w.sum()
    return w.sum() * (1 - rates @ rates if criterion == "gini" else -rates @ np.log2(rates))


def two_way_splits(series):
    """Every way to send a column's rows to one of two sides, as a mask."""
    series = series.alias("")
    series = series.fill_nan(None) if series.dtype.is_float() else series
    by_level = series.dtype in (pl.String, pl.Categorical, pl.Boolean)
    ranks = series.cast(pl.String) if by_level else series.to_physical()
    ranks = ranks.rank("dense").fill_null(0).to_numpy()
    if by_level:
        levels = np.unique(ranks)
        for size in range(1, len(levels) // 2 + 1):
            yield from (np.isin(ranks, chosen) for chosen in itertools.combinations(levels, size))
        return
    for cut in np.unique(ranks):
        yield ranks <= cut
        yield (ranks <= cut) & (ranks > 0)


@pytest.mark.parametrize("engine", ["groupby", "compiled"])
@given(frames(), SEEDS, st.sampled_from(["gini", "entropy"]), st.integers(1, 4), st.booleans())
def test_each_split_is_the_best_that_brute_force_finds(
    engine, data, seed, criterion, min_leaf, weighted
):
    features, data = data.columns[:-1], with_amounts(data, seed)
    options = {"criterion": criterion, "min_leaf": min_leaf, "weights": "w" if weighted else None}
    tree = ft.fit_cart(data, "target", features=features, max_depth=3, engine=engine, **options)
    y, w = data["target"].to_numpy(), data["w"].to_numpy() if weighted else np.ones(len(data))
    sides = [side for name in features for side in two_way_splits(data[name])]
    for node, rows in zip(tree.iter_rows(named=True), reaching(data, tree) & (w > 0), strict=True):
        whole = loss(y[rows], w[rows], criterion)
        assert node["impurity"] == pytest.approx(whole / w[rows].sum(), abs=1e-9)
        left = [
            sum(loss(y[part], w[part], criterion) for part in (rows & side, rows & ~side))
            for side in sides
            if min((rows & side).sum(), (rows & ~side).sum()) >= min_leaf
        ]
        if not node["is_leaf"]:
            assert node["gain"] * w[rows].sum() == pytest.approx(whole - min(left), abs=1e-7)
        elif node["stop_reason"] not in ("pure", "max_depth"):
            assert not left


@given(frames(), fit_options(), SEEDS, st.sampled_from([None, "w"]), st.sampled_from([None, "k"]))
def test_engine_library_and_row_order_change_nothing(data, options, seed, weights, counts):
    options |= {"features": data.columns[:-1], "weights": weights, "counts": counts}
    data = with_amounts(data, seed)
    tree = ft.fit_tree(data, "target", engine="groupby", **options)
    check_tree(tree, data)
    shuffled = data[np.random.default_rng(seed).permutation(len(data))]
    assert_same(ft.fit_tree(shuffled, "target", engine="compiled", **options), tree)
    table = to_library(data, "pyarrow")
    for other in (table, table.to_pandas(types_mapper=pd.ArrowDtype), to_library(data, "pandas")):
        assert_same(ft.fit_tree(other, "target", **options), tree)
        assert np.array_equal(ft.predict(other, tree), ft.predict(data, tree))


@given(frames(), fit_options(), SEEDS)
def test_counts_are_repeated_rows_and_the_scale_of_weights_is_nothing(data, options, seed):
    # Without `groups=None`, the repeated rows may rightly be found to be copies.
    options |= {"features": data.columns[:-1], "groups": None}
    data = with_amounts(data, seed)
    repeated = data[np.arange(len(data)).repeat(data["k"])]
    counted = ft.fit_tree(data, "target", counts="k", **options)
    assert_same(counted, ft.fit_tree(repeated, "target", **options), but="model")
    weighted = ft.fit_tree(data, "target", weights="w", **options)
    rescaled = ft.fit_tree(data.with_columns(pl.col("w") * 1e-7), "target", weights="w", **options)
    assert_same(weighted, rescaled, but="weight")


@given(frames(), fit_options())
def test_p_values_are_scipys(data, options):
    tree = ft.fit_tree(data, "target", **options | {"order": None})
    masks, y = reaching(data, tree), data["target"].to_numpy()
    for node in tree.filter(~pl.col("is_leaf")).iter_rows(named=True):
        groups = [y[masks[child]] for child in tree.filter(parent=node["node"])["node"]]
        if y.dtype.kind != "f":
            table = [[np.sum(g == label) for label in set(y[masks[node["node"]]])] for g in groups]
            expected = stats.chi2_contingency(table, correction=False).pvalue
        elif any(np.ptp(group) for group in groups):
            expected = stats.f_oneway(*groups).pvalue
        else:
            continue  # F is not defined without spread inside the branches
        assert node["p_value"] == pytest.approx(expected, rel=1e-6, abs=1e-300)


@pytest.mark.parametrize("library", ["pandas", "pyarrow"])
@settings(max_examples=10)
@given(draw=st.data())
def test_the_strategies_draw_in_each_library(library, draw):
    tree = draw.draw(trees(library=library))
    assert type(tree).__module__.startswith(library)
    check_tree(tree)


def large(seed, rows, classes):
    """Far more distinct values than a column has bins, and a weak signal: many bins stay live."""
    rng = np.random.default_rng(seed)
    a, b, level = rng.normal(size=rows), rng.lognormal(0, 3, rows), rng.integers(9, size=rows)
    y = (a > 0.3) * rng.choice([0, 0.3, 3]) + (level > 5) / 4 + rng.standard_t(3, rows)
    columns = {
        "a": np.where(rng.random(rows) < 0.1, np.nan, a),
        "b": b.round(1).astype("f4"),
        "t": pl.Series(rng.integers(2**60, 2**60 + rows, rows)).cast(pl.Datetime("ns")),
        "level": pl.Series(list("abcdefghi"))[level],
        "target": pl.Series(list("ABCD"))[np.digitize(y, range(classes - 1))] if classes else y,
    }
    return with_amounts(pl.DataFrame(columns), seed)


@settings(max_examples=settings.default.max_examples // 4)
@given(SEEDS, st.sampled_from([0, 2, 4]), fit_options(), st.sampled_from([None, "w"]))
def test_binning_and_refining_finds_the_exact_tree(seed, classes, options, weights):
    data = large(seed, 12_000, classes)
    options |= {"max_depth": 3, "weights": weights, "exclude": ["w", "k"]}
    tree = ft.fit_tree(data, "target", engine="compiled", **options)
    assert_same(tree, ft.fit_tree(data, "target", engine="groupby", **options))
    check_tree(tree, data)


def test_a_cut_between_any_two_of_many_values_is_found():
    """No fixed set of bin edges holds all of these cuts, so only refining can find them."""
    x = np.random.default_rng(0).permutation(50_000)
    for cut in range(20_000, 20_005):
        data = pl.DataFrame({"x": x + 0.5, "y": x > cut})
        assert ft.fit_cart(data, "y", engine="compiled")["n"].to_list()[1:] == [
            cut + 1,
            49_999 - cut,
        ]


@pytest.mark.parametrize("threads", [1, 5])
def test_the_thread_count_changes_nothing(tmp_path, threads):
    data = large(1, 70_000, 0)
    data.write_parquet(tmp_path / "rows.parquet")
    expected = ft.fit_tree(data, "target", max_p=None, max_depth=5, engine="compiled")
    script = (
        "import sys, polars as pl, frametree as ft;"
        f"assert pl.thread_pool_size() == {threads};"
        "data = pl.read_parquet(sys.argv[1]);"
        "tree = ft.fit_tree(data, 'target', max_p=None, max_depth=5, engine='compiled');"
        "tree.write_parquet(sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "rows.parquet"],
        env=os.environ | {"POLARS_MAX_THREADS": str(threads)},
        cwd=Path(ft.__file__).parents[1],
        stdout=subprocess.PIPE,
        check=True,
    )
    assert_same(pl.read_parquet(io.BytesIO(done.stdout)), expected)


@settings(max_examples=20)
@given(drawn=st.data(), arms=st.sampled_from([2, 3, 10]))
def test_drawn_frames_with_arms_give_sound_trees(drawn, arms):
    data, tree = drawn.draw(fits(arms=arms))
    assert sorted(set(data["arm"])) == list(range(arms))
    assert ("effect_2" in tree.columns) == (arms > 2)
    check_tree(tree, data)
