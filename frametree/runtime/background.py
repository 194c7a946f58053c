"""Run `python -m frametree compile` as a process of its own, with or without waiting for it.

A thread would not do: the compiler would hold up the interpreter, and a short script would end
before the cache was filled. The process prints nothing, and may outlive the one that started it.
"""

import contextlib
import functools
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

_SWITCH = "FRAMETREE_BACKGROUND"


@functools.cache  # once a process
def start() -> None:
    """Start compiling at a low priority, unless that is switched off."""
    if os.environ.get(_SWITCH, "").lower() in ("0", "false", "no", "off"):
        return
    with contextlib.suppress(OSError):
        process = _launch(in_background=True)
        threading.Thread(target=process.wait, daemon=True).start()  # or it would end as a zombie


def wait() -> None:
    """Compile, or wait for another caller that is doing so."""
    with contextlib.suppress(OSError):
        _launch(in_background=False).wait()


def _launch(in_background: bool) -> subprocess.Popen[bytes]:
    """Start the command with this process's import path, and none of its streams or signals."""
    # In a frozen or embedded Python, `sys.executable` is the host application.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if getattr(sys, "frozen", False) or not is_python:
        raise OSError("there is no Python to start")
    command = [sys.executable, "-P", "-m", "frametree", "compile"]
    if in_background:
        command.append("--background")
    import_path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
    apart: dict[str, Any] = {"process_group": 0}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW}
        if in_background:
            apart["creationflags"] |= subprocess.BELOW_NORMAL_PRIORITY_CLASS
    return subprocess.Popen(
        command,
        env=os.environ | {"PYTHONPATH": import_path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **apart,
    )
