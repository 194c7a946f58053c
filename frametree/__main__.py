"""`python -m frametree compile` fills the cache of machine code."""

import argparse
import os
import sys

from filelock import FileLock, Timeout

from frametree.runtime.jit import machine_code

_NICENESS = 10


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m frametree", description=__doc__)
    parser.add_argument("command", choices=["compile"])
    parser.add_argument(
        "--background",
        action="store_true",
        help="use one core at a low priority, and give way to another such process",
    )
    in_background = parser.parse_args().background
    if in_background and sys.platform != "win32":  # there, the caller sets the priority
        os.nice(_NICENESS)

    folder = machine_code.folder
    # There are two locks, so that nobody waits behind a process of low priority.
    lock = FileLock(folder / "background.lock", 0) if in_background else FileLock(folder / "lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with lock:
            from frametree.api.compiling import fill_cache  # slow, so not before giving way

            fill_cache(in_parallel=not in_background)
    except Timeout:
        return
    except OSError as error:
        sys.exit(f"frametree could not fill its cache in {folder.parent}: {error}")
    print(f"frametree's machine code is in {folder.parent}")


if __name__ == "__main__":
    main()
