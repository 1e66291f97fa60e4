"""Read, from what a server logged during a call, which exception lies behind an error."""

import builtins
import re

from mcpflow.wire.call import Call

TYPE_NAME = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TRACEBACK = re.compile(r"Traceback \(most recent call\s+last\)")
_FRAME = re.compile(r'^ *(?:File\s+"|╰)', re.MULTILINE)
_RAISED = re.compile(r"(?:[\w<>]+\.)*([A-Z]\w*)(:.*)?")
_SCRIPT_STACK = re.compile(r"^(\w*(?:Error|Exception))\b.*\n\s+at ", re.MULTILINE)


def raised_type(stderr: str) -> str:
    """The exception that ends the last traceback in a server's log, or ""."""
    log = _COLOUR.sub("", stderr)
    *earlier, last = _TRACEBACK.split(log)
    if not earlier:
        return next(reversed(_SCRIPT_STACK.findall(log)), "")
    # A logger may indent the whole traceback, wrap its lines, or draw its frames in a box.
    margin = len(earlier[-1].rpartition("\n")[2])
    after_frames = _FRAME.split(last)[-1].splitlines()[1:]
    for line in after_frames:
        match = _RAISED.fullmatch(line.strip())
        if match and len(line) - len(line.lstrip()) <= margin:
            is_whole = not margin or match[2] or TYPE_NAME.fullmatch(match[1])
            return match[1] if is_whole else ""
    return ""


def exception_of(call: Call) -> tuple[str, ...]:
    """The name of the exception that a call ended in, then those of its bases. Empty where nothing shows it."""
    if name := raised_type(call.stderr):
        builtin = getattr(builtins, name, None)
        if isinstance(builtin, type):
            return tuple(kind.__name__ for kind in builtin.__mro__[:-1])
        bases = re.findall(rf"^{name} is a kind of (.*)$", call.stderr, re.MULTILINE)  # see execution/guest/logs.py
        return (name, *(bases[-1].split(", ") if bases else ()))
    # The one exception that FastMCP logs without a traceback, and sends bare.
    logged = f"Error calling tool {call.tool!r}"
    return ("ToolError",) if logged in call.stderr and not call.text.startswith(logged) else ()


def raised_on_purpose(call: Call) -> bool:
    return exception_of(call) == ("ToolError",) or bool(
        re.search(r"(?m)(^|:)\s+raise\b", _FRAME.split(call.stderr)[-1])
    )
