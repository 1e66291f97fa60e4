"""The example plugin, really installed, beside one that fails to import."""

import json
import os
import shlex
import subprocess
import sys

import pytest
import uv
from support.projects import REPOSITORY

from mcpflow.testing import RIGHT_REPLY, write_sample_project

PACKAGE = REPOSITORY / "examples" / "mcpflow-extras"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    install = ["pip", "install", "-q", "--no-deps", "--python", sys.executable, "--target", site, PACKAGE]
    subprocess.run([uv.find_uv_bin(), *install], check=True)
    broken = site / "broken-1.0.dist-info"
    broken.mkdir()
    (broken / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1.0\n")
    (broken / "entry_points.txt").write_text("[mcpflow]\na_broken_one = not_a_module\n")

    def python(*arguments, cwd=None):
        environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(
            [sys.executable, "-m", *arguments], env=environment, cwd=cwd, capture_output=True, text=True
        )

    return python


def test_plugins_lists_what_is_loaded_and_names_what_is_not(python):
    listing = python("mcpflow", "plugins").stdout
    assert (
        "extras (mcpflow-extras 0.1.0)\n  stages: no_blocking, repeatable\n  providers: command\n  rules: matches"
        in listing
    )
    assert "stages: syntax, registration, individual, behavior, unit, workflow" in listing
    assert "'a_broken_one' (broken 1.0) did not load: ModuleNotFoundError" in listing


def test_its_provider_answers_and_its_stage_shows_in_every_output(python, tmp_path):
    command = shlex.join([sys.executable, "-c", f"print({RIGHT_REPLY!r})"])
    project = write_sample_project(tmp_path / "words")
    done = python(
        "mcpflow", "run", project, "--model", f"command/{command}", "--stages", "individual,no_blocking", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert "no_blocking" in done.stdout
    assert "a_broken_one" in done.stdout
    (tool,) = json.loads((tmp_path / "results/words/summary.json").read_text())["results"][0]["tools"]
    assert (tool["passed"], tool["stages"]["no_blocking"]["status"]) == (True, "passed")
    assert "no_blocking" in (tmp_path / "results/report.html").read_text()


def test_its_rule_judges_cases(python, tmp_path):
    server = write_sample_project(tmp_path / "words") / "mcp_server" / "server.py"
    cases = [
        {
            "id": name,
            "toolName": "count_words",
            "input": {"text": "a b"},
            "expect": {"status": "success", "validation_rules": [rule]},
        }
        for name, rule in {"digits": r"matches:^\d+$", "letters": "matches:[a-z]"}.items()
    ]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    python("mcpflow", "cases", "run", "--server", server, "--cases", "cases.json", "--output", "out", cwd=tmp_path)
    results = json.loads((tmp_path / "out/validation_results.json").read_text())["cases"]
    assert [case["status"] for case in results] == ["passed", "failed"]


def test_its_own_tests_pass_with_the_testing_kit(python):
    done = python("pytest", "-q", "-p", "no:cacheprovider", cwd=PACKAGE)
    assert done.returncode == 0, done.stdout
