from attrs import evolve
from support.results import STAGES, report, run, sampled, stage, tool, workflow

from mcpflow.results.metrics import Metrics, Tally
from mcpflow.results.records import Attempt, StageResult, Usage
from mcpflow.results.report import Report


def metrics_of(*tools, **fields):
    return Metrics(run(workflow(*tools), **fields))


def values(measure):
    return {k: estimate.value for k, estimate in measure.pass_at_k.items()}


def test_a_tool_that_failed_an_earlier_stage_counts_against_the_later_ones():
    metrics = metrics_of(tool("a", "PPPP"), tool("b", "FSSS"), tool("c", "PFSS"), tool("d", "PPPF"))
    assert [metrics.stage(name).rate for name in STAGES] == [0.75, 0.5, 0.5, 0.25]
    assert values(metrics.passed) == {1: 0.25}


def test_errors_are_counted_but_left_out_of_the_rates():
    metrics = metrics_of(tool("a", "PPPP"), tool("b", "PPES"), tool("c", "", error="no reply"))
    assert metrics.stage("syntax").tally == Tally(passed=2, errors=1)
    assert metrics.stage("behavior").tally == Tally(passed=1, errors=2)
    assert metrics.passed.rate == 1
    assert metrics.verdicts.errors == 2


def test_an_error_in_one_stage_does_not_hide_a_failure_in_another():
    names = ("syntax", "plugin", "individual", "behavior")
    metrics = metrics_of(tool("a", "PEFS", names=names), tool("b", "PFES", names=names))
    assert metrics.passed.tally == Tally(failed=2)
    assert metrics.stage("behavior").tally == Tally(failed=2)
    assert metrics.has_errors


def test_a_stage_that_does_not_apply_to_a_tool_is_not_held_against_it():
    names = (*STAGES, "unit")
    metrics = metrics_of(tool("a", "PPPPP", names=names), tool("b", "FSSS-", names=names))
    assert metrics.stage("unit").tally == Tally(passed=1)


def test_a_later_failure_is_not_blamed_on_a_stage_that_chose_to_skip():
    assert metrics_of(tool("a", "PSPF")).stage("registration").rate is None


def test_without_the_individual_stage_nothing_passes_or_fails_overall():
    result = run(workflow(tool("a", "P"), tool("b", "F"), verdict=None), skipped_stages=STAGES[1:])
    metrics = Metrics(result)
    assert metrics.stage("syntax").rate == 0.5
    assert metrics.stage("individual").rate is None
    assert metrics.passed_workflows.rate is None
    assert Report((result,)).pass_at_1 is None


def test_a_workflow_stage_skipped_for_a_failed_tool_counts_as_failed_unless_the_run_was_stopped():
    result = workflow(tool("a", "PPFS"), stages={"workflow": stage("P"), "style": stage("S")})
    assert Metrics(run(result)).stage("style").rate == 0
    assert Metrics(run(result, stopped="interrupted")).stage("style").rate is None


def test_pass_at_k_goes_as_far_as_there_are_samples():
    assert values(Metrics(run(*sampled(add="FPF"))).passed) == {1: 1 / 3, 3: 1}
    twelve = Metrics(run(*sampled(add="P" + "F" * 11, sub="F" * 12))).passed
    assert values(twelve) == {1: 1 / 24, 5: 5 / 24, 10: 10 / 24, 12: 1 / 2}


def test_a_tool_with_too_few_judged_samples_is_left_out_of_that_k_only():
    measure = Metrics(run(*sampled(add="PFF", sub="FEF"))).passed
    assert values(measure) == {1: 1 / 6, 3: 1}
    assert (measure.coverage(1), measure.coverage(3)) == (2, 1)


def test_tools_of_one_name_in_two_workflows_are_not_samples_of_each_other():
    assert values(Metrics(run(*sampled("A", add="P"), *sampled("B", add="F"))).passed) == {1: 0.5}


def test_a_rate_exactly_at_a_threshold_is_not_under_it():
    seven_in_ten = "PPPPPPPFFF"
    assert report(*sampled(a=seven_in_ten, b=seven_in_ten, c=seven_in_ten)).pass_at_1 == 0.7


def test_first_attempt_rates_ignore_the_retries():
    first = Attempt(reply="no", code="", stages=tool("a", "FSSS").stages)
    metrics = metrics_of(tool("a", earlier_attempts=(first,)), tool("b"))
    assert (metrics.passed.rate, metrics.first_attempt.passed.rate) == (1, 0.5)
    assert metrics.first_attempt.stage("behavior").rate == 0.5


def test_one_unknown_price_makes_the_cost_unknown():
    known, unknown = Usage(requests=1, seconds=1, cost=0.5), Usage(requests=3, seconds=7, cost=None)
    metrics = metrics_of(tool("a", usage=known), tool("b", usage=unknown))
    assert (metrics.usage.cost, metrics.average_latency) == (None, 2)


def test_only_a_failure_can_be_underspecified():
    marked = {status: StageResult(status, details={"underspecified": True}) for status in ("passed", "failed")}
    assert (
        metrics_of(*(tool(key, stages={"behavior": one}) for key, one in marked.items())).underspecified_failures == 1
    )


def test_a_report_answers_for_its_worst_run():
    good, bad = run(*sampled(add="PP")), run(*sampled(add="PF"))
    assert Report((good, bad)).pass_at_1 == 0.5
    assert Report((good, run(errors=("broken",)))).pass_at_1 is None
    assert not Report((good, bad)).has_errors
    assert Report((good, run(errors=("broken",)))).has_errors
    assert report(workflow(tool(), verdict="E")).has_errors
    assert Report((good, evolve(bad, stopped="quota"))).stopped
