"""pass@k, and 95% intervals for scores that come in groups. `docs/results.md` gives the method."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache

from attrs import frozen

_TAIL = 0.025

# How much of one more workflow a bound imagines at its own end of the scale. This keeps an interval wide when the
# workflows are few or all agree, which is where the spread that was observed says least.
_RATE_PADDING = 0.5
_DIFFERENCE_PADDING = 0.25


@frozen
class Estimate:
    """A mean with its 95% interval."""

    value: float
    low: float
    high: float


def pass_at_k(samples: int, passed: int, k: int) -> Fraction:
    """The chance that `k` of the samples, drawn without replacement, hold at least one that passed."""
    return 1 - Fraction(math.comb(samples - passed, k), math.comb(samples, k))


def estimate_rate(groups: Iterable[Sequence[Fraction]]) -> Estimate | None:
    """The mean of scores from 0 to 1, where the scores of one group need not be independent."""
    return _estimate(groups, _RATE_PADDING, lowest=0.0)


def estimate_difference(groups: Iterable[Sequence[Fraction]]) -> Estimate | None:
    """The mean of paired differences from -1 to 1, where those of one group need not be independent."""
    return _estimate(groups, _DIFFERENCE_PADDING, lowest=-1.0)


def _estimate(groups: Iterable[Sequence[Fraction]], padding: float, lowest: float) -> Estimate | None:
    filled = [group for group in groups if group]
    if not filled:
        return None
    count = sum(map(len, filled))
    # Exact, so that a rate of 7 in 10 is never found to be under a threshold of 0.7.
    value = float(sum(score for group in filled for score in group) / count)

    span = 1.0 - lowest
    # Kish's scaling: the weights add up to the number of equal groups that would tell as much.
    scale = count / sum(len(group) ** 2 for group in filled)
    points = [(len(group) * scale, (math.fsum(group) / len(group) - lowest) / span) for group in filled]
    low = _lower_bound(points, padding)
    high = 1 - _lower_bound([(weight, 1 - mean) for weight, mean in points], padding)
    return Estimate(value, min(lowest + span * low, value), max(lowest + span * high, value))


def _lower_bound(points: Sequence[tuple[float, float]], padding: float) -> float:
    """A quantile of the Bayesian bootstrap of weighted means and a padding at 0, through a matching beta law."""
    total = sum(weight for weight, _ in points) + padding
    centre = sum(weight * mean for weight, mean in points) / total
    if centre <= 0:
        return 0.0
    spread = sum((weight * (mean - centre)) ** 2 for weight, mean in points) + padding * centre**2
    variance = spread / (total * (total + 1))
    # The bootstrap cannot exceed the best mean. On that range, the match is exact where all means are equal.
    best = max(mean for _, mean in points)
    size = max(centre * (best - centre) / variance - 1, 1.0)
    return best * beta_quantile(_TAIL, size * centre / best, size * (1 - centre / best))


@lru_cache(maxsize=1024)  # stages, datasets and reports mostly ask for the same few
def beta_quantile(probability: float, a: float, b: float) -> float:
    low, high = 0.0, 1.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        if _beta_cdf(middle, a, b) < probability:
            low = middle
        else:
            high = middle
    return (low + high) / 2


def _beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, as a hypergeometric series whose terms are all positive."""
    if x > (a + 1) / (a + b + 2):  # the terms only shrink on the near side of the mode
        return 1 - _beta_series(1 - x, b, a)
    return _beta_series(x, a, b)


def _beta_series(x: float, a: float, b: float) -> float:
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    term = total = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a
    index = 0
    while term > total * 1e-13:
        term *= x * (a + b + index) / (a + 1 + index)
        total += term
        index += 1
    return total
