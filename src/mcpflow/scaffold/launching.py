"""Write the `server.py` of a dataset, which serves the user's unchanged files over stdio."""

import ast
from collections.abc import Sequence

from mcpflow.scaffold.sources import Sources
from mcpflow.source.code import Function
from mcpflow.source.reply import makes_server
from mcpflow.source.scopes import names_of, parameters_of

_USUAL_NAMES = ("mcp", "server", "app")

_START = '''\
"""Serves the tools of `{module}` over stdio."""

import {library}
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / folder) for folder in {folders!r}]
'''
_SERVE = """
mcp = importlib.import_module({module!r}).{server}

if __name__ == "__main__":
    mcp.run(transport="stdio")
"""
_CALL_MAIN = """
if __name__ == "__main__":
    importlib.import_module({module!r}).main()
"""
_RUN = """
if __name__ == "__main__":
    runpy.run_module({module!r}, run_name="__main__", alter_sys=True)
"""


def launchers(sources: Sources, folders: Sequence[str], variable: str = "") -> list[str]:
    """The ways in which the server may be started, the likeliest first. `variable` names its object or its factory."""
    body = sources.server.tree.body
    functions = {node.name: node for node in body if isinstance(node, Function)}
    made_here = names_of(node for node in body if makes_server(node)).bound
    bound = names_of(body).bound - set(functions)
    variables = [name for name in _USUAL_NAMES if name in made_here] + sorted(made_here, reverse=True)
    variables += [name for name in _USUAL_NAMES if name in bound]
    factories = [f"{name}()" for name, node in functions.items() if _is_factory(node)]
    is_script = any(isinstance(node, ast.If) and "__name__" in ast.unparse(node.test) for node in body)

    def text(template: str, server: str = "") -> str:
        library = "runpy" if template is _RUN else "importlib"
        return (_START + template).format(module=sources.module, folders=list(folders), library=library, server=server)

    if variable:
        return [text(_SERVE, f"{variable}()" if variable in functions else variable)]
    found = [text(_SERVE, server) for server in dict.fromkeys([*variables, *factories])]
    return [*found, text(_CALL_MAIN if "main" in functions and not is_script else _RUN)]


def _is_factory(function: Function) -> bool:
    defaults = [*function.args.defaults, *filter(None, function.args.kw_defaults)]
    return (
        isinstance(function, ast.FunctionDef)
        and len(parameters_of(function)) <= len(defaults)
        and any(makes_server(node) for node in ast.walk(function) if isinstance(node, ast.stmt))
        and isinstance(function.body[-1], ast.Return)
    )
