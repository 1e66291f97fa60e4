"""Decide which calls a tool's candidates are tried with."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from mcpflow.differential.decode import LOGS, SCRATCH
from mcpflow.differential.play import usual_conditions
from mcpflow.execution.guest_code import guest_files
from mcpflow.inputs.pool import Inputs
from mcpflow.oracle.dataset_cases import cases_of, checked_cases
from mcpflow.oracle.original import Original
from mcpflow.oracle.overrides import overrides_of
from mcpflow.oracle.replay import Replay, noon_today
from mcpflow.portable.values import fingerprint
from mcpflow.wire.steps import Step

logger = logging.getLogger("mcpflow")

UNGUIDED_INPUTS = 50
_SEARCH = Path(__file__).parent / "guest/search/start.py"
_SEARCH_SECONDS = 240.0
_LOG_WORDS = r"(^|[\W_])(log|logs|journal|audit)([\W_]|$)"


@frozen(kw_only=True)
class SelectedScenarios:
    scenarios: tuple[tuple[Step, ...], ...]
    guided: bool = False
    """The original was watched from inside, so none of the generated inputs makes it crash by accident."""
    likeliest: tuple[Step, ...] = ()
    """One generated call, to show what the original does where no scenario has a call that works."""
    limit: str = ""
    """Why the inputs are fewer or blinder than usual."""


def select_scenarios(original: Original, replay: Replay) -> SelectedScenarios:
    baseline, tool = original.baseline, original.tool
    batches = [batch.steps for batch in checked_cases(baseline, tool.name).batches]
    sandbox = baseline.runtime.config.sandbox
    if sandbox.network and not sandbox.explore_with_network:
        limit = "the network is open, so only the workflow's calls and the dataset's cases are used"
        repeatable = [batch for batch in batches if baseline.may_repeat(step.tool for step in batch)]
        return SelectedScenarios(scenarios=(replay.steps, *([] if replay.setting.hosted else repeatable)), limit=limit)
    inputs = Inputs(original, replay, _case_inputs(original, batches))
    pool = inputs.for_tool()
    if replay.setting.hosted:
        limit = "its calls work only inside the workflow's own run, so inputs are chosen without watching it"
    elif sandbox.network:
        limit = "the network is open, so inputs are chosen without trying hundreds on the original"
    elif found := _search(original, replay, pool, inputs.for_other_tools(baseline.tools), batches):
        return SelectedScenarios(scenarios=found, guided=True, likeliest=tuple(pool[:1]))
    else:
        limit = "it cannot be called outside a real session, so inputs are chosen without watching it"
    plain = [evolve(step, gives=()) for step in pool if not step.unspecified]
    cases = [step for step in plain if step.origin == "case"]
    others = [step for step in plain if step.origin != "case"]
    head = UNGUIDED_INPUTS * 3 // 5
    spread = others[:head] + others[head :: max(1, len(others[head:]) // (UNGUIDED_INPUTS - head))]
    return SelectedScenarios(
        scenarios=((*replay.steps, *cases, *spread), *([] if replay.setting.hosted else batches)),
        limit=limit,
        likeliest=tuple(pool[:1]),
    )


def ignored_files(original: Original) -> str:
    """A pattern for the files that are not compared. A log is compared where writing it is the tool's job."""
    its_job = re.search(_LOG_WORDS, original.tool.name) or original.says(r"(append|writ|sav|record)\w*\b[^.]*\blog\b")
    uses_logging = re.search("FileHandler|basicConfig|loguru", original.code)
    logs = LOGS if not its_job else r"\.log(\.[\d-]+)?$" if uses_logging else SCRATCH
    kept = "".join(f"(?!{pattern})" for pattern in overrides_of(original.baseline).exact_files())
    return f"^{kept}.*(?:{SCRATCH}|{logs})"


def _case_inputs(original: Original, batches: Sequence[Sequence[Step]]) -> list[Step]:
    """The inputs that cases give this tool, also those of cases that need something which only the workflow has."""
    name = original.tool.name
    made = [step for batch in batches for step in batch if step.tool == name]
    written = [
        Step(tool=name, arguments=step.input, origin="case", raised=step.status == "error")
        for case in cases_of(original.baseline)
        for step in case.steps
        if step.tool == name and "${" not in fingerprint(step.input)
    ]
    return [evolve(step, kind="case", gives=()) for step in (*written, *made)]


def _search(
    original: Original, replay: Replay, pool: list[Step], others: list[Step], batches: Sequence[Sequence[Step]]
) -> tuple[tuple[Step, ...], ...]:
    """The scenarios that `guest/search` finds; none if the project does not run in that way."""
    baseline, source = original.baseline, original.tool.source
    payload: dict[str, Any] = {
        "tool": original.tool.name,
        "path": source.path,
        "function": source.function,
        "first_line": source.first_line,
        "docstring": original.documentation,
        "seed": baseline.runtime.config.seed,
        "clock": replay.setting.clock or noon_today(),
        "ignored_files": ignored_files(original),
        "workflow": [asdict(step) for step in replay.steps],
        "cases": [[asdict(step) for step in batch] for batch in batches],
        "inputs": [asdict(step) for step in pool],
        "others": [asdict(step) for step in others],
    }
    files = {**replay.setting.files, **guest_files("oracle/guest/search")}
    conditions = evolve(usual_conditions(baseline, replay.setting), paced=False)
    with baseline.runtime.workspace(files, conditions) as workspace:
        outcome = workspace.run_script(_SEARCH, payload, timeout=_SEARCH_SECONDS)
    if not outcome.records:
        reason = baseline.runtime.redactor.text(outcome.stopped or outcome.stderr[-2000:])
        logger.debug("%s: the search for inputs gave nothing. %s", original.tool.name, reason)
        return ()
    return tuple(
        tuple(Step(**{**step, "gives": tuple(step.get("gives", ()))}) for step in steps) for steps in outcome.records[0]
    )
