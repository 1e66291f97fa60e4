def multiply(a: float, b: float) -> float:
    """Return a times b."""
    return a * b


# TOOL_METADATA: {"name": "multiply", "description": "Multiply two numbers", "parameters": {"a": "float", "b": "float"}}
