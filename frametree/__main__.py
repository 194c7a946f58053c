"""`python -m frametree compile` fills the cache of machine code."""

import argparse
import os
import sys

from filelock import FileLock, Timeout

from frametree.runtime import cache

_LOWEST_PRIORITY = 19


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m frametree", description=__doc__)
    parser.add_argument("command", choices=["compile"])
    parser.add_argument(
        "--background",
        action="store_true",
        help="use one core at a low priority, and give way if another process is compiling",
    )
    in_background = parser.parse_args().background
    if in_background and sys.platform != "win32":  # there, the caller sets the priority
        os.nice(_LOWEST_PRIORITY)

    # The lock comes before the slow imports, so that processes that give way cost little.
    folder = cache.folder_for("fit")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock", timeout=0 if in_background else -1):
            from frametree.api.compiling import fill_cache

            fill_cache(in_parallel=not in_background)
    except Timeout:
        return
    except OSError as error:
        sys.exit(f"frametree could not fill its cache in {folder.parent}: {error}")
    print(f"frametree's machine code is in {folder.parent}")


if __name__ == "__main__":
    main()
