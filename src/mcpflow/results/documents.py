"""The JSON documents of a results folder. Their keys are a public contract: add to them, and never rename one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import cattrs

from mcpflow.results.kinds import FailureKind
from mcpflow.results.metrics import Measure, Metrics, counted_as, problems
from mcpflow.results.records import (
    TOOLS_GENERATION,
    DatasetResult,
    Origin,
    Run,
    StageResult,
    Status,
    ToolResult,
    WorkflowResult,
)

SCHEMA_VERSION = 2
"""The newest. A document is written as 1 unless it needs 2, for a task other than `tools_generation`."""

# summary.json is for reading at a glance; the evaluation file has all of the output.
_SUMMARY_STDERR_CHARS = 2000

Document = dict[str, Any]


def _exactly(value: object, kind: type) -> object:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}")
    return value


converter = cattrs.Converter()
# Free-form values are left to strict_json, which copes with anything that a plugin may put there.
converter.register_unstructure_hook_func(lambda kind: kind == dict[str, Any], dict)
# By default cattrs would read a damaged "false" as True, and null as "None".
for _kind in (str, int, bool):
    converter.register_structure_hook(_kind, _exactly)
converter.register_structure_hook(Status, lambda value, _: Status(value))


def overall_summary(run: Run, summary_files: Sequence[str]) -> Document:
    datasets = [
        {"dataset_name": dataset.name, "file": file, **_totals(Metrics(run, dataset))}
        for dataset, file in zip(run.datasets, summary_files, strict=True)
    ]
    return {
        **_heading(run),
        "samples": run.samples,
        "total_datasets": len(run.datasets),
        **_totals(Metrics(run)),
        "datasets": datasets,
        "provenance": converter.unstructure(run.provenance),
    }


def index_of_runs(runs: Sequence[Run], summary_files: Sequence[str]) -> Document:
    """The `overall_summary.json` above the trees of several runs."""
    entries = [
        {"model": run.model, "prompt": run.prompt, "task": run.task, "file": file, "stopped": run.stopped}
        | _totals(Metrics(run))
        for run, file in zip(runs, summary_files, strict=True)
    ]
    return {"schema_version": _version(*(run.task for run in runs)), "runs": entries}


def dataset_summary(run: Run, dataset: DatasetResult, evaluation_files: Sequence[str]) -> Document:
    results = [
        {**_workflow_entry(workflow), "file": file, "tools": [_tool_entry(tool) for tool in workflow.tools]}
        for workflow, file in zip(dataset.workflows, evaluation_files, strict=True)
    ]
    heading = {"schema_version": _version(run.task), "dataset_name": dataset.name, **_heading(run)}
    return {**heading, **_totals(Metrics(run, dataset)), "results": results}


def evaluation(workflow: WorkflowResult) -> Document:
    """An entry of `results` in full detail."""
    tools = [
        {**_tool_entry(tool), "test_stderr": _test(tool).stderr, "test_stdout": _test(tool).stdout}
        | converter.unstructure(tool)
        for tool in workflow.tools
    ]
    record = converter.unstructure(attrs.evolve(workflow, tools=()))
    return {"schema_version": _version(workflow.task), **_workflow_entry(workflow), **record, "tools": tools}


def replies(run: Run) -> Iterator[Document]:
    """The lines of a replies file that has the run judged again."""
    for dataset in run.datasets:
        for workflow in dataset.workflows:
            for tool in workflow.answers:
                if tool.error and not tool.reply:
                    continue
                line = {
                    "dataset": dataset.name,
                    "workflow": workflow.workflow_id,
                    **({} if run.task == TOOLS_GENERATION else {"task": run.task}),
                    "tool": tool.name,
                    "sample": tool.sample,
                    "reply": tool.reply,
                    "model": tool.extra.get("model") or run.model,
                    "truncated": tool.truncated,
                }
                line["mcpflow"] = converter.unstructure(_origin(run, workflow, tool))
                yield line | {key: value for key, value in tool.extra.items() if key not in line}


def _origin(run: Run, workflow: WorkflowResult, tool: ToolResult) -> Origin:
    def was_truncated(stages: Mapping[str, StageResult]) -> bool:
        return any(stage.details.get("kind") == FailureKind.TRUNCATED for stage in stages.values())

    provenance = run.provenance
    return Origin(
        run_id=provenance.replay_of or provenance.run_id,
        prompt=run.prompt,
        prompt_hash=provenance.prompt_hash,
        prompt_text=tool.prompt,
        settings=provenance.settings,
        settings_sent=provenance.settings_sent,
        dataset_hash=workflow.dataset_hash,
        usage=tool.usage,
        reasoning=tool.reasoning,
        answered_by=tool.answered_by,
        earlier_replies=tuple((one.reply, was_truncated(one.stages)) for one in tool.earlier_attempts),
    )


def _version(*tasks: str) -> int:
    return 1 if set(tasks) <= {TOOLS_GENERATION} else SCHEMA_VERSION


def _heading(run: Run) -> Document:
    return {
        "schema_version": _version(run.task),
        "framework_version": run.provenance.framework_version,
        "evaluation_id": run.provenance.evaluation_id,
        "model": run.model,
        "prompt": run.prompt,
        "task": run.task,
        "stages": run.stages,
        "skipped_stages": run.skipped_stages,
        "stopped": run.stopped,
        "notes": run.notes,
        "unanswered": run.unanswered,
    }


def _totals(metrics: Metrics) -> Document:
    first = metrics.first_attempt
    return {
        "total_workflows": len(metrics.workflows),
        "successful_workflows": metrics.passed_workflows.tally.passed,
        "error_workflows": sum(workflow.status is Status.ERROR for workflow in metrics.workflows),
        "total_tools": len(metrics.tools),
        "successful_tools": metrics.stage("individual").tally.passed,
        "syntax_correct_tools": metrics.stage("syntax").tally.passed,
        "registered_tools": metrics.stage("registration").tally.passed,
        "passed_tools": metrics.verdicts.passed,
        "failed_tools": metrics.verdicts.failed,
        "error_tools": metrics.verdicts.errors,
        "skipped_tools": metrics.verdicts.skipped,
        "left_out_tools": metrics.left_out_tools,
        "retried_tools": metrics.retried_tools,
        "truncated_replies": metrics.truncated_replies,
        "underspecified_failures": metrics.underspecified_failures,
        "pass_at_1_with_underspecified": (one := metrics.passed_or_underspecified.pass_at_1) and one.value,
        "failure_kinds": metrics.failure_kinds,
        **_tool_rates(metrics),
        **{f"{name}_success_rate": measure.rate for name, measure in metrics.workflow_stages.items()},
        "execution_success_rate": metrics.passed_workflows.rate,
        "average_execution_time": metrics.average_execution_time,
        **_pass_at_k(metrics.passed),
        "first_attempt": {**_tool_rates(first), **_pass_at_k(first.passed)},
        "stage_results": {
            name: {**attrs.asdict(measure.tally), "rate": measure.rate, **_pass_at_k(measure)}
            for name, measure in metrics.stages.items()
        },
        "measures": metrics.measures,
        "usage": {**attrs.asdict(metrics.usage), "average_latency": metrics.average_latency},
        "errors": metrics.dataset_errors,
    }


def _tool_rates(metrics: Metrics) -> Document:
    always = ["syntax", "registration", "individual", "behavior"]
    return {f"{name}_success_rate": metrics.stage(name).rate for name in [*always, *metrics.tool_stages]}


def _pass_at_k(measure: Measure) -> Document:
    estimates = {str(k): estimate for k, estimate in measure.pass_at_k.items()}
    both = {k: estimate.uncertainty() for k, estimate in estimates.items()}
    return {
        "pass_at_k": {k: estimate.value for k, estimate in estimates.items()} or None,
        "pass_at_k_intervals": {k: [one["other_workflows"][end] for end in ("low", "high")] for k, one in both.items()}
        or None,
        "pass_at_k_uncertainty": both or None,
    }


def _workflow_entry(workflow: WorkflowResult) -> Document:
    return {
        "workflow_id": workflow.workflow_id,
        "workflow_name": workflow.workflow_name,
        "sample": workflow.sample,
        "status": workflow.status,
        "execution_success": _success(workflow.status),
        "execution_time": workflow.execution_time,
        "stages": _brief(workflow.stages),
        "left_out": workflow.left_out,
    }


def _tool_entry(tool: ToolResult) -> Document:
    return {
        "name": tool.name,
        "sample": tool.sample,
        "status": tool.status,
        "passed": tool.passed,
        "syntax_correct": _success(counted_as(tool.stages, "syntax")),
        "registration_success": _success(counted_as(tool.stages, "registration")),
        "execution_success": _success(counted_as(tool.stages, "individual")),
        "test_stderr": _test(tool).stderr[-_SUMMARY_STDERR_CHARS:],
        "error": tool.error,
        "attempts": len(tool.earlier_attempts) + 1,
        "truncated": tool.truncated,
        "kind": tool.kind,
        "underspecified": tool.underspecified,
        "reward": tool.reward,
        "stages": _brief(tool.stages),
    }


def _test(tool: ToolResult) -> StageResult:
    """The stage whose output tells most: the first with a problem that wrote any, else `individual`."""
    telling = (result for result in problems(tool.stages).values() if result.stderr or result.stdout)
    return next(telling, tool.stages.get("individual", StageResult(Status.SKIPPED)))


def _success(status: Status | None) -> bool | None:
    return status is Status.PASSED if status in (Status.PASSED, Status.FAILED) else None


def _brief(stages: Mapping[str, StageResult]) -> Document:
    return {name: {"status": result.status, "message": result.message} for name, result in stages.items()}
