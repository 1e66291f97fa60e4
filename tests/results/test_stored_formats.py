"""Each of `fixtures/` was saved by a real run against a scripted model. It must always load: never write it again."""

import json
import shutil
from pathlib import Path

import pytest

from mcpflow.cli import main
from mcpflow.results.metrics import Metrics
from mcpflow.results.report import load

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=["schema_1", "schema_2"])
def folder(request, tmp_path):
    return shutil.copytree(FIXTURES / request.param, tmp_path / "results")


@pytest.mark.portable
@pytest.mark.parametrize("folder", ["schema_1"], indirect=True)
def test_version_1_loads(folder):
    report = load(folder)
    steady, shaky = report.runs
    assert (steady.model, steady.samples, steady.provenance.evaluation_id) == ("openai/steady", 2, "fixture")
    assert [Metrics(run).passed.rate for run in report.runs] == [1, 0.5]
    assert load(folder / "openai_shaky").runs == (shaky,)
    add, subtract = shaky.datasets[0].workflows[0].tools
    assert add.passed
    assert add.earlier_attempts[0].reply == "Désolé, I cannot."
    assert subtract.stages["individual"].details.items() >= {"expected": -7, "actual": 7}.items()


@pytest.mark.parametrize("folder", ["schema_2"], indirect=True)
def test_version_2_loads(folder):
    server, order, runner = (run.datasets[0].workflows[0] for run in load(folder).runs)
    assert [one.task for one in (server, order, runner)] == [
        "server_generation",
        "workflow_ordering",
        "workflow_extension",
    ]
    assert [tool.name for tool in server.tools if tool.passed] == ["add", "multiply"]
    assert (server.answer.status, server.answer.reply[:9]) == ("failed", "```python")
    assert order.tools[0].stages["order"].details["measures"] == {"edge_precision": 1, "edge_recall": 1}
    assert (runner.tools[0].code.strip(), runner.tools[0].kind) == ("print('done')", "wrong effect")


def test_every_command_reads_it(folder):
    for arguments in (
        ["compare", str(folder)],
        *(["report", "--format", name] for name in ("html", "markdown", "junit")),
    ):
        assert main([*arguments, str(folder)]) == 0


def key_paths(value, path=""):
    if isinstance(value, dict):
        return {path}.union(*(key_paths(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return {path}.union(*(key_paths(item, f"{path}[]") for item in value))
    return {path}


def test_every_file_and_key_that_it_has_is_still_written(folder, tmp_path):
    again = load(folder).save(tmp_path / "again")
    names = json.loads((folder / ".mcpflow-files.json").read_bytes())
    assert [name for name in names if not (again / name).is_file()] == []
    for name in (name for name in names if name.endswith(".json")):
        old, new = (key_paths(json.loads((root / name).read_bytes())) for root in (folder, again))
        assert old <= new, name
