"""One sample of one workflow while it is being filled in. An interrupted run is reported from these."""

from collections.abc import Container, Iterable

from attrs import Factory, define, evolve

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.pipeline.judge import WorkflowVerdict
from mcpflow.pipeline.survey import Survey
from mcpflow.results.records import NO_REPLY, StageResult, Status, ToolResult, WorkflowResult
from mcpflow.selection import is_covered


@define(kw_only=True, eq=False)
class PendingWorkflow:
    project: Project
    survey: Survey
    sample: int
    tools: list[str]
    """The tools to judge, in the server's order."""
    left_out: dict[str, str]
    results: dict[str, ToolResult] = Factory(dict)
    bought: dict[str, ToolResult] = Factory(dict)
    """What has been paid for, and is reported without a verdict if the run ends now."""
    verdict: WorkflowVerdict | None = None

    @classmethod
    def blank(
        cls, project: Project, survey: Survey, sample: int, config: Config, replied: Container[str] | None = None
    ) -> "PendingWorkflow":
        """For the tools that the settings choose. With `replied`, only for those of them."""
        chosen = chosen_tools(survey, config)
        limit = config.e2e_config.max_tool_generation
        tools = [name for name in chosen[:limit] if replied is None or name in replied]
        left_out = {name: "not chosen with --tool" for name in survey.problems if name not in chosen}
        left_out |= {name: NO_REPLY for name in chosen[:limit] if name not in tools}
        left_out |= dict.fromkeys(chosen[limit:] if limit else (), f"over e2e_config.max_tool_generation ({limit})")
        return cls(project=project, survey=survey, sample=sample, tools=tools, left_out=left_out | survey.unsupported)

    def finished_tools(self) -> tuple[ToolResult, ...]:
        known = self.bought | self.results
        return tuple(known[name] for name in self.tools if name in known)

    def result(self, workflow_stages: Iterable[str]) -> WorkflowResult:
        unfinished = "the run stopped first"
        verdict = self.verdict or WorkflowVerdict(
            dict.fromkeys(workflow_stages, StageResult(Status.SKIPPED, unfinished)), {}
        )
        tools, known, answer = self.finished_tools(), self.bought | self.results, None
        if len(tools) == 1 and tools[0].parts:
            answer = evolve(tools[0], parts=())
            shared = {"sample": self.sample, "prompt": answer.prompt, "answered_by": answer.answered_by}
            tools = tuple(evolve(part, **shared) for part in tools[0].parts)  # type: ignore[arg-type]
        stages = [*verdict.stages.values(), *(stage for tool in tools for stage in tool.stages.values())]
        return WorkflowResult(
            workflow_id=self.project.workflow_id,
            workflow_name=self.project.workflow_name,
            sample=self.sample,
            tools=tools,
            stages=verdict.stages,
            execution_time=sum(stage.seconds for stage in stages),
            steps=self.project.steps,
            left_out=self.left_out | {name: unfinished for name in self.tools if name not in known},
            modules=verdict.modules,
            dataset_hash=self.project.digest,
            versions=self.survey.versions,
            protections=self.survey.protections,
            task=self.survey.task,
            answer=answer,
        )


def chosen_tools(survey: Survey, config: Config) -> list[str]:
    """A problem that is no tool goes with any tool of its workflow."""

    def names(problem: str) -> list[str]:
        return [problem, *(() if problem in survey.tools else survey.tools)]

    return [one for one in survey.problems if any(is_covered(name, config.tools or ()) for name in names(one))]
