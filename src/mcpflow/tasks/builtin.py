"""The built-in tasks, handed over as any plugin's are."""

from mcpflow.tasks.extension.task import WorkflowExtension
from mcpflow.tasks.ordering.task import WorkflowOrdering
from mcpflow.tasks.server.task import ServerGeneration
from mcpflow.tasks.tool import ToolGeneration
from mcpflow.toolkit import Task, hookimpl


@hookimpl
def mcpflow_tasks() -> list[Task]:
    return [ToolGeneration(), ServerGeneration(), WorkflowOrdering(), WorkflowExtension()]
