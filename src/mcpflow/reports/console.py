"""The text that a run prints."""

from collections.abc import Iterator, Mapping

from mcpflow.reports.summary import HEIGHT, summary
from mcpflow.reports.terminal import one_line
from mcpflow.results import phrases
from mcpflow.results.markup import MARKS
from mcpflow.results.metrics import Measure, Metrics, problems
from mcpflow.results.records import (
    TOOLS_GENERATION,
    DatasetResult,
    Run,
    StageResult,
    Status,
    ToolResult,
    WorkflowResult,
)
from mcpflow.results.report import Report
from mcpflow.results.rows import remarks

# A stage that is in none of these tables, as a plugin's, goes by its own name.
_TITLES = {
    "syntax": "Syntax",
    "registration": "Registration",
    "individual": "Individual Test",
    "behavior": "Behavior",
    "unit": "Unit Tests",
}
_COUNTS = {
    "syntax": "Tools with correct syntax",
    "individual": "Tools that passed individual tests",
    "unit": "Tools that passed unit tests",
}
_RATES = {
    "syntax": "Syntax correctness rate",
    "registration": "Registration success rate",
    "individual": "Individual test success rate",
    "behavior": "Behavior success rate",
    "unit": "Unit test success rate",
}
_VERDICTS = {Status.PASSED: "OK", Status.FAILED: "Failed", Status.ERROR: "Error", Status.SKIPPED: "Skipped"}
_SUCCESS = {Status.PASSED: "True", Status.FAILED: "False", Status.ERROR: "error", Status.SKIPPED: "not run"}


def render_console(report: Report) -> str:
    """Plain text without a final line feed. Nothing in the results can act on the terminal or forge a line."""
    lines = [line for run in report.runs for line in _run(run)]
    if len(report.runs) > 1 or len(lines) > HEIGHT:
        lines += summary(report.runs)
    return "\n".join(map(one_line, lines)).rstrip()


def _run(run: Run) -> Iterator[str]:
    for dataset in run.datasets:
        yield from _dataset(run, dataset)
    metrics = Metrics(run)
    yield "=== Run ==="
    yield f"Model: {run.model}"
    if answered := list(dict.fromkeys(one.model for one in run.provenance.answered_by if one.model)):
        yield f"Answered by: {phrases.listed(answered)}"
    yield f"Prompt: {run.prompt}"
    if run.task != TOOLS_GENERATION:
        yield f"Task: {run.task}"
    if len(run.datasets) > 1:
        yield f"Datasets: {len(run.datasets)}"
        passed, what = (
            sum(one.passed for one in metrics.answers),
            "Tools" if run.task == TOOLS_GENERATION else "Answers",
        )
        yield f"{what} that passed, over all datasets: {passed} of {len(metrics.answers)}"
        yield from _pass_at_k(metrics.passed)
    yield from _usage(metrics)
    if metrics.has_errors:
        yield "Errors: some results above are errors. They are not the model's doing, and no rate counts them."
    yield phrases.basis(run)
    yield from phrases.caveats(run)
    yield ""


def _dataset(run: Run, dataset: DatasetResult) -> Iterator[str]:
    yield "=== Evaluation Results ==="
    yield f"Dataset: {dataset.name}"
    if dataset.workflows or not dataset.errors:
        metrics = Metrics(run, dataset)
        yield from _tool_totals(metrics) if run.task == TOOLS_GENERATION else _answer_totals(metrics)
        yield from _rates(metrics)
    for error in dataset.errors:
        yield from _message("! Dataset error, not scored: ", error, indent="")
    yield ""
    sampled = any(workflow.sample for workflow in dataset.workflows)
    for workflow in dataset.workflows:
        yield from _workflow(workflow, sampled)


def _tool_totals(metrics: Metrics) -> Iterator[str]:
    stages = {name: metrics.stage(name) for name in ["syntax", "registration", "individual", *metrics.tool_stages]}
    added = {name: measure for name, measure in metrics.workflow_stages.items() if name != "workflow"}
    yield f"Total workflows: {len(metrics.workflows)}"
    yield f"Successful workflows: {_count(metrics.passed_workflows)}"
    yield f"Total tools: {len(metrics.tools)}"
    for name, measure in stages.items():
        yield f"{_COUNTS.get(name, f'Tools that passed {name}')}: {_count(measure)}"
    yield f"Tools that passed: {_count(metrics.passed)}"
    for name, measure in added.items():
        yield f"Workflows that passed {name}: {_count(measure)}"
    yield f"Workflow success rate: {_rate(metrics.passed_workflows)}"
    for name, measure in (stages | added).items():
        yield f"{_RATES.get(name, f'{name} success rate')}: {_rate(measure)}"


def _answer_totals(metrics: Metrics) -> Iterator[str]:
    yield f"Total answers: {len(metrics.answers)}"
    yield f"Answers that passed: {_count(metrics.passed)}"
    if metrics.whole_answers:
        yield f"Tools in them that passed: {metrics.verdicts.passed} of {len(metrics.tools)}"
    for name, measure in metrics.stages.items():
        yield f"{_RATES.get(name, f'{name} success rate')}: {_rate(measure)}"


def _rates(metrics: Metrics) -> Iterator[str]:
    yield f"Average execution time: {phrases.seconds(metrics.average_execution_time)}"
    yield from _pass_at_k(metrics.passed)
    if metrics.retried_tools:
        first = metrics.first_attempt
        rates = {**first.tool_stages, "passed": first.passed}
        yield "First-attempt rates: " + ", ".join(f"{name} {phrases.percent(m.rate, 2)}" for name, m in rates.items())
    yield from (f"{label}: {count}" for label, count in phrases.special_counts(metrics).items())


def _count(measure: Measure) -> str:
    return str(measure.tally.passed) if measure.tally.total else "not run"


def _rate(measure: Measure) -> str:
    errors = measure.tally.errors
    return phrases.percent(measure.rate, 2) + (f" ({phrases.counted(errors, 'error')} left out)" if errors else "")


def _pass_at_k(measure: Measure) -> Iterator[str]:
    for k, estimate in measure.pass_at_k.items():
        if measure.coverage(k) < measure.coverage(1):
            basis = f"over the {phrases.counted(measure.coverage(k), 'tool')} with {k} judged samples"
        else:
            basis = f"from {phrases.counted(measure.judged_workflows, 'workflow')}"
        _, near, far = phrases.rate(estimate)
        yield f"pass@{k}: {phrases.percent(estimate.value, 2)} ({basis})"
        yield f"  95% interval {phrases.THESE_TOOLS}: {near}"
        yield f"  95% interval {phrases.OTHER_WORKFLOWS}: {far}"


def _usage(metrics: Metrics) -> Iterator[str]:
    usage = metrics.usage
    if not usage.requests:
        return
    yield f"Replies: {usage.requests:,} ({usage.cached_replies:,} from the cache)"
    reasoning = f" ({usage.reasoning_tokens:,} of them for reasoning)" if usage.reasoning_tokens else ""
    yield f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out{reasoning}"
    yield f"Average latency: {phrases.seconds(metrics.average_latency)}"
    earlier = " (counting what the cached replies cost when they were bought)"
    yield f"Cost: {phrases.cost(usage)}{earlier if usage.cost and usage.cached_replies else ''}"


def _workflow(workflow: WorkflowResult, sampled: bool) -> Iterator[str]:
    yield f"--- Workflow: {workflow.workflow_name} ---"
    if sampled:
        yield f"  Sample: {workflow.sample}"
    yield f"  Overall workflow success: {_SUCCESS[workflow.status]}"
    if set(workflow.stages) - {"workflow"}:
        yield f"    {_marks(workflow.stages)}"
    yield from _reasons(workflow.stages, workflow.status, indent="    ")
    if workflow.answer or workflow.task == TOOLS_GENERATION:
        yield f"  Tools regenerated: {len(workflow.tools)}"
    for tool in workflow.tools:
        yield from _tool(tool)
    if workflow.left_out:
        yield f"  Tools left out: {len(workflow.left_out)}"
        for name, reason in workflow.left_out.items():
            yield from _message(f"- {name}: ", reason, indent="    ")
    yield ""


def _tool(tool: ToolResult) -> Iterator[str]:
    indent = " " * 8
    attempt = f" (attempt {len(tool.earlier_attempts) + 1})" if tool.earlier_attempts else ""
    yield f"    - {tool.name}: {_marks(tool.stages) or f'{MARKS[tool.status]} Not judged'}{attempt}"
    yield from _reasons(tool.stages, tool.status, indent)
    for remark in remarks(tool):
        yield from _message("", remark, indent)


def _marks(stages: Mapping[str, StageResult]) -> str:
    return " | ".join(_mark(result.status, _TITLES.get(name, name)) for name, result in stages.items())


def _mark(status: Status, title: str) -> str:
    return f"{MARKS[status]} {title} {_VERDICTS[status]}"


def _reasons(stages: Mapping[str, StageResult], status: Status, indent: str) -> Iterator[str]:
    shown = problems(stages)
    if status is Status.SKIPPED:  # nothing went wrong, so only a skipped stage can say why there is no verdict
        shown = {name: result for name, result in stages.items() if result.status is status and result.message}
    for name, result in shown.items():
        yield from _message(f"{name}: ", result.message or "no reason was given", indent)


def _message(label: str, text: str, indent: str) -> Iterator[str]:
    first, *rest = text.rstrip().split("\n")
    yield f"{indent}{label}{first}"
    yield from (f"{indent}  | {line}" for line in rest)
