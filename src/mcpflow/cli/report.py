"""`mcpflow report`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from mcpflow.cli.gate import gate
from mcpflow.config import Config, override
from mcpflow.errors import ConfigError
from mcpflow.reports.html import render_html
from mcpflow.reports.junit import render_junit
from mcpflow.reports.markdown import render_markdown
from mcpflow.reports.spreadsheet import BYTE_ORDER_MARK, render_csv
from mcpflow.reports.terminal import one_line
from mcpflow.results import storage
from mcpflow.results.outputs import write_outputs
from mcpflow.results.report import load

Format = Literal["html", "markdown", "csv", "junit"]

_FORMATS = {
    "html": (render_html, "report.html"),
    "markdown": (render_markdown, "report.md"),
    "csv": (render_csv, "report.csv"),
    "junit": (render_junit, "junit.xml"),
}
_SUFFIXES = {
    **dict.fromkeys(("", ".html", ".htm"), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    ".csv": "csv",
    ".xml": "junit",
}


def report(
    folder: Path = Path("results"),
    /,
    *,
    format: Format | None = None,
    output: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    fail_under: float | None = None,
) -> int:
    """Write a report of saved results as HTML, Markdown, CSV or JUnit XML.

    Args:
        folder: A results folder, or one model's tree inside it.
        format: By default HTML, or what the name of the output file ends in.
        output: The file to write, or - for standard output. By default, a file in the results folder.
        fail_under: Exit with 1 if pass@1 is under this rate (0 to 1), and with 3 if any tool has no verdict.
    """
    least = override(Config(), fail_under=fail_under).fail_under
    results = load(folder)
    suffix = output.suffix.lower() if output and not output.is_dir() else ""
    if suffix in (".json", ".jsonl", ".py") or not (kind := format or _SUFFIXES.get(suffix)):
        raise ConfigError(f"--output {output}: a report is not such a file. End the name in .html, .md, .csv or .xml.")
    render, name = _FORMATS[kind]
    if output == Path("-"):
        print(render(results).removeprefix(BYTE_ORDER_MARK), end="")
    elif output is None:
        print(f"Wrote {one_line(str(storage.add_file(folder, name, render(results))))}")
    else:
        _write(output / name if output.is_dir() else output, render(results), folder)
    if least is None:
        return 0
    if results.has_errors or results.stopped:
        print("mcpflow: the run had errors or stopped early, so its pass@1 is incomplete.", file=sys.stderr)
    return gate(results, least)


def _write(path: Path, text: str, results: Path) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device, which a rename would replace
        raise ConfigError(f"--output {path}: not a regular file. Use --output - for standard output.")
    archive = write_outputs(path.parent, {path.name: text})
    storage.adopt(results, path)
    print(one_line(f"Wrote {path}" + (f". The earlier file is kept in {archive}" if archive else "")))
