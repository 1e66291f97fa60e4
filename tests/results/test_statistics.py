import itertools
import random
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcpflow.results.statistics import beta_quantile, estimate_difference, estimate_rate, pass_at_k

SCORES = st.sampled_from([0, 1, Fraction(1, 3), Fraction(9, 10)])
GROUPS = st.lists(st.lists(SCORES, min_size=1, max_size=30), min_size=1, max_size=8)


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


def test_the_bounds_agree_with_a_bootstrap_that_is_really_drawn():
    means = [Fraction(n, 5) for n in (5, 4, 4, 3, 5, 2, 4, 1, 3, 5, 4, 3)]
    generator = random.Random(0)

    def draw(end):
        weights = [generator.gammavariate(shape, 1) for shape in [1] * len(means) + [0.5]]
        return sum(weight * mean for weight, mean in zip(weights, [*map(float, means), end], strict=True)) / sum(
            weights
        )

    estimate = estimate_rate([mean] * 5 for mean in means)
    assert estimate.low == pytest.approx(sorted(draw(0) for _ in range(4000))[100], abs=0.015)
    assert estimate.high == pytest.approx(sorted(draw(1) for _ in range(4000))[-100], abs=0.015)


def test_one_workflow_that_passes_everything_proves_little_however_many_tools_it_has():
    for tools in (1, 5, 500):
        estimate = estimate_rate([[1] * tools])
        # Beta(1, 1/2) has the distribution function 1 - sqrt(1 - x).
        assert (estimate.value, estimate.low, estimate.high) == (1, pytest.approx(1 - 0.975**2), 1)


@pytest.mark.parametrize("workflows", [1, 2, 5, 12])
def test_the_bounds_rise_with_the_passes(workflows):
    scores = [[1] * passed + [0] * (5 * workflows - passed) for passed in range(5 * workflows + 1)]
    spread_out = [estimate_rate(row[n::workflows] for n in range(workflows)) for row in scores]
    clustered = [estimate_rate(row[n : n + 5] for n in range(0, len(row), 5)) for row in scores]
    slack = 0.025 if workflows == 2 else 0  # two means are where a beta law fits the bootstrap worst
    for estimates in (spread_out, clustered):
        for before, after in itertools.pairwise(estimates):
            assert before.low <= after.low + slack
            assert before.high <= after.high + slack


def test_more_workflows_narrow_the_interval_of_all_pass_data_and_a_failure_lowers_it():
    lows = [estimate_rate([[1] * 5] * count).low for count in (1, 2, 5, 12, 100)]
    assert lows == sorted(set(lows))
    assert lows[-1] < 1
    assert estimate_rate([[1] * 5] * 11 + [[1, 1, 1, 1, 0]]).low < lows[3]


def test_failures_that_cluster_give_a_wider_interval_than_as_many_spread_out():
    clustered = estimate_rate([[1] * 6] * 10 + [[0] * 6] * 10)
    spread = estimate_rate([[1, 0] * 3] * 20)
    assert clustered.value == spread.value == 0.5
    assert clustered.high - clustered.low > 2 * (spread.high - spread.low)


def test_nothing_measured_gives_no_estimate():
    assert estimate_rate([]) is None
    assert estimate_difference([[], []]) is None


@given(GROUPS)
def test_an_interval_holds_its_value_and_mirrors_with_the_scores(groups):
    estimate = estimate_rate(groups)
    mirrored = estimate_rate([1 - score for score in group] for group in groups)
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
    assert estimate.low < estimate.high
    assert (mirrored.low, mirrored.high) == pytest.approx((1 - estimate.high, 1 - estimate.low), abs=1e-6)


def workflow_skill(generator, rate, correlation):
    """A workflow's own pass rate, drawn so that its tools' verdicts have this correlation."""
    if correlation == 0:
        return rate
    size = (1 - correlation) / correlation
    return generator.betavariate(rate * size, (1 - rate) * size)


def rate_coverage(workflows, correlation, rate, trials):
    generator = random.Random(0)

    def verdicts():
        skill = workflow_skill(generator, rate, correlation)
        return [generator.random() < skill for _ in range(generator.randint(3, 10))]

    estimates = [estimate_rate(verdicts() for _ in range(workflows)) for _ in range(trials)]
    return sum(estimate.low <= rate <= estimate.high for estimate in estimates) / trials


def difference_coverage(workflows, correlation, before, after, trials):
    generator = random.Random(0)

    def differences():
        old, new = (workflow_skill(generator, rate, correlation) for rate in (before, after))
        return [(generator.random() < new) - (generator.random() < old) for _ in range(generator.randint(3, 10))]

    estimates = [estimate_difference(differences() for _ in range(workflows)) for _ in range(trials)]
    return sum(estimate.low <= after - before <= estimate.high for estimate in estimates) / trials


@pytest.mark.parametrize("workflows", [1, 3, 12])
def test_intervals_cover_the_truth(workflows):
    assert rate_coverage(workflows, 0.3, 0.8, trials=300) >= 0.93
    assert difference_coverage(workflows, 0.3, 0.6, 0.6, trials=300) >= 0.93


@pytest.mark.extended
@pytest.mark.parametrize("workflows", [1, 2, 5, 12, 40])
def test_intervals_cover_the_truth_in_many_settings(workflows):
    """With `-s`, this prints the table of docs/results.md."""
    correlations = (0, 0.3, 0.7)
    rates = [rate_coverage(workflows, c, rate, 1000) for c in correlations for rate in (0.5, 0.8, 0.9, 0.97)]
    changes = [difference_coverage(workflows, c, 0.6, after, 1000) for c in correlations for after in (0.6, 0.85)]
    print(f"\n| {workflows} |", *(f"{sum(x) / len(x):.1%} | {min(x):.1%} |" for x in (rates, changes)))
    for coverages in (rates, changes):
        assert sum(coverages) / len(coverages) >= 0.945
        assert min(coverages) >= 0.9
