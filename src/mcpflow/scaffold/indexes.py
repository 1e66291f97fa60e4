"""Where a project's packages come from, as the `[tool.uv]` table of its dataset.

Without it, a private name would be looked up on the public index, where it could be anyone's. Each local path is given
as a `Path`, for the caller to place.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from mcpflow.datasets.project import read_pyproject
from mcpflow.datasets.records import PYPROJECT
from mcpflow.errors import ConfigError

Table = dict[str, Any]

_KEPT = (
    *("sources", "index", "index-url", "extra-index-url", "find-links", "no-index", "index-strategy"),
    *("keyring-provider", "allow-insecure-host", "native-tls", "prerelease", "exclude-newer"),
    *("constraint-dependencies", "override-dependencies"),
)


def of_project(root: Path) -> Table:
    """From `pyproject.toml` and `uv.toml`, over those of the workspace that the project is a member of."""
    workspace = next((folder for folder in (root, *root.parents) if "workspace" in _own_table(folder)), root)
    outer, inner = (settings(_own_table(folder), folder, workspace) for folder in (workspace, root))
    indexes = inner.get("index", []) + [one for one in outer.get("index", []) if one not in inner.get("index", [])]
    return _filled(outer | inner | {"sources": outer.get("sources", {}) | inner.get("sources", {}), "index": indexes})


def settings(table: Table, folder: Path, workspace: Path | None = None) -> Table:
    """What a dataset keeps of a `[tool.uv]` table whose paths start from `folder`."""

    def placed(location: str) -> str | Path:
        return _without_login(location) if "://" in location else (folder / location).resolve()

    def source(name: str, entry: Table) -> Table:
        if entry.get("workspace"):
            return {"path": _member(workspace or folder, name)}
        kept = {key: value for key, value in entry.items() if key not in ("editable", "extra", "group")}
        return kept | {key: placed(entry[key]) for key in ("path", "url") if key in entry}

    kept = {key: table[key] for key in _KEPT if key in table}
    kept |= {key: [*map(placed, kept[key])] for key in ("find-links", "extra-index-url") if key in kept}
    kept |= {"index-url": placed(kept["index-url"])} if "index-url" in kept else {}
    kept["index"] = [index | {"url": placed(index["url"])} for index in kept.get("index", ())]
    kept["sources"] = {
        name: [source(name, one) for one in entry] if isinstance(entry, list) else source(name, entry)
        for name, entry in kept.get("sources", {}).items()
    }
    return _filled(kept)


def of_options(options: Iterable[tuple[str, str, Path]], packages: Iterable[str]) -> Table:
    """From the options of a `requirements.txt`, which has these packages come from an index."""
    table: Table = {"index": [], "find-links": []}
    for name, value, folder in options:
        if name in ("--index-url", "--extra-index-url"):
            index = {"name": f"index-{len(table['index']) + 1}", "url": value, "default": name == "--index-url"}
            table["index"] += settings({"index": [index]}, folder)["index"]
        elif name == "--find-links":
            table["find-links"] += settings({"find-links": [value]}, folder)["find-links"]
        elif name == "--no-index":
            table["no-index"] = True
    if [index["default"] for index in table["index"]] == [True]:  # or UV_DEFAULT_INDEX would take its place
        table["sources"] = {package: {"index": "index-1"} for package in packages}
    return _filled(table)


def _own_table(folder: Path) -> Table:
    tools = read_pyproject(folder / PYPROJECT).get("tool", {}) if (folder / PYPROJECT).is_file() else {}
    others = [one for tool in ("poetry", "pdm") for one in tools.get(tool, {}).get("source", ()) if "url" in one]
    table = {"index": [{"url": one["url"]} for one in others]} | tools.get("uv", {})
    return dict(table | (read_pyproject(folder / "uv.toml") if (folder / "uv.toml").is_file() else {}))


def _member(workspace: Path, name: str) -> Path:
    patterns = _own_table(workspace).get("workspace", {}).get("members", ())
    for file in (workspace / PYPROJECT, *(file for one in patterns for file in workspace.glob(f"{one}/{PYPROJECT}"))):
        if canonicalize_name(read_pyproject(file).get("project", {}).get("name", "")) == canonicalize_name(name):
            return file.parent.resolve()
    raise ConfigError(f"{workspace / PYPROJECT}: the workspace has no member {name!r}. Give its `path` as its source.")


def _without_login(url: str) -> str:
    """Generated code can read the dataset. uv takes a login from UV_INDEX_NAME_PASSWORD, `.netrc` or a keyring."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if "@" in parts.netloc else url


def _filled(table: Table) -> Table:
    return {key: value for key, value in table.items() if value not in ([], {})}
