def add(a: float, b: float) -> float:
    """Return a plus b."""
    return a + b


# TOOL_METADATA: {"name": "add", "description": "Add two numbers", "parameters": {"a": "float", "b": "float"}}
