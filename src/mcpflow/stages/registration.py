"""The `registration` stage: the real server lists the tool, and it accepts what the original accepted."""

from mcpflow.oracle.dataset_cases import case_setting
from mcpflow.output import last_error_line
from mcpflow.results.records import StageResult, Status
from mcpflow.source.splicing import SpliceError
from mcpflow.toolkit.candidate import Candidate
from mcpflow.wire.compatibility import breaking_changes
from mcpflow.wire.server import ServerStartError


class Registration:
    name = "registration"
    after = ("syntax",)

    def check(self, candidate: Candidate) -> StageResult:
        baseline, tool = candidate._baseline, candidate.tool
        try:
            session = candidate._standby.start(baseline, case_setting(baseline), candidate._changes)
            listed = {entry.get("name"): entry for entry in session.list_tools()}
        except SpliceError as problem:
            return _failed(str(problem))
        except ServerStartError as problem:
            cause = f" ({words})" if (words := last_error_line(problem.stderr)) else ""
            return _failed(f"the server does not start with this code: {problem.reason}{cause}", problem.stderr)
        if missing := [entry["name"] for entry in baseline.listing if entry["name"] not in listed]:
            return _failed(f"with this code the server no longer lists {', '.join(missing)}", session.stderr)
        if problems := breaking_changes(tool.input_schema, listed[tool.name].get("inputSchema")):
            return _failed("; ".join(problems), session.stderr)
        return StageResult(Status.PASSED)


def _failed(message: str, stderr: str = "") -> StageResult:
    return StageResult(Status.FAILED, message, feedback=message, stderr=stderr)
