"""The script that starts the search. The rest of this package has been copied into the project's folder."""

import importlib
import os
import sys
from collections.abc import Callable
from typing import Any


def main(payload: dict[str, Any], emit: Callable[[Any], None]) -> None:
    sys.path.append(os.getcwd())
    importlib.import_module(f"_mcpflow.oracle.guest.search.{payload['module']}").main(payload, emit)
