"""`mcpflow cases generate`, `run` and `report`."""

import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from mcpflow import cases as library
from mcpflow.cases.generating import CASES_FILE, REVIEW_FILE, Suite
from mcpflow.cases.report import HTML_FILE, JUNIT_FILE, RESULTS_FILE, CaseReport
from mcpflow.cases.running import DEFAULT_MAX_TURNS
from mcpflow.cli import BAD_INPUT, STOPPED
from mcpflow.cli.values import check_rate, given_values, pairs, too_few
from mcpflow.config import Config, load_config, override
from mcpflow.locations import the_one_of
from mcpflow.reports.cases import render_console, render_html, render_junit
from mcpflow.reports.terminal import aligned, one_line
from mcpflow.results.outputs import write_outputs
from mcpflow.results.phrases import counted
from mcpflow.servers.logs import inert
from mcpflow.servers.targets import ProtocolChoice

FAILED = 1

app = App(
    name="cases",
    help="Generate, run and report test cases for any MCP server.",
    default_parameter=Parameter(negative=(), show_default=False),
)

_RENDERERS = {"console": render_console, "html": render_html, "junit": render_junit}
_FILES = {"html": HTML_FILE, "junit": JUNIT_FILE}


@app.command
def generate(
    *,
    server: str = "mcp-config.json",
    output: Path | None = None,
    config: Path | None = None,
    model: str | None = None,
    base_url: str | None = None,
    count: int | None = None,
    tool: tuple[str, ...] = (),
    server_name: tuple[str, ...] = (),
    value: tuple[str, ...] = (),
    rule: tuple[str, ...] = (),
    field: tuple[str, ...] = (),
    verify: bool = False,
    fixture: Path | None = None,
    network: bool = False,
    allow_destructive: bool = False,
    no_source: bool = False,
    timeout: float | None = None,
    protocol: ProtocolChoice = "auto",
    seed: int | None = None,
    no_cache: bool = False,
) -> int:
    """Write testcases.json for a server. No tool is called, unless you pass --verify or --fixture.

    Args:
        server: An mcpServers file, a server.py, a URL or a dataset. By default, mcp-config.json.
        output: The folder to write to; by default, results. Cases of your own in it are kept.
        config: A config.yaml, for the model, the templates and the domain notes.
        model: PROVIDER/NAME. Without one, cases come from the schemas alone.
        base_url: The address of the model's server.
        count: Cases a tool, in place of numTestsPerTool.
        tool: Cover only this tool, or those that match a pattern such as 'git_*'. Repeatable.
        server_name: Use only this server of the file. Repeatable.
        value: NAME=VALUE or TOOL.NAME=VALUE: a real value for a parameter, as text or JSON. Repeatable.
        rule: A further instruction for the model. Repeatable.
        field: NAME=MEANING: a further field for the model to give each case. Repeatable.
        verify: Try the cases, and set apart those that the server contradicts.
        fixture: A folder. The server is explored on a copy of it, contained, for inputs that work.
        network: Leave a server with a fixture its network.
        allow_destructive: With --verify, also call tools that are not marked harmless.
        no_source: Do not show the model the server's source code.
        timeout: Seconds for one call.
        protocol: legacy shakes hands and keeps a session, even with a server that has a newer protocol.
        seed: Varies the values that are made up.
        no_cache: Ask the model again, even where a reply is saved.
    """
    settings = override(load_config(config), seed=seed, cache=False if no_cache else None)
    folder = _folder(output, settings)
    suite = library.generate(
        server,
        output=folder,
        config=settings,
        model=model,
        base_url=base_url,
        count=count,
        tools=tool,
        servers=server_name,
        values=given_values(value),
        rules=rule,
        fields=pairs(field, "--field"),
        source=not no_source,
        verify=verify,
        fixture=fixture,
        network=network,
        allow_destructive=allow_destructive,
        timeout=timeout,
        protocol=protocol,
    )
    print("\n".join(inert(one_line(line)) for line in _summary(suite, folder)))
    for error in suite.errors:
        print(f"mcpflow: {one_line(error)}", file=sys.stderr)
    return STOPPED if suite.errors or suite.uncovered or not suite.cases else 0


@app.command
def run(
    *,
    server: str = "mcp-config.json",
    cases: Path | None = None,
    output: Path | None = None,
    config: Path | None = None,
    model: str | None = None,
    base_url: str | None = None,
    tool: tuple[str, ...] = (),
    id: tuple[str, ...] = (),
    server_name: tuple[str, ...] = (),
    fixture: Path | None = None,
    network: bool = False,
    allow_destructive: bool = False,
    min_exercised: float | None = None,
    fresh: bool = False,
    e2e: Annotated[bool, Parameter(name="--e2e")] = False,
    max_turns: int = DEFAULT_MAX_TURNS,
    judge_model: str | None = None,
    timeout: float | None = None,
    protocol: ProtocolChoice = "auto",
    no_cache: bool = False,
) -> int:
    """Run test cases against a server, and write the results as JSON, JUnit XML and HTML.

    Args:
        server: An mcpServers file, a server.py, a URL or a dataset. By default, mcp-config.json.
        cases: The cases file. By default, testcases.json in the output folder, with the server, or here.
        output: The folder to write to; by default, results. Earlier results move to its archive.
        config: A config.yaml, for the model, the templates and the domain notes.
        model: PROVIDER/NAME. It judges llm rules, and calls the tools under --e2e.
        base_url: The address of the model's server.
        tool: Run only the cases of this tool, or of those that match a pattern. Repeatable.
        id: Run only this case, or those that match a pattern. Repeatable.
        server_name: Use only this server of the file. Repeatable.
        fixture: A folder. The server is contained, and works on a copy of it, which is put back for each case.
        network: Leave a server with a fixture its network.
        min_exercised: Exit with 1 if a smaller share of the tools is exercised.
        allow_destructive: Also run the generated cases of tools that are not marked harmless.
        fresh: Give each case a server of its own.
        e2e: Give each case's query to the model, and check what it does with the tools.
        max_turns: The most replies that the model gets for one query; by default, 5.
        judge_model: PROVIDER/NAME of another model to be the judge.
        timeout: Seconds for one call.
        protocol: legacy shakes hands and keeps a session, even with a server that has a newer protocol.
        no_cache: Ask the model again, even where a reply is saved.
    """
    check_rate(min_exercised)
    settings = override(load_config(config), cache=False if no_cache else None)
    folder = _folder(output, settings)
    if cases is None:
        places = (folder, Path(server) if os.path.isdir(server) else Path(server).parent, Path())
        if cases := the_one_of([place / CASES_FILE for place in places], f"Without --cases, {CASES_FILE}"):
            print(one_line(f"Cases: {cases}"))
    results = library.run(
        server,
        cases,
        output=folder,
        config=settings,
        model=model,
        base_url=base_url,
        tools=tool,
        ids=id,
        servers=server_name,
        fixture=fixture,
        network=network,
        allow_destructive=allow_destructive,
        fresh=fresh,
        e2e=e2e,
        max_turns=max_turns,
        judge_model=judge_model,
        timeout=timeout,
        protocol=protocol,
    )
    print(render_console(results))
    write_outputs(folder, {name: _RENDERERS[kind](results) for kind, name in _FILES.items()})
    print(one_line(f"Results: {folder / RESULTS_FILE}  (open {folder / HTML_FILE})"))
    short = too_few(results.exercised, results.tools, min_exercised)
    return _exit_status(results) or (FAILED if short else 0)


@app.command
def report(
    results: Path | None = None,
    /,
    *,
    output: Path | None = None,
    format: Literal["console", "html", "junit"] | None = None,
) -> int:
    """Show saved results again, and write them as HTML and JUnit XML.

    Args:
        results: validation_results.json, or its folder. By default the output folder, or results.
        output: The folder to write to, a file ending in .html or .xml, or - for standard output.
        format: Only this form.
    """
    named = {".html": "html", ".htm": "html", ".xml": "junit"}.get(output.suffix.lower()) if output else None
    to_folder = None if named or output == Path("-") else output
    source = (results or to_folder or Path("results")).expanduser()
    loaded = library.load(source)
    if format == "console" or output == Path("-"):
        print(_RENDERERS[format or "console"](loaded))
        return 0
    if output and named:
        folder, files = output.parent, {format or named: output.name}
    else:
        folder = to_folder or (source if source.is_dir() else source.parent)
        files = {kind: name for kind, name in _FILES.items() if format in (None, kind)}
        if format is None:
            print(render_console(loaded))
    write_outputs(folder.expanduser(), {name: _RENDERERS[kind](loaded) for kind, name in files.items()})
    for name in files.values():
        print(one_line(f"Wrote {folder / name}"))
    return 0


def _exit_status(results: CaseReport) -> int:
    tally = results.tally
    if results.ran_nothing:
        return BAD_INPUT
    return STOPPED if tally.errors or results.stopped else FAILED if tally.failed else 0


def _folder(output: Path | None, config: Config) -> Path:
    return (output or config.output_path or Path("results")).expanduser()


def _summary(suite: Suite, folder: Path) -> list[str]:
    lines = []
    if suite.cases:
        counts = Counter(case.tool for case in suite.cases)
        lines += [*aligned([["Tool", "Cases"], *([tool, str(count)] for tool, count in counts.items())]), ""]
    lines += suite.notes
    if suite.uncovered:
        lines.append(f"No cases for: {', '.join(suite.uncovered)}.")
    if suite.usage.requests:
        cost = "" if suite.usage.cost is None else f", ${suite.usage.cost:.4f}"
        lines.append(f"Model: {counted(suite.usage.requests, 'request')} ({suite.usage.cached_replies} cached){cost}.")
    if suite.for_review:
        doubted = counted(len(suite.for_review), "case")
        lines.append(f"Set apart in {folder / REVIEW_FILE}: {doubted}. Either the case or the server is wrong.")
        lines += [f"  {case.id}: {case.extra['review']['reason']}" for case in suite.for_review]
    if suite.cases or suite.for_review:
        return [*lines, f"Wrote {counted(len(suite.cases), 'case')} to {folder / CASES_FILE}"]
    return [*lines, "Nothing was written."]
