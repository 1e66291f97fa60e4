"""Work out a server's `pyproject.toml` from what its project declares."""

import json
import re
import tomllib
from collections.abc import Sequence
from importlib import metadata

from attrs import frozen
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from mcpflow.datasets.project import read_pyproject
from mcpflow.datasets.records import PYPROJECT
from mcpflow.errors import ConfigError
from mcpflow.scaffold.sources import Sources
from mcpflow.textfiles import read_text

_INLINE = re.compile(r"^# /// script\n((?:#.*\n)+?)# ///$", re.MULTILINE)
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

    def pyproject(self, name: str) -> str:
        slug = re.sub("[^a-z0-9]+", "-", name.lower()).strip("-") or "server"
        lines = ["[project]", f'name = "{slug}-workflow"']
        lines += ['version = "0.1.0"', *([f"requires-python = {json.dumps(self.python)}"] if self.python else [])]
        packages = [f"    {json.dumps(package, ensure_ascii=False)}," for package in self.packages]
        return "\n".join([*lines, "dependencies = [", *packages, "]", ""])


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
    return Requirements(
        packages=tuple(dict.fromkeys(packages)),
        python=declared.python,
        name=declared.name,
        version=declared.version,
        unknown=() if extra else declared.unknown,
    )


def _declared(sources: Sources) -> Requirements | None:
    if inline := _INLINE.search(sources.server.text):
        try:
            table = tomllib.loads(re.sub(r"(?m)^# ?", "", inline[1]))
        except ValueError as problem:
            raise ConfigError(f"The `# /// script` block of the server is not valid TOML: {problem}.") from None
        return Requirements(
            packages=tuple(map(str, table.get("dependencies", ()))), python=table.get("requires-python", "")
        )
    if installed := sources.distribution:
        return Requirements(
            packages=tuple(one for one in installed.requires or () if not re.search(r"\bextra\s*==", one)),
            python=next(iter(installed.metadata.get_all("Requires-Python") or ()), ""),
            name=installed.name,
            version=installed.version,
        )
    table = read_pyproject(sources.root / PYPROJECT).get("project", {}) if (sources.root / PYPROJECT).is_file() else {}
    packages = table.get("dependencies")
    if packages is None and (sources.root / "requirements.txt").is_file():
        lines = (
            re.split(r"(?:^|\s)(?:#|--?[a-z])|\\$", line)[0].strip()
            for line in read_text(sources.root / "requirements.txt").splitlines()
        )
        packages = [line for line in lines if line and not line.startswith(".")]
    if packages is None:
        return None
    return Requirements(
        packages=tuple(packages),
        python=table.get("requires-python", ""),
        name=str(table.get("name", "")),
        version=str(table.get("version", "0")),
    )


def _from_imports(sources: Sources) -> Requirements:
    """For a project that declares nothing: the packages that provide its imports to this interpreter."""
    libraries = sorted({name.partition(".")[0] for name in sources.imports} - _COMES_WITH_THE_SERVER)
    providers = metadata.packages_distributions() if libraries else {}
    return Requirements(
        packages=tuple(providers[name][0] for name in libraries if name in providers),
        unknown=tuple(name for name in libraries if name not in providers),
    )


def _name(requirement: str) -> str:
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        raise ConfigError(f"{requirement!r} is not a requirement. Write it as in `httpx` or `httpx>=0.27`.") from None
