r"""Regular expressions of other languages, written as Python's `re` reads them.

A schema's `pattern` is in the dialect of its server: JavaScript's, Rust's (pydantic) or Go's. `jsonschema` and the
makers of inputs know only `re`, so `^\p{Lu}(?<rest>.+)\z` becomes `^[A-ZÀ-Ö...](?P<rest>.+)\Z`.
"""

import functools
import re
import sys

_TOKEN = re.compile(r"\\[pPux]\{[^{}]*\}|\\[pPc][A-Za-z]|\\k<\w+>|\\.|\[:\^?[a-z]+:\]|\[\^\]|\(\?<(?=\w)|.", re.DOTALL)
_OUTSIDE_A_CLASS = {"(?<": "(?P<", "[^]": r"[\s\S]", r"\z": r"\Z"}


class _Translated(str):
    """In a message it shows as it was written."""

    written: str

    def __repr__(self) -> str:
        return repr(self.written)


@functools.lru_cache(maxsize=512)
def in_python(pattern: str) -> str | None:
    """The same pattern for `re`, or None if there is none."""
    if "[:" not in pattern and _compiles(pattern):  # `re` accepts [[:alpha:]], and means something else by it
        return pattern
    parts, in_class = [], False
    try:
        for token in _TOKEN.findall(pattern):
            parts.append(_token(token, in_class))
            in_class = token == "[" or (in_class and token != "]")
    except ValueError:
        return None
    translated = _Translated("".join(parts))
    translated.written = pattern
    return translated if _compiles(translated) else None


def _token(token: str, in_class: bool) -> str:
    if token.startswith((r"\p", r"\P")):
        return _members(token) if in_class else f"[{_members(token)}]"
    if token.startswith("[:") and in_class:
        return _members(f"(?a)[{token}]")
    if token.startswith((r"\u{", r"\x{")):
        return rf"\U{int(token[3:-1], 16):08x}"
    if token.startswith(r"\c") and len(token) == 3:
        return rf"\x{ord(token[2]) % 32:02x}"
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    return token if in_class else _OUTSIDE_A_CLASS.get(token, token)


@functools.cache
def _members(named: str) -> str:
    """The characters of a named class, as ranges."""
    import regex

    try:
        runs = regex.finditer(f"{named}+", "".join(map(chr, range(sys.maxunicode + 1))))
    except regex.error as problem:
        raise ValueError(str(problem)) from None
    return "".join(rf"\U{run.start():08x}-\U{run.end() - 1:08x}" for run in runs)


def _compiles(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True
