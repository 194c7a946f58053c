"""The folders in which numba keeps machine code from one process to the next.

numba loads whatever it finds in its cache. It misses an edit to a function that a kernel calls,
and a damaged file can crash it. So a stage's folder is named by a hash of everything that its code
depends on, and each kernel's folder within it has a *seal*: a checksum of its files. Once every
kernel of a stage is there, a list of them marks the stage as complete.
"""

import contextlib
import hashlib
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import platformdirs

# Kernels read constants from files in these folders that hold no kernel themselves.
_KERNEL_FOLDERS = ("runtime", "search", "engines", "targets")
# The settings of numba that make no difference to machine code.
_IGNORED_SETTINGS = ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER")
_SEAL_FILE = "sha256"
_LIST_FILE = "kernels"


def folder_for(stage: str) -> Path:
    """A stage's folder. Its name changes with Python, numba, the processor and kernels' source."""
    settings = sorted(
        (name, value)
        for name, value in os.environ.items()
        if name.startswith("NUMBA_") and name not in _IGNORED_SETTINGS
    )
    compiler = sys.version, version("numba"), settings, _processor()
    digest = hashlib.sha256(repr(compiler).encode())
    with contextlib.suppress(OSError):
        digest.update(Path(".numba_config.yaml").read_bytes())
    package = Path(__file__).parents[1]
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        defines_kernels = b"runtime.jit import" in source
        if defines_kernels or path.relative_to(package).parts[0] in _KERNEL_FOLDERS:
            digest.update(bytes(path) + source)
    base = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("frametree")
    return Path(base).absolute() / f"{stage}-{digest.hexdigest()[:16]}"


def _processor() -> str:
    """The processor that numba compiles for: this one, unless a setting names another."""
    if "NUMBA_CPU_NAME" in os.environ:
        return os.environ["NUMBA_CPU_NAME"]
    from llvmlite import binding

    return f"{binding.get_host_cpu_name()} {binding.get_host_cpu_features().flatten()}"


def mark_complete(stage_folder: Path, kernels: list[str]) -> None:
    """Record that these are all of a stage's kernels."""
    (stage_folder / _LIST_FILE).write_text(" ".join(kernels), "ascii")


def is_complete(stage_folder: Path) -> bool:
    """Whether every kernel of a stage can be loaded."""
    with contextlib.suppress(OSError, ValueError):
        kernels = (stage_folder / _LIST_FILE).read_text("ascii").split()
        return bool(kernels) and all(_holds_code(stage_folder / name) for name in kernels)
    return False


def _holds_code(folder: Path) -> bool:
    return any(folder.glob("*/*.nbc")) and _matches_seal(folder)


def prepare(folder: Path) -> None:
    """Make a kernel's folder, or empty it if it is damaged. Raises `OSError` if it is unusable."""
    if any(folder.glob("*/*")) and not _matches_seal(folder):
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder)
    folder.mkdir(parents=True, exist_ok=True)


def seal(folder: Path) -> None:
    """Record what a kernel's folder holds, now that numba has used it."""
    with contextlib.suppress(OSError):
        if not _matches_seal(folder):
            (folder / _SEAL_FILE).write_bytes(_checksum(folder))


def _matches_seal(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        return (folder / _SEAL_FILE).read_bytes() == _checksum(folder)
    return False


def _checksum(folder: Path) -> bytes:
    """A hash of numba's index (.nbi) and code (.nbc) files."""
    files = sorted(folder.glob("*/*.nb[ic]"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()
