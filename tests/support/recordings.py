"""What the originals and the labelled candidates were seen to do, so that verdicts can be checked with no server.

Record again, after adding a candidate or changing how calls are chosen or observed, from `tests`:

    python -m support.recordings [PROJECT ...]

That rewrites `oracle/recorded`. In `verdicts.json`, explain each line that moves.
"""

import json
import lzma
import os
import sys
import tempfile
from unittest import mock

from cattrs.preconf.json import make_converter

from mcpflow.config import Config, E2EConfig
from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import Tool
from mcpflow.differential.compare import Scenario, findings
from mcpflow.differential.learn import Rerun, learn
from mcpflow.differential.play import Observation, Setting, play
from mcpflow.oracle import expectations as preparing
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.original import original_of
from mcpflow.oracle.selection import ignored_files
from mcpflow.pipeline.judge import Judge
from mcpflow.source.splicing import original_source, splice
from mcpflow.wire.steps import Step
from support.candidates import ALL_PROJECTS, labelled_candidates, project_path
from support.projects import REPOSITORY

RECORDED = REPOSITORY / "tests" / "oracle" / "recorded"
VERDICTS = RECORDED / "verdicts.json"
CONFIG = Config(e2e_config=E2EConfig(execution_timeout=4))  # one candidate never returns
converter = make_converter()


def verdict_of(result):
    """`passed`, or the first stage that failed."""
    return next((name for name, stage in result.stages.items() if stage.status == "failed"), str(result.status))


def read_recording(name):
    return json.loads(lzma.decompress((RECORDED / f"{name}.json.xz").read_bytes()))


def recorded_candidates(name):
    project, tools = load_project(project_path(name), name), _tools(read_recording(name))
    return labelled_candidates(name, lambda tool: original_source(project, tools[tool]))


def replayed_verdicts(name):
    """Learn from the original's recorded runs, and compare each candidate's with them."""
    recording, project = read_recording(name), load_project(project_path(name), name)
    tools = _tools(recording)
    baseline = Baseline(
        project=project,
        runtime=None,
        listing=[{"name": tool} for tool in tools],
        tools=tools,
        unsupported={},
        outcome=None,
        root="",
        changed_files={},
    )
    setup = recording["setup"]
    setting = Setting(
        files=converter.structure(setup["files"], dict[str, bytes]), hosted=setup["needs_runner"], clock=setup["clock"]
    )
    verdicts = {}
    for tool, recorded in recording["scenarios"].items():
        rules, scenarios = preparing.rules_of(baseline, tools[tool]), []
        for one in recorded:
            steps = converter.structure(one["steps"], tuple[Step, ...])
            first = converter.structure(one["first"], tuple[Observation, ...])
            reruns = converter.structure(one["reruns"], list[Rerun])
            variation = learn([step.tool for step in steps], first, reruns, setting.clock, rules.original.everything)
            scenarios.append(Scenario(steps=steps, expected=first, variation=variation))
        for candidate, runs in recording["runs"].items():
            if candidate.startswith(f"{tool} "):
                pairs = zip(scenarios, converter.structure(runs, list[list[Observation]]), strict=True)
                differs = any(any(findings(rules, setting, scenario, run)) for scenario, run in pairs)
                verdicts[candidate] = "behavior" if differs else "passed"
    return verdicts


def _tools(recording):
    return converter.structure(recording["tools"], dict[str, Tool])


def record(judge, name):
    project = load_project(project_path(name), name)
    baseline = judge.baseline(project)
    candidates = labelled_candidates(name, lambda tool: original_source(project, baseline.tools[tool]))
    scenarios, runs, verdicts = {}, {}, {}
    for tool in dict.fromkeys(candidate.tool for candidate in candidates):
        with mock.patch.object(preparing, "learn", wraps=preparing.learn) as learn:
            expectations = preparing.expectations_of(baseline, baseline.tools[tool])
        scenarios[tool] = [
            {"steps": scenario.steps, "first": scenario.expected, "reruns": call.args[2]}
            for scenario, call in zip(expectations.scenarios, learn.call_args_list, strict=True)
        ]
    for candidate in candidates:
        result = judge.judge_tool(project, candidate.tool, candidate.code)
        verdicts[candidate.name] = verdict_of(result)
        if verdicts[candidate.name] in ("passed", "behavior"):
            tool = baseline.tools[candidate.tool]
            changes, ignored = splice(project, [(tool, result.code)]), ignored_files(original_of(baseline, tool))
            runs[candidate.name] = []
            for scenario in scenarios[tool.name]:
                with play(baseline, expectations.setting, scenario["steps"], changes, ignored_files=ignored) as run:
                    runs[candidate.name].append(list(_until_lost(run)))
    setting = expectations.setting
    setup = {"files": dict(setting.files), "needs_runner": setting.hosted, "clock": setting.clock}
    document = converter.dumps({"tools": baseline.tools, "setup": setup, "scenarios": scenarios, "runs": runs})
    (RECORDED / f"{name}.json.xz").write_bytes(lzma.compress(document.encode()))
    return verdicts


def _until_lost(run):
    for observation in run:
        yield observation
        if "no answer" in observation.failure:
            return


if __name__ == "__main__":
    pinned = json.loads(VERDICTS.read_text()) if VERDICTS.exists() else {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["MCPFLOW_CACHE_DIR"] = cache  # or the original's reruns would not be made
        with Judge(CONFIG) as judge:
            pinned |= {name: record(judge, name) for name in sys.argv[1:] or ALL_PROJECTS}
    VERDICTS.write_text(json.dumps(pinned, indent=1) + "\n")
