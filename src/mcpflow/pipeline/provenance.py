"""Record what is needed to repeat a run."""

import platform
import uuid
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import attrs

from mcpflow.config import Config
from mcpflow.credentials import credentials_in
from mcpflow.plugins import Plugins
from mcpflow.providers.address import Address
from mcpflow.redaction import Redactor
from mcpflow.results.records import Provenance

RULES_VERSION = 2
"""Raise it with any change that can move a verdict, and give the reason in the changelog."""


def describe_run(config: Config, plugins: Plugins) -> Provenance:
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
        config=attrs.asdict(config, filter=_is_public, value_serializer=_plain),
    )


def _is_public(field: "attrs.Attribute[Any]", _value: Any) -> bool:
    return field.name != "api_key" and not field.name.startswith("_")


def _plain(_settings: object, field: "attrs.Attribute[Any] | None", value: Any) -> Any:
    if field is not None and field.name == "base_url" and value:
        address = Address.parse(value)  # some gateways take the key as a part of it
        return Redactor(address.secrets).text(address.public)
    if field is not None and field.name == "scheduler" and value:
        return Redactor(credentials_in(value)).text(value)
    if isinstance(value, Path):
        return str(value)
    return list(value) if isinstance(value, tuple) else value
