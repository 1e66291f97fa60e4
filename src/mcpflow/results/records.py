"""The records of an evaluation. They are frozen, and hold only what JSON can hold."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import takewhile
from typing import Any

from attrs import Factory, evolve, field, frozen, resolve_types

from mcpflow.results.kinds import KINDS_OF_STAGES, FailureKind
from mcpflow.results.markup import tool_html

TOOLS_GENERATION = "tools_generation"
"""The task wherever none is named."""

NO_REPLY = "no saved reply"
"""The reason, in `WorkflowResult.left_out`, for a tool that was chosen and could not be judged."""


_FOR_A_STAGE, _FOR_CREDIT = 0.02, 0.86
"""The parts of a reward: for each of the first two stages, as code that compiles and is listed, and for being right."""


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    """The model's doing."""
    ERROR = "error"
    """The doing of mcpflow, a plugin, the provider or the dataset. Left out of every rate."""
    SKIPPED = "skipped"


WORST_FIRST = (Status.FAILED, Status.ERROR, Status.SKIPPED, Status.PASSED)


@frozen
class StageResult:
    """One stage's verdict."""

    status: Status = field(converter=Status)
    message: str = ""
    """One line that a person can act on."""
    feedback: str = field(default="", kw_only=True)
    """What the model is shown before another attempt. It never holds the original's outputs."""
    details: dict[str, Any] = field(factory=dict, kw_only=True)
    """JSON evidence. mcpflow knows the keys `input`, `expected`, `actual`, `kind`, `underspecified` and `credit`."""
    stdout: str = field(default="", kw_only=True, repr=False)
    stderr: str = field(default="", kw_only=True, repr=False)
    seconds: float = field(default=0.0, kw_only=True, eq=False)


@frozen(kw_only=True)
class Usage:
    """What model requests took."""

    requests: int = 0
    cached_replies: int = 0
    """How many of the requests the reply cache answered. Their tokens and cost are those of the first purchase."""
    input_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    """The part of `output_tokens` that went into reasoning, where the service says."""
    seconds: float = 0.0
    cost: float | None = 0.0
    """US dollars, or None where the price is unknown."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            requests=self.requests + other.requests,
            cached_replies=self.cached_replies + other.cached_replies,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            seconds=self.seconds + other.seconds,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


@frozen(kw_only=True, order=True)
class Responder:
    """What answered a request, in the service's own words. An alias such as `gpt-4o` moves from model to model."""

    model: str = ""
    fingerprint: str = ""
    """Of the service's set-up, where it gives one."""


@frozen(kw_only=True)
class Attempt:
    """An earlier try at a tool, which another replaced."""

    reply: str
    code: str
    stages: dict[str, StageResult]


@frozen(kw_only=True)
class ToolResult:
    """The verdict on one reply to one problem, such as a tool."""

    name: str
    sample: int = 0
    stages: dict[str, StageResult] = Factory(dict)
    """The per-tool stages that apply, in running order. Those that depend on a failed one are `skipped`."""
    error: str = ""
    """Why there was no reply to judge, such as a failed request."""
    reply: str = field(default="", repr=False)
    code: str = ""
    """The code taken from the reply."""
    original: str = field(default="", repr=False)
    """The source of the function that was hidden."""
    prompt: str = field(default="", repr=False)
    truncated: bool = False
    reasoning: str = field(default="", repr=False)
    """The thinking that the service sent beside the reply. No code is taken from it."""
    answered_by: Responder = Responder()
    earlier_attempts: tuple[Attempt, ...] = ()
    usage: Usage = Usage()
    extra: dict[str, Any] = Factory(dict)
    """Further keys of the line in a replies file."""
    intermediate: dict[str, str] = field(factory=dict, repr=False)
    """With `save_intermediate_results`: the spliced files and the traces of calls, by file name."""
    protections: dict[str, bool] = field(factory=dict, repr=False)
    """Which of the sandbox's protections held while the code ran."""
    evidence: str = field(default="individual", repr=False)
    """The stage without which it cannot pass."""
    parts: tuple["ToolResult", ...] = field(default=(), repr=False)
    """Of a reply that holds several tools, each one's own result."""

    @property
    def status(self) -> Status:
        """The stages summed up: failed before error, and `skipped` when nothing failed but the tool never ran."""
        return Status.ERROR if self.error else sum_up(self.stages, evidence=self.evidence)

    @property
    def passed(self) -> bool:
        """Whether each of `stages` passed, `evidence` among them."""
        return self.status is Status.PASSED

    @property
    def reward(self) -> float | None:
        """For training: 1 for a pass, at most 0.9 for a failure, and None where there is no verdict."""
        if self.status is not Status.FAILED:
            return 1.0 if self.passed else None
        cleared = len(list(takewhile(lambda one: one.status is Status.PASSED, self.stages.values())))
        return round(_FOR_A_STAGE * min(cleared, 2) + _FOR_CREDIT * credit_of(self.stages), 4)

    @property
    def underspecified(self) -> bool:
        """Whether it failed, and only on things that its prompt did not settle."""
        failures = [one for one in self.stages.values() if one.status is Status.FAILED]
        return self.status is Status.FAILED and all(one.details.get("underspecified") for one in failures)

    @property
    def kind(self) -> FailureKind | None:
        """Why it failed, or None if it did not. A failure that the prompt settled comes before one that it did not."""
        if self.status is not Status.FAILED:
            return None
        failures = ((name, one) for name, one in self.stages.items() if one.status is Status.FAILED)
        name, first = min(failures, key=lambda failure: bool(failure[1].details.get("underspecified")))
        given = first.details.get("kind")
        return FailureKind(given) if given in list(FailureKind) else KINDS_OF_STAGES.get(name, FailureKind.OTHER)

    def after(self, earlier: Sequence["ToolResult"]) -> "ToolResult":
        """This result as the last of several attempts."""
        parts = tuple(
            part.after([own for one in earlier for own in one.parts if own.name == part.name]) for part in self.parts
        )
        attempts = tuple(Attempt(reply=one.reply, code=one.code, stages=one.stages) for one in earlier)
        return evolve(self, earlier_attempts=attempts, parts=parts)

    def _repr_html_(self) -> str:
        stages = ((name, result.status, result.message) for name, result in self.stages.items())
        return tool_html(self.name, self.status, self.error, stages, self.code)


resolve_types(ToolResult)  # for cattrs, since it names itself


@frozen(kw_only=True)
class WorkflowStep:
    """A step of `workflow.json`."""

    id: str
    name: str = ""
    tools: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()


@frozen(kw_only=True)
class WorkflowResult:
    """One sample of every tool of a workflow, and the run with all of them swapped in."""

    workflow_id: str
    workflow_name: str
    sample: int = 0
    tools: tuple[ToolResult, ...] = ()
    stages: dict[str, StageResult] = Factory(dict)
    """The stages whose scope is the workflow."""
    execution_time: float = field(default=0.0, eq=False)
    """Seconds spent validating."""
    steps: tuple[WorkflowStep, ...] = ()
    left_out: dict[str, str] = Factory(dict)
    """The tools that were not regenerated, each with the reason. They are never scored."""
    modules: dict[str, str] = Factory(dict)
    """The changed files as they ran with all tools swapped in, by path in the project."""
    dataset_hash: str = ""
    versions: dict[str, str] = Factory(dict)
    """`python`, and each package of the project's environment."""
    protections: dict[str, bool] = Factory(dict)
    """Which of the sandbox's protections held."""
    task: str = TOOLS_GENERATION
    answer: ToolResult | None = None
    """Where one reply held all of `tools`: the verdict on it as a whole, with what it cost."""

    @property
    def answers(self) -> tuple[ToolResult, ...]:
        """One for each reply. pass@k is over these."""
        return (self.answer,) if self.answer else self.tools

    @property
    def status(self) -> Status:
        """Whether the regenerated tools run together. In any other task, whether the task is done."""
        if self.task == TOOLS_GENERATION:
            return sum_up(self.stages, evidence="workflow")
        statuses = {one.status for one in self.answers} | {one.status for one in self.stages.values()}
        return next((status for status in WORST_FIRST if status in statuses), Status.SKIPPED)


@frozen(kw_only=True)
class DatasetResult:
    name: str
    workflows: tuple[WorkflowResult, ...] = ()
    errors: tuple[str, ...] = ()
    """One message for each project that could not be evaluated."""


@frozen(kw_only=True)
class Provenance:
    """What is needed to repeat a run."""

    run_id: str = ""
    started_at: str = ""
    """UTC, ISO 8601."""
    framework_version: str | None = None
    evaluation_id: str | None = None
    versions: dict[str, str] = Factory(dict)
    """Python, the platform, mcpflow, the provider SDKs and the plugins."""
    prompt_hash: str = ""
    templates: dict[str, str] = field(factory=dict, repr=False)
    """The text of the prompt's templates, by file name. The first is the main one."""
    settings: dict[str, Any] = Factory(dict)
    """Each setting of this run's model that is set and shapes a reply, by its key in `llm_config`. No secret."""
    access: dict[str, Any] = Factory(dict)
    """The other settings of its model, such as the timeout. `key_variable` names where a key can be given."""
    settings_sent: dict[str, Any] = Factory(dict)
    """The model settings as they really went out."""
    answered_by: tuple[Responder, ...] = ()
    """Each one that gave a reply of this run."""
    suite_version: str = ""
    """Of the bundled suite, if a workflow of it was judged."""
    replay_of: str = ""
    """The `run_id` of the run whose replies were judged again."""
    seed: int = 0
    rules_version: int = 1
    """Of the rules by which verdicts are reached. Scores under two versions cannot be compared."""
    config: dict[str, Any] = Factory(dict)
    """The configuration, without keys."""


@frozen(kw_only=True)
class Origin:
    """How a reply came about. A line of `replies.jsonl` holds it under `mcpflow`, for a replay to keep."""

    run_id: str = ""
    prompt: str = "default"
    prompt_hash: str = ""
    prompt_text: str = ""
    settings: dict[str, Any] = Factory(dict)
    settings_sent: dict[str, Any] = Factory(dict)
    dataset_hash: str = ""
    usage: Usage = Usage()
    reasoning: str = ""
    answered_by: Responder = Responder()
    earlier_replies: tuple[tuple[str, bool], ...] = ()
    """Each with whether it was truncated."""


@frozen(kw_only=True)
class Run:
    """One model with one prompt, on one task."""

    model: str
    """The `name` of its entry in `models`, or else `PROVIDER/NAME`."""
    prompt: str = "default"
    task: str = TOOLS_GENERATION
    samples: int = 1
    stages: tuple[str, ...] = ()
    """The stages that were chosen, in running order."""
    skipped_stages: tuple[str, ...] = ()
    """The stages that the configuration left out."""
    datasets: tuple[DatasetResult, ...] = ()
    stopped: str = ""
    """Why the run ended early, if it did."""
    notes: tuple[str, ...] = ()
    """What a reader must know, such as a missing protection or that the replies were recorded."""
    unanswered: tuple[str, ...] = ()
    """The chosen workflows, as `dataset/workflow`, for which a file of replies had none."""
    provenance: Provenance = Provenance()


def credit_of(stages: dict[str, StageResult]) -> float:
    """The least that any stage gives as `details["credit"]`, from 0 to 1. Nothing if none does."""
    given = (one.details.get("credit") for one in stages.values())
    return min((max(0.0, min(1.0, one)) for one in given if isinstance(one, int | float)), default=0.0)


def sum_up(stages: dict[str, StageResult], *, evidence: str) -> Status:
    """One status for several stages. A pass needs the stage named `evidence` to have passed."""
    statuses = {result.status for result in stages.values()}
    for worst in (Status.FAILED, Status.ERROR):
        if worst in statuses:
            return worst
    proven = evidence in stages and stages[evidence].status is Status.PASSED
    return Status.PASSED if proven else Status.SKIPPED
