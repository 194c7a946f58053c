"""The first fit in a new process: of the cars, and of a large frame before and after compiling."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
LARGE = "import frametree as ft, shapes; ft.fit_tree(shapes.table(100_000), 'y')"
JOBS = {
    "import pandas and Polars": ["-c", "import pandas, polars"],
    "examples/cars.py": [str(HERE.parent / "examples" / "cars.py")],
    "100,000 rows, compiling": ["-c", LARGE],
    "100,000 rows, compiled": ["-c", LARGE],
}

with tempfile.TemporaryDirectory() as empty_cache:
    for name, arguments in JOBS.items():
        began, variables = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": empty_cache}
        subprocess.run(
            [sys.executable, *arguments], cwd=HERE, env=variables, check=True, capture_output=True
        )
        print(f"{name}: {time.perf_counter() - began:.2f} s")
