"""The one formula, for scoring on arrays and for fitting on tensors alike."""

from typing import Any

# Far below any real weight. It makes a share of nothing 0.
_NO_WEIGHT = 1e-30


def stil_share[Values: Any](counted: Values | float, weight: Values, score: Values) -> Values:
    """Σ c·w·s / Σ c·w along the first axis."""
    counted_weight = weight * counted
    return (counted_weight * score).sum(0) / (counted_weight.sum(0) + _NO_WEIGHT)
