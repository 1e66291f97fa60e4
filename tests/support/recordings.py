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
from mcpflow.differential.compare import compare
from mcpflow.differential.decode import read_content
from mcpflow.differential.learn import Rerun, learn
from mcpflow.differential.play import play
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.oracle import recording as recorder
from mcpflow.oracle.contracts import ContractBuilder
from mcpflow.oracle.original import Original
from mcpflow.oracle.overrides import read_overrides
from mcpflow.pipeline.judge import Judge
from mcpflow.source.splicing import original_source, splice
from mcpflow.wire.server import Setup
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
    overrides, verdicts = read_overrides(project, list(tools)), {}
    for tool, recorded in recording["scenarios"].items():
        original = Original(project, tools[tool], list(tools.values()))
        builder, scenarios = ContractBuilder(original, overrides), []
        for one in recorded:
            steps = converter.structure(one["steps"], tuple[Step, ...])
            first = converter.structure(one["first"], tuple[Observation, ...])
            reruns = converter.structure(one["reruns"], list[Rerun])
            setup = converter.structure(one["setup"], Setup)
            learned = learn([step.tool for step in steps], first, reruns, setup.conditions.clock, original.project_text)
            scenarios.append(Scenario(steps=steps, setup=setup, expected=first, contract=learned))
        scenarios = builder.all_completed(scenarios)
        for candidate, runs in recording["runs"].items():
            if candidate.startswith(f"{tool} "):
                pairs = zip(scenarios, converter.structure(runs, list[list[Observation]]), strict=True)
                verdicts[candidate] = _verdict(project, pairs)
    return verdicts


def _verdict(project, pairs):
    def differs(scenario, run):
        def initial(path):
            return read_content(path, scenario.setup.files.get(path) or project.read(path))

        return any(call.differences for call in compare(scenario, run, initial))

    return "behavior" if any(differs(*pair) for pair in pairs) else "passed"


def _tools(recording):
    return converter.structure(recording["tools"], dict[str, Tool])


def record(judge, name):
    project = load_project(project_path(name), name)
    baseline, reference = judge.baseline(project), judge.reference(project)
    candidates = labelled_candidates(name, lambda tool: original_source(project, baseline.tools[tool]))
    scenarios, runs, verdicts = {}, {}, {}
    for tool in dict.fromkeys(candidate.tool for candidate in candidates):
        with mock.patch.object(recorder, "learn", wraps=recorder.learn) as learn:
            expectations = reference.expectations(tool)
        scenarios[tool] = [
            {"steps": scenario.steps, "setup": scenario.setup, "first": scenario.expected, "reruns": call.args[2]}
            for scenario, call in zip(expectations.scenarios, learn.call_args_list, strict=True)
        ]
    for candidate in candidates:
        result = judge.judge_tool(project, candidate.tool, candidate.code)
        verdicts[candidate.name] = verdict_of(result)
        if verdicts[candidate.name] in ("passed", "behavior"):
            server = reference.server.changed(splice(project, [(baseline.tools[candidate.tool], result.code)]))
            runs[candidate.name] = []
            for scenario in reference.expectations(candidate.tool).scenarios:
                with play(server, scenario) as run:
                    runs[candidate.name].append(list(_until_lost(run)))
            pairs = zip(reference.expectations(candidate.tool).scenarios, runs[candidate.name], strict=True)
            if _verdict(project, pairs) != verdicts[candidate.name]:  # only an input from its own code shows it
                del runs[candidate.name]
    document = converter.dumps({"tools": baseline.tools, "scenarios": scenarios, "runs": runs})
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
