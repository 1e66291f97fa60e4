"""Seeded simulations: how often each interval holds its own target, and how often equal models are told apart."""

import itertools
import random
from collections import Counter
from statistics import fmean

import pytest

from mcpflow.results.statistics import Score, estimate_difference, estimate_rate

SIZES = (1, 2, 3, 4, 6, 10, 30)
COVERAGES = ("rate, these tools", "rate, other workflows", "difference, these tools", "difference, other workflows")
FALSE_LEADS = ("apart, these tools", "apart, other workflows")


def around(generator, rate, correlation):
    """A pass rate with this mean, drawn so that two verdicts at that rate have this correlation."""
    if correlation == 0 or not 1e-6 < rate < 1 - 1e-6:
        return rate
    if correlation == 1:
        return float(generator.random() < rate)
    size = (1 - correlation) / correlation
    return generator.betavariate(rate * size, (1 - rate) * size)


def simulate(workflows, samples, rate, correlation, trials):
    """The share of trials for each of COVERAGES and FALSE_LEADS. `correlation` is that within a workflow."""
    generator = random.Random(f"{workflows} {samples} {rate} {correlation}")

    def skills(sizes, mean):
        own = [around(generator, mean, correlation) for _ in sizes]
        return [
            [around(generator, skill, min(correlation, 0.3)) for _ in range(n)]
            for skill, n in zip(own, sizes, strict=True)
        ]

    def scores(model):
        return [[Score.of(samples, sum(generator.random() < p for _ in range(samples))) for p in one] for one in model]

    def change(before, after):
        return estimate_difference(list(map(Score.__sub__, *pair)) for pair in zip(after, before, strict=True))

    def holds(interval, target):
        return interval.low - 1e-9 <= target <= interval.high + 1e-9

    counts = Counter()
    for _ in range(trials):
        sizes = generator.choices(SIZES, k=workflows)
        model, weaker, peer = (skills(sizes, mean) for mean in (rate, rate - 0.25, rate))
        here, weaker_here = (fmean(itertools.chain(*one)) for one in (model, weaker))
        seen = scores(model)
        estimate, gain = estimate_rate(seen), change(scores(weaker), seen)
        outcomes = [
            holds(estimate.these_tools, here),
            holds(estimate.other_workflows, rate),
            holds(gain.these_tools, here - weaker_here),
            holds(gain.other_workflows, 0.25),
            change(seen, scores(model)).these_tools.excludes_zero,
            change(seen, scores(peer)).other_workflows.excludes_zero,  # as good on the whole, at other workflows
        ]
        counts.update(itertools.compress(COVERAGES + FALSE_LEADS, outcomes))
    return {name: counts[name] / trials for name in COVERAGES + FALSE_LEADS}


def worst(settings):
    found = {name: min(one[name] for one in settings) for name in COVERAGES}
    return found | {name: max(one[name] for one in settings) for name in FALSE_LEADS}


def assert_sound(found):
    assert min(found[name] for name in COVERAGES) >= 0.93, found
    assert max(found[name] for name in FALSE_LEADS) <= 0.06, found


@pytest.mark.parametrize(
    ("workflows", "samples", "rate", "correlation"), [(3, 5, 0.5, 1), (8, 1, 0.8, 0.3), (5, 3, 0.6, 0)]
)
def test_each_interval_holds_its_target_and_equal_models_are_seldom_told_apart(workflows, samples, rate, correlation):
    assert_sound(simulate(workflows, samples, rate, correlation, trials=250))


@pytest.mark.parametrize(("samples", "k"), [(5, 5), (8, 5), (10, 5)])
def test_the_interval_of_pass_at_k_holds_too(samples, k):
    generator = random.Random(0)
    skills = [generator.betavariate(0.5, 2) for _ in range(20)]
    target = fmean(1 - (1 - p) ** k for p in skills)
    drawn = ([sum(generator.random() < p for _ in range(samples)) for p in skills] for _ in range(250))
    intervals = [estimate_rate([[Score.of(samples, passed, k) for passed in one]]).these_tools for one in drawn]
    assert fmean(one.low <= target <= one.high for one in intervals) >= 0.93


@pytest.mark.extended
@pytest.mark.parametrize("workflows", [1, 3, 6, 16, 40])
def test_in_many_settings(workflows):
    """With `-s`, this prints the table of docs/measurements.md."""
    grid = [(1, 0.5, 0), (5, 0.5, 0), (1, 0.9, 0.3), (5, 0.9, 0.3), (5, 0.5, 1), (5, 0.9, 1)]
    found = worst([simulate(workflows, *setting, trials=1000) for setting in grid])
    print(f"\n| {workflows} |", *(f"{share:.1%} |" for share in found.values()))
    assert_sound(found)
