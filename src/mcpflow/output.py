"""Shorten what programs and tools have written, for a message."""

import re

MAX_QUOTE = 300
_TAIL_LINES = 12


def one_line(text: str, limit: int = MAX_QUOTE) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def last_error_line(output: str) -> str:
    """The line of a program's output that most likely says what went wrong."""
    lines = [line.strip(" |│") for line in output.splitlines() if re.search(r"\w", line)]
    named = [line for line in lines[-_TAIL_LINES:] if re.match(r"[\w.]*(Error|Exception|Exit)\b", line)]
    return one_line((named or lines or [""])[-1])
