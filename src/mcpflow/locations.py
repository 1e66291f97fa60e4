"""Where mcpflow's caches and bundled datasets are, and which place a relative path means."""

import filecmp
import os
from collections.abc import Iterable
from pathlib import Path

from mcpflow.errors import ConfigError

_PACKAGE = Path(__file__).resolve().parent


def cache_dir(kind: str) -> Path:
    """The folder for one kind of cached data. It may not exist yet."""
    if kind == "replies" and (chosen := os.environ.get("MCPFLOW_REPLY_CACHE_DIR")):
        return Path(chosen).expanduser().absolute()
    if chosen := os.environ.get("MCPFLOW_CACHE_DIR"):
        return Path(chosen).expanduser().absolute() / kind
    import platformdirs

    return platformdirs.user_cache_path("mcpflow") / kind


def bundled_datasets() -> Path:
    """The folder of datasets that ship with mcpflow: inside the wheel, or `dataset/` in a checkout."""
    installed = _PACKAGE / "bundled"
    return installed if installed.is_dir() else _PACKAGE.parents[1] / "dataset"


def the_one_of(paths: Iterable[Path], what: str) -> Path | None:
    """The first of the paths that exists. ConfigError where another does too, and is not the same or a copy of it."""
    found = [path for path in paths if os.path.exists(path)]
    for other in found[1:]:
        if not found[0].samefile(other) and not filecmp.cmp(found[0], other, shallow=False):
            raise ConfigError(
                f"{what} could mean {found[0].absolute()} or {other.absolute()}, which differ. "
                "Give the full path of one."
            )
    return found[0] if found else None
