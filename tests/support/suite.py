"""The workflows of the benchmark suite."""

import json

from support.projects import REPOSITORY

WORKFLOWS = sorted(path.parent for path in (REPOSITORY / "dataset" / "suite").glob("*/*/workflow.json"))

# Replies that follow a tool's docstring by another route than the original takes, by the tool's name.
SECOND_SOLUTIONS = {path.stem: path for path in (REPOSITORY / "tests" / "suite" / "second_solutions").glob("*.md")}


def tool_names(root):
    return [step["mcp_tool"] for step in json.loads((root / "workflow.json").read_bytes())["workflow_steps"]]
