"""Generate test cases for the tools of servers, and try them on request."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import Factory, evolve, field, frozen

from mcpflow.cases.from_model import Author
from mcpflow.cases.from_schema import cases_from_schema
from mcpflow.cases.merging import Entry, continued, merged, purposes_in, read_entries
from mcpflow.cases.proof import demand_proof
from mcpflow.cases.records import Case, ListedTool
from mcpflow.cases.running import Runner
from mcpflow.cases.servers import Servers
from mcpflow.cases.sources import Sources
from mcpflow.errors import ConfigError
from mcpflow.results.outputs import write_outputs
from mcpflow.results.phrases import listed
from mcpflow.results.records import Status, Usage
from mcpflow.selection import check_values, matching
from mcpflow.servers.targets import Guidance
from mcpflow.wire.schemas import SchemaError, check_schema, parameters_of

CASES_FILE = "testcases.json"
REVIEW_FILE = "needs_review.json"


@frozen(kw_only=True)
class Suite:
    """Generated test cases."""

    cases: tuple[Case, ...] = field(repr=False)
    for_review: tuple[Case, ...] = field(default=(), repr=False)
    """The cases that verification could not confirm. The field `review` of each says why."""
    uncovered: tuple[str, ...] = ()
    """The tools for which no case could be made."""
    errors: tuple[str, ...] = ()
    """Model requests that failed."""
    notes: tuple[str, ...] = ()
    usage: Usage = Factory(Usage)
    partial: bool = False
    """It was made for some of the tools or servers only."""
    servers: tuple[str, ...] = ()

    def save(self, folder: str | os.PathLike[str]) -> Path | None:
        """Write `testcases.json`, and `needs_review.json` if need be. Returns where any earlier files went.

        The user's own cases stay in them, and so do generated ones for the tools that this suite does not cover.
        """
        if not self.cases and not self.for_review:
            return None
        root = Path(folder).expanduser()
        tools = {case.tool for case in (*self.cases, *self.for_review)}

        def is_replaced(server: str, tool: str) -> bool:
            if not self.partial:  # so a tool that has no new case is gone, unless making one failed
                return tool in tools or tool not in self.uncovered
            return tool in tools and server in ("", *self.servers)

        named = continued([*self.cases, *self.for_review], earlier_entries(root))
        cases = merged(root / CASES_FILE, named[: len(self.cases)], is_replaced) or "[]\n"
        return write_outputs(
            root, {CASES_FILE: cases, REVIEW_FILE: merged(root / REVIEW_FILE, named[len(self.cases) :], is_replaced)}
        )


def earlier_entries(folder: Path) -> list[Entry]:
    return [entry for name in (CASES_FILE, REVIEW_FILE) for entry in read_entries(folder / name)[0]]


async def make_suite(
    runner: Runner,
    guidance: Guidance,
    *,
    tools: Sequence[str],
    verify: bool,
    with_source: bool,
    earlier: Sequence[Entry] = (),
) -> Suite:
    servers = runner.servers
    if not servers.tools:
        raise ConfigError("The server lists no tools, so there is nothing to test.")
    names = matching((tool.name for tool in servers.tools), tools, "tool")
    chosen = [tool for tool in servers.tools if tool.name in names]
    check_values(guidance.values, [(tool.name, name) for tool in servers.tools for name in _parameters(tool)])
    errors: list[str] = []
    if runner.settings is None:
        made = [
            cases_from_schema(
                servers.masked(tool),
                seed=runner.config.seed,
                count=guidance.count,
                known=guidance.values_for(tool.name),
                earlier=purposes_in(earlier, tool.server, tool.name),
            )
            for tool in chosen
        ]
        by_tool, notes = [cases for cases, _ in made], [note for _, some in made for note in some]
        if guidance.rules or guidance.fields:
            notes.append("Generation rules and case fields are for a model, and none was given. They had no effect.")
    else:
        model = runner.model(runner.settings)
        author = Author(model=model, prompts=runner.prompts, plugins=runner.plugins, servers=servers, guidance=guidance)
        sources = {server.name: Sources(server) for server in servers.target.servers if with_source}
        values = await author.find_values(chosen)
        by_tool = await asyncio.gather(
            *(author.write(tool, values, sources[tool.server].of(tool.name) if sources else "") for tool in chosen)
        )
        notes, errors = author.notes, author.failures
    if servers.target.fixture:
        by_tool = await _with_the_fixtures(runner, guidance, chosen, by_tool)
    cases, doubted = continued(_labelled(zip(chosen, by_tool, strict=True), servers), earlier), list[Case]()
    if verify:
        cases, doubted = await _verified(runner, cases, notes)
    return Suite(
        cases=tuple(cases),
        for_review=tuple(doubted),
        uncovered=tuple(tool.name for tool, own in zip(chosen, by_tool, strict=True) if not own),
        errors=tuple(dict.fromkeys(errors)),
        notes=(*runner.plugins.problems, *servers.notes, *map(servers.redactor.text, notes)),
        usage=runner.usage,
        servers=tuple(server.name for server in servers.target.servers),
    )


async def _with_the_fixtures(
    runner: Runner, guidance: Guidance, tools: Sequence[ListedTool], by_tool: Sequence[list[Case]]
) -> list[list[Case]]:
    """Inputs that are seen to work take the place of those that are guessed from a schema."""
    from mcpflow.cases.from_fixture import cases_from_fixture
    from mcpflow.cases.versions.recording import Plan

    plan = Plan(values=guidance.values, seed=runner.config.seed, allow_destructive=runner.allow_destructive)
    names = [tool.name for tool in tools]
    found = await asyncio.to_thread(
        cases_from_fixture, runner.servers.target, runner.config, plan, names, guidance.count
    )
    return [
        [*found.get(name, ()), *(one for one in cases if not (found.get(name) and one.steps[-1].tolerate))][
            : guidance.count
        ]
        for name, cases in zip(names, by_tool, strict=True)
    ]


def _parameters(tool: ListedTool) -> Iterable[str]:
    with suppress(SchemaError):
        check_schema(tool.input_schema)
        return parameters_of(tool.input_schema)
    return tool.input_schema.get("properties") or ()


def _labelled(by_tool: Iterable[tuple[ListedTool, list[Case]]], servers: Servers) -> list[Case]:
    """The cases with ids that are unique, and with their server named where there are several."""
    several = len(servers.target.servers) > 1 or servers.target.partial
    labelled: dict[str, Case] = {}
    for tool, cases in by_tool:
        for case in cases:
            name = f"{tool.server}_{case.id}" if several else case.id
            while name in labelled:
                name += "_"
            steps = tuple(evolve(step, server=tool.server if several else "") for step in case.steps)
            labelled[name] = evolve(case, id=name, steps=steps)
    return list(labelled.values())


async def _verified(runner: Runner, cases: list[Case], notes: list[str]) -> tuple[list[Case], list[Case]]:
    kept, doubted, untried = [], [], []
    resolved = runner.resolve(cases, CASES_FILE)
    for case, result in zip(cases, demand_proof(resolved, [await runner.run(one) for one in resolved]), strict=True):
        if result.status in (Status.FAILED, Status.ERROR) and not case.xfail:
            review = {"reason": result.message, "expected": result.expected, "actual": result.actual}
            doubted.append(evolve(case, extra=case.extra | {"review": review}))
        else:
            kept.append(case)
            untried += [case.tool] * (result.status is Status.SKIPPED and not (case.skip or case.xfail))
    if untried:
        notes.append(
            f"Not marked harmless, so verified only with --allow-destructive: {listed([*dict.fromkeys(untried)])}."
        )
    return kept, doubted
