"""Agreement between predictions and a reference, with bootstrap intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

Values = NDArray[np.float64]
Metric = Callable[[Values, Values], float]
"""Of predictions and reference; NaN where it is undefined."""

_RESAMPLES = 2000


@dataclass(frozen=True)
class Measured:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def pearson_r(predicted: Values, reference: Values) -> float:
    if np.ptp(predicted) == 0 or np.ptp(reference) == 0:
        return np.nan
    return float(np.corrcoef(predicted, reference)[0, 1])


def spearman_rho(predicted: Values, reference: Values) -> float:
    return pearson_r(stats.rankdata(predicted), stats.rankdata(reference))


def mean_error(predicted: Values, reference: Values) -> float:
    return float(np.abs(predicted - reference).mean())


def auc_above_20(predicted: Values, reference: Values) -> float:
    """The chance that a case above 20% gets a higher prediction than one that is not."""
    differences = np.subtract.outer(predicted[reference > 20], predicted[reference <= 20])
    return float(np.heaviside(differences, 0.5).mean()) if differences.size else np.nan


def measure(
    metric: Metric, predicted: ArrayLike, reference: ArrayLike, groups: Sequence[str]
) -> Measured:
    """Resample whole groups, such as patients, since their members are not independent."""
    first, second, labels = (
        np.asarray(predicted, float),
        np.asarray(reference, float),
        np.array(groups),
    )
    members = [np.flatnonzero(labels == group) for group in np.unique(labels)]
    draws = np.random.default_rng(0).integers(len(members), size=(_RESAMPLES, len(members)))
    resamples = (np.concatenate([members[index] for index in draw]) for draw in draws)
    values = [metric(first[rows], second[rows]) for rows in resamples]
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return Measured(metric(first, second), float(low), float(high))
