"""Build the requests that ask a model for an answer."""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta

from mcpflow.config import Config
from mcpflow.errors import ConfigError
from mcpflow.providers.protocol import Message
from mcpflow.source.hiding import ShownFile
from mcpflow.templating import BUILT_IN, Template
from mcpflow.textfiles import did_you_mean

ONE_TOOL = "regenerate"
FOR_ANY_TASK = ("default", "context")
VARIANTS = {
    **dict.fromkeys(FOR_ANY_TASK, ONE_TOOL),
    "no-module": "regenerate_no_module",
    "signature": "regenerate_signature",
}

_END_OF_SHARED = "\0end of shared\0"


class Prompt:
    """A variant that ships with mcpflow, or a user's template file."""

    def __init__(
        self,
        name_or_path: str = "default",
        config: Config = Config(),  # noqa: B008 (frozen)
        template: str = ONE_TOOL,
    ) -> None:
        """`template` is the task's. With any other than ONE_TOOL, the variant is one of FOR_ANY_TASK."""
        folder, one_tool = config.templates_path, template == ONE_TOOL
        if name_or_path in VARIANTS:
            self.name = name_or_path
            self._main = Template.named(VARIANTS[name_or_path] if one_tool else template, folder)
        else:
            self.name = Path(name_or_path).stem
            self._main = _from_file(name_or_path)
        self._request = Template.named("regenerate_request", folder) if one_tool else None
        self._retry = Template.named("regenerate_retry" if one_tool else "task_retry", folder)
        self._notes = config.domain_notes.strip()
        files = [file for one in (self._main, self._request, self._retry) if one for file in _with_includes(one)]
        sources = [source for _, source in files]
        self.templates: dict[str, str] = {}
        """Their text by file name, the main one first."""
        for name, source in files:
            self.templates.setdefault(name, source)
        used = jinja2.meta.find_undeclared_variables(jinja2.Environment().parse(self._main.source))
        if one_tool and not used & {"tool", "request"} and len(_with_includes(self._main)) == 1:
            raise ConfigError(
                f"{self._main.path}: the template never says which tool to write. "
                "End it with {{ request }}, or use {{ tool.function }} and {{ tool.heading.text }}."
            )
        self.shows_examples = "examples" in used and name_or_path not in VARIANTS.keys() - {"default"}
        self.digest = hashlib.sha256("\0".join([*sources, self._notes]).encode(errors="backslashreplace")).hexdigest()

    def messages(
        self, asked: str | Mapping[str, Any], mask: Callable[[str], str] = str, examples: str = ""
    ) -> tuple[Message, ...]:
        """The first request, from what a task's `prompt` gives. `mask` takes the secrets out of its text."""
        values = {
            **({"prompt": asked} if isinstance(asked, str) else asked),
            "domain_notes": self._notes,
            "examples": ShownFile("", examples).fenced if examples and self.shows_examples else "",
        }
        request = {"request": self._request.render(**values)} if self._request else {}
        text = mask(self._main.render(**values, **request, end_of_shared=_END_OF_SHARED).strip())
        shared = max(0, text.find(_END_OF_SHARED))
        return (Message("user", text.replace(_END_OF_SHARED, ""), shared_prefix=shared),)

    def retry(self, messages: tuple[Message, ...], reply: str, feedback: str) -> tuple[Message, ...]:
        """The conversation so far, with the reply that failed and what was wrong with it."""
        answer = Message("assistant", reply.strip() or "(no reply)")  # providers refuse an empty turn
        return (*messages, answer, Message("user", self._retry.render(feedback=feedback.strip()).strip()))


def _from_file(name: str) -> Template:
    path = Path(os.path.expanduser(name))
    if not os.path.exists(path):
        raise ConfigError(
            f"The prompt {name!r} is neither a file nor a built-in variant. {did_you_mean(name, VARIANTS)}"
        )
    return Template(path)


def _with_includes(template: Template, name: str = "", seen: frozenset[str] = frozenset()) -> list[tuple[str, str]]:
    """The name and text of a template, and of those that it includes or extends."""
    files = [(name or template.path.name, template.source)]
    for inner in jinja2.meta.find_referenced_templates(jinja2.Environment().parse(template.source)):
        if inner and inner not in seen:
            found = [folder / inner for folder in (template.path.parent, BUILT_IN) if (folder / inner).is_file()]
            files += _with_includes(Template(found[0]), inner, seen | {inner}) if found else []
    return files
