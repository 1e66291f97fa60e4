"""The `syntax` stage: the reply holds code, and the project's Python compiles it."""

from mcpflow.toolkit import MAX_REPLY_CHARS, Candidate, StageResult, Status


class Syntax:
    name = "syntax"

    def check(self, candidate: Candidate) -> StageResult:
        if candidate.truncated:
            # Even if what came compiles: a function can be cut between two statements.
            return StageResult(
                Status.FAILED,
                "the reply was truncated at the token limit; raise llm_config.max_tokens",
                feedback="Your reply was cut off at the token limit. Send only the code, and keep it short.",
            )
        if len(candidate.reply) > MAX_REPLY_CHARS:
            problem = f"the reply is longer than the limit of {MAX_REPLY_CHARS:,} characters"
        elif not candidate.code.strip():
            problem = "the reply holds no Python code"
        elif error := candidate.compile_error():
            problem = f"the code does not compile: {error}"
        else:
            return StageResult(Status.PASSED)
        return StageResult(Status.FAILED, problem, feedback=problem)
