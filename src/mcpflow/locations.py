"""Where mcpflow keeps its caches, and where its bundled datasets are."""

import os
from pathlib import Path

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
