"""A method's agreement with the reference, pooled and for each fold."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.training import metrics
from napari_weakstil.training.metrics import Measured, Metric, Values

FIGURES: dict[str, tuple[str, Metric, str]] = {
    "r2": ("R²", metrics.r2, ".2f"),
    "auc": ("AUC at > {:g}%", metrics.auc, ".2f"),
    "pearson_r": ("Pearson r", metrics.pearson_r, ".2f"),
    "mean_error": ("Mean error, points", metrics.mean_error, ".1f"),
    "concordance": ("Concordance", metrics.concordance, ".2f"),
    "bias": ("Bias, points", metrics.bias, ".1f"),
    "calibration_slope": ("Calibration slope", metrics.calibration_slope, ".2f"),
    "calibration_intercept": ("Calibration intercept", metrics.calibration_intercept, ".1f"),
}
"""By JSON field: the label, the metric and its format."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row a slide, in percent."""

    method: str
    predicted: Values
    reference: Values
    patients: NDArray[np.str_]
    folds: NDArray[np.str_] | None = None
    cutoff_percent: float = DEFAULT_CUTOFF_PERCENT

    def __len__(self) -> int:
        return len(self.predicted)

    @cached_property
    def figures(self) -> dict[str, Measured]:
        pair, patients = (self.predicted, self.reference), self.patients.tolist()
        measures = {key: metric for key, (_, metric, _) in FIGURES.items()}
        measures["auc"] = partial(metrics.auc, cutoff_percent=self.cutoff_percent)
        return {key: metrics.measure(each, *pair, patients) for key, each in measures.items()}

    @cached_property
    def by_fold(self) -> dict[str, "Predictions"]:
        if self.folds is None:
            return {}
        rows_of = {name: self.folds == name for name in np.unique(self.folds).tolist()}
        return {
            name: Predictions(
                self.method,
                self.predicted[rows],
                self.reference[rows],
                self.patients[rows],
                cutoff_percent=self.cutoff_percent,
            )
            for name, rows in rows_of.items()
        }

    def label(self, key: str) -> str:
        return FIGURES[key][0].format(self.cutoff_percent)

    def shown(self, key: str) -> str:
        return format(self.figures[key], FIGURES[key][2])

    def shown_over_folds(self, key: str) -> str:
        """As the paper reports it."""
        values = [fold.figures[key].value for fold in self.by_fold.values()]
        return mean_and_spread(values, FIGURES[key][2])

    @property
    def notes(self) -> list[str]:
        parts = {"": self} | {f" of fold {name}": fold for name, fold in self.by_fold.items()}
        outside = int(((self.predicted < 0) | (self.predicted > 100)).sum())
        beyond = (
            f"{outside} predictions of {self.method} are outside 0 to 100%, and count as given."
        )
        return [beyond] * bool(outside) + [
            f"The slides{where} are all high or all low, so they have no AUC."
            for where, part in parts.items()
            if math.isnan(part.figures["auc"].value)
        ]

    @property
    def summary(self) -> str:
        keys = "pearson_r", "r2", "auc", "mean_error", "concordance", "calibration_slope"
        lines = [f"{self.label(key)}: {self.shown(key)}" for key in keys]
        return "\n  ".join([f"{self.method}: n = {len(self)}, with 95% intervals", *lines])

    def fields(self) -> dict[str, Any]:
        """For JSON, in which what is undefined is null."""
        fields: dict[str, Any] = {"method": self.method, "n": len(self)}
        fields |= {"cutoff_percent": self.cutoff_percent} | measured_fields(self.figures)
        if self.by_fold:
            fields["folds"] = {name: fold.fields() for name, fold in self.by_fold.items()}
        return fields


def measured_fields(figures: dict[str, Measured]) -> dict[str, Any]:
    intervals = {key: [or_null(each.low), or_null(each.high)] for key, each in figures.items()}
    return {key: or_null(each.value) for key, each in figures.items()} | {"intervals": intervals}


def mean_and_spread(values: list[float], spec: str) -> str:
    """Of the values that are defined."""
    defined = [value for value in values if not math.isnan(value)]
    return f"{np.mean(defined):{spec}} ± {np.std(defined):{spec}}" if defined else "undefined"


def or_null(value: float) -> float | None:
    return value if math.isfinite(value) else None
