"""`mcpflow record`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from mcpflow.reports.terminal import printable

_Repeatable = Annotated[list[str] | None, Parameter(negative="", json_list=False)]


def record(
    dataset: Path,
    /,
    *,
    allow_host: _Repeatable = None,
    env: _Repeatable = None,
    secret: _Repeatable = None,
    config: Path | None = None,
) -> int:
    """Run a workflow once against its real services, and write DATASET/recording.har. It is then judged offline.

    Args:
        dataset: The folder of one project.
        allow_host: A host that may be sent requests, writes too, with or without a port. Repeatable.
        env: The name of a variable that the project needs. Its value is stored. Repeatable.
        secret: The name of a variable whose value must be stored nowhere. Repeatable.
        config: A configuration file, for its timeout, runner and sandbox.
    """
    from mcpflow.pipeline import recording

    made = recording.record(dataset, allow_hosts=allow_host or (), env=env or (), secrets=secret or (), config=config)
    kinds = Counter(one.kind for one in made.requests)
    lines = [
        *(
            f"  {one.kind:6} {one.status} {one.method} {one.url}  ({one.tool or 'before any call'})"
            for one in made.requests
        ),
        f"Recorded {', '.join(f'{count} {kind}' + 's' * (count > 1) for kind, count in kinds.items())} in {made.path}",
        "Credentials and cookies are left out. The bodies are whole, and may hold customers' data: read them before",
        "you share the file, or run a model, whose prompts may quote them.",
    ]
    print(printable("\n".join(lines)))
    return 0
