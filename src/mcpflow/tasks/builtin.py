"""The tasks that `tasks` in the configuration can name."""

from mcpflow.tasks.protocol import Task
from mcpflow.tasks.tool import ToolGeneration

TASKS: dict[str, Task] = {task.name: task for task in [ToolGeneration()]}
