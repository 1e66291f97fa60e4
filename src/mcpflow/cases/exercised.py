"""Tell a call that reached a tool's work from one that was turned away. In doubt, it was turned away."""

import re
from enum import IntEnum
from typing import Any

from mcpflow.differential.refusals import USUAL_ERROR_FORMS, unwrapped
from mcpflow.differential.tokens import tokens
from mcpflow.inputs.harvest import stems
from mcpflow.inputs.samples import reaches_out
from mcpflow.portable.links import names_an_id
from mcpflow.portable.values import decoded, is_endpoint, leaves, name_of, parts, replaced
from mcpflow.wire.call import Call, as_text
from mcpflow.wire.schemas import SchemaError, violation

_NONSENSE = "qzxv"
_UNKNOWN_ID = 987_654
_SHORT = 400
_REFUSING = re.compile(
    r"(?i)\b(not (found|exist|a valid|supported|available|installed|allowed|loaded|open)|n.t (exist|find)|no such"
    r"|invalid|cannot|can't|could not|unable to|must (be|have|provide|specify|start|contain)|out of (range|bounds)"
    r"|already exists?|(is|are) required|unsupported|failed|denied|no\b.{1,60}\b(found|loaded|matche?s?|specified))\b"
)


class Role(IntEnum):
    """What a tool's name suggests. It orders the search, and never decides what may be called."""

    READS = 0
    CREATES = 1
    OTHER = 2
    CHANGES = 3
    DELETES = 4


VERBS = {
    Role.READS: "get list read search find describe show query fetch view info statu count check validate extract log",
    Role.CREATES: "create add new insert open load start init write append make register connect login import store",
    Role.CHANGES: "set update edit modify replace apply format move rename save merge protect commit change put select",
    Role.DELETES: "delete remove clear drop close reset destroy purge stop cancel logout unprotect unmerge",
}


def role_by_name(tool: str) -> Role:
    return next((role for word in stems(tool) for role, verbs in VERBS.items() if word in verbs.split()), Role.OTHER)


def reads_as_refusal(call: Call) -> bool:
    """By its flag, its form or its words. Many servers say no in an ordinary result."""
    value = unwrapped(call.data)
    if call.is_error or USUAL_ERROR_FORMS.match(value):
        return True
    if isinstance(value, dict) and len(value) <= 2:
        value = value.get("message") or value.get("result") or value.get("content")
    if not isinstance(value, str) or len(value) > _SHORT:
        return False
    return USUAL_ERROR_FORMS.match(value) or bool(_REFUSING.search(_without_echoes(value, call.arguments)))


def nonsense_for(arguments: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments with each text and id made one that names nothing. None if they have no such value."""
    nonsense = arguments
    for trail, leaf in leaves(arguments):
        name = name_of(trail)
        if isinstance(leaf, str) and not is_endpoint(name, leaf):
            ending = "".join(re.findall(r"\.\w{1,5}$", leaf))
            folder = "".join(re.findall(r"^.*/", leaf)) if reaches_out(name) or ending else ""
            other: Any = folder + _NONSENSE + ending
        elif type(leaf) is int and (names_an_id(name) or "index" in name):
            other = _UNKNOWN_ID
        else:
            continue
        try:
            nonsense = nonsense if violation(schema, tried := replaced(nonsense, trail, other)) else tried
        except SchemaError:
            return None
    return None if nonsense == arguments else nonsense


def same_answer(call: Call, nonsense: Call) -> bool:
    """Apart from what each repeats of its input. An answer that is little else is the tool's work on that input."""
    ours, theirs = (
        tokens(_without_echoes(_spelled(one), [call.arguments, nonsense.arguments])) for one in (call, nonsense)
    )
    repeats = ours != tokens(_spelled(call))
    is_data = repeats and (len(ours) < 2 or any(isinstance(one, list) and one for _, one in parts(call.data)))
    return not nonsense.is_error and ours == theirs and not is_data


def _spelled(call: Call) -> str:
    return as_text(decoded(call.data))


def _without_echoes(text: str, arguments: Any) -> str:
    given = {str(leaf) for _, leaf in leaves(arguments) if isinstance(leaf, str | int) and str(leaf).strip()}
    for one in sorted(given, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(one)}(?!\w)", " ", text)
    return text
