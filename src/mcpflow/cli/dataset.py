"""`mcpflow dataset`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from mcpflow.cli import STOPPED
from mcpflow.config import load_config
from mcpflow.errors import ConfigError
from mcpflow.reports.terminal import printable

app = App(name="dataset", help="Make a dataset from your own server.")

_MOST_FILES_SHOWN = 8


@app.command
def init(
    server: str,
    /,
    *,
    output: Path,
    name: str = "",
    require: Annotated[list[str] | None, Parameter(negative="")] = None,
    include: Annotated[list[Path] | None, Parameter(negative="")] = None,
    value: Annotated[list[str] | None, Parameter(negative="", json_list=False)] = None,
    config: Path | None = None,
    audit: bool = True,
) -> int:
    """Make a dataset from a FastMCP server, with no model. Its tools are called only in the sandbox.

    Args:
        server: The file that creates the server. SERVER.py:NAME names its variable, or a function that returns it.
        output: A new or empty folder for the dataset.
        name: The workflow's name. By default, the folder's.
        require: A package that the server needs and its project does not declare. Repeatable.
        include: A further file or folder of the project to copy. Repeatable.
        value: NAME=VALUE or TOOL.NAME=VALUE: a real value for a parameter, as text or JSON. Repeatable.
        config: A configuration file, for its sandbox, seed and timeout.
        audit: End with the audit, which takes longer than all the rest.
    """
    from mcpflow.pipeline import auditing
    from mcpflow.reports.audit import render_audit
    from mcpflow.scaffold.building import init_dataset

    path, _, variable = server.rpartition(":")
    if not (path.endswith(".py") and variable.isidentifier()):
        path, variable = server, ""
    if any("=" not in pair for pair in value or ()):
        raise ConfigError("--value must be written NAME=VALUE, with an equals sign.")
    settings = load_config(config)
    made = init_dataset(
        Path(os.path.expanduser(path)),
        output,
        settings,
        variable=variable,
        name=name,
        require=require or (),
        include=include or (),
        values=dict(pair.split("=", 1) for pair in value or ()),
    )

    more = len(made.copied) - _MOST_FILES_SHOWN
    lines = [
        f"Made the dataset {output}",
        f"  Copied: {', '.join(made.copied[:_MOST_FILES_SHOWN])}{f' and {more} more' if more > 0 else ''}",
        f"  Tools that run_workflow.py calls: {len(made.reached)} of {len(made.reached) + len(made.not_reached)}",
        *(f"    Add a call of {tool} yourself: {reason}" for tool, reason in made.not_reached.items()),
        f"  Starter cases in testcases.json: {made.case_count}",
        *(f"  {note}" for note in made.notes),
    ]
    print(printable("\n".join(lines)), flush=True)
    if not made.reached:
        print("No guessed input worked. Write a call in run_workflow.py, or start again with --value NAME=VALUE.")
        return STOPPED

    if audit:
        print("\nAuditing it. The dataset is complete, so Ctrl-C loses nothing.\n", flush=True)
        result = auditing.audit(made.folder, settings)
        print(f"{render_audit(result)}\n")
        if result.errors:
            return STOPPED
    with_config = ["--config", str(config)] if config else []
    print(printable(f"Next: {shlex.join(['mcpflow', 'run', str(output), *with_config, '--model', 'PROVIDER/NAME'])}"))
    return 0
