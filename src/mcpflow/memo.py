"""Work a value out once, however many threads ask for it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from mcpflow.errors import DatasetError

T = TypeVar("T")


def once(method: Callable[[Any], T]) -> T:
    """As `functools.cached_property`, which on Python 3.11 makes all instances wait for one lock."""

    def get(self: Any) -> T:
        memo: Memo = vars(self).setdefault("_once", Memo())
        return memo.get(method, lambda: method(self))

    return cast(T, property(get, doc=method.__doc__))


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
