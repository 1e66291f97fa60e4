"""An evaluation as JUnit XML: a suite for each dataset, and a case for each sample of each tool and workflow."""

from collections.abc import Iterator, Mapping

from mcpflow.reports.evidence import evidence
from mcpflow.reports.junit_xml import JUnitCase, JUnitSuite, junit_xml
from mcpflow.results import phrases
from mcpflow.results.metrics import Metrics, problems
from mcpflow.results.records import DatasetResult, Run, StageResult, Status
from mcpflow.results.report import Report
from mcpflow.results.rows import remarks


def render_junit(report: Report) -> str:
    labels = phrases.run_labels(report.runs)
    prefixes = [f"{label}." if len(labels) > 1 else "" for label in labels]
    return junit_xml(suite for run, prefix in zip(report.runs, prefixes, strict=True) for suite in _suites(run, prefix))


def _suites(run: Run, prefix: str) -> Iterator[JUnitSuite]:
    properties = {"model": run.model, "prompt": run.prompt, "task": run.task, "stages": phrases.basis(run)}
    properties |= {label: str(count) for label, count in phrases.special_counts(Metrics(run)).items()}
    properties |= {f"note {n}": text for n, text in enumerate(phrases.caveats(run), 1)}
    for dataset in run.datasets:
        name = prefix + dataset.name
        yield JUnitSuite(name=name, cases=tuple(_cases(dataset, name)), properties=properties)
    if run.stopped:
        stop = JUnitCase(name="finished", classname=f"{prefix}run", status=Status.ERROR, message=run.stopped)
        yield JUnitSuite(name=f"{prefix}run", cases=(stop,), properties=properties)


def _cases(dataset: DatasetResult, suite: str) -> Iterator[JUnitCase]:
    for number, error in enumerate(dataset.errors, 1):
        yield JUnitCase(name=f"dataset error {number}", classname=suite, status=Status.ERROR, message=error)
    sampled = any(workflow.sample for workflow in dataset.workflows)
    left_out: dict[tuple[str, str], str] = {}
    for workflow in dataset.workflows:
        classname = f"{suite}.{workflow.workflow_id}"
        sample = f" [sample {workflow.sample}]" if sampled else ""
        for tool in workflow.tools:
            yield _case(tool.name + sample, classname, tool.status, tool.stages, remarks(tool))
        if workflow.stages:
            stages = (workflow.answer or workflow).stages
            yield _case(f"whole workflow{sample}", classname, workflow.status, stages, [])
        left_out |= {(classname, name): reason for name, reason in workflow.left_out.items()}
    for (classname, name), reason in left_out.items():
        yield JUnitCase(name=name, classname=classname, status=Status.SKIPPED, message=reason)


def _case(name: str, classname: str, status: Status, stages: Mapping[str, StageResult], notes: list[str]) -> JUnitCase:
    found = problems(stages)
    details = []
    for stage, result in found.items():
        details.append(f"{stage} {result.status}: {result.message}")
        details += [f"  {label}: {text}" for label, text in evidence(result).items()]
    messages = [f"{stage}: {result.message}" for stage, result in found.items()] or notes
    return JUnitCase(
        name=name,
        classname=classname,
        status=status,
        message=messages[0] if messages else "Nothing failed, but the stage that runs it did not run.",
        details="\n".join(details + notes),
        seconds=sum(result.seconds for result in stages.values()),
        stdout="\n".join(result.stdout for result in found.values() if result.stdout),
        stderr="\n".join(result.stderr for result in found.values() if result.stderr),
    )
