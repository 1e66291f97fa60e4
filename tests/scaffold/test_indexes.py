"""`dataset init` keeps where a project's packages come from, so that no private name is looked up in public."""

import tomllib

import pytest
from support.running import serving_folder

from mcpflow import MCPFlowError
from mcpflow.config import Config
from mcpflow.scaffold.building import init_dataset
from mcpflow.scaffold.requirements import find_requirements
from mcpflow.scaffold.sources import find_sources

HEAD = '[project]\nname = "shop"\nversion = "1"\ndependencies = ["acme-units"]\n'
OWN_INDEX = (
    '[tool.uv.sources]\nacme-units = {index = "a"}\n[[tool.uv.index]]\nname = "a"\nurl = "URL"\nexplicit = true\n'
)
UNITS = {"libs/units/pyproject.toml": '[project]\nname = "acme-units"\nversion = "1"\n'}
SCRIPT = "".join(
    f"# {line}\n" for line in ["/// script", 'dependencies = ["acme-units"]', *OWN_INDEX.splitlines(), "///"]
)
PROJECTS = {
    "own index": {"shop/pyproject.toml": HEAD + OWN_INDEX},
    "inline metadata": {"shop/server.py": SCRIPT},
    "nested requirements": {"shop/requirements.txt": "-r base.txt", "shop/base.txt": "-i URL\nacme-units"},
    "a path": {"shop/pyproject.toml": HEAD + '[tool.uv.sources]\nacme-units = {path = "../libs/units"}', **UNITS},
    "a workspace": {
        "pyproject.toml": '[tool.uv]\nworkspace.members = ["libs/*", "shop"]\nsources.acme-units.workspace = true',
        "shop/pyproject.toml": HEAD,
        **UNITS,
    },
}


def write(folder, files, url=""):
    for name, text in {"shop/server.py": "import fastmcp", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("URL", url))
    return folder / "shop" / "server.py"


@pytest.mark.parametrize("files", PROJECTS.values(), ids=PROJECTS)
def test_the_public_index_is_never_asked_for_a_private_name(files, tmp_path, monkeypatch):
    with serving_folder(tmp_path) as (public, in_public), serving_folder(tmp_path) as (private, in_private):
        monkeypatch.setenv("UV_DEFAULT_INDEX", public)
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
        with pytest.raises(MCPFlowError, match="cannot be installed"):  # both are empty
            init_dataset(write(tmp_path, files, private), tmp_path / "out", Config())
    assert "/acme-units/" not in in_public
    assert ("/acme-units/" in in_private) == ("URL" in str(files))


def test_a_requirements_file_keeps_its_parts_but_not_a_login(tmp_path):
    lines = (
        "--extra-index-url https://me:made-up-pw@example.invalid/simple\n-r base.txt\n-c pins.txt\n./libs/units\n-e ."
    )
    files = {"shop/requirements.txt": lines, "shop/base.txt": "fastmcp>=3 # why", "shop/pins.txt": "six<2"}
    server = write(tmp_path, files | {f"shop/{name}": text for name, text in UNITS.items()})
    found = find_requirements(find_sources(server))
    document = tomllib.loads(found.pyproject("shop", dict.fromkeys(found.local_paths, "libs/units"), ["token.json"]))
    assert document["project"]["dependencies"] == ["acme-units", "fastmcp>=3"]
    assert document["tool"] == {
        "uv": {
            "index": [{"name": "index-1", "url": "https://example.invalid/simple", "default": False}],
            "sources": {"acme-units": {"path": "libs/units"}},
            "constraint-dependencies": ["six<2"],
        },
        "mcpflow": {"include": ["token.json"]},
    }
