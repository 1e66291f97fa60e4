"""The prompt templates that test cases use."""

from typing import Any

from mcpflow.config import Config
from mcpflow.templating import Template
from mcpflow.wire.call import as_json

NAMES = ("cases_values", "cases_generate", "cases_query", "cases_agent", "cases_judge")


class Prompts:
    """All are read at once, so that a broken one is reported before any model is paid."""

    def __init__(self, config: Config) -> None:
        self._templates = {name: Template.named(name, config.templates_path) for name in NAMES}
        self._domain_notes = config.domain_notes.strip()

    def render(self, name: str, **values: Any) -> str:
        return self._templates[name].render(domain_notes=self._domain_notes, json=as_json, **values).strip()
