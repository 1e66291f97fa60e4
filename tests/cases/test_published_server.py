"""A server that others wrote: `mcp-server-time`, in an environment of its own that is kept between runs."""

import os
import subprocess
import sys

import filelock
import pytest
from support.case_servers import case, config
from uv import find_uv_bin

from mcpflow import cases

REQUIREMENT = "mcp-server-time==2026.10.19"


@pytest.fixture
def time_server(cache_root):
    home = (cache_root / "environments").resolve() / f"{REQUIREMENT}-{sys.implementation.cache_tag}".replace("==", "-")
    python = home / "bin" / "python"
    with filelock.FileLock(f"{home}.lock"):
        if not (home / "ready").exists() or not os.path.exists(python):
            subprocess.run([find_uv_bin(), "venv", "-q", "--clear", "--python", sys.executable, home], check=True)
            subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", python, REQUIREMENT], check=True)
            (home / "ready").touch()
    return config(time={"command": str(python), "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]})


def test_generated_and_written_cases_pass_on_mcp_server_time(time_server):
    suite = cases.generate(time_server)
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    written = [case("convert_time", noon, f"contains:T{hour}:00:00+09:00", id=f"at_{hour}") for hour in (21, 22)]
    report = cases.run(time_server, [*suite.cases, *written])
    assert {one.tool for one in suite.cases} == {"get_current_time", "convert_time"}
    assert [one.id for one in report.cases if not one.passed] == ["at_22"]
    assert report.notes == ()
