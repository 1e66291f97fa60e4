"""A batch is single calls, in order, for less."""

import asyncio

import psutil
import pytest
from support.calculator import RAISING, RIGHT, WRONG, write_calculator

import mcpflow
from mcpflow import Evaluator
from mcpflow.errors import ConfigError
from mcpflow.pipeline.judge import Judge

ITEMS = [*RIGHT.items(), *WRONG.items(), *RAISING.items(), ("double", "No."), ("double", "")]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return write_calculator(tmp_path_factory.mktemp("batches") / "calculator")


@pytest.fixture(scope="module")
def evaluator(project):
    with Evaluator(project) as evaluator:
        yield evaluator


def verdicts(results):
    return [(one.name, one.reply, one.reward, [(s.status, s.message) for s in one.stages.values()]) for one in results]


@pytest.fixture(scope="module")
def singly(evaluator):
    return verdicts(evaluator.validate(*item) for item in ITEMS)


def test_a_batch_equals_single_calls(evaluator, singly):
    assert verdicts(evaluator.validate_many(iter(ITEMS))) == singly
    assert verdicts(asyncio.run(evaluator.avalidate_many(ITEMS))) == singly
    assert evaluator.validate_many([]) == []


@pytest.mark.extended
def test_many_jobs_get_further_processes_which_end_with_the_evaluator(project, singly):
    def judges():
        children = psutil.Process().children()
        return [one for one in children if one.status() != "zombie" and "processes import" in " ".join(one.cmdline())]

    with Evaluator(project, jobs=6) as evaluator:
        assert verdicts(evaluator.validate_many(ITEMS)) == singly
        assert len(judges()) == 1
    assert judges() == []


def test_the_same_code_is_judged_once(evaluator, monkeypatch):
    judged, judge = [], Judge.judge_tool
    monkeypatch.setattr(Judge, "judge_tool", lambda *all, **more: judged.append(all[3]) or judge(*all, **more))
    replies = [RIGHT["double"], f"Gladly.\n{RIGHT['double']}", WRONG["double"], RIGHT["double"]]
    results = evaluator.validate_many(("double", reply) for reply in replies)
    assert [(one.reply, one.passed) for one in results] == list(zip(replies, [True, True, False, True], strict=True))
    assert len(judged) == 2


class Polite:
    name = "polite"

    def check(self, candidate):
        return mcpflow.StageResult("passed" if "Gladly" in candidate.reply else "failed")

    @mcpflow.hookimpl
    def mcpflow_stages(self):
        return [self]


def test_a_plugin_that_reads_the_whole_reply_sees_each(project, warm):
    items = [("double", RIGHT["double"]), ("double", f"Gladly.\n{RIGHT['double']}")]
    results = Evaluator(project, plugins=[Polite()], stages=["polite"]).validate_many(items)
    assert [one.stages["polite"].status for one in results] == ["failed", "passed"]


@pytest.mark.parametrize(
    ("item", "message"),
    [(("doubel", "x"), "Did you mean 'double'"), (("double", None), "must be text"), ("ab", "Each item must be")],
)
def test_a_bad_item_is_refused(evaluator, item, message):
    with pytest.raises(ConfigError, match=message):
        evaluator.validate_many([ITEMS[0], item])
