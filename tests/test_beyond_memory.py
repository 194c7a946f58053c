import itertools
import mmap
import os
import tempfile
import threading
import time
from contextlib import contextmanager

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from sources import CASES, FEATURES, assert_same_tree, mixed

import frametree as ft
from frametree.engines.sharded.disk import DiskRows
from frametree.runtime import spill

SMALL = 60_000  # bytes: about a fifth of the data


@pytest.fixture(params=["polars", "duckdb", "dataset"])
def lazy(request, tmp_path):
    """Writes a frame as Parquet files, one of them empty, and opens them lazily."""

    def open_files(data):
        for i, part in enumerate([data[:700], data[:0], data[700:]]):
            part.write_parquet(tmp_path / f"{i}.parquet", row_group_size=300)
        if request.param == "dataset":
            return ds.dataset(tmp_path)
        scan = pl.scan_parquet if request.param == "polars" else duckdb.connect().read_parquet
        return scan(str(tmp_path / "*.parquet"))

    return open_files


@pytest.fixture
def passes(monkeypatch):
    """Grows by one for each pass over the shards on disk."""
    made, each = [], DiskRows.each
    monkeypatch.setattr(DiskRows, "each", lambda *args: made.append(1) or each(*args))
    return made


@pytest.mark.parametrize("case", CASES)
def test_passes_give_the_tree_of_memory(lazy, passes, case):
    target, options = CASES[case]
    data = mixed()
    expected = ft.fit_tree(data, target, features=FEATURES, **options)
    found = ft.fit_tree(lazy(data), target, features=FEATURES, memory_limit=SMALL, **options)
    assert len(passes) > 3 and len(expected) > 4
    assert_same_tree(found, expected)


@pytest.mark.parametrize("target", ["y", "kind"])
def test_rows_sorted_by_the_target(lazy, target):
    data = mixed().sort(target)
    found = ft.fit_tree(lazy(data), target, features=FEATURES, memory_limit=SMALL)
    assert_same_tree(found, ft.fit_tree(data, target, features=FEATURES))


def test_data_that_fits_takes_no_passes(lazy, passes):
    found = ft.fit_tree(lazy(mixed()), "y", features=FEATURES)
    assert not passes
    assert_same_tree(found, ft.fit_tree(mixed(), "y", features=FEATURES))


def test_noise_is_refined_a_few_bins_at_a_time(monkeypatch):
    monkeypatch.setattr("frametree.engines.sharded.rows._LEAST_BYTES", 2**16)
    data = mixed(30_000).with_columns(pl.col("y").shuffle(1))
    options = {"features": FEATURES, "max_depth": 2, "select": "gain_ratio"}
    assert_same_tree(
        ft.fit_cart(data.lazy(), "y", memory_limit=1, **options), ft.fit_cart(data, "y", **options)
    )


def test_a_target_is_binary_only_if_every_batch_is():
    data = mixed().with_columns(y=(pl.col("x") > 0) + 2 * (pl.col("x") > 2))
    found = ft.fit_tree(data.lazy(), "y", features=FEATURES, memory_limit=SMALL)
    assert_same_tree(found, ft.fit_tree(data, "y", features=FEATURES))
    assert "sd" in found.columns


def test_an_enum_keeps_its_order():
    data = mixed().cast({"kind": pl.Enum(["low", "middle", "high"])}).select("kind", "x", "y")
    assert_same_tree(ft.fit_tree(data.lazy(), "y", memory_limit=20_000), ft.fit_tree(data, "y"))


def test_only_the_needed_columns_are_read():
    data = mixed().lazy().with_columns(broken=pl.col("group").cast(pl.Int64))
    assert len(ft.fit_tree(data, "y", features=FEATURES, memory_limit=SMALL)) > 1


def test_a_source_that_can_be_read_only_once():
    table = mixed().to_arrow()
    reader = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(200))
    found = ft.fit_tree(reader, "y", features=FEATURES, memory_limit=SMALL)
    assert_same_tree(found, ft.fit_tree(mixed(), "y", features=FEATURES))
    with pytest.raises(ft.DataError, match="no rows"):
        ft.fit_tree(reader, "y")


def test_a_source_that_changes_is_read_once(tmp_path, monkeypatch):
    path, each = tmp_path / "rows.parquet", DiskRows.each
    mixed().write_parquet(path)
    monkeypatch.setattr(
        DiskRows, "each", lambda *args: mixed(50, 1).write_parquet(path) or each(*args)
    )
    found = ft.fit_tree(pl.scan_parquet(path), "y", features=FEATURES, memory_limit=SMALL)
    assert_same_tree(found, ft.fit_tree(mixed(), "y", features=FEATURES))


def test_a_late_bad_value_is_named(lazy):
    data = mixed().with_columns(w=pl.when(pl.col("x") > 2).then(-1).otherwise("w"))
    with pytest.raises(ft.DataError, match="'w' holds a negative"):
        ft.fit_tree(lazy(data), "y", weights="w", memory_limit=SMALL)


def test_ctrl_c_leaves_no_threads_or_files(tmp_path, monkeypatch, press_ctrl_c):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    load, opened, loads = DiskRows._load, [], itertools.count()

    def interrupt(rows, shard):
        opened.append(rows.spill._file)
        if next(loads) == 30:
            press_ctrl_c()
        return load(rows, shard)

    monkeypatch.setattr(DiskRows, "_load", interrupt)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        ft.fit_tree(mixed().lazy(), "y", features=FEATURES, memory_limit=SMALL)
    assert {thread for thread in threading.enumerate() if not thread.daemon} <= before
    assert opened[0].closed and not list(tmp_path.iterdir())


@contextmanager
def limited(name, most):
    resource = pytest.importorskip("resource", reason="Windows sets no such limits")
    what = getattr(resource, name)
    usual = resource.getrlimit(what)
    resource.setrlimit(what, (most, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(what, usual)


def test_more_shards_than_open_files(monkeypatch):
    shards, gather = [], DiskRows.gather
    monkeypatch.setattr(
        DiskRows,
        "gather",
        lambda rows, *args: shards.append(len(rows.shards)) or gather(rows, *args),
    )
    # Most rows make one leaf, and the few others are gathered from every shard.
    data = pl.DataFrame({"x": range(20_000)}).with_columns(y=pl.col("x").clip(0, 20) ** 1.5)
    table = data.to_arrow()
    reader = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(64))
    with limited("RLIMIT_NOFILE", 256):
        found = ft.fit_cart(reader, "y", memory_limit=4000)
    assert shards[0] > 256
    assert_same_tree(found, ft.fit_cart(data, "y"))


@pytest.mark.parametrize("room", [0, 100, 200_000])
def test_a_full_disk_is_named_with_the_fix(room):
    data = mixed().lazy()
    with (
        pytest.raises(OSError, match="temporary file in .* set TMPDIR"),
        limited("RLIMIT_FSIZE", room),
    ):
        ft.fit_tree(data, "y", features=FEATURES, memory_limit=SMALL)


def test_threads_may_map_the_file_while_others_write_to_it(monkeypatch):
    """On Windows, mapping a file moves its position to the start. Here it does so anywhere."""
    real_map, real_file = mmap.mmap, tempfile.TemporaryFile

    def map_as_on_windows(descriptor, *args, **options):
        time.sleep(0.001)
        os.lseek(descriptor, 0, os.SEEK_SET)
        return real_map(descriptor, *args, **options)

    class SlowFile:
        """Gives other threads time to act between a seek and its write."""

        def __init__(self, **options):
            self.file = real_file(**options)

        def __getattr__(self, name):
            time.sleep(0.003 if name == "writelines" else 0)
            return getattr(self.file, name)

    data = mixed()
    expected = ft.fit_cart(data, "y", features=FEATURES, max_depth=1, engine="compiled")
    ft.fit_cart(data.lazy(), "y", features=FEATURES, max_depth=1, memory_limit=SMALL)  # compiles
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 4)
    monkeypatch.setattr(mmap, "mmap", map_as_on_windows)
    monkeypatch.setattr(tempfile, "TemporaryFile", SlowFile)
    found = ft.fit_cart(data.lazy(), "y", features=FEATURES, max_depth=1, memory_limit=SMALL)
    assert_same_tree(found, expected)


def test_the_file_is_seldom_mapped_where_that_flushes_the_disk(monkeypatch, passes):
    maps, real_map = [], mmap.mmap
    monkeypatch.setattr(spill, "_MAPPING_FLUSHES_THE_DISK", True, raising=False)  # as on macOS
    monkeypatch.setattr(mmap, "mmap", lambda *a, **k: maps.append(1) or real_map(*a, **k))
    target, options = CASES["deep"]
    found = ft.fit_tree(mixed().lazy(), target, features=FEATURES, memory_limit=SMALL, **options)
    assert_same_tree(found, ft.fit_tree(mixed(), target, features=FEATURES, **options))
    assert len(maps) < 6 < len(passes)  # when read, when encoded, and for each gathering


def test_an_executor_replaces_its_row_order_while_a_task_still_holds_it(tmp_path, monkeypatch):
    """Windows refuses to replace a mapped file. This needs no Spark, so that it can run there."""
    from frametree.engines.sharded import disk, executor
    from frametree.frames.frame import Frame

    calls = {}

    def record(owner, name):
        function = getattr(owner, name)
        calls[name] = []
        monkeypatch.setattr(owner, name, lambda *a: calls[name].append(a) or function(*a))

    record(disk, "first_pass_of")
    record(DiskRows, "_encode")
    record(DiskRows, "divide")
    data = mixed().select("x", "y")
    tree = ft.fit_cart(data.lazy(), "y", max_depth=2, memory_limit=20_000)
    _, roles = calls["first_pass_of"][0]
    on_disk, knots, _ = calls["_encode"][0]
    divisions = tuple(call[1:] for call in calls["divide"])

    monkeypatch.setenv("SPARK_LOCAL_DIRS", str(tmp_path))
    partition, _ = executor.store(iter([Frame(data)]), roles, "fit")
    held = [
        executor.open_shard(partition.shards[0], executor.Growth(on_disk.plan, knots, made))[0]
        for made in (divisions[:1], divisions[:1], divisions, divisions)
    ]
    sizes = [len(held[-1].rows_of(node)) for node in range(len(tree))]
    assert sorted(sizes) == sorted(tree["n"])
    partition.remove()
