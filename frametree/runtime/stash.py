"""Objects that hold NumPy arrays, kept in temporary files and mapped back when needed."""

import mmap
import pickle
import tempfile
import threading
from typing import Any, NamedTuple, Self

_ALIGNMENT = 64


class Ticket(NamedTuple):
    pickled: bytes
    start: int
    size: int
    buffers: list[tuple[int, int]]


class Stash:
    """One file without a name, so the system removes it however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="frametree-", buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._end = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def put(self, value: Any) -> Ticket:
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, 5, buffer_callback=arrays.append)
        with self._lock:
            start, size, buffers = self._end, 0, []
            for array in arrays:
                left = array.raw()
                buffers.append((size, len(left)))
                self._file.seek(start + size)
                size += _rounded(len(left), _ALIGNMENT)
                while left:
                    left = left[self._file.write(left) :]
            self._end += _rounded(size + 1, mmap.ALLOCATIONGRANULARITY)
            self._file.truncate(self._end)
        return Ticket(pickled, start, size + 1, buffers)

    def get(self, ticket: Ticket) -> Any:
        """The object. Its arrays are the file's own pages, which leave memory when they do."""
        pages = memoryview(mmap.mmap(self._file.fileno(), ticket.size, offset=ticket.start))
        return pickle.loads(
            ticket.pickled, buffers=[pages[at : at + size] for at, size in ticket.buffers]
        )


def _rounded(size: int, unit: int) -> int:
    return -(-size // unit) * unit
