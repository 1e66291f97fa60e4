"""Whether a tool call worked, as the client that made it would see it."""

import json
from functools import lru_cache
from typing import Any

from mcpflow.execution.records import Call

MAX_QUOTE = 300


def why_failed(call: Call, output_schema: dict[str, Any] | None) -> str:
    """Why the call failed, or "" if it worked.

    Some servers report success for a result that breaks the tool's own output schema. Clients refuse it.
    """
    if call.result is None:
        return call.lost or "no answer came"
    if call.is_error:
        return one_line(call.text) or "it returned an error with no text"
    if not output_schema:
        return ""
    structured = call.result.get("structuredContent")
    if structured is None:
        return "it returned nothing, where its return type promises a value"
    try:
        breach = next(_validator(json.dumps(output_schema)).iter_errors(structured), None)
    except Exception as problem:  # the schema is the tool's own, and a client would trip over it too
        return f"its output schema cannot be used: {one_line(str(problem))}"
    return f"its result does not fit its return type: {one_line(breach.message)}" if breach else ""


def one_line(text: str, limit: int = MAX_QUOTE) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


@lru_cache(maxsize=256)
def _validator(schema: str) -> Any:
    import jsonschema
    import referencing

    # An empty registry, so that a remote $ref is never fetched.
    return jsonschema.Draft202012Validator(json.loads(schema), registry=referencing.Registry())
