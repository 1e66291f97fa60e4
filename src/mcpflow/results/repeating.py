"""The files by which a results folder repeats its experiment: a `config.yaml` with no secret, and its templates.

They are made from the runs' provenance alone, so a report that was loaded saves them too. Where a key was needed, the
file names a variable.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from mcpflow.config.reading import SAVED_HEADING
from mcpflow.redaction import MASK
from mcpflow.results import strict_json
from mcpflow.results.names import Folder
from mcpflow.results.records import Run

_VARIANT_FILES = ("regenerate.j2", "regenerate_no_module.j2", "regenerate_signature.j2")
_NOT_REPEATED = ("output_path", "scheduler", "jobs", "models", "llm_config", "replies", "prompts", "templates_path")


def files_to_repeat(runs: Sequence[Run], top: Folder, replies: PurePosixPath) -> Iterator[tuple[PurePosixPath, str]]:
    import yaml

    if not runs or not runs[0].provenance.config:
        return
    config = {key: value for key, value in runs[0].provenance.config.items() if key not in _NOT_REPEATED}
    shared = top.folder("templates", owner="templates")
    prompts = []
    files: dict[tuple[Folder, str], tuple[PurePosixPath, str]] = {}
    asked = {(run.prompt, run.task): run.provenance.templates for run in runs if run.provenance.templates}
    for (prompt, _), templates in asked.items():
        main = next(iter(templates))
        # A prompt's own file finds what it includes beside itself. A variant's files are found in templates_path.
        home = shared.folder(prompt) if PurePosixPath(main).stem == prompt else shared
        for name, text in templates.items():
            for folder in {home: None} | ({} if name == main else {shared: None}):
                if (folder, name) not in files and (folder is home or name not in _VARIANT_FILES):
                    files[folder, name] = folder.nested_file(name), text
        prompts.append(prompt if home is shared else str(files[home, main][0]))
    yield from files.values()
    if all(run.provenance.access and run.provenance.templates for run in runs):
        models = {run.model: _entry(run) for run in runs}
        config |= {
            "models": list(models.values()),
            "prompts": list(dict.fromkeys(prompts)),
            "templates_path": str(shared.path),
        }
    else:
        config["replies"] = str(replies)  # all that is known of the model
    settings = strict_json.plain({key: value for key, value in config.items() if value is not None})
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    yield top.file("config", ".yaml"), f"{SAVED_HEADING}\n{text}"


def _entry(run: Run) -> dict[str, Any]:
    settings, access = dict(run.provenance.settings), dict(run.provenance.access)
    model = f"{settings.pop('provider')}/{settings.pop('model_name')}"
    entry = {"model": model, **({"name": run.model} if run.model != model else {}), **settings}
    if "key_variable" in access:
        # With a default, since saved replies need no key.
        entry["api_key"] = f"${{{access.pop('key_variable') or _variable(run.model, 'api_key')}:-}}"
    return {key: _unmasked(value, run.model, key) for key, value in (entry | access).items()}


def _unmasked(value: Any, model: str, key: str) -> Any:
    if isinstance(value, dict):
        return {name: _unmasked(item, model, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_unmasked(item, model, key) for item in value]
    return value.replace(MASK, f"${{{_variable(model, key)}}}") if isinstance(value, str) else value


def _variable(model: str, key: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", f"MCPFLOW_{model}_{key}".upper())
