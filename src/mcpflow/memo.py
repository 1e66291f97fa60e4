"""Work a value out once, however many threads ask for it."""

import threading
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

from mcpflow.errors import DatasetError

T = TypeVar("T")


class Memo:
    """A dataset's error is kept too."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._values: dict[Hashable, object] = {}
        self._errors: dict[Hashable, DatasetError] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key in self._errors:
                raise self._errors[key].with_traceback(None)
            if key not in self._values:
                try:
                    self._values[key] = make()
                except DatasetError as problem:
                    self._errors[key] = problem
                    raise
            return cast(T, self._values[key])
