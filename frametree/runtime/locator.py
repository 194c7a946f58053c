"""How numba finds a kernel's cache. Importing this module imports numba."""

from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator


class Locator(UserProvidedCacheLocator):
    """numba's usual way, less two checks that a container image would fail."""

    def ensure_cache_path(self) -> None:
        """The folder need not be writable, as another user may have filled it."""
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> None:
        """The folder's name already changes with the source. Copying changes a file's date."""
