"""Make a snapshot: explore a server, and play the scenarios three times to learn what varies."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from typing import Any

from attrs import Factory, evolve, frozen

from mcpflow.cases.exercised import reads_as_refusal
from mcpflow.cases.protocol import Response
from mcpflow.cases.records import Case, ListedTool
from mcpflow.cases.references import MissingValueError, fill
from mcpflow.cases.versions.exploring import Explorer
from mcpflow.cases.versions.hosts import Host
from mcpflow.cases.versions.moves import Trial
from mcpflow.cases.versions.settling import Outcome, settle
from mcpflow.cases.versions.snapshots import Snapshot
from mcpflow.cases.versions.subject import Seen, Subject
from mcpflow.cases.versions.trials import VARIANTS, trials_for
from mcpflow.credentials import is_secret_name
from mcpflow.errors import ConfigError
from mcpflow.portable.links import ROOT
from mcpflow.redaction import MIN_LENGTH_IF_NAMED
from mcpflow.results.phrases import listed
from mcpflow.selection import check_values, is_covered, matching
from mcpflow.servers.fixture import Fixture
from mcpflow.wire.steps import recorded_steps

RUNS = 3
SPARED = "it is not marked harmless, and the server is not contained"
_VARIANTS_ON_REAL_DATA = 4


@frozen(kw_only=True)
class Plan:
    """What the user has asked for."""

    tools: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()
    values: Mapping[str, Any] = Factory(dict)
    seed: int = 0
    allow_destructive: bool = False
    progress: Callable[[str], None] = lambda _: None

    @property
    def secrets(self) -> dict[str, str]:
        texts = {name: value for name, value in self.values.items() if isinstance(value, str) and is_secret_name(name)}
        return {value: f"[redacted:{name}]" for name, value in texts.items() if len(value) >= MIN_LENGTH_IF_NAMED}

    def may_call(self, host: Host, tool: dict[str, Any]) -> bool:
        return host.contained or self.allow_destructive or not ListedTool.from_wire(tool).destructive


def explored(subject: Subject, plan: Plan, spared: Sequence[str] = ()) -> Explorer:
    if not subject.listing:
        raise ConfigError("The server lists no tools, so there is nothing to compare.")
    pairs = [(tool["name"], name) for tool in subject.listing for name in _parameters(tool.get("inputSchema"))]
    check_values(plan.values, pairs)
    allowed = [tool for tool in subject.listing if plan.may_call(subject.host, tool) and tool["name"] not in spared]
    plan.progress(f"Looking for calls that work, for {len(allowed)} of {len(subject.listing)} tools.")
    explorer = Explorer(subject, allowed, subject.portable(dict(plan.values)), plan.seed)
    explorer.explore()
    return explorer


def take_snapshot(host: Host, plan: Plan, also_listed: Sequence[str] = ()) -> Snapshot:
    """A pattern of the plan's may fit only a tool that is `also_listed`, by another version."""
    with Subject(host, 0, plan.secrets) as subject:
        matching([*(tool["name"] for tool in subject.listing), *also_listed], plan.tools, "tool")
        listing = sorted(
            (one for one in subject.listing if is_covered(one["name"], plan.tools)), key=lambda one: one["name"]
        )
        names = [tool["name"] for tool in listing]
        explorer = explored(subject, plan)
        trials = list(trials_for(explorer, names, VARIANTS if host.contained else _VARIANTS_ON_REAL_DATA))
        subject.spend()
        own, reached = _users_cases(subject, plan, names)
    trials += own
    plan.progress(f"Recording {len(trials)} scenarios of {sum(len(one.steps) for one in trials)} calls, {RUNS} times.")
    runs = _runs(host, plan, trials)
    settled = (settle(trial, [run[n] for run in runs]) for n, trial in enumerate(trials))
    unexercised = {
        name: explorer.why_not(name) if name in explorer.tools else SPARED
        for name in names
        if name not in reached and not explorer.is_exercised(name)
    }
    return Snapshot(
        listing=tuple({key: value for key, value in tool.items() if key != "_meta"} for tool in listing),
        chosen=plan.tools,
        unexercised=unexercised,
        fixture=host.files.digests if isinstance(host.files, Fixture) else None,
        scenarios=tuple(one for one in settled if one.steps),
        notes=tuple(spared_note([name for name in names if name not in explorer.tools], host)),
    )


def spared_note(names: Sequence[str], host: Host) -> list[str]:
    remedy = "Pass" if host.files else "Contain it with --fixture DIR, or pass"
    return [
        f"The server is not contained, so only tools that are marked harmless and your own cases were called. "
        f"{remedy} --allow-destructive to call {listed(names)}."
    ] * bool(names)


def _parameters(schema: Any) -> set[str]:
    """At any depth."""
    members = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    own = schema.get("properties") if isinstance(schema, dict) else None
    return {*(own if isinstance(own, dict) else ()), *(name for one in members for name in _parameters(one))}


def _users_cases(subject: Subject, plan: Plan, names: Sequence[str]) -> tuple[list[Trial], set[str]]:
    """With files to put back, each is a scenario. Otherwise they follow each other, as `cases run` has them."""
    allowed = {tool["name"] for tool in subject.listing if plan.may_call(subject.host, tool)}
    cases = [
        one for one in plan.cases if one.tool in names and not one.skip and not (one.generated and one.tools - allowed)
    ]
    trials, reached = [], set[str]()
    for group in [[case] for case in cases] if isinstance(subject.host.files, Fixture) else [cases] * bool(cases):
        subject.reset()
        made = [seen for case in group for seen in _run_case(subject, case) if seen.call.result is not None]
        reached |= {seen.call.tool for seen in made if "error" not in seen.outcome and not reads_as_refusal(seen.call)}
        origin: Any = "generated" if all(case.generated for case in group) else "case"
        steps = recorded_steps([seen.call for seen in made], ROOT, origin)
        read_only = {one["name"] for one in subject.listing if (one.get("annotations") or {}).get("readOnlyHint")}
        steps = tuple(evolve(step, changes_state=step.tool not in read_only) for step in steps)
        if in_memory := any(step.changes_state for step in steps):
            subject.spend()
        trials.append(Trial(tool=group[0].tool if len(group) == 1 else "", steps=steps, in_memory=in_memory))
    return trials, reached


def _run_case(subject: Subject, case: Case) -> list[Seen]:
    made, earlier = [], dict[str, Response]()
    with suppress(MissingValueError, KeyError):
        for number, step in (pair for pair in enumerate(case.steps, 1) if not pair[1].is_read):
            arguments = fill(step.input, earlier) if len(case.steps) > 1 else step.input
            made.append(seen := subject.call(step.tool, subject.portable(arguments)))
            earlier[str(number)] = earlier[step.id] = Response(seen.call)
    return made


def _runs(host: Host, plan: Plan, trials: Sequence[Trial]) -> list[list[list[Outcome]]]:
    ended = Event()

    def run(hash_seed: int) -> list[list[Outcome]]:
        time.sleep(hash_seed == RUNS - 1)  # so that whatever follows the clock by the second differs
        with Subject(host, hash_seed, plan.secrets) as subject:
            return [
                [seen.outcome for seen in subject.play(trial.steps, in_memory=trial.in_memory) if seen.call.result]
                for trial in trials
                if not ended.is_set()
            ]

    # Servers that are not contained may share a port or a database.
    with ThreadPoolExecutor(RUNS if host.contained else 1) as pool:
        try:
            return list(pool.map(run, range(RUNS)))
        finally:
            ended.set()
