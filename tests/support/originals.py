"""The comparison rules for a function, and a verdict on single values, with no server running."""

import ast

from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import SERVER, Source, Tool
from mcpflow.differential.compare import Scenario, findings
from mcpflow.differential.learn import Rerun, learn
from mcpflow.differential.play import Observation, Setting
from mcpflow.execution.records import Outcome
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.expectations import rules_of
from mcpflow.wire.steps import Step
from support.projects import write_project


def rules_for(root, server, name, overrides=""):
    write_project(root, server)
    with (root / "pyproject.toml").open("a") as file:
        file.write(f"[tool.mcpflow]\n{overrides}\n")
    node = next(node for node in ast.parse((root / SERVER).read_text()).body if getattr(node, "name", "") == name)
    source = Source(path=SERVER, function=name, qualname=name, first_line=node.lineno, last_line=node.end_lineno)
    tool = Tool(name=name, source=source)
    baseline = Baseline(
        project=load_project(root, "sample"),
        runtime=None,
        plugins=None,
        listing=[{"name": name}],
        tools={name: tool},
        unsupported={},
        outcome=Outcome(exit_status=0),
        root=str(root),
        changed_files={},
    )
    return rules_of(baseline, tool)


def observed(**fields):
    return Observation(typed=True, **fields)


def differences(rules, runs, actual):
    """`runs` holds what the original gave in each of its runs: values, or whole observations."""
    first, *others, given = (one if isinstance(one, Observation) else observed(value=one) for one in (*runs, actual))
    name = rules.original.tool.name
    variation = learn([name], [first], [Rerun("rerun", [other]) for other in others], None, rules.original.everything)
    scenario = Scenario(steps=(Step(tool=name),), expected=(first,), variation=variation)
    return [finding.difference for finding in findings(rules, Setting(), scenario, [given])]
