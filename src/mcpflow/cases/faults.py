"""Read an error result: which exception lies behind it, and whether it is a refusal or a fault in the server."""

import builtins
import re

from mcpflow.cases.mistakes import BROKEN_CODE, MISHANDLED, said_of
from mcpflow.cases.protocol import Response
from mcpflow.cases.records import Tolerance
from mcpflow.cases.values import leaves
from mcpflow.inputs.samples import words
from mcpflow.wire.call import as_text
from mcpflow.wire.tracebacks import TYPE_NAME, raised_type

_FRAMEWORK_PREFIX = re.compile(r"^(?:Error (?:calling|executing) tool \S+?(?::\s*|$)|MCP error -?\d+: )")
_TYPE_KEYS = ("type", "error_type", "errorType", "exception", "name", "code", "error")

_UNWRITTEN = re.compile(r"not (?:yet )?implemented\W*", re.IGNORECASE)
_BROKEN_TYPES = {"NameError", "UnboundLocalError", "ImportError", "ModuleNotFoundError", "NotImplementedError"}
_REFUSAL = re.compile(
    r"\b(?:not|no|none|nothing|never|cannot|unable|unknown|invalid|illegal|unsupported|unrecogni[sz]ed|unauthori[sz]ed"
    r"|unavailable|must|should|needs?|requires?|required|expected|only|missing|empty|full|already|first|denied|refused"
    r"|forbidden|insufficient|exceeds?|exceeded|too|least|most|outside|range|limit|closed|locked|expired|bad|wrong"
    r"|malformed|duplicate)\b|n't\b|[^\x00-\u024f\u2000-\u206f]",  # a message in another script gets the benefit
    re.IGNORECASE,
)
_SHRUG = re.compile(r"(?:something went wrong|unknown error|internal (?:server )?error)\W*", re.IGNORECASE)


def error_types(response: Response) -> list[str]:
    """The exception types that an error shows. A traceback outranks words, which may only echo the input."""
    raised = raised_type(response.stderr)
    if raised and raised != "ToolError":
        return [raised]
    found = [*TYPE_NAME.findall(response.text), *filter(None, [raised])]
    logged = f"Error calling tool {response.tool!r}"
    if not raised and logged in response.stderr and not response.text.startswith(logged):
        found.append("ToolError")  # the one exception that FastMCP logs without a traceback, and sends bare
    if re.search(r"\bvalidation errors? for |\bInput validation error", response.text):
        found.append("ValidationError")
    for reading in response.readings:
        for holder in (reading, reading.get("error")) if isinstance(reading, dict) else ():
            if isinstance(holder, dict):
                found += [name for key in _TYPE_KEYS if (name := str(holder.get(key) or "")).isidentifier()]
    if named := re.match(r"([A-Z][a-z]+[A-Z]\w*):", _message(response)):
        found.append(named[1])
    echoed = as_text(response.arguments)
    return [name for name in dict.fromkeys(found) if name not in echoed]


def is_a(name: str, wanted: str) -> bool:
    """Whether one exception type is another, or one of Python's own subclasses of it."""
    wanted = wanted.rpartition(".")[2]
    if name == wanted:
        return True
    child, parent = getattr(builtins, name, None), getattr(builtins, wanted, None)
    return isinstance(child, type) and isinstance(parent, type) and issubclass(child, parent)


def fault(response: Response, tolerate: Tolerance) -> str:
    """Why an error on a guessed input counts against the server, or "" when a correct server could have given it."""
    message, raised = _message(response), raised_type(response.stderr)
    # The words outrank the type where there are some, since they show whether the input brought the name.
    is_broken = said_of(BROKEN_CODE, message, response) if BROKEN_CODE.search(message) else raised in _BROKEN_TYPES
    if is_broken or _UNWRITTEN.fullmatch(message):
        return "the tool's code is broken"
    if tolerate == "any":
        return ""
    if said_of(MISHANDLED, message, response):
        return "the tool's code cannot handle an input that its schema allows"
    if _explains(message, response):
        return ""
    if raised in ("Exception", "RuntimeError") or (tolerate == "refusal" and not _is_masked(response, raised)):
        return "the tool failed on a valid input, without saying what is wrong with it"
    return ""


def _message(response: Response) -> str:
    return _FRAMEWORK_PREFIX.sub("", response.text.strip())


def _is_masked(response: Response, raised: str) -> bool:
    """A server may hide its error messages on purpose. A deliberate refusal then looks like any other error."""
    return not _message(response) and raised in ("", "ValueError", "ToolError")


def _explains(message: str, response: Response) -> bool:
    """Whether the message speaks of the input, or has the words of a refusal."""
    if _SHRUG.fullmatch(message):
        return False
    terms = [term for name in response.arguments for term in (name, *words(name))]
    for leaf in leaves(response.arguments):
        terms.append(as_text(leaf))
        if type(leaf) in (int, float) and leaf <= 0:
            terms += ["zero", "negative", "positive"]
    # One letter, as in the parameter `a`, is in every sentence.
    mentions = "|".join(re.escape(term) for term in terms if len(term) > 1 or term.isdigit())
    return bool(_REFUSAL.search(message) or (mentions and re.search(rf"(?<!\w)(?:{mentions})(?!\w)", message, re.I)))
