"""The `registration` stage: the real server lists the tool, and it accepts what the original accepted."""

from mcpflow.toolkit import (
    Candidate,
    ServerStartError,
    SpliceError,
    StageResult,
    Status,
    breaking_changes,
    last_error_line,
)


class Registration:
    name = "registration"
    after = ("syntax",)

    def check(self, candidate: Candidate) -> StageResult:
        tool = candidate.tool
        try:
            with candidate.server.open() as connection:
                listed = {entry.get("name"): entry for entry in connection.list_tools()}
        except SpliceError as problem:
            return _failed(str(problem))
        except ServerStartError as problem:
            cause = f" ({words})" if (words := last_error_line(problem.stderr)) else ""
            return _failed(f"the server does not start with this code: {problem.reason}{cause}", problem.stderr)
        if missing := [entry["name"] for entry in candidate.reference.tools if entry["name"] not in listed]:
            return _failed(f"with this code the server no longer lists {', '.join(missing)}", connection.stderr)
        if problems := breaking_changes(tool.input_schema, listed[tool.name].get("inputSchema")):
            return _failed("; ".join(problems), connection.stderr)
        return StageResult(Status.PASSED)


def _failed(message: str, stderr: str = "") -> StageResult:
    return StageResult(Status.FAILED, message, feedback=message, stderr=stderr)
