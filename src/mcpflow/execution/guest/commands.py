"""Understand the commands with which workflows start their servers."""

from __future__ import annotations

import os
import re
import sys
from typing import NamedTuple

_PYTHON = re.compile(r"python[\d.]*(\.exe)?")
_HARMLESS_PYTHON_OPTIONS = ("-u", "-B", "-s")
_UV_OPTIONS_WITH_A_VALUE = (
    *("--directory", "--project", "--with", "--with-editable", "--with-requirements", "--python", "-p", "-w"),
    *("--extra", "--group", "--no-group", "--only-group", "--package", "--env-file", "--index", "--default-index"),
    *("--index-url", "--extra-index-url", "--cache-dir", "--config-file", "--color"),
)


class PythonCommand(NamedTuple):
    target: str
    """A file, or the name of a module."""
    is_module: bool
    arguments: list[str]
    unbuffered: bool


def in_this_environment(argv: list[str], cwd: str) -> tuple[list[str], str]:
    """The command and its folder, with `uv run`, any `python` and installed scripts meaning this environment's."""
    if os.path.basename(argv[0]) == "uv" and "run" in argv[:-1]:
        argv, cwd = _without_uv(argv, cwd)
    name = os.path.basename(argv[0])
    if _PYTHON.fullmatch(name):
        return [sys.executable, *argv[1:]], cwd
    if name == argv[0] and name in ("fastmcp", "mcp"):
        return [sys.executable, os.path.join(os.path.dirname(sys.executable), name), *argv[1:]], cwd
    return argv, cwd


def _without_uv(argv: list[str], cwd: str) -> tuple[list[str], str]:
    rest = argv[1:]
    rest.remove("run")
    while len(rest) > 1 and rest[0].startswith("-") and rest[0] not in ("-m", "--module"):
        option, has_value, value = rest.pop(0).partition("=")
        if option in _UV_OPTIONS_WITH_A_VALUE and not has_value and len(rest) > 1:
            value = rest.pop(0)
        if option == "--directory":
            cwd = os.path.join(cwd, value)
    if rest[0] in ("-m", "--module"):
        return ["python", "-m", *rest[1:]], cwd
    return (["python", *rest] if rest[0].endswith(".py") else rest), cwd


def parse_python(argv: list[str]) -> PythonCommand | None:
    """None unless the command is Python running a file or a module, with no option that needs a new interpreter."""
    if not _PYTHON.fullmatch(os.path.basename(argv[0])):
        return None
    rest, options = argv[1:], []
    while rest and rest[0] in _HARMLESS_PYTHON_OPTIONS:
        options.append(rest.pop(0))
    if len(rest) > 1 and rest[0] == "-m":
        return PythonCommand(rest[1], True, rest[2:], "-u" in options)
    if rest and not rest[0].startswith("-"):
        return PythonCommand(rest[0], False, rest[1:], "-u" in options)
    return None


def names_the_server(argv: list[str]) -> bool:
    return any(word.endswith("server.py") or word.partition(".")[0] == "mcp_server" for word in argv)


def server_environment(asked: dict[str, str], always: dict[str, str]) -> dict[str, str]:
    """What the workflow gives its server, over what every program gets."""
    env = {**always, **asked}
    if "PYTHONPATH" in asked and always["PYTHONPATH"] not in asked["PYTHONPATH"]:
        env["PYTHONPATH"] += os.pathsep + always["PYTHONPATH"]
    return env
