"""Have a server leave out tools that will not be called. Building their schemas is most of a large server's start."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any

from .importing import after_import
from .serving import SERVER_CLASSES


def leave_out(names: Collection[str]) -> None:
    for module, class_name in SERVER_CLASSES if names else ():
        after_import(module, functools.partial(_adjust, class_name, frozenset(names)))


def _adjust(class_name: str, names: frozenset[str], module: Any) -> None:
    server_class = getattr(module, class_name)
    construct, decorate, add = server_class.__init__, server_class.tool, server_class.add_tool

    def is_spared(tool: Any, name: Any = None) -> bool:
        return (name or getattr(tool, "name", None) or getattr(tool, "__name__", None)) in names

    @functools.wraps(construct)
    def __init__(server: Any, *arguments: Any, **options: Any) -> None:
        if options.get("tools"):
            options["tools"] = [one for one in options["tools"] if not is_spared(one)]
        construct(server, *arguments, **options)

    @functools.wraps(decorate)
    def tool(server: Any, *arguments: Any, **options: Any) -> Any:
        first = arguments[0] if arguments else None
        if callable(first):
            return first if is_spared(first, options.get("name")) else decorate(server, *arguments, **options)
        name = first or options.get("name")
        return lambda one: one if is_spared(one, name) else decorate(server, *arguments, **options)(one)

    @functools.wraps(add)
    def add_tool(server: Any, *arguments: Any, **options: Any) -> Any:
        if len(arguments) == 1 and is_spared(arguments[0], options.get("name")):
            return arguments[0]
        return add(server, *arguments, **options)

    server_class.__init__, server_class.tool, server_class.add_tool = __init__, tool, add_tool
