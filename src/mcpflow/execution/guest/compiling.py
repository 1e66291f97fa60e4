"""Compile a candidate without running it. A guest script, which mcpflow also calls itself where the Pythons agree."""

from __future__ import annotations

from collections.abc import Callable


def first_error(code: str) -> str | None:
    try:
        compile(code, "<candidate>", "exec", dont_inherit=True)
    except SyntaxError as problem:
        return f"line {problem.lineno}: {problem.msg}" if problem.lineno else problem.msg
    except (RecursionError, MemoryError):
        return "nested too deeply for Python to compile"
    except (ValueError, OverflowError) as problem:
        return str(problem)
    return None


def main(code: str, emit: Callable[[str], None]) -> None:
    if error := first_error(code):
        emit(error)
