"""A two-tool project for tests of the pipeline, with replies for it and a model that gives them."""

import json
import re

from support.projects import write_project

SERVER = '''
from fastmcp import FastMCP

mcp = FastMCP("calculator")


@mcp.tool
def double(n: int) -> int:
    """Return twice n."""
    doubled_in_secret = n * 2
    return doubled_in_secret


@mcp.tool
def negate(n: int) -> int:
    """Return n with the opposite sign."""
    negated_in_secret = -n
    return negated_in_secret


if __name__ == "__main__":
    mcp.run(show_banner=False)
'''
CALLS = [("double", {"n": 4711}), ("negate", {"n": 3})]
RIGHT = {
    "double": "```python\ndef double(n: int) -> int:\n    return n + n\n```",
    "negate": "```python\ndef negate(n: int) -> int:\n    return 0 - n\n```",
}
WRONG = {tool: f"def {tool}(n: int) -> int:\n    return n\n" for tool in RIGHT}
RAISING = {tool: f"def {tool}(n: int) -> int:\n    raise KeyError('boom')\n" for tool in RIGHT}


def write_calculator(root, **options):
    return write_project(root, SERVER, CALLS, **options)


def write_replies(path, *lines, dataset="calculator"):
    """Each line is (tool, reply), or (tool, reply, further keys)."""
    records = [{"dataset": dataset, "tool": tool, "reply": reply, **dict(*more)} for tool, reply, *more in lines]
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def tool_asked(request):
    """The tool that a request to the model server is about: the last that its first user message names."""
    opening = next(text for text in request.texts if "mcp.run" in text or "def " in text)
    return re.findall("|".join(RIGHT), opening)[-1]


def right_model(request):
    return RIGHT[tool_asked(request)]
