"""Tell when a tool could not work because it needs something of its client: a person, a model, roots or tasks."""

import re
from collections.abc import Sequence

from mcp_types.jsonrpc import MISSING_REQUIRED_CLIENT_CAPABILITY, URL_ELICITATION_REQUIRED

from mcpflow.errors import ExecutionError
from mcpflow.wire.call import Call, as_json

# How the SDKs word it, where a server has turned the protocol's error into a result.
_UNMET = re.compile(
    r"\b(?:elicitation|sampling|list roots) (?:is )?not supported"
    r"|client (?:does not|doesn't) support (?:\w+ )?(?:elicitation|sampling|roots)"
    r"|no back-channel for server-initiated requests|elicitation via server-initiated requests is unavailable"
    r"|requires task[- ]augment\w+",
    re.IGNORECASE,
)


def cannot_give(what: str) -> ExecutionError:
    return ExecutionError(f"the tool needs more of its client than mcpflow gives ({what}), so it cannot be judged")


def unmet_need(call: Call, asked: Sequence[str], code: int | None) -> str:
    """What the tool lacked, or "". One that asks, is refused and manages without has lacked nothing."""
    if code in (MISSING_REQUIRED_CLIENT_CAPABILITY, URL_ELICITATION_REQUIRED):
        return call.text
    if asked and call.is_error:
        return asked[0]
    said = _UNMET.search(call.text) if asked or call.is_error else None
    return said[0] if said and said[0] not in as_json(call.arguments) else ""
