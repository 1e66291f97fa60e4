"""The product as a user gets it: built, installed elsewhere, and run in an empty folder."""

import json
import os
import subprocess
import sys

import pytest
import uv
from support.projects import REPOSITORY

pytestmark = pytest.mark.portable


def test_a_bare_run_of_the_built_wheel_judges_the_recorded_replies(tmp_path):
    site, empty = tmp_path / "site", tmp_path / "empty"
    subprocess.run([uv.find_uv_bin(), "build", "-q", "--wheel", "-o", tmp_path, REPOSITORY], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    install = ["pip", "install", "-q", "--no-deps", "--python", sys.executable, "--target", site, wheel]
    subprocess.run([uv.find_uv_bin(), *install], check=True)
    empty.mkdir()

    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONUTF8": "1"}
    done = subprocess.run(
        [site / "bin/mcpflow", "run"], cwd=empty, env=environment, capture_output=True, encoding="utf-8"
    )

    assert done.returncode == 0, done.stdout + done.stderr
    for text in ("recorded from hf/HuggingFaceTB/SmolLM2", "--model", "=== Evaluation Results ===", "Total tools: 5"):
        assert text in done.stdout
    tools = ["add", "subtract", "multiply", "divide", "fetch_data"]
    expected = ["summary.json", "evaluation_simple_math_operations_workflow.json", *(f"{tool}.py" for tool in tools)]
    assert [name for name in expected if not (empty / "results/example" / name).is_file()] == []
    overall = json.loads((empty / "results/overall_summary.json").read_text(encoding="utf-8"))
    assert (overall["total_tools"], overall["error_tools"]) == (5, 0)
    assert (site / "mcpflow/py.typed").is_file()
    assert (site / "mcpflow/bundled/suite/easy").is_dir()
    assert (site / "mcpflow/bundled/suite/medium/issue_tracker/recording.har").is_file()


def test_importing_mcpflow_loads_neither_fastmcp_nor_an_sdk():
    script = "import sys; from mcpflow import *; Evaluator(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert {"fastmcp", "mcp", "openai", "anthropic", "torch", "distributed"}.isdisjoint(loaded)
