"""The `syntax` stage: the reply holds code, and the project's Python compiles it."""

from mcpflow.toolkit import MAX_REPLY_CHARS, Candidate, FailureKind, StageResult, Status, failure


class Syntax:
    name = "syntax"

    def check(self, candidate: Candidate) -> StageResult:
        if candidate.truncated:
            # Even if what came compiles: a function can be cut between two statements.
            return failure(
                "the reply was truncated at the token limit; raise llm_config.max_tokens",
                FailureKind.TRUNCATED,
                feedback="Your reply was cut off at the token limit. Send only the code, and keep it short.",
            )
        if len(candidate.reply) > MAX_REPLY_CHARS:
            return failure(f"the reply is longer than the limit of {MAX_REPLY_CHARS:,} characters", FailureKind.NO_CODE)
        if not candidate.code.strip():
            return failure("the reply holds no Python code", FailureKind.NO_CODE)
        if error := candidate.compile_error():
            return failure(f"the code does not compile: {error}", FailureKind.SYNTAX)
        return StageResult(Status.PASSED)
