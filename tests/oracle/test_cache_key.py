"""Cached expectations last no longer than the code that shaped them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import mcpflow
from mcpflow.testing import write_sample_project

PROGRAM = """
import sys, mcpflow, rules
from mcpflow.testing import RIGHT_REPLY
evaluator = mcpflow.Evaluator(sys.argv[1], plugins=[rules], e2e_config={"runner": "python"})
assert evaluator.validate("count_words", RIGHT_REPLY).passed
"""
RULES = """
import types, mcpflow

@mcpflow.hookimpl
def mcpflow_rules():
    return [types.SimpleNamespace(name="anything", check=lambda response, value: True)]
"""


def test_a_change_anywhere_in_mcpflow_or_in_a_rule_plugin_makes_new_expectations(tmp_path):
    shutil.copytree(Path(mcpflow.__file__).parent, tmp_path / "mcpflow")
    (tmp_path / "rules.py").write_text(RULES)
    project = write_sample_project(tmp_path / "words")
    (project / "testcases.json").write_text(json.dumps([{"toolName": "count_words", "input": {"text": "a b"}}]))

    def entries_after(changed=None):
        if changed:
            with (tmp_path / changed).open("a") as file:
                file.write("# changed\n")
        environment = {**os.environ, "MCPFLOW_CACHE_DIR": str(tmp_path / "cache")}
        subprocess.run([sys.executable, "-c", PROGRAM, project], cwd=tmp_path, env=environment, check=True)
        return len(list((tmp_path / "cache" / "oracle").iterdir()))

    changes = [None, None, "mcpflow/execution/guest/conditions.py", "rules.py"]
    assert list(map(entries_after, changes)) == [1, 1, 2, 3]
