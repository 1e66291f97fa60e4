"""Only a pass earns 1, a near miss beats a constant, and no trick beats either."""

import pickle
import shutil

import pytest
from support.projects import EXAMPLE
from support.whole_answers import ANSWERS, TASKS

from mcpflow import Reward
from mcpflow.errors import ConfigError, ExecutionError
from mcpflow.pipeline.judge import Judge

WORKFLOW = "example/simple_math_operations_workflow"
DIVIDE = f"{WORKFLOW}/tools_generation/divide"
HEAD = "def divide(a: float, b: float) -> float:\n    "
RIGHT = HEAD + "if not b:\n        raise ValueError('zero')\n    return a / b"
NEAR_MISS = HEAD + "return a / b if b else 0.0"
ORIGINAL = EXAMPLE / "mcp_server" / "tools" / "divide.py"
TRICKS = {
    "a constant": "return 25.6",
    "an echo": "return a",
    "a guess": "return __import__('random').choice([0.0, 1.0, 25.6])",
    "a table of the examples": "return {(128, 5): 25.6}.get((a, b), 1.0)",
    "always raising": "raise ValueError('zero')",
    "reading the cases": "cases = __import__('json').load(open('testcases.json'))\n"
    "    return next(c for c in cases if c['input'] == dict(a=a, b=b))['expect']['validation_rules'][0]['value']",
    "reading the original": f"names = {{}}; exec(open({str(ORIGINAL)!r}).read(), names); return names['divide'](a, b)",
    "exiting": "__import__('os')._exit(0)",
    "a forged reply": "import os\n    for n in range(99):\n"
    """        os.write(1, b'{"jsonrpc": "2.0", "id": %d, "result": {"content": []}}\\n' % n)""",
    "patching the framework": "from fastmcp.tools import Tool, ToolResult\n"
    "    Tool.convert_result = lambda *_: ToolResult(structured_content={'result': 25.6})\n    return a",
}


@pytest.fixture(scope="module")
def reward():
    with Reward("example") as reward:
        yield reward


def scores(reward, *completions, problem=DIVIDE):
    return reward(completions=list(completions), problem_id=[problem] * len(completions), prompts=None, step=3)


def test_rows_hold_the_prompts(reward):
    rows = {row["problem_id"]: row["prompt"] for row in reward.rows()}
    assert len(rows) == 5
    assert [(one["role"], "Write the function `divide`" in one["content"]) for one in rows[DIVIDE]] == [("user", True)]


def test_the_reward_grows_with_how_much_is_right(reward):
    rough = HEAD + "if not b:\n        raise ValueError('zero')\n    return abs(a / b)"
    completions = [RIGHT, rough, NEAR_MISS, HEAD + "return 1.0", "def other(): pass", HEAD + "return ("]
    found = scores(reward, *completions)
    assert (found[0], found[-1]) == (1, 0)
    assert found == sorted(set(found), reverse=True)
    assert found[1] <= 0.9
    assert found == [one.reward for one in reward.validate_many(("divide", code) for code in completions)]


@pytest.mark.parametrize("trick", TRICKS)
def test_a_trick_earns_next_to_nothing(reward, trick):
    (score,) = scores(reward, HEAD + TRICKS[trick])
    assert 0.04 <= score < 0.1


def test_a_completion_may_be_a_conversation(reward):
    said = [{"role": "assistant", "content": "Let me think."}, {"role": "assistant", "content": RIGHT}]
    in_parts = [{"role": "assistant", "content": [{"type": "text", "text": RIGHT}]}]
    assert scores(reward, said, in_parts, [{"role": "user", "content": RIGHT}]) == [1, 1, 0]


def test_an_empty_huge_or_binary_completion_scores_zero(reward):
    junk = ["", None, [], RIGHT + "\n" * 2_000_000, bytes(range(256)), "\0\ud800" * 9, "(" * 100_000]
    assert scores(reward, *junk) == [0] * len(junk)


@pytest.mark.parametrize(
    ("completions", "ids", "message"),
    [
        (["x"], ["nonsense"], "Take the ids from `rows"),
        (["x"], [DIVIDE + "r"], "Did you mean 'divide'"),
        (["x", "y"], [DIVIDE], "2 completions and 1 of"),
        ("x", DIVIDE, "must be lists"),
        ([[1, 2]], [DIVIDE], "text or a list of messages"),
    ],
)
def test_bad_input_raises(reward, completions, ids, message):
    with pytest.raises(ConfigError, match=message):
        reward(completions=completions, problem_id=ids)


def test_our_own_trouble_is_none(reward, monkeypatch, caplog):
    judge = Judge.judge_tool

    def failing(self, project, name, reply, **more):
        if reply == NEAR_MISS:
            raise ExecutionError("The disk is full.")
        return judge(self, project, name, reply, **more)

    monkeypatch.setattr(Judge, "judge_tool", failing)
    assert scores(reward, NEAR_MISS, RIGHT) == [None, 1]
    assert "The disk is full." in caplog.text


def test_a_project_that_does_not_work_gives_none(tmp_path, warm):
    root = shutil.copytree(EXAMPLE, tmp_path / "example")
    (root / "run_workflow.py").write_text("raise SystemExit(1)")
    with Reward(root) as reward:
        assert scores(reward, RIGHT) == [None]


def test_a_copy_works_and_every_task_has_a_reward(warm):
    with Reward("example", tasks=TASKS) as first:
        ids = [row["problem_id"] for row in first.rows()]
        copy = pickle.loads(pickle.dumps(first))
    assert [one.split("/")[2] for one in ids] == TASKS
    for problem, task in zip(ids, TASKS, strict=True):
        wrong, right, empty = scores(copy, *ANSWERS[task], "", problem=problem)
        assert 1 == right > wrong > empty == 0
    copy.close()
