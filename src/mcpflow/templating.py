"""Prompt templates: Jinja2 files that users can replace."""

from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from mcpflow.errors import ConfigError
from mcpflow.textfiles import read_text

BUILT_IN = Path(__file__).resolve().parent / "prompts"


class Template:
    """One prompt template. Values are inserted as text, never read as template code."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.source = read_text(path)
        environment = SandboxedEnvironment(
            loader=jinja2.FileSystemLoader([path.parent, BUILT_IN], encoding="utf-8-sig"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        try:
            self._template = environment.from_string(self.source)
        except jinja2.TemplateSyntaxError as problem:
            raise ConfigError(f"{path}, line {problem.lineno}: {problem.message} Fix the template.") from None

    @classmethod
    def named(cls, name: str, folder: Path | None = None) -> "Template":
        """`<name>.j2` from the user's folder of templates if it is there, else the built-in one."""
        if folder is not None and not folder.is_dir():
            raise ConfigError(f"templates_path: {folder} is not a folder. Create it, or remove the setting.")
        if folder is not None and (folder / f"{name}.j2").is_file():
            return cls(folder / f"{name}.j2")
        return cls(BUILT_IN / f"{name}.j2")

    def render(self, **values: Any) -> str:
        try:
            return self._template.render(**values)
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as problem:
            raise ConfigError(f"{self.path}: {problem}. The template can use: {', '.join(sorted(values))}.") from None
