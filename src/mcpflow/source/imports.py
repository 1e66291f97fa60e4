"""What an import statement means within a project."""

import ast
from pathlib import PurePosixPath

from mcpflow.datasets.records import SERVER, Project

Import = ast.Import | ast.ImportFrom

# A server runs with its own folder on the path, a runner with the project's: so one file has two module names.
_SEARCHED = (str(PurePosixPath(SERVER).parent), ".", "src")


def imported_file(project: Project, importer: str, module: str, level: int = 0) -> str | None:
    """The project's file that `importer` means by this module name, with `level` leading dots."""
    parents = PurePosixPath(importer).parents
    for folder in parents[level - 1 : level] if level else (*map(PurePosixPath, _SEARCHED), *parents):
        if not level and str(folder) not in _SEARCHED and str(folder / "__init__.py") in project.files:
            continue  # the inside of a package is not on the path
        base = folder.joinpath(*module.split("."))
        for path in (str(base / "__init__.py"), f"{base}.py"):
            if path in project.files:
                return path
    return None


def origin(project: Project, importer: str, statement: Import, alias: ast.alias) -> tuple[str, str]:
    """What an import binds, as a file or library and a name in it, however the import is spelled."""
    if isinstance(statement, ast.Import):
        return (alias.asname and imported_file(project, importer, alias.name)) or alias.name, ""
    module, level = statement.module or "", statement.level
    if submodule := imported_file(project, importer, f"{module}.{alias.name}", level):
        return submodule, ""
    return imported_file(project, importer, module, level) or "." * level + module, alias.name


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def only(statement: Import, aliases: list[ast.alias]) -> str:
    """The statement's text with just these of its names."""
    if isinstance(statement, ast.Import):
        return ast.unparse(ast.Import(aliases))
    return ast.unparse(ast.ImportFrom(statement.module, aliases, statement.level))
