"""Test cases as read from a file, and the verdicts on them."""

from typing import Any, Literal

from attrs import Factory, evolve, frozen

from mcpflow.results.records import Status

Tolerance = Literal["refusal", "handled", "any"]


@frozen(kw_only=True)
class ListedTool:
    """A tool as its server lists it."""

    name: str
    server: str = ""
    description: str = ""
    input_schema: dict[str, Any] = Factory(dict)
    output_schema: dict[str, Any] | None = None
    destructive: bool = False
    """It may be. In MCP that holds for every tool that is not marked read-only or non-destructive."""
    read_only: bool = False

    @classmethod
    def from_wire(cls, entry: dict[str, Any], server: str = "") -> "ListedTool":
        hints = entry.get("annotations") or {}
        return cls(
            name=entry["name"],
            server=server,
            description=entry.get("description") or "",
            input_schema=entry.get("inputSchema") or {"type": "object"},
            output_schema=entry.get("outputSchema"),
            destructive=hints.get("destructiveHint") is not False and hints.get("readOnlyHint") is not True,
            read_only=hints.get("readOnlyHint") is True,
        )


@frozen
class Expectation:
    """One entry of `validation_rules`."""

    type: str
    value: Any = None
    message: str = ""
    extra: dict[str, Any] = Factory(dict)
    path: str = ""
    """The part of the response that it looks at. By default, the whole."""


@frozen(kw_only=True)
class CaseStep:
    """One call, and what is expected of it."""

    tool: str
    input: dict[str, Any] = Factory(dict)
    status: Literal["success", "error"] = "success"
    tolerate: Tolerance | None = None
    """Which errors pass although success is expected, because the input is a guess."""
    rules: tuple[Expectation, ...] = ()
    id: str = ""
    """The name by which later steps use this one's result."""
    server: str = ""
    extra: dict[str, Any] = Factory(dict)
    expect_extra: dict[str, Any] = Factory(dict)
    is_read: bool = False
    """It calls no tool, but reads the resource `input["uri"]`."""


@frozen(kw_only=True)
class Case:
    """One test case. Most have a single step."""

    id: str
    tool: str
    """The tool under test."""
    steps: tuple[CaseStep, ...]
    description: str = ""
    query: str = ""
    generated: str = ""
    """`schema`, or the model that wrote it. Empty for a case that a user wrote."""
    extra: dict[str, Any] = Factory(dict)
    """The fields that mcpflow does not know."""
    skip: str = ""
    """Why it is not to be run."""
    xfail: str = ""
    """Why it is known to fail."""
    flaws: tuple[str, ...] = ()
    """On keys that look like ours and are not read, so that it would check less than its author meant."""
    notes: tuple[str, ...] = ()
    """On other keys that may be meant as ours."""

    @property
    def tools(self) -> frozenset[str]:
        """Every tool that the case calls."""
        return frozenset(step.tool for step in self.steps if not step.is_read)


@frozen(kw_only=True)
class RuleOutcome:
    """The verdict on one expectation."""

    rule: str
    status: Status
    message: str = ""
    expected: Any = None
    actual: Any = None


@frozen(kw_only=True)
class StepResult:
    tool: str
    input: dict[str, Any] = Factory(dict)
    answer: Literal["success", "error", "none"] = "none"
    response: str = ""
    findings: tuple[RuleOutcome, ...] = ()
    stderr: str = ""
    seconds: float = 0.0


@frozen(kw_only=True)
class Conversation:
    """What a model did with a case's query."""

    right_tool: bool = False
    right_arguments: bool = False
    calls: tuple[StepResult, ...] = ()
    turns: int = 0
    answer: str = ""
    judge: Status = Status.SKIPPED
    judge_reason: str = ""


@frozen(kw_only=True)
class CaseResult:
    """The verdict on one case. `failed` is the server's doing; `error` means that no verdict could be reached."""

    id: str
    tool: str
    status: Status
    message: str = ""
    description: str = ""
    query: str = ""
    expected: Any = None
    """Of the first expectation that did not hold."""
    actual: Any = None
    steps: tuple[StepResult, ...] = ()
    e2e: Conversation | None = None
    seconds: float = 0.0
    fields: dict[str, Any] = Factory(dict)
    """The case's own further fields."""
    xfailed: bool = False
    """It ran, and failed as its `xfail` says. As in JUnit, its status is then `skipped`."""

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED

    @property
    def stderr(self) -> str:
        """What the server wrote during the last step, where the case did not pass."""
        return self.steps[-1].stderr if self.steps else ""

    @classmethod
    def of(cls, case: Case, status: Status, message: str = "") -> "CaseResult":
        return cls(
            id=case.id,
            tool=case.tool,
            status=status,
            message=message,
            description=case.description,
            query=case.query,
            fields=case.extra,
        )

    def decided_by(self, finding: RuleOutcome, prefix: str = "") -> "CaseResult":
        return evolve(
            self,
            status=finding.status,
            message=prefix + finding.message,
            expected=finding.expected,
            actual=finding.actual,
        )
