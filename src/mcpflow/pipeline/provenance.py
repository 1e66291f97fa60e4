"""Record what is needed to repeat a run."""

import hashlib
import platform
import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import attrs

from mcpflow.config import Config, LLMConfig
from mcpflow.config.extra_body import secrets_in
from mcpflow.config.settings import ModelEntry
from mcpflow.credentials import credentials_in
from mcpflow.datasets.discovery import dataset_folder
from mcpflow.generation.client import ModelClient
from mcpflow.locations import bundled_datasets
from mcpflow.pipeline.catalog import Dataset, read_datasets
from mcpflow.plugins import Plugins
from mcpflow.providers.address import Address
from mcpflow.providers.keys import SETTING
from mcpflow.redaction import Redactor
from mcpflow.results.records import Provenance, Responder, ToolResult

RULES_VERSION = 3
"""Raise it with any change that can move a verdict, and give the reason in the changelog."""


_ACCESS = ("timeout", "retry_attempts", "retry_delay", "concurrency", "input_price", "output_price")
"""The settings of a model that shape no reply."""
_ASKING = (
    *("models", "llm_config", "prompts", "templates_path", "domain_notes", "samples"),
    *("max_tool_generation_attempts", "error_handling_strategy"),
)


def describe_run(config: Config, plugins: Plugins, datasets: Sequence[Dataset]) -> Provenance:
    installed = {f"plugin {name}": origin for name, origin in plugins.origins.items() if name in plugins.installed}
    return Provenance(
        run_id=uuid.uuid4().hex,
        started_at=datetime.now(UTC).isoformat(timespec="seconds"),
        framework_version=config.framework_version,
        evaluation_id=config.evaluation_id,
        versions={
            "python": platform.python_version(),
            "platform": f"{platform.system()} {platform.release()} {platform.machine()}",
            **{package: version(package) for package in ("mcpflow", "openai", "anthropic", "uv")},
            **installed,
        },
        seed=config.seed,
        rules_version=RULES_VERSION,
        suite_version=_suite_version(datasets),
        config=_public(config) | {"dataset_path": _from_anywhere(config.dataset_path)},
    )


def describe_model(client: ModelClient) -> Provenance:
    llm = client.settings
    unset = {"api": "chat", "max_tokens": None if llm.limits_tokens else llm.max_tokens}
    settings = _public(llm) | {"base_url": client.endpoint or None}
    settings = {key: value for key, value in settings.items() if value not in (None, unset.get(key))}
    access = {key: settings.pop(key) for key in _ACCESS if key in settings}
    if source := client.key_source:
        access["key_variable"] = llm.key_variable if source == SETTING else source
    return Provenance(settings=settings, access=access, settings_sent=client.settings_sent)


def of_one_run(shared: Provenance, own: Provenance, tools: Iterable[ToolResult]) -> Provenance:
    """How the replies were judged, from `shared`, and how they came about, from `own`."""
    config = shared.config
    if own.config:  # that of the run which is judged again
        e2e = {key: value for key, value in own.config.get("e2e_config", {}).items() if key in _ASKING}
        asking = {key: value for key, value in own.config.items() if key in _ASKING}
        config = config | asking | {"e2e_config": config["e2e_config"] | e2e}
        config["samples"] = shared.config["samples"] or config["samples"]
    return attrs.evolve(
        shared,
        config=config,
        prompt_hash=own.prompt_hash,
        templates=own.templates,
        settings=own.settings,
        access=own.access,
        settings_sent=own.settings_sent,
        replay_of=own.replay_of,
        answered_by=tuple(sorted({tool.answered_by for tool in tools} - {Responder()})),
    )


def _suite_version(datasets: Sequence[Dataset]) -> str:
    """A hash of the whole suite, which unlike a number cannot be forgotten when a workflow changes."""
    suite = (bundled_datasets() / "suite").resolve()
    if not any(project.root.resolve().is_relative_to(suite) for one in datasets for project in one.projects):
        return ""
    digests = sorted(project.digest for level in read_datasets(suite) for project in level.projects)
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:12]


def _from_anywhere(path: Path | None) -> str:
    """The dataset by a name that does not depend on the current folder."""
    folder, bundled = dataset_folder(path) if path else bundled_datasets() / "example", bundled_datasets().resolve()
    if folder.resolve() != bundled and folder.resolve().is_relative_to(bundled):
        return folder.resolve().relative_to(bundled).as_posix()
    return str(folder)


def _public(settings: Config | LLMConfig) -> dict[str, Any]:
    return _without_secrets(attrs.asdict(settings, recurse=False))


def _without_secrets(values: dict[str, Any]) -> dict[str, Any]:
    public = attrs.fields_dict(Config).keys() | attrs.fields_dict(LLMConfig).keys() | {"name"}
    keys = (key for key in values if key in public and key != "api_key" and not key.startswith("_"))
    return {key: _plain(key, values[key]) for key in keys}


def _plain(key: str, value: Any) -> Any:
    match value:
        case LLMConfig():
            return _public(value)
        case ModelEntry(name=name, provider=provider, model_name=model_name, changes=changes):
            return _without_secrets({"name": name, "provider": provider, "model_name": model_name, **changes})
        case tuple():
            return [_plain(key, item) for item in value]
        case Path():
            return str(value)
        case dict():
            return Redactor(secrets_in(value)).value(value)
        case str() if key == "base_url":
            address = Address.parse(value)  # some gateways take the key as a part of it
            return Redactor(address.secrets).text(address.public)
        case str() if key == "scheduler":
            return Redactor(credentials_in(value)).text(value)
    if attrs.has(type(value)):
        return {name: _plain(name, item) for name, item in attrs.asdict(value, recurse=False).items()}
    return value
