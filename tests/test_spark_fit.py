import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from questions import fitted, rows
from sources import CASES, FEATURES, assert_same_tree, mixed
from tables import assert_same

import frametree as ft
from frametree.engines.sharded import jobs
from frametree.engines.sharded.spark import SparkRows

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::ResourceWarning")

SMALL = 300_000  # bytes: a node's rows fit from depth 1 or 2

# Both kinds of session take one route, so the longer tests are shared out between them.
classic = pytest.mark.parametrize("any_spark", ["classic"], indirect=True)
connect = pytest.mark.parametrize("any_spark", ["connect"], indirect=True)


@pytest.fixture
def on_spark(any_spark, tmp_path):
    """A frame in three partitions, of which one is empty, keeping its row order."""

    def distribute(data):
        paths = [str(tmp_path / f"{i}.parquet") for i in range(3)]
        for path, part in zip(paths, [data[:700], data[:0], data[700:]], strict=True):
            part.write_parquet(path)
        first, *others = map(any_spark.read.parquet, paths)
        return first.union(others[0]).union(others[1])

    return distribute


def cached(spark):
    return spark.sparkContext._jsc.getPersistentRDDs().size() or files_on_executors(spark)


@pytest.mark.parametrize(
    ("case", "any_spark"),
    [
        ("default", "classic"),
        ("default", "connect"),
        ("classes", "connect"),
        ("linear", "classic"),
        ("pair", "connect"),
    ],
    indirect=["any_spark"],
)
def test_executors_give_the_tree_of_memory(spark, any_spark, on_spark, case):
    target, options = CASES[case]
    data = mixed().sort(target) if case == "classes" else mixed()
    found = ft.fit_tree(on_spark(data), target, features=FEATURES, memory_limit=SMALL, **options)
    assert_same_tree(found, ft.fit_tree(data, target, features=FEATURES, **options))
    assert not cached(spark)
    assert not any_spark.catalog.listTables()


@pytest.mark.parametrize(
    ("kind", "any_spark"),
    [("trials", "classic"), ("survival", "classic"), ("monotone effect", "connect")],
    indirect=["any_spark"],
)
def test_other_questions_give_the_tree_of_memory(on_spark, kind):
    data = rows().sort("arm")
    tree = fitted(data, kind)
    assert_same_tree(fitted(on_spark(data), kind, memory_limit=SMALL // 3), tree)
    assert_frame_equal(ft.evaluate(on_spark(data), tree), ft.evaluate(data, tree))


@classic
def test_data_that_fits_is_fitted_on_one_executor(on_spark):
    data = mixed().select("y", pl.col("x").alias("a.`b`"), "group")
    assert_same_tree(ft.fit_tree(on_spark(data), "y"), ft.fit_tree(data, "y"))


@connect
def test_tables_are_tallied_on_executors(on_spark):
    data = mixed().select("kind", "x", "group", "a")
    tree, distributed = ft.fit_tree(data, "kind", max_depth=2), on_spark(data)
    for table in (
        lambda rows: ft.evaluate(rows, tree),
        lambda rows: ft.refit(rows, tree),
        lambda rows: ft.contingency(rows, "kind", "group"),
        lambda rows: {"bits": [ft.entropy(rows, "kind", given="group")]},
        lambda rows: ft.chi_square(rows, "kind", "group"),
        lambda rows: ft.scan_thresholds(rows, "kind", "x"),
        lambda rows: ft.information_gain(rows, "kind"),
        lambda rows: ft.rank_splits(rows, tree, node=1),
        lambda rows: ft.compare(rows, tree, by="a"),
        lambda rows: ft.gains(rows, tree),
        lambda rows: ft.explain(rows, tree),
        lambda rows: ft.prune(tree, holdout=rows),
    ):
        assert_same(table(distributed), table(data))


@connect
def test_a_report_checks_a_tree_on_the_executors(on_spark):
    data = mixed().select("y", "x", "group")
    tree = ft.fit_tree(data[::2], "y", max_depth=1)
    assert ft.report(on_spark(data), tree) == ft.report(data.lazy(), tree)


@connect
def test_text_and_units_of_a_sorted_csv_file(any_spark, tmp_path):
    random = np.random.default_rng(0)
    customer, x = random.integers(100, size=3000), random.normal(size=3000).round(3)
    prices = [f"${price:,.2f}" for price in 5000 * random.random(100)[customer]]
    y = 2 * (x > 0) + random.normal(size=100)[customer].round(3)
    data = pl.DataFrame({"customer": customer.astype("i4"), "price": prices, "x": x, "y": y})
    data.write_csv(tmp_path / "orders.csv")
    source = any_spark.read.csv(str(tmp_path / "orders.csv"), header=True, inferSchema=True)
    with pytest.warns(ft.DataWarning, match="'price'"):
        found, expected = [
            ft.fit_tree(rows, "y", max_depth=1, groups="customer")
            for rows in (source.orderBy("x"), data)
        ]
    assert len(expected) == 3
    assert_same_tree(found, expected)


def test_bad_data_is_named_on_the_driver(spark, on_spark):
    data = on_spark(mixed().with_columns(w=-1.0))
    with pytest.raises(ft.DataError, match="'w' holds a negative"):
        ft.fit_tree(data, "y", weights="w")
    with pytest.raises(ft.DataError, match="no rows"):
        ft.fit_tree(data.limit(0), "y")
    with pytest.raises(ft.DataError, match="'w' holds a negative"):
        ft.contingency(data, "kind", weights="w")
    assert not cached(spark)


def files_on_executors(spark):
    def listed(_):
        folders = map(Path, os.environ["SPARK_LOCAL_DIRS"].split(","))
        return [str(path) for folder in folders for path in folder.glob("frametree*/*")]

    return spark.sparkContext.parallelize(range(8), 8).flatMap(listed).distinct().collect()


@connect
def test_lost_files_are_read_again_or_refused(spark, on_spark, monkeypatch):
    from pyspark.sql import functions

    summarise = SparkRows.summarise

    def forget(rows, *args):
        monkeypatch.setattr(SparkRows, "summarise", summarise)
        lost = files_on_executors(spark)
        assert lost and all(Path(path).parents[1].name.startswith("blockmgr-") for path in lost)
        for path in lost:
            Path(path).unlink()
        return summarise(rows, *args)

    monkeypatch.setattr(SparkRows, "summarise", forget)
    data = mixed().select("x", "y")
    found = ft.fit_cart(on_spark(data), "y", max_depth=1)
    assert_same_tree(found, ft.fit_cart(data, "y", max_depth=1))
    changing = functions.expr("cast(reflect('java.lang.Math', 'random') as double)")
    monkeypatch.setattr(SparkRows, "summarise", forget)
    with pytest.raises(ft.DataError, match="other rows"):
        ft.fit_tree(on_spark(data).withColumn("x", changing), "y")
    assert not cached(spark)


def test_the_source_is_read_once_though_a_task_runs_elsewhere(
    spark, any_spark, tmp_path, monkeypatch
):
    reads = tmp_path / "reads"
    reads.mkdir()

    def count_reads(batches):
        (reads / os.urandom(8).hex()).touch()
        return batches

    merged, summarise = jobs.merged, SparkRows.summarise

    def with_a_file_hidden(*args):
        monkeypatch.setattr(jobs, "merged", merged)
        shard = Path(min(files_on_executors(spark)))
        hidden = shard.rename(tmp_path / "hidden")
        total = merged(*args)
        hidden.rename(shard)
        assert total.strays
        return total

    def stray_once(rows, *args):
        monkeypatch.setattr(jobs, "merged", with_a_file_hidden)
        return summarise(rows, *args)

    monkeypatch.setattr(SparkRows, "summarise", stray_once)
    data = any_spark.range(0, 300, 1, 3).selectExpr("id", "id % 7 + (id div 200) * 9 as y")
    found = ft.fit_cart(data.mapInArrow(count_reads, data.schema), "y", max_depth=1)
    assert len(list(reads.iterdir())) == 3
    assert_same_tree(found, ft.fit_cart(pl.DataFrame(data.toArrow()), "y", max_depth=1))


def test_ctrl_c_leaves_nothing_cached(spark, on_spark, monkeypatch, press_ctrl_c):
    monkeypatch.setattr(SparkRows, "tally_bins", lambda *_: press_ctrl_c())
    with pytest.raises(KeyboardInterrupt):
        ft.fit_tree(on_spark(mixed()), "y", memory_limit=SMALL)
    assert not cached(spark)


@connect
def test_tasks_follow_the_partitions_on_a_cluster(spark, any_spark, monkeypatch):
    tasks, summarise = [], SparkRows.summarise

    def count(rows, *args):
        tasks.append(rows.stored.tasks)
        return summarise(rows, *args)

    monkeypatch.setattr(SparkRows, "summarise", count)
    data = any_spark.range(0, 340, 1, 17).selectExpr("id", "id % 7 + (id div 200) * 9 as y")
    found = ft.fit_cart(data, "y", max_depth=1)
    assert tasks == [17] and spark.sparkContext.defaultParallelism == 2
    assert_same_tree(found, ft.fit_cart(pl.DataFrame(data.toArrow()), "y", max_depth=1))


def test_columns_that_arrow_lacks_are_left_out_and_handed_back(any_spark):
    odd = {
        "months": "make_ym_interval(-1, cast(id as int))",
        "span": "make_interval(1, 2, 0, cast(id as int), 5, 6, 7.000008)",
        "spans": "array(named_struct('m', map(1, make_ym_interval(cast(id as int), 2))))",
        "moments": "array(timestamp_micros(id))",
    }
    columns = ["timestamp_micros(id) as at", "id > 24 as y"]
    columns += [f"{value} as {name}" for name, value in odd.items()]
    data = any_spark.range(0, 40, 1, 1).selectExpr(*columns)
    plain = pl.DataFrame(data.select("at", "y").toArrow())
    tree = ft.fit_cart(plain, "y")
    assert_same_tree(ft.fit_cart(data, "y", exclude=list(odd)), tree)
    with pytest.warns(ft.DataWarning, match="'months'"):
        assert_frame_equal(ft.fit_cart(data, "y").drop("model"), tree.drop("model"))
    with pytest.raises(ft.DataError, match="'months' holds .*interval year to month"):
        ft.fit_cart(data, "y", features="months")
    augmented = ft.augment(data, tree)
    assert augmented.dtypes[: len(data.columns)] == data.dtypes
    as_text = [f"cast({name} as string)" for name in data.columns]
    assert augmented.selectExpr(*as_text).collect() == data.selectExpr(*as_text).collect()
    assert [row.prediction for row in augmented.select("prediction").collect()] == list(plain["y"])


def test_a_script_with_only_a_connect_client_prints_no_progress_into_a_pipe(connect_address):
    pytest.importorskip("ipykernel")
    script = """
import sys
import ipykernel.iostream
from pyspark.sql import SparkSession
import frametree as ft
from frametree.runtime import progress

progress._SECONDS_BEFORE_PROGRESS = 0
spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
orders = spark.range(0, 500, 1, 1).selectExpr("id % 50 as items", "id % 50 > 30 as returned")
tree = ft.fit_cart(orders, "returned")
print(ft.augment(orders, tree).where("prediction = returned").count())
spark.stop()
"""
    done = subprocess.run(
        [sys.executable, "-c", script, connect_address],
        env=os.environ | {"PYTHONPATH": str(Path(ft.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "500\n", done.stderr
    assert "depth" not in done.stderr


@classic
def test_executors_give_the_quantiles_of_memory(on_spark):
    data = rows(1000)
    options = {"weights": "w", "max_depth": 1, "groups": None}
    expected = fitted(data, "quantiles", **options).select("q50", "q90")
    tree = fitted(on_spark(data), "quantiles", **options)
    assert tree.select("q50", "q90").equals(expected)
    assert ft.refit(on_spark(data), tree).select("q50", "q90").equals(expected)
