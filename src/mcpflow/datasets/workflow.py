"""Read `workflow.json`. It is documentation, often stale, so only what mcpflow cannot do without is demanded."""

import re
from pathlib import Path
from typing import Any

from attrs import frozen

from mcpflow.errors import DatasetError
from mcpflow.results.records import WorkflowStep
from mcpflow.textfiles import read_json

_SHAPE = '{"workflow": {"name": "...", "description": "..."}, "workflow_steps": [...]}'


@frozen
class Workflow:
    name: str
    description: str
    steps: tuple[WorkflowStep, ...]

    @property
    def id(self) -> str:
        return re.sub(r"\s", "_", self.name.lower())


def read_workflow(path: Path) -> Workflow:
    document = read_json(path, DatasetError)
    header = document.get("workflow") if isinstance(document, dict) else None
    if not isinstance(header, dict):
        raise DatasetError(f'{path}: there is no "workflow" object. The file must have the form {_SHAPE}.')
    name = header.get("name")
    if not isinstance(name, str) or not name.strip():
        raise DatasetError(f'{path}: "workflow" has no "name". Give it one, as text: the results are filed under it.')
    steps = document.get("workflow_steps", header.get("workflow_steps"))
    if not isinstance(steps, list | None):
        raise DatasetError(f'{path}: "workflow_steps" must be a list of steps, as in {_SHAPE}.')
    return Workflow(
        name.strip(),
        _text(header.get("description")),
        tuple(_step(step, number, path) for number, step in enumerate(steps or (), 1)),
    )


def _step(step: Any, number: int, path: Path) -> WorkflowStep:
    if not isinstance(step, dict):
        raise DatasetError(
            f'{path}: step {number} of "workflow_steps" is not an object. Write it as '
            '{"step_id": "1", "name": "...", "mcp_tool": "...", "next_steps": []}.'
        )
    return WorkflowStep(
        id=_text(step.get("step_id")) or str(number),
        name=_text(step.get("name")),
        tools=_names(step.get("mcp_tool")),
        next_steps=_names(step.get("next_steps")),
    )


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if isinstance(value, str | int | float) and not isinstance(value, bool) else ""


def _names(value: Any) -> tuple[str, ...]:
    """One name, none, a list of them, objects that each name one, or a map from conditions to names."""
    if isinstance(value, dict):
        naming = [value[key] for key in ("step_id", "step", "next_step", "tool", "name") if key in value]
        value = naming[:1] or list(value.values())
    if isinstance(value, list):
        return tuple(dict.fromkeys(name for item in value for name in _names(item)))
    return (name,) if (name := _text(value)) else ()
