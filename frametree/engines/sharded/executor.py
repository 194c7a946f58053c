"""The shards that a Spark executor keeps on its own disk.

Sending the rows through the JVM on every pass would cost more than tallying them. A shard is up to
three files: its chunk as it was read, its codes, and its row order after the divisions so far. The
last two can be made again from the first and a `Growth`.
"""

import contextlib
import functools
import gc
import mmap
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from frametree.engines.compiled.codes import Encoded
from frametree.engines.compiled.knots import Knots
from frametree.engines.compiled.rows import CompiledRows
from frametree.engines.sharded.first_pass import FirstPass, fingerprint, first_pass_of
from frametree.engines.sharded.rows import shard_rows
from frametree.frames.frame import Frame
from frametree.nodes.partition import SplitTable
from frametree.prepare.chunk import read_chunk
from frametree.prepare.plan import Plan, make_block
from frametree.prepare.roles import Roles
from frametree.runtime.primitives import Array
from frametree.runtime.spill import pack, unpack
from frametree.runtime.workers import SERIAL


class Partition(NamedTuple):
    """The names of a partition's shards, and the sum of their rows' fingerprints."""

    shards: list[str]
    checksum: int

    def is_here(self) -> bool:
        """Whether this executor has the files."""
        return all(_path(name).exists() for name in self.shards)

    def remove(self) -> None:
        for name in self.shards:
            for suffix in ("", ".codes", ".order"):
                # A file may not have been made. One that Windows has mapped goes with its folder.
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    _path(name + suffix).unlink()


class Growth(NamedTuple):
    """All that the driver has settled, with which any executor can bring a shard up to date.

    Attributes:
        divisions: The arguments of each call of `Rows.divide` so far.
        norms: Those of the last call of `use_norms`, if any.
    """

    plan: Plan
    knots: Knots
    divisions: tuple[tuple[Array, SplitTable, Array], ...] = ()
    norms: tuple[Array, list[Any]] | None = None


def store(frames: Iterator[Frame], roles: Roles, folder: str) -> tuple[Partition, FirstPass]:
    """Keep each of a partition's frames as a shard. There must be at least one."""
    shards = []
    checksum = 0
    first_pass: FirstPass | None = None
    for frame in frames:
        chunk = read_chunk(frame, roles, SERIAL)
        of_chunk = first_pass_of(chunk, roles)
        first_pass = of_chunk if first_pass is None else first_pass.merged(of_chunk)
        checksum += fingerprint(chunk)
        shards.append(f"{folder}/{uuid.uuid4()}")
        _save(_path(shards[-1]), chunk)
    assert first_pass is not None
    return Partition(shards, checksum), first_pass


def open_shard(name: str, growth: Growth) -> tuple[CompiledRows, Encoded]:
    """A shard's rows, in the nodes that the tree has so far, and what encoding them showed."""
    rows = shard_rows(make_block(_mapped(_path(name)), growth.plan), growth.plan)

    codes_file = _path(f"{name}.codes")
    if not codes_file.exists():
        encoded = rows.encode(growth.knots)
        _save(codes_file, (encoded, rows.binned))
    encoded, rows.binned = _mapped(codes_file)

    order_file = _path(f"{name}.order")
    divisions_made = 0
    if order_file.exists():
        # Read, not mapped: it is about to be replaced, which Windows refuses for a mapped file.
        divisions_made, rows.block.order, rows.spans = unpack(bytearray(order_file.read_bytes()))
    if new_divisions := growth.divisions[divisions_made:]:
        for nodes, splits, centres in new_divisions:
            rows.divide(nodes, splits, centres[:0])  # without centres, nothing is summed
        _save(order_file, (len(growth.divisions), rows.block.order, rows.spans))
    if growth.norms is not None:
        rows.use_norms(*growth.norms)
    return rows, encoded


def remove_folder(folder: str) -> None:
    """Remove all of one fit's files from this executor."""
    for scratch in _scratch_folders():
        shutil.rmtree(Path(scratch, folder), ignore_errors=True)


@functools.cache
def freeze_imports() -> None:
    """Spare the garbage collection that Spark runs after each task the search through libraries."""
    gc.collect()
    gc.freeze()


def _scratch_folders() -> list[str]:
    """Where this executor keeps its own blocks, which Spark removes with the application."""
    return os.environ["SPARK_LOCAL_DIRS"].split(",")


def _path(name: str) -> Path:
    """Where a file lies. A hash of its name spreads the files over the executor's disks."""
    folders = _scratch_folders()
    return Path(folders[zlib.crc32(name.encode()) % len(folders)], name)


def _save(path: Path, value: Any) -> None:
    """Write under another name first, so that no task reads half a file."""
    draft = Path(f"{path}.{uuid.uuid4().hex[:8]}")
    path.parent.mkdir(exist_ok=True)
    with draft.open("wb") as file:
        file.writelines(pack(value))
    draft.replace(path)


def _mapped(path: Path) -> Any:
    """The object in a file. Changes to its arrays do not reach the file."""
    with path.open("rb") as file:
        return unpack(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
