"""For the example, a wrong and a right answer to each task that asks for more than a tool."""

import json

from support.projects import EXAMPLE

SERVER = """
import json
from pathlib import Path

from fastmcp import FastMCP

mcp = FastMCP("sums")


@mcp.tool
def add(a: float, b: float) -> float:
    return a + b


@mcp.tool
def subtract(a: float, b: float) -> float:
    return a - b


@mcp.tool
def multiply(a: float, b: float) -> float:
    return a * b


@mcp.tool
def divide(a: float, b: float) -> float:
    if b == 0:
        raise ValueError("b is zero")
    return a / b


@mcp.tool
def fetch_data(key: str) -> float:
    table = json.loads(Path("data/numbers.json").read_text())
    if key not in table:
        raise ValueError(f"no key {key}")
    return table[key]


if __name__ == "__main__":
    mcp.run()
"""
RUNNER = (EXAMPLE / "run_workflow.py").read_text("utf-8")
ANSWERS = {
    "server_generation": (SERVER.replace("a * b", "abs(a * b)"), SERVER),
    "workflow_ordering": (
        json.dumps({"order": ["s1", "s2", "s3", "s4", "s5", "s6"]}),
        json.dumps({"order": ["s6", "s2", "s1", "s5", "s3", "s4"], "edges": [["s3", "s4"]]}),
    ),
    "workflow_extension": (RUNNER.replace('"b": 5', '"b": 6'), RUNNER),
}
TASKS = list(ANSWERS)
_OPENINGS = ("Below is a Python project", "The workflow", "Below is the first part")


def answer_to(request):
    """A model that is right at its second attempt."""
    messages = request.body["messages"]
    task = next(task for task, start in zip(TASKS, _OPENINGS, strict=True) if start in str(messages[0])[:100])
    return ANSWERS[task][len(messages) > 1]
