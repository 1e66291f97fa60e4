"""Adjust a library when the program imports it, where importing it ahead would be too early or too slow."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any


def after_import(name: str, adjust: Callable[[Any], None]) -> None:
    """Call `adjust` with the module: now if it is imported, else as soon as it is."""
    if name in sys.modules:
        adjust(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watch(name, adjust))


class _Watch:
    def __init__(self, name: str, adjust: Callable[[Any], None]) -> None:
        self._name = name
        self._adjust = adjust
        self._searching = False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adjust(module: Any) -> None:
                execute(module)
                self._adjust(module)

            spec.loader.exec_module = execute_and_adjust  # type: ignore[method-assign]
        return spec
