"""Whole processes, each from an empty cache, in seconds and in imports of pandas and Polars.

Usage: FRAMETREE_DATA=<folder> python benchmarks/first_call.py [text that a job's name must contain]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from filelock import FileLock

HERE = Path(__file__).parent
FOLDER = Path(os.environ["FRAMETREE_DATA"])
IMPORTS = "import pandas, polars"
GENERATED = "import frametree, shapes; frametree.fit_tree(shapes.table(1_000_000), 'y')"


def on_table(function, folder, entry):
    path = FOLDER / folder / f"{entry['name']}.parquet"
    target = entry["target"]
    rows = f"pandas.read_parquet({str(path)!r})"
    return f"import pandas, frametree; frametree.{function}({rows}, {target!r})"


def entries(folder):
    listed = json.loads((FOLDER / folder / "manifest.json").read_text())
    return {entry["name"]: entry for entry in listed}


def jobs():
    """Each job's arguments to Python."""
    real = entries("real")
    code = {
        "report on adult": on_table("report", "real", real["adult"]),
        "fit flights": on_table("fit_tree", "large", entries("large")["flights"]),
        "fit 1,000,000 x 24": GENERATED,
    }
    code |= {f"real: {name}": on_table("fit_tree", "real", entry) for name, entry in real.items()}
    return {"compile": ["-m", "frametree", "compile"]} | {k: ["-c", v] for k, v in code.items()}


def seconds(arguments, cache):
    variables = os.environ | {"NUMBA_CACHE_DIR": cache}
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], cwd=HERE, env=variables, check=True, capture_output=True
    )
    return time.perf_counter() - began


def wait_for_background(cache):
    """A job may leave the compiler running, which would slow the next one."""
    time.sleep(1)
    for lock in Path(cache).glob("*/background.lock"):
        with FileLock(lock):
            pass


def main():
    imports = min(seconds(["-c", IMPORTS], "") for _ in range(5))
    print(f"{IMPORTS}: {imports:.2f} s")
    for name, arguments in jobs().items():
        if any(word in name for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as cache:
                first = seconds(arguments, cache)
                wait_for_background(cache)
                again = seconds(arguments, cache)
            print(f"{name}: {first:.1f} s, {first / imports:.1f} imports; again {again:.1f} s")


if __name__ == "__main__":
    main()
