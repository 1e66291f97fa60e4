"""Save a project's state inside its own process, and put it back: far cheaper than a fork for each input."""

from __future__ import annotations

import collections
import contextlib
import functools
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
        self._databases: list[tuple[_Database, sqlite3.Connection]] = []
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
            own = (value for name, value in vars(item).items() if not name.startswith("__pydantic"))  # its caches
            return own if item.__module__ in modules else ()
        elif type(item).__module__ in modules or isinstance(item, types.SimpleNamespace):
            return [getattr(item, "__dict__", None)]
        return ()

    def _keep_database(self, connection: sqlite3.Connection) -> None:
        with contextlib.suppress(sqlite3.Error):
            if not _pragma(connection, "database_list")[2]:
                database = _database(connection)
                self._databases.append((database, database.save()))

    def restore(self) -> bool:
        """Put everything back, and say whether anything had changed."""
        containers = [(item, copy) for item, copy in self._containers if _differs(item, copy)]
        for item, copy in containers:
            item.clear()
            (item.update if isinstance(item, (dict, set)) else item.extend)(copy)
        cells = [(cell, value) for cell, value in self._cells if cell.cell_contents is not value]
        for cell, value in cells:
            cell.cell_contents = value
        databases = [database.restore(copy) for database, copy in self._databases]
        return bool(containers or cells or any(databases))


class _Database:
    """An SQLite database in memory. All snapshots share this one record of which copy it equals."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._equals: tuple[sqlite3.Connection, tuple[int, int]] | None = None

    def _stamp(self) -> tuple[int, int]:
        return self._connection.total_changes, _pragma(self._connection, "schema_version")[0]

    def save(self) -> sqlite3.Connection:
        self._connection.commit()  # a project need not, with no file behind it, but a backup must
        if self._equals is None or self._equals[1] != self._stamp():
            copy = sqlite3.connect(":memory:")
            self._connection.backup(copy)
            self._equals = copy, self._stamp()
        return self._equals[0]

    def restore(self, copy: sqlite3.Connection) -> bool:
        self._connection.rollback()
        if changed := self._equals != (copy, self._stamp()):
            copy.backup(self._connection)
            self._equals = copy, self._stamp()
        return changed


_database = functools.cache(_Database)


def _pragma(connection: sqlite3.Connection, name: str) -> Any:
    cursor = connection.cursor()
    cursor.row_factory = None  # the project's may give dicts
    return cursor.execute(f"PRAGMA {name}").fetchone()


def _differs(item: Any, copy: Any) -> bool:
    try:
        return bool(item != copy)
    except Exception:  # such as an array, which has no single truth value
        return True
