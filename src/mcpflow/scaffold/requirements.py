"""Work out a server's `pyproject.toml` from what its project declares."""

import json
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import tomli_w
from attrs import Factory, evolve, frozen
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from mcpflow.cases.values import leaves
from mcpflow.datasets.project import read_pyproject
from mcpflow.datasets.records import PYPROJECT
from mcpflow.errors import ConfigError
from mcpflow.execution.environments import complaint_of
from mcpflow.execution.requirement_files import RequirementFiles
from mcpflow.scaffold import indexes
from mcpflow.scaffold.indexes import Table
from mcpflow.scaffold.sources import Sources

_INLINE = re.compile(r"^# /// script\n((?:#.*\n)+?)# ///$", re.MULTILINE)
_THE_PROJECT_ITSELF = re.compile(r"^(-e|--editable)?[ =]*\./?(\[.*\])?\s*(#.*)?$", re.MULTILINE)
_COMES_WITH_THE_SERVER = {"fastmcp", "mcp", "pydantic", "pydantic_core", "anyio", "starlette", "typing_extensions"}


@frozen(kw_only=True)
class Requirements:
    packages: tuple[str, ...]
    python: str = ""
    name: str = ""
    """Of the user's own package, if the server is part of one."""
    version: str = ""
    unknown: tuple[str, ...] = ()
    """Imports that nothing declares. A package's name is never guessed from them: it could be anyone's."""

    uv: Table = Factory(dict)

    @property
    def local_paths(self) -> list[Path]:
        """The packages, and folders of them, that come from this machine."""
        needed = set(map(_name, self.packages))
        sources = [one for name, one in self.uv.get("sources", {}).items() if canonicalize_name(name) in needed]
        return [leaf for leaf in leaves([sources, self.uv | {"sources": {}}]) if isinstance(leaf, Path)]

    def pyproject(self, name: str, places: Mapping[Path, str], include: Sequence[str]) -> str:
        """`places` says where in the dataset a local path was copied to. Any other stays absolute."""
        slug = re.sub("[^a-z0-9]+", "-", name.lower()).strip("-") or "server"
        project = {"name": f"{slug}-workflow", "version": "0.1.0", "requires-python": self.python}
        uv = json.loads(json.dumps(self.uv, default=lambda path: places.get(path, str(path))))
        tools = {"uv": uv, "mcpflow": {"include": include} if include else {}}
        document = {"project": project | {"dependencies": self.packages}, "tool": tools}
        filled = {name: {key: value for key, value in table.items() if value} for name, table in document.items()}
        return tomli_w.dumps({name: table for name, table in filled.items() if table})


def find_requirements(sources: Sources, extra: Sequence[str] = ()) -> Requirements:
    declared = _declared(sources) or _from_imports(sources)
    packages = [*declared.packages, *extra]
    names = {_name(package) for package in packages}
    libraries = {name.partition(".")[0] for name in sources.imports}
    if "fastmcp" not in names and ("fastmcp" in libraries or not ("mcp" in libraries or "mcp" in names)):
        packages.append("fastmcp>=2.11.3")
    if any(name.startswith(("mcp.server.fastmcp", "mcp.server.FastMCP")) for name in sources.imports):
        if not any("MCPServer" in name for name in sources.imports):
            packages.append("mcp>=1,<2")  # version 2 has no `mcp.server.fastmcp`, and few projects set a bound
    elif "mcp" in libraries and not {"mcp", "fastmcp"} & {*names, *libraries - {"mcp"}}:
        packages.append("mcp")
    return evolve(declared, packages=tuple(dict.fromkeys(packages)), unknown=() if extra else declared.unknown)


def _declared(sources: Sources) -> Requirements | None:
    if inline := _INLINE.search(sources.server.text):
        try:
            table = tomllib.loads(re.sub(r"(?m)^# ?", "", inline[1]))
        except ValueError as problem:
            raise ConfigError(f"The `# /// script` block of the server is not valid TOML: {problem}.") from None
        return Requirements(
            packages=tuple(map(str, table.get("dependencies", ()))),
            python=table.get("requires-python", ""),
            uv=indexes.settings(table.get("tool", {}).get("uv", {}), sources.folder),
        )
    if installed := sources.distribution:
        return Requirements(
            packages=tuple(
                _as_installed(one) for one in installed.requires or () if not re.search(r"\bextra\s*==", one)
            ),
            python=next(iter(installed.metadata.get_all("Requires-Python") or ()), ""),
            name=installed.name,
            version=installed.version,
        )
    table = read_pyproject(sources.root / PYPROJECT).get("project", {}) if (sources.root / PYPROJECT).is_file() else {}
    packages, uv = table.get("dependencies"), indexes.of_project(sources.root)
    if packages is None and (sources.root / "requirements.txt").is_file():
        packages, listed = _from_requirements_file(sources.root / "requirements.txt")
        uv |= listed
    if packages is None:
        return None
    return Requirements(
        packages=tuple(packages),
        python=table.get("requires-python", ""),
        name=str(table.get("name", "")),
        version=str(table.get("version", "0")),
        uv=uv,
    )


def _from_requirements_file(path: Path) -> tuple[list[str], Table]:
    options = RequirementFiles(path).options
    packages, sources = _read_by_uv(path)
    table = indexes.of_options(options, map(_name, packages))
    table["sources"] = table.get("sources", {}) | sources
    constraints = [folder / value for option, value, folder in options if option == "--constraint"]
    table["constraint-dependencies"] = [line for file in constraints for line in _read_by_uv(file)[0]]
    return packages, {key: value for key, value in table.items() if value}


def _read_by_uv(path: Path) -> tuple[list[str], Table]:
    """The requirements in a file and in those that it names, and the sources of those that no index serves."""
    text = _THE_PROJECT_ITSELF.sub("", RequirementFiles(path).texts[path.resolve()])
    with tempfile.TemporaryDirectory(prefix="mcpflow-") as scratch:
        project = Path(scratch).resolve()
        (project / PYPROJECT).write_text('[project]\nname = "mcpflow-draft"\nversion = "0"\n')
        command = ["add", "--frozen", "--no-workspace", "--python", sys.executable, "--project", str(project)]
        done = subprocess.run(
            [find_uv_bin(), "--quiet", *command, "--requirements", "-"],
            cwd=path.parent,
            input=text.encode(),
            capture_output=True,
        )
        if done.returncode:
            raise ConfigError(f"{path}: cannot be read: {complaint_of(done.stderr)}. Correct it.")
        document = read_pyproject(project / PYPROJECT)
    uv = indexes.settings(document.get("tool", {}).get("uv", {}), project)
    return document["project"].get("dependencies", []), uv.get("sources", {})


def _as_installed(line: str) -> str:
    """A package that came from a folder or a repository must come from there again, whoever has its name elsewhere."""
    requirement = Requirement(line)
    with suppress(metadata.PackageNotFoundError):
        if origin := json.loads(metadata.distribution(requirement.name).read_text("direct_url.json") or "{}"):
            revision = origin.get("vcs_info")
            url = f"{revision['vcs']}+{origin['url']}@{revision['commit_id']}" if revision else origin["url"]
            requirement.url = url + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")
            requirement.specifier = SpecifierSet()
            return str(requirement)
    return line


def _from_imports(sources: Sources) -> Requirements:
    """For a project that declares nothing: the packages that provide its imports to this interpreter."""
    libraries = sorted({name.partition(".")[0] for name in sources.imports} - _COMES_WITH_THE_SERVER)
    providers = metadata.packages_distributions() if libraries else {}
    return Requirements(
        packages=tuple(_as_installed(providers[name][0]) for name in libraries if name in providers),
        unknown=tuple(name for name in libraries if name not in providers),
        uv=indexes.of_project(sources.root),
    )


def _name(requirement: str) -> str:
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        raise ConfigError(f"{requirement!r} is not a requirement. Write it as in `httpx` or `httpx>=0.27`.") from None
