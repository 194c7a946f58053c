import os
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("FRAMETREE_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    """Turns a dict of columns, or a Polars frame, into each library's frame."""

    def make(columns):
        data = pl.DataFrame(columns)
        return data.to_pandas() if request.param == "pandas" else data

    return make


@pytest.fixture(scope="session")
def reference():
    """The folder of public reference data, which is not part of the project."""
    if "FRAMETREE_DATA" not in os.environ:
        pytest.skip("FRAMETREE_DATA does not name the folder of reference data")
    return Path(os.environ["FRAMETREE_DATA"])
