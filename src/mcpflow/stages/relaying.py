"""Run a workflow so that no generated code shares its process, although its runner imports the tools.

Code inside the runner could report calls that it never made, and exit with status 0. So the runner is run once more on
the untouched project, and each of its calls is answered by a server that has the generated code, in another sandbox.
"""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from mcpflow.execution.records import Outcome
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.replay import replay_of
from mcpflow.portable.values import with_texts
from mcpflow.wire.call import Call


def shares_the_runner(baseline: Baseline, changes: Mapping[str, bytes]) -> bool:
    """Whether code in these files could tamper with what a run of the workflow reports."""
    return baseline.outcome.own_word or not baseline.outcome.imported.isdisjoint(changes)


def run_relayed(baseline: Baseline, changes: Mapping[str, bytes]) -> Outcome:
    """Raises ServerStartError. The calls of the outcome are those that the other server answered."""
    runtime = baseline.runtime
    calls: list[Call] = []
    with (
        runtime.workspace() as runner,
        runtime.workspace({**replay_of(baseline).setting.files, **changes}) as server,
        server.session() as session,
    ):
        ours, theirs = str(runner.root), str(server.root)

        def relay(tool: str, arguments: dict[str, Any]) -> Any:
            call = session.call(tool, with_texts(arguments, lambda text: text.replace(ours, theirs)))
            calls.append(evolve(call, arguments=arguments))
            result = call.result or {"content": [{"type": "text", "text": call.lost}], "isError": True}
            return with_texts(result, lambda text: text.replace(theirs, ours))

        # Each call is made twice.
        outcome = runner.run_workflow(timeout=2 * runtime.config.e2e_config.execution_timeout, relay=relay)
    return evolve(outcome, calls=tuple(calls))
