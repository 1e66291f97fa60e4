"""The `registration` stage: the real server lists the tool, and it accepts what the original accepted."""

from mcpflow.stages.explaining import not_started
from mcpflow.toolkit import (
    Candidate,
    FailureKind,
    ServerStartError,
    SpliceError,
    StageResult,
    Status,
    breaking_changes,
    failure,
)


class Registration:
    name = "registration"
    after = ("syntax",)
    original_must_pass = True

    def check(self, candidate: Candidate) -> StageResult:
        tool = candidate.tool
        try:
            with candidate.server.open() as connection:
                listed = {entry.get("name"): entry for entry in connection.list_tools()}
        except SpliceError as problem:
            return failure(str(problem), FailureKind.SIGNATURE)
        except ServerStartError as problem:
            return not_started(problem)
        expected = (entry["name"] for entry in candidate.reference.tools if entry["name"] not in candidate.spared)
        if missing := [
            name for name in expected if name not in listed and name not in candidate.siblings.keys() - {tool.name}
        ]:
            return failure(
                f"the server does not list {', '.join(missing)}"
                if candidate.siblings
                else f"with this code the server no longer lists {', '.join(missing)}",
                FailureKind.SIGNATURE,
                stderr=connection.stderr,
            )
        if problems := breaking_changes(tool.input_schema, listed[tool.name].get("inputSchema")):
            return failure("; ".join(problems), FailureKind.SIGNATURE, stderr=connection.stderr)
        return StageResult(Status.PASSED)
