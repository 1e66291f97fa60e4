"""`mcpflow audit`."""

import json as json_module
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mcpflow.cli import STOPPED
from mcpflow.config import Config, load_config, override
from mcpflow.errors import DatasetError

ORIGINAL_FAILS = 1


def audit(dataset: Path, /, *, json: bool = False, config: Path | None = None, jobs: int | None = None) -> int:
    """Say how far a dataset's verdicts can be trusted, and which cases to add. Needs no model.

    Args:
        dataset: A project, a folder of projects, or the name of a bundled dataset.
        json: Print JSON in place of text.
        config: A configuration file, for its sandbox, seed and timeout.
        jobs: How many tools to audit at once.
    """
    from mcpflow.reports.audit import audit_to_json, render_audit

    render = (lambda result: json_module.dumps(audit_to_json(result), indent=2)) if json else render_audit
    return print_audit(dataset, override(load_config(config), jobs=jobs), render)


def print_audit(dataset: Path, config: Config, render: Callable[[Any], str], *, quick: bool = False) -> int:
    """Gives the exit status."""
    from mcpflow.pipeline import auditing

    result = auditing.audit(dataset, config, quick=quick)
    if not result.workflows:
        raise DatasetError("\n".join(result.errors))
    print(render(result))
    if result.errors:
        return STOPPED
    return 0 if all(tool.original_passes for tool in result.tools) else ORIGINAL_FAILS
