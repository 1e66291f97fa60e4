"""Reading a resource, put in the form of a tool call so that the same rules can look at it."""

from typing import Any

READ = "resources/read"


def as_tool_result(read: dict[str, Any]) -> dict[str, Any]:
    """Each text becomes a text block, and each blob an embedded resource. Raises ValueError for a malformed result."""
    contents = read.get("contents")
    if not isinstance(contents, list) or not all(isinstance(item, dict) for item in contents):
        raise ValueError("the reply is not valid MCP (contents: must be a list of objects)")
    blocks = [
        {"type": "text", "text": item["text"]} if "text" in item else {"type": "resource", "resource": item}
        for item in contents
    ]
    return {"content": blocks, "isError": False}
