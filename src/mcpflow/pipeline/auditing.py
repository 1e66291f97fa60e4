"""Audit every tool of a dataset, with the stages that a real run would use."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from attrs import evolve

from mcpflow.config import Config
from mcpflow.datasets.discovery import discover
from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import Project, Tool
from mcpflow.errors import DatasetError, ExecutionError
from mcpflow.oracle.audit import Audit, ToolAudit, WorkflowAudit, audit_tool
from mcpflow.pipeline.judge import Judge


def audit(dataset: Path, config: Config | None = None, *, quick: bool = False) -> Audit:
    """Raises DatasetError if the path holds no project. A project that does not work is listed under `errors`."""
    config = config or Config()
    config = evolve(config, tasks=None, stages=None, e2e_config=evolve(config.e2e_config, validation_level="runtime"))
    folders = discover(dataset)
    workflows, errors = [], []
    # The judge closes first, so that Ctrl-C does not wait for the tools in hand.
    with ThreadPoolExecutor(config.job_count()) as pool, Judge(config) as judge:
        for folder in folders:
            for root in folder.projects:
                try:
                    workflows.append(_audit_project(judge, pool, load_project(root, folder.name), quick))
                except (DatasetError, ExecutionError) as problem:
                    errors.append(str(problem))
    return Audit(workflows=tuple(workflows), errors=tuple(errors))


def _audit_project(judge: Judge, pool: ThreadPoolExecutor, project: Project, quick: bool) -> WorkflowAudit:
    judge.admit(project)
    baseline = judge.baseline(project)

    def one(tool: Tool) -> ToolAudit:
        return audit_tool(
            baseline,
            judge.reference(project),
            tool,
            partial(judge.judge_without_blame, project, tool.name),
            quick=quick,
        )

    tools = tuple(pool.map(one, baseline.tools.values()))
    return WorkflowAudit(
        dataset=project.dataset, workflow_id=project.workflow_id, tools=tools, unsupported=baseline.unsupported
    )
