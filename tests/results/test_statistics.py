import itertools
import random
import statistics
from fractions import Fraction

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from mcpflow.results.statistics import Score, beta_quantile, estimate_difference, estimate_rate, pass_at_k

SCORES = st.sampled_from([Score.of(1, 0), Score.of(1, 1), Score.of(3, 1), Score.of(10, 9), Score.of(5, 5)])
GROUPS = st.lists(st.lists(SCORES, min_size=1, max_size=30), min_size=1, max_size=8)


def other_workflows(groups):
    """For tools whose scores are known all but exactly."""
    scores = ([Score(Fraction(score), draws=1e4, variance=0) for score in group] for group in groups)
    return estimate_rate(scores).other_workflows


@pytest.mark.parametrize("samples", range(1, 8))
def test_pass_at_k_is_the_share_of_all_draws_that_hold_a_pass(samples):
    for passed, k in itertools.product(range(samples + 1), range(1, samples + 1)):
        draws = list(itertools.combinations([n < passed for n in range(samples)], k))
        assert pass_at_k(samples, passed, k) == Fraction(sum(map(any, draws)), len(draws))


def test_pass_at_k_is_exact_for_many_samples():
    assert pass_at_k(5000, 1, 2500) == Fraction(1, 2)


@pytest.mark.portable
@pytest.mark.parametrize(
    ("probability", "a", "b", "expected"),
    [  # from scipy.stats.beta.ppf
        (0.025, 0.5, 0.5, 0.001541333133436012),
        (0.025, 12.5, 0.5, 0.8146940616875149),
        (0.025, 3.3, 7.1, 0.08771713108437326),
        (0.975, 3.3, 7.1, 0.6128778164183224),
        (0.025, 4000, 3000, 0.55981754181912),
        (0.975, 0.25, 900.25, 0.001905799326786263),
    ],
)
def test_beta_quantiles_agree_with_scipy(probability, a, b, expected):
    assert beta_quantile(probability, a, b) == pytest.approx(expected, abs=1e-8)


def test_a_quantile_is_found_where_the_density_is_too_small_for_a_float():
    for passed in range(1080, 1090):
        assert beta_quantile(0.025, passed, 8) == pytest.approx(0.9868, abs=0.0002)


@pytest.mark.parametrize("sizes", [[5] * 12, [40, 2, 3, 30, 2, 6, 1, 2, 6, 4, 20, 3]])
def test_the_bounds_agree_with_a_bootstrap_that_is_really_drawn(sizes):
    means = [n / 5 for n in (4, 5, 4, 3, 5, 2, 4, 1, 3, 5, 4, 3)]
    effective = sum(sizes) ** 2 / sum(size**2 for size in sizes)
    shapes = [*(size * effective / sum(sizes) for size in sizes), min(max(5 / effective, 0.5), 1)]
    generator = random.Random(0)

    def draw(end):
        weights = [generator.gammavariate(shape, 1) for shape in shapes]
        return sum(weight * mean for weight, mean in zip(weights, [*means, end], strict=True)) / sum(weights)

    interval = other_workflows([mean] * size for mean, size in zip(means, sizes, strict=True))
    assert interval.low == pytest.approx(sorted(draw(0) for _ in range(4000))[100], abs=0.02)
    assert interval.high == pytest.approx(sorted(draw(1) for _ in range(4000))[-100], abs=0.02)


def test_one_workflow_that_passes_everything_settles_its_own_tools_and_no_others():
    for tools in (1, 5, 500):
        estimate = estimate_rate([[Score.of(5, 5)] * tools])
        assert estimate.these_tools.low == pytest.approx(0.025 ** (1 / (5 * tools)))  # Clopper and Pearson's
        assert estimate.other_workflows.low == pytest.approx(0.025, abs=0.003)
        assert estimate.other_workflows.standard_error is None


def test_the_standard_errors_are_the_textbook_ones():
    estimate = estimate_rate([Score.of(5, passed) for passed in group] for group in ([5, 4], [1, 2], [3, 3]))
    within = sum(statistics.variance([1] * passed + [0] * (5 - passed)) / 5 for passed in (5, 4, 1, 2, 3, 3))
    assert estimate.these_tools.standard_error == pytest.approx(within**0.5 / 6)
    assert estimate.other_workflows.standard_error == pytest.approx(statistics.stdev([0.9, 0.3, 0.6]) / 3**0.5)
    once = estimate_rate([[Score.of(1, passed) for passed in (1, 1, 1, 0)]])
    assert once.these_tools.standard_error == pytest.approx(statistics.stdev([1, 1, 1, 0]) / 2)


def test_tools_that_always_pass_or_always_fail_leave_little_to_sampling():
    steady = estimate_rate([[Score.of(10, 10), Score.of(10, 0)] * 5]).these_tools
    erratic = estimate_rate([[Score.of(10, 5)] * 10]).these_tools
    assert 0 < steady.high - steady.low < (erratic.high - erratic.low) / 2


@pytest.mark.parametrize("workflows", range(1, 9))
def test_it_takes_six_workflows_to_win_them_all_by_more_than_chance(workflows):
    change = estimate_difference([[Score.of(5, 5) - Score.of(5, 0)] * 6] * workflows)
    assert change.these_tools.excludes_zero
    assert change.other_workflows.excludes_zero == (workflows >= 6)


@pytest.mark.parametrize("workflows", [1, 2, 5, 12])
def test_the_bounds_rise_with_the_passes(workflows):
    scores = [[1] * passed + [0] * (5 * workflows - passed) for passed in range(5 * workflows + 1)]
    spread_out = [other_workflows(row[n::workflows] for n in range(workflows)) for row in scores]
    clustered = [other_workflows(row[n : n + 5] for n in range(0, len(row), 5)) for row in scores]
    for intervals in (spread_out, clustered):
        for before, after in itertools.pairwise(intervals):
            assert before.low <= after.low
            assert before.high <= after.high


def test_more_workflows_narrow_the_interval_of_all_pass_data_as_the_manual_says():
    lows = [other_workflows([[1] * 5] * count).low for count in (1, 5, 12, 100)]
    assert lows == pytest.approx([0.024, 0.476, 0.805, 0.975], abs=0.0005)
    exact = [beta_quantile(0.025, *shapes) for shapes in ((1, 1), (5, 1), (12, 0.5), (100, 0.5))]
    assert lows == pytest.approx(exact, abs=0.004)
    assert other_workflows([[1] * 5] * 11 + [[1, 1, 1, 1, 0]]).low < lows[2]


def test_failures_that_cluster_give_a_wider_interval_than_as_many_spread_out():
    clustered = other_workflows([[1] * 6] * 10 + [[0] * 6] * 10)
    spread = other_workflows([[1, 0] * 3] * 20)
    assert clustered.high - clustered.low > 2 * (spread.high - spread.low)


def test_nothing_measured_gives_no_estimate():
    assert estimate_rate([]) is None
    assert estimate_difference([[], []]) is None


@given(GROUPS)
def test_the_intervals_nest_around_the_value_and_mirror_with_the_scores(groups):
    estimate = estimate_rate(groups)
    near, far = estimate.these_tools, estimate.other_workflows
    assert 0 <= far.low <= near.low <= estimate.value <= near.high <= far.high <= 1
    assert near.low < near.high
    mirrored = estimate_rate([evolve(one, value=1 - one.value) for one in group] for group in groups)
    for one, image in ((near, mirrored.these_tools), (far, mirrored.other_workflows)):
        assert (image.low, image.high) == pytest.approx((1 - one.high, 1 - one.low), abs=1e-6)
