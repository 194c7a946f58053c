"""Import a package that frametree needs only for some jobs."""

import importlib
from typing import Any


def require_extra(module: str, package: str, job: str) -> Any:
    """The module, or an error that names the package to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{job} needs {package}. Install it with: pip install {package}"
        ) from error
