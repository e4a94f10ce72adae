"""Agreement between predictions and a reference, with bootstrap intervals.

Arrays have the cases last. `counts` says how often each case was drawn, so one call measures many
resamples; scikit-learn's and scipy's take one a call. A metric is NaN where it is undefined.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.scoring.verdict import is_high

Values = NDArray[np.float64]
Metric = Callable[[Values, Values, Values], Values]

_RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 100
# Below this a spread or a divisor is rounding error.
_TINY = 1e-12


@dataclass(frozen=True)
class Measured:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        if np.isnan(self.value):
            return "undefined"
        if np.isnan(self.low):
            return f"{self.value:{spec}} (no interval)"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def pearson_r(predicted: Values, reference: Values, counts: Values) -> Values:
    spreads = _covariance(predicted, predicted, counts) * _covariance(reference, reference, counts)
    return _ratio(_covariance(predicted, reference, counts), np.sqrt(spreads))


def r2(predicted: Values, reference: Values, counts: Values) -> Values:
    """1 − SSE / SST on the raw predictions, so a biased scale can make it negative."""
    squared_error = _mean((predicted - reference) ** 2, counts)
    return 1 - _ratio(squared_error, _covariance(reference, reference, counts))


def mean_error(predicted: Values, reference: Values, counts: Values) -> Values:
    return _mean(np.abs(predicted - reference), counts)


def bias(predicted: Values, reference: Values, counts: Values) -> Values:
    return _mean(predicted - reference, counts)


def concordance(predicted: Values, reference: Values, counts: Values) -> Values:
    """Lin's coefficient."""
    twice_covariance = 2 * _covariance(predicted, reference, counts)
    return _ratio(twice_covariance, twice_covariance + _mean((predicted - reference) ** 2, counts))


def calibration_slope(predicted: Values, reference: Values, counts: Values) -> Values:
    """Of the reference on the predictions. Above 1, predictions spread too little."""
    return _ratio(
        _covariance(predicted, reference, counts), _covariance(predicted, predicted, counts)
    )


def calibration_intercept(predicted: Values, reference: Values, counts: Values) -> Values:
    slope = calibration_slope(predicted, reference, counts)
    return _mean(reference, counts) - slope * _mean(predicted, counts)


def auc(
    predicted: Values,
    reference: Values,
    counts: Values,
    cutoff_percent: float = DEFAULT_CUTOFF_PERCENT,
) -> Values:
    """The chance that a high case gets a higher prediction than one that is not."""
    high = counts * is_high(reference, cutoff_percent)
    low = counts - high
    return _ratio((high * _ranks(predicted, low)).sum(-1), high.sum(-1) * low.sum(-1))


def limit_of_agreement(predicted: Values, reference: Values, counts: Values, side: int) -> Values:
    """Bland and Altman's, below the bias for a `side` of −1 and above it for 1."""
    gaps, total = predicted - reference, counts.sum(-1)
    variance = _ratio(_covariance(gaps, gaps, counts) * total, total - 1)
    return _mean(gaps, counts) + side * 1.96 * np.sqrt(variance)


def cohen_kappa(first: Values, second: Values, counts: Values, cutoff_percent: float) -> Values:
    """On two classes, it is the concordance of their indicators."""
    highs = is_high([first, second], cutoff_percent).astype(np.float64)
    return concordance(highs[0], highs[1], counts)


def fleiss_kappa(high: Values, read: Values, counts: Values) -> Values:
    """From each case's numbers of high readings and of all, which may vary from case to case."""
    share = _mean(high / read, counts)
    discordant = _mean(high * (read - high) / (read * (read - 1)), counts)
    return 1 - _ratio(discordant, share * (1 - share))


def value_of(metric: Metric, predicted: ArrayLike, reference: ArrayLike) -> float:
    first, second = np.asarray(predicted, float), np.asarray(reference, float)
    return float(metric(first, second, np.ones(len(first))))


def measure(
    metric: Metric, predicted: ArrayLike, reference: ArrayLike, groups: Sequence[str]
) -> Measured:
    """Resample whole groups, such as patients, since their members are not independent."""
    first, second = np.asarray(predicted, float), np.asarray(reference, float)
    names, group_of = np.unique(groups, return_inverse=True)
    generator, resampled = np.random.default_rng(0), []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = generator.integers(len(names), size=(_RESAMPLES_AT_ONCE, len(names)))
        counts = np.array([np.bincount(draw, minlength=len(names)) for draw in draws], float)
        resampled.append(metric(first, second, counts[:, group_of]))
    values = np.concatenate(resampled)
    values = values[~np.isnan(values)]
    has_interval = len(values) and len(names) > 1
    low, high = np.percentile(values, [2.5, 97.5]) if has_interval else (np.nan, np.nan)
    return Measured(value_of(metric, first, second), float(low), float(high))


def _mean(values: Values, counts: Values) -> Values:
    return (values * counts).sum(-1) / counts.sum(-1)


def _covariance(first: Values, second: Values, counts: Values) -> Values:
    centered = [each - _mean(each, counts)[..., None] for each in (first, second)]
    return _mean(centered[0] * centered[1], counts)


def _ranks(values: Values, counts: Values) -> Values:
    """For each case, the count of lower ones and half the count of equal ones."""
    order = np.argsort(values)
    up_to = np.insert(counts[..., order].cumsum(-1), 0, 0, axis=-1)
    below, through = (np.searchsorted(values[order], values, side) for side in ("left", "right"))
    return (up_to[..., below] + up_to[..., through]) / 2


def _ratio(numerator: Values, denominator: Values) -> Values:
    return numerator / np.where(denominator > _TINY, denominator, np.nan)
