from mcpflow import Evaluator, Status
from mcpflow.testing import RIGHT_REPLY, ScriptedProvider

SLEEPER = """
from time import sleep

async def count_words(text: str) -> int:
    sleep(0.01)
    return len(text.split())
"""


def test_only_the_blocking_sample_fails(sample_project):
    model = ScriptedProvider([RIGHT_REPLY, SLEEPER])
    report = Evaluator(sample_project, model="scripted/any", samples=2, stages=["no_blocking"], plugins=[model]).run()

    verdicts = {tool.reply: tool.stages["no_blocking"] for tool in report.tools}
    assert verdicts[RIGHT_REPLY].status is Status.PASSED
    assert verdicts[SLEEPER].status is Status.FAILED
    assert "time.sleep()" in verdicts[SLEEPER].message
