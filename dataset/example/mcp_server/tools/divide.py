def divide(a: float, b: float) -> float:
    """Return a divided by b, not rounded. Raise ValueError if b is zero."""
    if b == 0:
        raise ValueError("Cannot divide by zero.")
    return a / b


# TOOL_METADATA: {"name": "divide", "description": "Divide a by b", "parameters": {"a": "float", "b": "float"}}
