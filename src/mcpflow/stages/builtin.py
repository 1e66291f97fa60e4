"""The built-in stages, handed over as any plugin's are."""

from mcpflow.stages.behavior import Behavior
from mcpflow.stages.individual import Individual
from mcpflow.stages.registration import Registration
from mcpflow.stages.syntax import Syntax
from mcpflow.stages.unit import Unit
from mcpflow.stages.workflow import Workflow
from mcpflow.toolkit import Stage, hookimpl


@hookimpl
def mcpflow_stages() -> list[Stage]:
    return [Syntax(), Registration(), Individual(), Behavior(), Unit(), Workflow()]
