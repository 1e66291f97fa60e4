"""What is asked of every call to a live server, whatever its case expects.

Before the call, the tool must exist and a valid input must fit its schema. Otherwise a renamed parameter would turn
each case into a refusal, and a tolerated refusal passes. After it, clients must be able to use the result, and the
result must not be the report of a programming error.
"""

import json
from collections.abc import Iterator
from typing import Any

from mcpflow.cases.mistakes import BROKEN_CODE, MISHANDLED, reported_in, said_of
from mcpflow.cases.protocol import Response
from mcpflow.cases.records import Case, CaseStep, ListedTool, RuleOutcome
from mcpflow.cases.servers import Servers, UnknownToolError
from mcpflow.cases.values import leaves
from mcpflow.results.records import Status
from mcpflow.wire.call import as_text
from mcpflow.wire.schemas import SchemaError, parameters_of, violation
from mcpflow.wire.tracebacks import TYPE_NAME

_MOST_HINTS = 20  # finding a likely name is slow
_NEVER_PARAMETERS = ("expect", "validation_rules", "validationRules", "xfail", "toolName")


class Conformance:
    def __init__(self, servers: Servers, *, allow_destructive: bool) -> None:
        self._servers = servers
        self._allow_destructive = allow_destructive
        self._hints: dict[tuple[str, str], str] = {}
        self._sent: set[str] = set()
        """The texts of all inputs so far, which a server may have stored and may give back."""

    def spared(self, case: Case, step: CaseStep) -> str:
        """Why the step must not be run, or ""."""
        tool = self._servers.listed(step)
        if not (case.generated and tool and tool.destructive) or self._allow_destructive:
            return ""
        return (
            f"{tool.name} may be destructive, as it has neither readOnlyHint: true nor destructiveHint: "
            "false. Mark it, or pass --allow-destructive to run its generated cases"
        )

    async def before(self, case: Case, step: CaseStep) -> RuleOutcome | None:
        if step.is_read:
            return None
        await self._servers.refresh()
        objection = self._objection(case, step)
        if objection and await self._servers.refresh(in_doubt=True):  # an earlier call may have changed the tools
            objection = self._objection(case, step)
        if objection is None:
            self._sent.update(leaf for leaf in leaves(step.input) if isinstance(leaf, str))
        return objection

    def after(self, step: CaseStep, response: Response) -> Iterator[RuleOutcome]:
        if flaw := _unreadable(response.result):
            yield _failed("encoding", f"the result holds {flaw}", "JSON that clients can read", ascii(response.text))
        tool = self._servers.listed(step)
        if tool and tool.output_schema and not response.is_error:
            yield from _against_output_schema(tool.output_schema, response)
        if line := self._mistake(step, response):
            how = "an error that is no refusal" if response.is_error else "a plain result"
            yield _failed("code", f"a programming error came back as {how}: {line}", "working code", response.text)

    def _objection(self, case: Case, step: CaseStep) -> RuleOutcome | None:
        try:
            tool = self._servers.find(step.tool, step.server)
        except UnknownToolError as unknown:
            if len(self._hints) < _MOST_HINTS and (step.server, step.tool) not in self._hints:
                self._hints[step.server, step.tool] = unknown.hint
            hint = self._hints.get((step.server, step.tool), "")
            return _failed("tool", f"the server lists no tool {step.tool!r}. {hint}".strip(), step.tool, "no such tool")
        except LookupError as ambiguous:
            return RuleOutcome(rule="tool", status=Status.ERROR, message=str(ambiguous))
        if why := self.spared(case, step):
            return RuleOutcome(rule="tool", status=Status.SKIPPED, message=why)
        for key in _NEVER_PARAMETERS:
            if key in step.input and not _declares(tool.input_schema, key):
                message = f"input.{key}: {tool.name} has no such parameter. It belongs beside `input`"
                return RuleOutcome(rule="input", status=Status.ERROR, message=message)
        if step.status == "success" and (why := misfit(tool, step.input, strict=bool(case.generated))):
            message = f"the input does not fit the tool's schema ({why}). If the schema is right, update the case"
            return _failed("input_schema", message, tool.input_schema, step.input)
        return None

    def _mistake(self, step: CaseStep, response: Response) -> str:
        if response.is_error:  # where success was expected, the step's tolerance has decided
            said = said_of(BROKEN_CODE, response.text, response) if step.status == "error" else ""
            found = [(said, response.text)] if said else []
        else:
            found = list(reported_in(response, [BROKEN_CODE] if step.tolerate == "any" else [BROKEN_CODE, MISHANDLED]))
        return next((line for said, line in found if not self._is_accounted_for(said, line, step)), "")

    def _is_accounted_for(self, said: str, line: str, step: CaseStep) -> bool:
        """Whether the words were sent to the server earlier, or a rule asks for them."""
        rules = [rule for rule in step.rules if not rule.type.startswith("not_")]
        asked = [as_text(leaf) for rule in rules for leaf in leaves(rule.value)]
        return (
            any(said in text for text in (*self._sent, *asked))
            or any(_is_about(text, said, line) for text in asked)
            or any(rule.type == "error_type" for rule in rules)
        )


def _is_about(wanted: str, said: str, line: str) -> bool:
    """Whether text that a rule looks for names the exception, or takes in some of the interpreter's words."""
    start, other = line.find(wanted), line.find(said)
    overlap = min(start + len(wanted), other + len(said)) - max(start, other)
    return start >= 0 and (overlap > len("defined") or bool(TYPE_NAME.search(wanted)))


def misfit(tool: ListedTool, arguments: dict[str, Any], *, strict: bool) -> str:
    """Why the arguments do not fit, or "". `strict` also refuses a name that the schema merely does not forbid."""
    schema = tool.input_schema
    try:
        problem = violation(schema, arguments)
    except SchemaError:  # the server's answer is then all there is to go by
        return ""
    if not problem and strict and "properties" in schema:
        return next((f"it has no parameter {name!r}" for name in arguments if not _declares(schema, name)), "")
    return problem


def _declares(schema: dict[str, Any], name: str) -> bool:
    is_open = schema.get("additionalProperties") not in (None, False) or "patternProperties" in schema
    try:
        return is_open or name in parameters_of(schema)
    except (AttributeError, TypeError):  # a malformed schema says nothing
        return True


def _against_output_schema(schema: dict[str, Any], response: Response) -> Iterator[RuleOutcome]:
    structured = response.result.get("structuredContent")
    try:
        problem = violation(schema, structured)
        if not problem and (problem := violation(schema, structured, formats=True)):
            problem += "; clients that check formats, as TypeScript's do, refuse it"
    except SchemaError as unusable:
        message = f"the tool's output schema cannot be used ({unusable})"
        yield RuleOutcome(rule="output_schema", status=Status.ERROR, message=message)
        return
    if problem:
        why = "it has no structured content" if structured is None else problem
        message = f"the result breaks the tool's own output schema ({why})"
        yield _failed("output_schema", message, schema, structured or response.text)


def _unreadable(result: dict[str, Any]) -> str:
    try:
        json.dumps(result, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError:
        return "half a surrogate pair, as when an emoji is cut. That is not Unicode, and Python's clients refuse it"
    except ValueError:
        return "NaN or Infinity. That is not JSON, and JavaScript's clients refuse it"
    return ""


def _failed(rule: str, message: str, expected: Any, actual: Any) -> RuleOutcome:
    return RuleOutcome(rule=rule, status=Status.FAILED, message=message, expected=expected, actual=actual)
