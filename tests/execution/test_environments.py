"""Environments, built by the real uv from a folder of wheels that the tests make."""

import os
import shutil
import socket
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
import uv
from support.running import config, project, records_of, serving_folder

from mcpflow.errors import DatasetError
from mcpflow.execution.environments import Environments
from mcpflow.execution.executor import Executor
from mcpflow.execution.requirements import HELPERS, read_requirements
from mcpflow.oracle.baseline import record_baseline


def write_wheel(folder, name, version, requires="", code=""):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{module}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{module}.py", f"version = '{version}'\n{code}")
        needs = f"Requires-Dist: {requires}\n" if requires else ""
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    folder = tmp_path / "wheels"
    folder.mkdir()
    for name in ("gadget", *HELPERS):
        write_wheel(folder, name, "1.0")
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = ['{folder}']\n")
    monkeypatch.setenv("MCPFLOW_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    # The machine's other Pythons are none of these tests' business, and slow to look through.
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("PATH", os.defpath)
    return folder


def needing(root, dependencies=("gadget",), more="", files=None):
    text = f'[project]\nname = "sample"\nversion = "0"\ndependencies = {list(dependencies)}\n{more}\n'
    return project(root, files={"pyproject.toml": text, **(files or {})})


def test_an_environment_is_built_once_with_bytecode_and_without_the_project(tmp_path):
    build = '[build-system]\nrequires = ["absent"]\nbuild-backend = "absent"'
    projects = [needing(tmp_path / "one", more=build), needing(tmp_path / "two", ["Gadget"], 'requires-python = ">=3"')]
    before = sorted(projects[0].root.rglob("*"))
    with ThreadPoolExecutor() as threads:
        one, two = threads.map(lambda each: Environments().get(each), projects)
    assert one.python == two.python
    assert set(one.versions) == {"python", "gadget", *HELPERS}
    assert one.versions["python"].startswith("{}.{}.".format(*sys.version_info))
    assert list(Path(one.python).parents[1].rglob("gadget.*.pyc"))
    assert sorted(projects[0].root.rglob("*")) == before


def test_a_lock_is_followed_exactly_and_the_helpers_do_not_move_it(tmp_path, wheels):
    root = needing(tmp_path / "locked").root
    subprocess.run([uv.find_uv_bin(), "lock", "--quiet", "--python", sys.executable], cwd=root, check=True)
    lock = (root / "uv.lock").read_bytes()
    write_wheel(wheels, "gadget", "2.0")
    write_wheel(wheels, "pytest", "2.0", requires="gadget>=2")
    locked, free = Environments().get(needing(root)), Environments().get(needing(tmp_path / "free"))
    assert (locked.versions["gadget"], locked.versions["pytest"], free.versions["gadget"]) == ("1.0", "1.0", "2.0")
    assert "sample" not in locked.versions
    assert (root / "uv.lock").read_bytes() == lock


def test_uv_settings_and_the_dev_group_are_honoured(tmp_path, wheels):
    write_wheel(wheels, "gadget", "2.0")
    write_wheel(wheels, "fixture", "1.0")
    more = f"""[dependency-groups]\ndev = ["fixture"]
[tool.uv]\nno-index = true\nfind-links = ['{wheels}']\nconstraint-dependencies = ["gadget<2"]"""
    versions = Environments().get(needing(tmp_path / "set", more=more, files={"tests/test_it.py": ""})).versions
    assert (versions["gadget"], versions["fixture"]) == ("1.0", "1.0")


def test_a_cut_off_date_makes_another_environment(tmp_path):
    dated = needing(tmp_path / "dated", more='[tool.uv]\nexclude-newer = "2025-01-01T00:00:00Z"')
    assert read_requirements(dated).key != read_requirements(needing(tmp_path / "free")).key


def test_what_a_killed_build_left_is_not_used(tmp_path):
    sample = needing(tmp_path / "sample")
    broken = Path(Environments().get(sample).python).parents[1]
    (broken.parent / "ready.json").unlink()
    next(broken.rglob("gadget.py")).unlink()
    with Executor(config()) as executor:
        assert records_of(executor.runtime(sample), "import gadget; emit(gadget.version)") == ["1.0"]
    assert not broken.exists()


def test_an_unreachable_index_is_named_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://user:hunter2@127.0.0.1:{closed.getsockname()[1]}/simple"
        sample = needing(tmp_path / "sample", more=f'[[tool.uv.index]]\nurl = "{url}"\ndefault = true')
        with pytest.raises(DatasetError, match=r"pyproject.toml: a package index cannot be .*runner: python") as caught:
            Environments().get(sample)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("dependencies", "more", "message"),
    [
        (["gadget>5"], "", "the requirements cannot be installed: .*gadget"),
        (["gadget"], 'requires-python = "<3.5"', r"no suitable Python \(requires-python is <3.5"),
        (["gadget"], 'requires-python = "new"', "requires-python is 'new'"),
        (["two words"], "", "'two words' is not a requirement"),
    ],
)
def test_bad_requirements_get_a_clear_error(tmp_path, dependencies, more, message):
    with pytest.raises(DatasetError, match=f"pyproject.toml.*{message}"):
        Environments().get(needing(tmp_path / "sample", dependencies, more))
    assert not list((tmp_path / "cache").rglob("env-*"))


def test_runner_python_uses_this_interpreter_and_builds_nothing(tmp_path):
    with Executor(config(runner="python", warm_workers=False)) as executor:
        runtime = executor.runtime(needing(tmp_path / "sample", ["not-installed"]))
    assert (runtime.interpreter.python, runtime.versions["pytest"]) == (sys.executable, pytest.__version__)
    assert not (tmp_path / "cache").exists()


def test_a_change_in_a_file_that_requirements_txt_names_gives_another_environment(tmp_path, wheels):
    write_wheel(wheels, "gadget", "2.0")
    files = {"pyproject.toml": "", "requirements.txt": "-r base.txt\n-c ../shared.txt"}
    found = []
    for base, shared in [("gadget==1.0", ""), ("gadget", ""), ("gadget", "gadget<2")]:
        (tmp_path / "shared.txt").write_text(shared)
        found.append(Environments().get(project(tmp_path / "p", files=files | {"base.txt": base})).versions["gadget"])
    assert found == ["1.0", "2.0", "1.0"]


def test_a_stale_lock_is_brought_up_to_date_on_a_copy(tmp_path, wheels):
    index = f"[tool.uv]\nno-index = true\nfind-links = ['{wheels}']"
    root = needing(tmp_path / "p", more=index).root
    subprocess.run([uv.find_uv_bin(), "lock", "-q", "--python", sys.executable], cwd=root, check=True)
    lock = (root / "uv.lock").read_bytes()
    write_wheel(wheels, "gadget", "2.0")
    write_wheel(wheels, "added", "1.0")
    versions = Environments().get(needing(root, ["gadget", "added"], index)).versions
    assert (versions["gadget"], versions["added"], (root / "uv.lock").read_bytes()) == ("1.0", "1.0", lock)


def test_an_index_without_dates_serves_a_project_with_exact_versions(tmp_path, wheels):
    for wheel in wheels.glob("*.whl"):
        folder = tmp_path / "index" / wheel.name.partition("-")[0].replace("_", "-")
        folder.mkdir(parents=True)
        shutil.copy(wheel, folder)
    with serving_folder(tmp_path / "index") as (url, _):
        (tmp_path / "uv.toml").unlink()
        more = f'[tool.uv]\nexclude-newer = "2026-12-24"\n[[tool.uv.index]]\nurl = "{url}"\ndefault = true'
        with mock.patch.dict(os.environ, UV_DEFAULT_INDEX=url):
            assert Environments().get(needing(tmp_path / "p", ["gadget==1.0"], more)).versions["gadget"] == "1.0"
            with pytest.raises(DatasetError, match=r"no upload dates.*Pin each dependency"):
                Environments().get(needing(tmp_path / "p", ["gadget"], more))


def test_a_failed_import_inside_installed_packages_names_them(tmp_path, wheels):
    write_wheel(wheels, "old-frame", "2.12", "gadget", code="from gadget import removed_since")
    broken = needing(tmp_path / "p", ["old-frame"], files={"mcp_server/server.py": "import old_frame"})
    with Executor(config()) as executor, pytest.raises(DatasetError) as refusal:
        record_baseline(executor.runtime(broken))
    assert "old-frame 2.12, gadget 1.0. Pin versions" in str(refusal.value)
    assert "outside service" not in str(refusal.value)
