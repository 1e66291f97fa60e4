"""`mcpflow snapshot` and `mcpflow diff`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import frozen
from cyclopts import Parameter

from mcpflow import diffing
from mcpflow.cases.versions.changes import FILES
from mcpflow.cli.values import check_rate, given_values, too_few
from mcpflow.reports.changes import coverage_lines, render_console
from mcpflow.reports.terminal import one_line
from mcpflow.results.phrases import counted
from mcpflow.servers.targets import ProtocolChoice

FAILED = 1


@Parameter(name="*", negative=(), show_default=False)
@frozen(kw_only=True)
class Options:
    """The flags of both.

    Attributes:
        fixture: A folder. The server works on a copy of it, and is contained, so every tool can be called.
        cases: A cases file, whose calls are made too.
        value: NAME=VALUE or TOOL.NAME=VALUE: a real value for a parameter, as text or JSON. Repeatable.
        tool: Cover only this tool, or those that match a pattern such as 'git_*'. Repeatable.
        server_name: Use this server of the file.
        seed: Varies the values that are made up.
        allow_destructive: Call tools that are not marked harmless, though the server is not contained.
        network: Leave a server with a fixture its network.
        min_exercised: Exit with 1 if a smaller share of the tools is exercised.
        timeout: Seconds for one call.
        protocol: legacy shakes hands and keeps a session, even with a server that has a newer protocol.
        config: A config.yaml, for a dataset's sandbox.
    """

    fixture: Path | None = None
    cases: Path | None = None
    value: tuple[str, ...] = ()
    tool: tuple[str, ...] = ()
    server_name: tuple[str, ...] = ()
    seed: int | None = None
    allow_destructive: bool = False
    network: bool = False
    min_exercised: float | None = None
    timeout: float | None = None
    protocol: ProtocolChoice = "auto"
    config: Path | None = None

    def keywords(self) -> dict[str, Any]:
        check_rate(self.min_exercised)
        same = ("fixture", "cases", "seed", "allow_destructive", "network", "timeout", "protocol", "config")
        renamed = {"values": given_values(self.value), "tools": self.tool, "servers": self.server_name}
        return {name: getattr(self, name) for name in same} | renamed


_NONE = Options()


def snapshot(server: str, /, *, output: Path = Path("snapshot.json"), options: Options = _NONE) -> int:
    """Record what a server lists and does, as a file to keep in git.

    Args:
        server: An mcpServers file, a server.py, a URL or a dataset.
        output: The file to write.
    """
    with _showing_progress():
        made = diffing.snapshot(server, output=output, **options.keywords())
    lines = [*coverage_lines(made.tools, made.unexercised), *made.notes]
    print("\n".join(map(one_line, [*lines, f"Wrote {counted(len(made.scenarios), 'scenario')} to {output}"])))
    return FAILED if too_few(made.exercised, made.tools, options.min_exercised) else 0


def diff(old: str, new: str, /, *, output: Path = Path("results"), options: Options = _NONE) -> int:
    """Show what has changed between two versions of a server. Exits with 1 if a client could notice.

    Args:
        old: A snapshot, or a server: an mcpServers file, a server.py, a URL or a dataset.
        new: A server.
        output: The folder for diff.json, and the same as Markdown, JUnit XML and HTML.
    """
    with _showing_progress():
        report = diffing.diff(old, new, output=output, **options.keywords())
    print(render_console(report))
    print(one_line(f"Results: {output / FILES['json']}  (open {output / FILES['html']})"))
    return FAILED if too_few(report.exercised, report.tools, options.min_exercised) or not report.ok else 0


@contextmanager
def _showing_progress() -> Iterator[None]:
    handler, level = logging.StreamHandler(sys.stderr), diffing.logger.level
    diffing.logger.addHandler(handler)
    diffing.logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        diffing.logger.removeHandler(handler)
        diffing.logger.setLevel(level)
