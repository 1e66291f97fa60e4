"""Projects whose tools are named by the test, for trying extraction, splicing and prompts without a server."""

import sys
import textwrap
import types

from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import Tool
from mcpflow.source.extraction import extract_code
from mcpflow.source.modules import read_module
from mcpflow.source.splicing import splice
from support.projects import write_project

MODULE = "mcp_server/tools/things.py"


class Sample:
    """A project with one module of tools. `names` are its tools: a function's name, or `tool=function`."""

    def __init__(self, root, module, names, *, files=None, server="mcp = None\n", path=MODULE):
        write_project(root, server, files=files)
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(module if isinstance(module, bytes) else textwrap.dedent(module).encode())
        self.path = path
        self.project = load_project(root, "sample")
        pairs = [(name.partition("=")[0], name.rpartition("=")[2]) for name in names.split()]
        self.tools = {name: self.tool(name, function, path) for name, function in pairs}

    def tool(self, name, function, path):
        module = read_module(self.project, path)
        place = next(place for place in module.places if place.function.name == function)
        return Tool(name=name, source=module.source_of(place))

    def extract(self, name, reply):
        return extract_code(reply, self.tools[name], self.tools.values())

    def spliced(self, **replies):
        code = [(self.tools[name], self.extract(name, textwrap.dedent(reply))) for name, reply in replies.items()]
        return splice(self.project, code)[self.path]

    def run(self, **replies):
        """The module as it runs with the replies in it."""
        module = sys.modules["spliced"] = types.ModuleType("spliced")
        exec(compile(self.spliced(**replies), self.path, "exec", dont_inherit=True), vars(module))
        return module
