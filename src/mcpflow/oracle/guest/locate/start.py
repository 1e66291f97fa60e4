"""Runs in a server's process ahead of `server.py`. The modules that do the work lie in the project's copy."""

import importlib
import sys
from pathlib import Path

_PACKAGE = "_mcpflow"


def _watch_server() -> None:
    root = next(folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / _PACKAGE).is_dir())
    sys.path.append(str(root))
    try:
        importlib.import_module(f"{_PACKAGE}.oracle.guest.locate.origins").answer_when_serving()
    finally:
        sys.path.pop()  # the server must find its modules just where it would have


_watch_server()
