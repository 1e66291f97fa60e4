"""One sample of one workflow while it is being filled in. An interrupted run is reported from these."""

from collections.abc import Iterable

from attrs import Factory, define

from mcpflow.datasets.records import Project
from mcpflow.pipeline.judge import Survey, WorkflowVerdict
from mcpflow.results.records import StageResult, Status, ToolResult, WorkflowResult


@define(kw_only=True, eq=False)
class Sheet:
    project: Project
    survey: Survey
    sample: int
    tools: list[str]
    """The tools to judge, in the server's order."""
    left_out: dict[str, str]
    results: dict[str, ToolResult] = Factory(dict)
    verdict: WorkflowVerdict | None = None

    @classmethod
    def blank(
        cls, project: Project, survey: Survey, sample: int, limit: int | None, replied: Iterable[str] | None = None
    ) -> "Sheet":
        """A sheet for at most `limit` tools. With `replied`, only for those."""
        available = set(survey.tools if replied is None else replied)
        tools = [name for name in survey.tools if name in available]
        left_out = {name: "no saved reply" for name in survey.tools if name not in available}
        if limit is not None:
            left_out |= dict.fromkeys(tools[limit:], f"over e2e_config.max_tool_generation ({limit})")
        return cls(
            project=project, survey=survey, sample=sample, tools=tools[:limit], left_out=left_out | survey.unsupported
        )

    def finished_tools(self) -> tuple[ToolResult, ...]:
        return tuple(self.results[name] for name in self.tools if name in self.results)

    def result(self, workflow_stages: Iterable[str]) -> WorkflowResult:
        unfinished = "the run stopped first"
        verdict = self.verdict or WorkflowVerdict(
            dict.fromkeys(workflow_stages, StageResult(Status.SKIPPED, unfinished)), {}
        )
        tools = self.finished_tools()
        stages = [*verdict.stages.values(), *(stage for tool in tools for stage in tool.stages.values())]
        return WorkflowResult(
            workflow_id=self.project.workflow_id,
            workflow_name=self.project.workflow_name,
            sample=self.sample,
            tools=tools,
            stages=verdict.stages,
            execution_time=sum(stage.seconds for stage in stages),
            steps=self.project.steps,
            left_out=self.left_out | {name: unfinished for name in self.tools if name not in self.results},
            modules=verdict.modules,
            dataset_hash=self.project.digest,
            versions=self.survey.versions,
            protections=self.survey.protections,
        )
