"""The command line. Each command parses its flags, calls the library, prints, and returns the exit status."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version

from cyclopts import App, CycloptsError

from mcpflow.cli.process import output_that_may_close, signals_as_one_interrupt
from mcpflow.errors import MCPFlowError

BAD_INPUT = 2
STOPPED = 3

# Loaded on demand, so that one command does not pay for the imports of the others.
_COMMANDS = {
    "run": ("run:run", "Have a model write a dataset's tools again, and validate them."),
    "check": ("check:check", "Check a dataset quickly, or test a model's connection and the sandbox."),
    "audit": ("audit:audit", "Say how far a dataset's verdicts can be trusted."),
    "record": ("record:record", "Record a workflow's HTTP once, so that its tools are judged offline."),
    "report": ("report:report", "Write saved results as HTML, Markdown, CSV or JUnit XML."),
    "compare": ("compare:compare", "Compare saved runs, tool by tool."),
    "cases": ("cases:app", "Generate, run and report test cases for any MCP server."),
    "snapshot": ("versions:snapshot", "Record what any MCP server lists and does."),
    "diff": ("versions:diff", "Show what has changed between two versions of any MCP server."),
    "dataset": ("dataset:app", "Make a dataset from your own server."),
    "plugins": ("plugins:plugins", "List the loaded plugins, and what each adds."),
}


def build_app() -> App:
    app = App(
        name="mcpflow",
        help="Find out whether a model can write MCP tools that really work, and test any MCP server.",
        version=lambda: version("mcpflow"),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for name, (target, summary) in _COMMANDS.items():
        app.command(f"mcpflow.cli.{target}", name=name, help=summary)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal that cannot show a tick must not end the run
    with output_that_may_close(), signals_as_one_interrupt():
        return _run(sys.argv[1:] if arguments is None else list(arguments))


def _run(words: list[str]) -> int:
    try:
        with _without_stale_results(words):
            return int(build_app()(words, exit_on_error=False) or 0)
    except CycloptsError as problem:  # cyclopts has printed it
        _complain("", problem)
        return BAD_INPUT
    except MCPFlowError as problem:
        _complain(str(problem), problem)
        return BAD_INPUT
    except KeyboardInterrupt as problem:
        _complain("interrupted.", problem)
        return STOPPED


def _complain(message: str, problem: BaseException) -> None:
    from mcpflow.reports.terminal import printable

    for line in filter(None, [message, *getattr(problem, "__notes__", ())]):
        print(f"mcpflow: {printable(line)}", file=sys.stderr)


@contextmanager
def _without_stale_results(words: Sequence[str]) -> Iterator[None]:
    """An interrupted run has saved what it finished, or has retired the earlier results itself."""
    try:
        yield
    except (CycloptsError, MCPFlowError):
        from mcpflow.cli.stale import retire_stale
        from mcpflow.results.outputs import on_failure

        with on_failure(lambda: retire_stale(words)):
            raise
