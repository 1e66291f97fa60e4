"""The command line. Each command parses its flags, calls the library, prints, and returns the exit status."""

import io
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version

from cyclopts import App, CycloptsError

from mcpflow.errors import MCPFlowError

BAD_INPUT = 2
STOPPED = 3

# Loaded on demand, so that one command does not pay for the imports of the others.
_COMMANDS = {
    "run": "mcpflow.cli.run:run",
    "check": "mcpflow.cli.check:check",
    "audit": "mcpflow.cli.audit:audit",
    "report": "mcpflow.cli.report:report",
    "compare": "mcpflow.cli.compare:compare",
    "cases": "mcpflow.cli.cases:app",
    "dataset": "mcpflow.cli.dataset:app",
    "plugins": "mcpflow.cli.plugins:plugins",
}


def build_app() -> App:
    app = App(
        name="mcpflow",
        help="Find out whether a model can write MCP tools that really work, and test any MCP server.",
        version=lambda: version("mcpflow"),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for name, target in _COMMANDS.items():
        app.command(target, name=name)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal that cannot show a tick must not end the run
    try:
        with _termination_as_interrupt():
            return int(build_app()(arguments, exit_on_error=False) or 0)
    except CycloptsError:  # cyclopts has printed it
        return BAD_INPUT
    except MCPFlowError as problem:
        from mcpflow.reports.terminal import printable

        print(f"mcpflow: {printable(str(problem))}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("mcpflow: interrupted.", file=sys.stderr)
        return STOPPED


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """A cancelled CI or cluster job then ends as Ctrl-C does: processes ended, and finished results saved."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
