"""Test cases that a model writes: realistic values first, then each tool's cases, then a query for each case."""

import asyncio
import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from attrs import Factory, define, evolve, frozen

from mcpflow.cases.conformance import misfit
from mcpflow.cases.format import FieldError, parse_case
from mcpflow.cases.from_schema import plain_query
from mcpflow.cases.prompts import Prompts
from mcpflow.cases.records import Case, ListedTool
from mcpflow.cases.references import steps_named
from mcpflow.cases.replies import TRIES, Model, UnusableReplyError, json_values
from mcpflow.cases.servers import Servers
from mcpflow.errors import ProviderError
from mcpflow.output import one_line
from mcpflow.plugins import Plugins
from mcpflow.providers.protocol import Message, Reply
from mcpflow.servers.targets import Guidance
from mcpflow.source.answer import without_thinking
from mcpflow.wire.call import as_json

DEFAULT_COUNT = 5
MAX_QUERY_CHARS = 2000

# The model has no say in these: they decide what counts as a pass, and what is safe to run.
_OURS = ("id", "generated", "server", "skip", "xfail")


@define
class _Draft:
    """The cases accepted so far for one tool."""

    tool: ListedTool
    wanted: int
    cases: list[Case] = Factory(list)
    problems: list[str] = Factory(list)


@frozen(kw_only=True)
class Author:
    model: Model
    prompts: Prompts
    plugins: Plugins
    servers: Servers
    guidance: Guidance
    notes: list[str] = Factory(list)
    failures: list[str] = Factory(list)
    """Requests that got no reply."""

    async def find_values(self, tools: Sequence[ListedTool]) -> dict[str, Any]:
        """Realistic values by parameter name. One tool's description often tells what another's parameter takes."""
        shown = [self.servers.masked(tool) for tool in self.servers.tools]
        if not any(tool.input_schema.get("properties") for tool in tools):
            return {}
        prompt = self.prompts.render("cases_values", tools=shown, known=self.guidance.values)
        try:
            return await self.model.insist([Message("user", prompt)], _read_values)
        except UnusableReplyError:
            self.notes.append(f"The model gave no usable parameter values in {TRIES} tries, so none were suggested.")
        except ProviderError as problem:
            self.failures.append(str(problem))
        return {}

    async def write(self, tool: ListedTool, values: dict[str, Any], source: str) -> list[Case]:
        draft = _Draft(tool, self.guidance.count or DEFAULT_COUNT)
        names = tool.input_schema.get("properties") or {}
        prompt = self.prompts.render(
            "cases_generate",
            tool=self.servers.masked(tool),
            count=draft.wanted,
            source=source,
            known={name: value for name, value in self.guidance.values_for(tool.name).items() if name in names},
            values={name: value for name, value in values.items() if name in names},
            rule_types={name: _summary(offer.item) for name, offer in self.plugins.offers("rules").items()},
            rules=self.guidance.rules,
            fields=self.guidance.fields,
        )
        try:
            with suppress(UnusableReplyError):
                await self.model.insist([Message("user", prompt)], lambda reply: self._take(reply, draft))
        except ProviderError as problem:
            self.failures.append(str(problem))
        if len(draft.cases) < draft.wanted:
            why = f" The last problem: {draft.problems[0]}" if draft.problems else ""
            self.notes.append(f"{tool.name}: {len(draft.cases)} usable of the {draft.wanted} cases asked for.{why}")
        return list(await asyncio.gather(*(self._with_query(case, tool) for case in draft.cases)))

    def _take(self, reply: Reply, draft: _Draft) -> None:
        entries = [entry for value in json_values(reply) for entry in _entries(value)]
        draft.problems = [] if entries else ["the reply holds no JSON list of cases."]
        if reply.truncated:  # repair would make a whole case of half a one
            entries, draft.problems = entries[:-1], ["the reply was cut off at the token limit."]
        for number, entry in enumerate(entries, 1):
            if len(draft.cases) < draft.wanted:
                try:
                    draft.cases.append(self._accept(entry, draft))
                except FieldError as problem:
                    draft.problems.append(one_line(self.servers.redactor.text(f"case {number}: {problem}")))
        if missing := draft.wanted - len(draft.cases):
            listed = "".join(f"- {problem}\n" for problem in draft.problems[:10])
            raise UnusableReplyError(
                f"{listed}{len(draft.cases)} of {draft.wanted} cases are accepted. "
                f"Reply with a JSON list of {missing} more, each with an input that is not yet used."
            )

    def _accept(self, entry: Any, draft: _Draft) -> Case:
        tool = draft.tool
        if isinstance(entry, dict):
            entry = {"toolName": tool.name} | {key: value for key, value in entry.items() if key not in _OURS}
        case = parse_case(entry, f"{tool.name}_{len(draft.cases) + 1}", self.plugins)
        if case.flaws:
            raise FieldError("", case.flaws[0])
        if case.tool != tool.name:
            raise FieldError("toolName", f"must be {tool.name!r}.")
        if "steps" not in entry and not (entry.get("expect") or {}).get("status"):
            raise FieldError("expect.status", "missing. Say whether the call must end in success or in error.")
        for name in self.guidance.fields:
            if name not in case.extra:
                raise FieldError(name, f"missing. It must hold: {self.guidance.fields[name]}")
        for step in case.steps:
            try:
                called = self.servers.find(step.tool, tool.server)
            except LookupError as unknown:
                raise FieldError("", str(unknown)) from None
            literal = len(case.steps) == 1 or not any(steps_named(step.input))
            if step.status == "success" and literal and (problem := misfit(called, step.input, strict=True)):
                raise FieldError("input", f"expects success, but breaks the input schema ({problem}).")
        if any(_inputs(case) == _inputs(other) for other in draft.cases):
            raise FieldError("input", "the same as that of an accepted case.")
        steps = tuple(evolve(step, tolerate=None, server="") for step in case.steps)
        return evolve(case, steps=steps, generated=self.model.label)

    async def _with_query(self, case: Case, tool: ListedTool) -> Case:
        if case.query.strip():
            return case
        arguments = case.steps[-1].input
        prompt = self.prompts.render(
            "cases_query", tool=self.servers.masked(tool), input=arguments, description=case.description
        )
        try:
            return evolve(case, query=await self.model.insist([Message("user", prompt)], _read_query))
        except UnusableReplyError:
            self.notes.append(f"{case.id}: the model gave no usable query, so a plain one stands in.")
        except ProviderError as problem:
            self.failures.append(str(problem))
        return evolve(case, query=plain_query(tool.name, arguments))


def _inputs(case: Case) -> str:
    return as_json([(step.tool, sorted(step.input.items())) for step in case.steps])


def _summary(rule: object) -> str:
    return (inspect.getdoc(rule) or "").partition("\n")[0]


def _entries(value: Any) -> list[Any]:
    """A list of cases, one case, or an object that holds the list under whatever key."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    if value.keys() & {"toolName", "input", "expect", "steps"}:
        return [value]
    return next((item for item in value.values() if isinstance(item, list)), [])


def _read_values(reply: Reply) -> dict[str, Any]:
    for value in json_values(reply):
        if isinstance(value, dict):
            return value
    raise UnusableReplyError('That holds no JSON object. Reply with {"<parameter>": [<value>, ...], ...} alone.')


def _read_query(reply: Reply) -> str:
    text = without_thinking(reply.text)
    if text.startswith(("{", "[", "```")):
        holders = [value for value in json_values(reply) if isinstance(value, dict)]
        text = next((holder["query"] for holder in holders if isinstance(holder.get("query"), str)), "")
    if len(text) > 1 and text[0] == text[-1] == '"' and text.count('"') == 2:
        text = text[1:-1]
    if not text or reply.truncated or len(text) > MAX_QUERY_CHARS:
        raise UnusableReplyError("Reply with the user's request alone, in a sentence or two of plain text.")
    return text
