"""pass@k, and two 95% intervals for a mean over tools. `docs/results.md` gives the method.

The two answer different questions. *On these tools*, only sampling is left to chance: what would endless samples of the
same tools give? *On other workflows like these*, the choice of workflows is left to chance too. So 88 of 90 against 42
of 90, in three workflows, is a sure lead on these tools, and says little about others.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache

from attrs import asdict, frozen

_TAIL = 0.025
_Z = 1.959964

FEWEST_WORKFLOWS = 6
"""That can show a lead on other workflows. Of two equal models, one wins five out of five 6.25% of the time."""

# How much of one more workflow a bound imagines at its own end of the scale, at the least. This keeps an interval wide
# when the workflows all agree, which is where the spread that was observed says least.
_RATE_PADDING = 0.5
_DIFFERENCE_PADDING = 0.25


@frozen
class Interval:
    """A 95% interval. It is wider than 1.96 standard errors where the evidence is thin."""

    low: float
    high: float
    standard_error: float | None
    """None where there is no spread to take it from, as with one workflow."""

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


@frozen
class Estimate:
    """A mean over tools."""

    value: float
    these_tools: Interval
    other_workflows: Interval

    def uncertainty(self) -> dict[str, dict[str, float | None]]:
        """Both intervals as JSON, rounded so that every platform writes the same."""
        both = {"these_tools": asdict(self.these_tools), "other_workflows": asdict(self.other_workflows)}
        return {name: {key: part and round(part, 6) for key, part in one.items()} for name, one in both.items()}


@frozen
class Score:
    """What one tool gave: its pass@k, or the difference between two of them."""

    value: Fraction
    draws: float
    """How many independent tries it rests on."""
    variance: float | None
    """Of `value`, over sampling. It takes two draws to tell."""

    @classmethod
    @lru_cache(maxsize=1024)
    def of(cls, samples: int, passed: int, k: int = 1) -> "Score":
        value, draws = pass_at_k(samples, passed, k), samples / k
        # Unbiased for k = 1. For a larger k it errs upwards, by Hoeffding's bound on a U-statistic.
        return cls(value, draws, float(value * (1 - value)) / (draws - 1) if draws >= 2 else None)

    def __sub__(self, other: "Score") -> "Score":
        variance = None if self.variance is None or other.variance is None else self.variance + other.variance
        return Score(self.value - other.value, min(self.draws, other.draws), variance)


def pass_at_k(samples: int, passed: int, k: int) -> Fraction:
    """The chance that `k` of the samples, drawn without replacement, hold at least one that passed."""
    return 1 - Fraction(math.comb(samples - passed, k), math.comb(samples, k))


def estimate_rate(workflows: Iterable[Sequence[Score]]) -> Estimate | None:
    """The mean of scores from 0 to 1."""
    return _estimate(workflows, _RATE_PADDING, lowest=0.0)


def estimate_difference(workflows: Iterable[Sequence[Score]]) -> Estimate | None:
    """The mean of paired differences from -1 to 1."""
    return _estimate(workflows, _DIFFERENCE_PADDING, lowest=-1.0)


def _estimate(workflows: Iterable[Sequence[Score]], padding: float, lowest: float) -> Estimate | None:
    groups = [group for group in workflows if group]
    if not groups:
        return None
    scores = [score for group in groups for score in group]
    # Exact, so that a rate of 7 in 10 is never found to be under a threshold of 0.7.
    mean = float(sum(score.value for score in scores) / len(scores))
    near = _over_samples(scores, mean, lowest)
    far = _over_workflows([[float(score.value) for score in group] for group in groups], mean, padding, lowest)
    # The second question holds the first, so its answer is never the surer one.
    error = None if far.standard_error is None else max(far.standard_error, near.standard_error or 0.0)
    return Estimate(mean, near, Interval(min(far.low, near.low), max(far.high, near.high), error))


def _over_samples(scores: Sequence[Score], mean: float, lowest: float) -> Interval:
    count = len(scores)
    # One draw cannot tell luck from a tool's difficulty, so all of its distance from the mean counts as luck.
    variances = (
        (float(one.value) - mean) ** 2 * count / max(count - 1, 1) if one.variance is None else one.variance
        for one in scores
    )
    variance = math.fsum(variances) / count**2
    step = math.sqrt(math.fsum(one.draws**-2 for one in scores) / count) / count  # how far one draw moves the mean
    # Samples that all agree show no variance. So add that of about four which went the other way, as Wilson does,
    # and then half a step for continuity.
    margin = _Z * math.sqrt(variance + (_Z * step) ** 2) + step / 2
    low, high = max(mean - margin, lowest), min(mean + margin, 1.0)
    if lowest == 0:  # tools of unequal difficulty vary less than one coin does, so Clopper and Pearson's bounds hold
        draws = count**2 / math.fsum(1 / one.draws for one in scores)
        low, high = max(low, _binomial_bound(mean, draws)), min(high, 1 - _binomial_bound(1 - mean, draws))
    return Interval(low, high, None if count == 1 and scores[0].variance is None else math.sqrt(variance))


def _binomial_bound(rate: float, draws: float) -> float:
    return beta_quantile(_TAIL, rate * draws, (1 - rate) * draws + 1) if rate else 0.0


def _over_workflows(groups: Sequence[Sequence[float]], mean: float, padding: float, lowest: float) -> Interval:
    count, span = sum(map(len, groups)), 1.0 - lowest
    # Kish's effective number: as many workflows of equal size would tell as much. The weights add up to it.
    effective = count**2 / sum(len(group) ** 2 for group in groups)
    points = [(len(group) * effective / count, (math.fsum(group) / len(group) - lowest) / span) for group in groups]
    # A whole workflow of padding is as cautious as the sign test, which few workflows call for.
    padding = min(max((FEWEST_WORKFLOWS - 1) / effective, padding), 1.0)
    low = _lower_bound(points, padding)
    high = 1 - _lower_bound([(weight, 1 - score) for weight, score in points], padding)
    return Interval(lowest + span * low, lowest + span * high, _clustered_error(groups, mean))


def _clustered_error(groups: Sequence[Sequence[float]], mean: float) -> float | None:
    """With Bell and McCaffrey's correction: a large workflow pulls the mean to itself, and so hides its distance."""
    if len(groups) < 2:
        return None
    count = sum(map(len, groups))
    return math.sqrt(sum((math.fsum(one) - mean * len(one)) ** 2 / (1 - len(one) / count) for one in groups)) / count


def _lower_bound(points: Sequence[tuple[float, float]], padding: float) -> float:
    """The 2.5% point of the Bayesian bootstrap of weighted means and a padding at 0."""
    best = max(mean for _, mean in points)
    if best <= 0:
        return 0.0
    centre = sum(weight * mean for weight, mean in points) / (sum(weight for weight, _ in points) + padding)
    # The bootstrap's variance follows the first of these, and the clustered one the second. Where that is larger, it
    # is the large workflows that differ, and the evidence is worth less.
    own, clustered = (
        sum(weight**power * (mean - centre) ** 2 for weight, mean in points) + padding * centre**2 for power in (1, 2)
    )
    worth = min(own / clustered, 1.0)
    scaled = [(padding, 0.0), *((weight * worth, mean / best) for weight, mean in points)]
    tilt = _root(lambda tilt: _saddlepoint(scaled, math.exp(tilt))[1] + _Z, -40.0, 8.0, precision=1e-4)
    return best * _saddlepoint(scaled, math.exp(tilt))[0]


def _saddlepoint(points: Sequence[tuple[float, float]], offset: float) -> tuple[float, float]:
    """A value of the bootstrap's mean, which rises with `offset`, and the normal quantile of the chance to be under it.

    The mean is under t when a sum of gamma variables, each times (its workflow's mean - t), is under 0. This is
    Barndorff-Nielsen's r* for that sum, whose saddlepoint lies at -1 / (t + offset).
    """
    tilted = [(weight / (mean + offset), mean) for weight, mean in points]
    value = sum(weight * mean for weight, mean in tilted) / sum(weight for weight, _ in tilted)
    root = math.sqrt(2 * sum(weight * math.log((mean + offset) / (value + offset)) for weight, mean in points))
    wald = math.sqrt(sum(weight * ((mean - value) / (mean + offset)) ** 2 for weight, mean in points))
    return value, -root - math.log(wald / root) / root


def _root(rising: Callable[[float], float], low: float, high: float, precision: float) -> float:
    while high - low > precision:
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return (low + high) / 2


@lru_cache(maxsize=1024)  # stages, datasets and reports mostly ask for the same few
def beta_quantile(probability: float, a: float, b: float) -> float:
    return _root(lambda x: _beta_cdf(x, a, b) - probability, 0.0, 1.0, precision=1e-9)


def _beta_cdf(x: float, a: float, b: float) -> float:
    if x > (a + 1) / (a + b + 2):  # the fraction converges quickly only on the near side of the mode
        return 1 - _beta_fraction(1 - x, b, a)
    return _beta_fraction(x, a, b)


def _beta_fraction(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, as a continued fraction that is evaluated from its far end."""
    fraction = 1.0
    for n in range(10 + int(2 * math.sqrt(min(a, b))), -1, -1):
        fraction = 1 + (n + 1) * (b - n - 1) * x / ((a + 2 * n + 1) * (a + 2 * n + 2)) / fraction
        fraction = 1 - (a + n) * (a + b + n) * x / ((a + 2 * n) * (a + 2 * n + 1)) / fraction
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)
