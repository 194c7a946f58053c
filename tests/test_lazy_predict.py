"""`augment` and `predict` leave a lazy source lazy."""

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from engines import in_microseconds
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import frametree as ft
from frametree.frames.frame import Frame
from frametree.testing import fits, new_rows


def from_duckdb(relation):
    frame = Frame(pa.table(relation))  # Polars itself cannot read DuckDB's intervals
    return pl.DataFrame([frame.series(name) for name in frame.names])


SOURCES = {
    "polars": (pl.DataFrame.lazy, pl.LazyFrame, pl.LazyFrame.collect),
    "duckdb": (lambda d: duckdb.from_arrow(d.to_arrow()), duckdb.DuckDBPyRelation, from_duckdb),
    "arrow": (lambda d: ds.dataset(d.to_arrow()), pa.RecordBatchReader, pl.DataFrame),
}
DATA = pl.DataFrame({"x": [1, 2, 3, 4], "other": [[1], [], None, [2]], "y": list("AABB")})


@pytest.fixture(scope="module", params=SOURCES)
def source(request):
    return SOURCES[request.param]


@pytest.fixture(scope="module")
def tree():
    return ft.fit_cart(DATA, "y", features="x")


@settings(max_examples=settings.default.max_examples // 2)
@given(fit=fits() | fits(options={"leaves": "linear"}, kinds=["decimal", "text"]), draw=st.data())
def test_the_rows_are_those_of_the_frame_in_memory(source, fit, draw):
    (make, returned, collect), (data, tree) = source, fit
    rows = in_microseconds(draw.draw(new_rows(data)), [pl.Duration])
    expected = ft.augment(rows, tree, prefix="t ")
    augmented, predicted = ft.augment(make(rows), tree, prefix="t "), ft.predict(make(rows), tree)
    assert isinstance(augmented, returned) and isinstance(predicted, returned)
    found = collect(augmented)
    assert found.columns == expected.columns
    assert_frame_equal(found[:, rows.width :], expected[:, rows.width :])
    assert_frame_equal(collect(predicted), ft.predict(rows, tree).to_frame())


def test_other_columns_pass_through_and_no_rows_give_no_rows(source, tree):
    make, _, collect = source
    for rows in (DATA, DATA.clear()):
        assert_frame_equal(collect(ft.augment(make(rows), tree)), ft.augment(rows, tree))


def test_a_column_that_changed_type_is_read_as_it_is_now(source, tree):
    make, _, collect = source
    rows = pl.DataFrame({"x": [2.0, 2.5, float("nan")]})
    assert collect(ft.augment(make(rows), tree))["node"].to_list() == [1, 2, 0]


@pytest.mark.parametrize("scan", [pl.scan_parquet, ds.dataset, duckdb.read_parquet])
def test_nothing_is_read_until_it_is_asked_for(tmp_path, tree, scan):
    path = str(tmp_path / "rows.parquet")
    pl.DataFrame({"x": [1, 1]}).write_parquet(path)
    augmented = ft.augment(scan(path), tree)
    pl.DataFrame({"x": [4, 4]}).write_parquet(path)
    found = augmented.collect() if isinstance(augmented, pl.LazyFrame) else pl.DataFrame(augmented)
    assert found["prediction"].to_list() == ["B", "B"]


def test_a_lazy_frame_streams_to_a_file(tmp_path, tree):
    ft.augment(DATA.lazy(), tree).filter(pl.col("node") == 2).sink_parquet(tmp_path / "b.parquet")
    assert pl.read_parquet(tmp_path / "b.parquet")["x"].to_list() == [3, 4]


@pytest.mark.parametrize(
    ("rows", "message"),
    [({"z": [1]}, "needs 'x'"), ({"x": ["1"]}, "'x' held number"), ({"node": [1]}, "prefix")],
)
def test_a_schema_that_does_not_suit_is_refused_at_once(source, tree, rows, message):
    with pytest.raises(ft.DataError, match=message):
        ft.augment(source[0](pl.DataFrame(rows)), tree)
