"""Save a project's state inside its own process, and put it back: far cheaper than a fork for each input."""

from __future__ import annotations

import collections
import os
import re
import sqlite3
import sys
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_CONTAINERS = (dict, list, set, collections.deque)
_MAX_OBJECTS = 20_000


class Files:
    """The files of a project that have been written, known from Python's audit events."""

    def __init__(self, root: str, ignored: str) -> None:
        self._root = root + os.sep
        self._ignored = re.compile(ignored)
        self._initial: dict[str, bytes | None] = {}
        self._current: dict[str, bytes | None] = {}
        self._stale: set[str] = set()
        self._databases: set[str] = set()  # SQLite writes without an event
        sys.addaudithook(self._notice)

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            paths = arguments[:1] if arguments[2] & (os.O_WRONLY | os.O_RDWR) else ()
        elif event in ("os.remove", "os.rename", "sqlite3.connect"):
            paths = arguments[:2]
        else:
            return
        for path in (os.path.abspath(path) for path in paths if isinstance(path, (str, os.PathLike))):
            if path.startswith(self._root) and not self._ignored.search(path[len(self._root) :]):
                if path not in self._initial:
                    self._initial[path] = _read(path)
                (self._databases if event == "sqlite3.connect" else self._stale).add(path)

    def save(self) -> dict[str, bytes | None]:
        """The files that are not as they were at the start."""
        self._current.update((path, _read(path)) for path in self._stale | self._databases)
        self._stale.clear()
        return {path: data for path, data in self._current.items() if data != self._initial[path]}

    def restore(self, saved: dict[str, bytes | None]) -> None:
        for path in self.save().keys() | saved.keys():
            data = saved.get(path, self._initial[path])
            if data is None:
                Path(path).unlink(missing_ok=True)
            elif data != self._current[path]:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                Path(path).write_bytes(data)


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return None


class Memory:
    """A shallow copy of every container that the project's code can reach."""

    def __init__(self, roots: Iterable[Any], modules: set[str]) -> None:
        self._containers: list[tuple[Any, Any]] = []
        self._cells: list[tuple[Any, Any]] = []
        self._databases: list[tuple[sqlite3.Connection, sqlite3.Connection, int]] = []
        seen: set[int] = set()
        waiting = list(roots)
        while waiting and len(seen) < _MAX_OBJECTS:
            item = waiting.pop()
            if not isinstance(item, (str, int, float, types.ModuleType)) and id(item) not in seen:
                seen.add(id(item))
                waiting.extend(self._keep(item, modules))

    def _keep(self, item: Any, modules: set[str]) -> Iterable[Any]:
        """Copy an object if it can change, and return what it leads to."""
        if isinstance(item, _CONTAINERS):
            self._containers.append((item, item.copy()))
            return [value for key, value in item.items() if key != "__builtins__"] if isinstance(item, dict) else item
        if isinstance(item, tuple):
            return item
        if isinstance(item, types.CellType) and "empty" not in repr(item):
            self._cells.append((item, item.cell_contents))
            return [item.cell_contents]
        if isinstance(item, sqlite3.Connection):
            self._keep_database(item)
        elif isinstance(item, types.FunctionType) and item.__module__ in modules:
            return [item.__closure__, item.__defaults__]
        elif isinstance(item, type):
            return list(vars(item).values()) if item.__module__ in modules else ()
        elif type(item).__module__ in modules or isinstance(item, types.SimpleNamespace):
            return [getattr(item, "__dict__", None)]
        return ()

    def _keep_database(self, connection: sqlite3.Connection) -> None:
        try:
            if not connection.in_transaction and not connection.execute("PRAGMA database_list").fetchone()[2]:
                copy = sqlite3.connect(":memory:")
                connection.backup(copy)
                self._databases.append((connection, copy, connection.total_changes))
        except (sqlite3.Error, LookupError):
            return

    def restore(self) -> bool:
        """Put everything back, and say whether anything had changed."""
        containers = [(item, copy) for item, copy in self._containers if _differs(item, copy)]
        for item, copy in containers:
            item.clear()
            (item.update if isinstance(item, (dict, set)) else item.extend)(copy)
        cells = [(cell, value) for cell, value in self._cells if cell.cell_contents is not value]
        for cell, value in cells:
            cell.cell_contents = value
        changed = bool(containers or cells)
        for index, (connection, copy, changes) in enumerate(self._databases):
            if connection.total_changes != changes or connection.in_transaction:
                changed |= connection.total_changes != changes
                connection.rollback()
                copy.backup(connection)
                self._databases[index] = (connection, copy, connection.total_changes)
        return changed


def _differs(item: Any, copy: Any) -> bool:
    try:
        return bool(item != copy)
    except Exception:  # such as an array, which has no single truth value
        return True
