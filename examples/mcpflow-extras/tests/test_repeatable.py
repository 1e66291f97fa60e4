from mcpflow import Evaluator
from mcpflow.testing import RIGHT_REPLY

FORGETS_TO_RESET = """
WORDS = []

def count_words(text: str) -> int:
    WORDS.extend(text.split())
    return len(WORDS)
"""


def test_a_tool_that_keeps_what_it_should_forget_fails(sample_project):
    with Evaluator(sample_project, stages=["repeatable"]) as evaluator:
        results = [evaluator.validate("count_words", reply) for reply in (RIGHT_REPLY, FORGETS_TO_RESET)]
    assert [result.stages["repeatable"].status for result in results] == ["passed", "failed"]
