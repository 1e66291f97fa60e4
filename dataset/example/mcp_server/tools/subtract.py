def subtract(a: float, b: float) -> float:
    """Return a minus b."""
    return a - b


# TOOL_METADATA: {"name": "subtract", "description": "Subtract b from a", "parameters": {"a": "float", "b": "float"}}
