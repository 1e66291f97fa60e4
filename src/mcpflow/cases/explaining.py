"""Why a case did not pass, in lines of plain text."""

from mcpflow.cases.records import CaseResult
from mcpflow.cases.values import clip
from mcpflow.results.records import Status
from mcpflow.servers.logs import quoted
from mcpflow.wire.call import as_json


def explain(result: CaseResult, *, width: int = 2000, stderr_lines: int = 40) -> list[str]:
    """The reason, the input, expected against actual for each expectation that did not hold, and the server's log."""
    lines = result.message.splitlines()
    step = result.steps[-1] if result.steps else None
    if result.e2e is not None:
        lines.append(f"query:    {result.query}")
    elif step is not None:
        lines.append(f"input:    {clip(as_json(step.input), width)}")
    if result.expected is not None or result.actual is not None:
        lines += _compared(result.expected, result.actual, width)
    for finding in step.findings if step else ():
        if finding.status is not Status.PASSED and not result.message.endswith(finding.message):
            lines += [f"also {finding.message}", *_compared(finding.expected, finding.actual, width)]
    if stderr_lines and (log := result.stderr.strip().splitlines()[-stderr_lines:]):
        lines += ["stderr:", *quoted("\n".join(clip(line, width) for line in log))]
    return lines


def _compared(expected: object, actual: object, width: int) -> list[str]:
    return [f"expected: {clip(as_json(expected), width)}", f"actual:   {clip(as_json(actual), width)}"]
