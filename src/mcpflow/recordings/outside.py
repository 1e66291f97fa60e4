"""What stands for the outside world in a project's runs."""

import re
from collections.abc import Callable, Sequence

from attrs import frozen

from mcpflow.datasets.records import PYPROJECT, RECORDING, Project
from mcpflow.errors import DatasetError
from mcpflow.recordings.har import read_har
from mcpflow.recordings.listener import Service
from mcpflow.recordings.messages import Recording
from mcpflow.recordings.replaying import Replay
from mcpflow.recordings.routes import Routes
from mcpflow.wire.requests import Trouble


@frozen(kw_only=True, eq=False)
class Outside:
    service: Callable[[str, Trouble], Service]
    """For a job in this role."""
    hosts: Sequence[tuple[str, int]]
    variables: dict[str, str]
    recording: Recording | None = None
    """None while it is being made."""


def recorded_outside(project: Project) -> Outside | None:
    """Raises DatasetError if the project's recording cannot be read."""
    return replaying(project, read_har(project.root / RECORDING)) if RECORDING in project.files else None


def replaying(project: Project, recording: Recording) -> Outside:
    routes = Routes(recording, declared_reads(project))
    return Outside(
        # A runner may count on what the model said, whatever words a candidate's results have passed on.
        service=lambda role, trouble: Replay(routes, varies_answers=role != "workflow", trouble=trouble),
        hosts=list({one.request.origin[1:] for one in recording.exchanges}),
        variables=recording.variables,
        recording=recording,
    )


def declared_reads(project: Project) -> list[str]:
    table = project.pyproject
    for key in ("tool", "mcpflow"):
        table = table[key] if isinstance(table.get(key), dict) else {}
    reads = table.get("reads", [])
    if not isinstance(reads, list) or not all(
        isinstance(one, str) and re.fullmatch(r"[A-Z]+ /\S*", one) for one in reads
    ):
        raise DatasetError(
            f"{project.root / PYPROJECT}: [tool.mcpflow] reads must list a method and a path each, such as "
            f'["POST /search"].'
        )
    return [one.removesuffix("/") if one.count("/") > 1 else one for one in reads]
