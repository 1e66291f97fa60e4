"""The contract of a function, and a verdict on single values, with no server running."""

import ast

from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import SERVER, Source, Tool
from mcpflow.differential.compare import compare
from mcpflow.differential.learn import Rerun, learn
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.oracle.contracts import ContractBuilder
from mcpflow.oracle.original import Original
from mcpflow.oracle.overrides import read_overrides
from mcpflow.wire.steps import Step
from support.projects import write_project


def builder_for(root, server, name, overrides=""):
    write_project(root, server)
    with (root / "pyproject.toml").open("a") as file:
        file.write(f"[tool.mcpflow]\n{overrides}\n")
    node = next(node for node in ast.parse((root / SERVER).read_text()).body if getattr(node, "name", "") == name)
    source = Source(path=SERVER, function=name, qualname=name, first_line=node.lineno, last_line=node.end_lineno)
    project, tool = load_project(root, "sample"), Tool(name=name, source=source)
    return ContractBuilder(Original(project, tool, [tool]), read_overrides(project, [name]))


def observed(**fields):
    return Observation(typed=True, **fields)


def compared(builder, first, reruns, given):
    """Each run is a list of observations of the one tool."""
    tools = [builder.original.tool.name] * len(first)
    learned = learn(tools, first, [Rerun("rerun", run) for run in reruns], None, builder.original.project_text)
    scenario = Scenario(steps=tuple(Step(tool=tool) for tool in tools), expected=tuple(first), contract=learned)
    return list(compare(builder.completed(scenario), given))


def differences(builder, runs, actual):
    """`runs` holds what the original gave for one call in each of its runs: values, or whole observations."""
    first, *others, given = ([one if isinstance(one, Observation) else observed(value=one)] for one in (*runs, actual))
    return list(compared(builder, first, others, given)[0].differences)
