"""All the figures of a reader study."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from napari_weakstil.errors import TableError
from napari_weakstil.plurals import count_of
from napari_weakstil.scoring.verdict import is_high
from napari_weakstil.training import metrics
from napari_weakstil.training.agreement import statistics
from napari_weakstil.training.agreement.readings import Readings
from napari_weakstil.training.evaluation import measured_fields, or_null
from napari_weakstil.training.metrics import Measured, Metric, Values

OTHER_CUTOFFS_PERCENT = 30.0, 50.0, 75.0
"""In use in trials."""

_DISCUSSED, _MIN_DISCUSSED_POINTS = 20, 10


@dataclass(frozen=True, eq=False)
class Comparison:
    """One reader or the model against the mean of the others, on the slides that both have."""

    name: str
    own: Values
    others: Values
    cutoff_percent: float

    @cached_property
    def figures(self) -> dict[str, Measured]:
        measures: dict[str, Metric] = {
            "bias": metrics.bias,
            "lower_limit": partial(metrics.limit_of_agreement, side=-1),
            "upper_limit": partial(metrics.limit_of_agreement, side=1),
            "mean_error": metrics.mean_error,
            "concordance": metrics.concordance,
            "kappa": partial(metrics.cohen_kappa, cutoff_percent=self.cutoff_percent),
        }
        slides = list(map(str, range(len(self.own))))
        return {k: metrics.measure(m, self.own, self.others, slides) for k, m in measures.items()}

    def fields(self) -> dict[str, Any]:
        return {"name": self.name, "n": len(self.own), **measured_fields(self.figures)}


@dataclass(frozen=True)
class BedOverlap:
    """The beds of one slide's readers."""

    slide: str
    beds: int
    dice: float
    """The mean over pairs of readers."""
    model_range_points: float | None
    """The model's highest score on those beds less its lowest."""


@dataclass(frozen=True, eq=False)
class Agreement:
    readings: Readings
    cutoffs_percent: Sequence[float]
    """The first is the main one."""
    overlaps: Sequence[BedOverlap] = ()

    def __post_init__(self) -> None:
        if not self.comparisons and not self.model:
            raise TableError(
                " ".join(["No slide has two scores to compare. Read more.", *self.readings.notes])
            )

    @cached_property
    def icc(self) -> Measured:
        return statistics.icc(self.readings.percents)

    @cached_property
    def kappas(self) -> dict[float, Measured]:
        return {at: statistics.kappa(self.readings.percents, at) for at in self.cutoffs_percent}

    @property
    def kappa_kind(self) -> str:
        return "Cohen's" if len(self.readings.readers) == 2 else "Fleiss's"

    @cached_property
    def comparisons(self) -> list[Comparison]:
        percents, found = self.readings.percents, []
        totals, counts = np.nansum(percents, 1), (~np.isnan(percents)).sum(1)
        for name, own in zip(self.readings.readers, percents.T, strict=True):
            if (both := ~np.isnan(own) & (counts > 1)).any():
                # Rounded, so that a mean of 20 is not just above a cut-off of 20.
                others = ((totals - own)[both] / (counts[both] - 1)).round(9)
                found.append(Comparison(name, own[both], others, self.cutoffs_percent[0]))
        return found

    @cached_property
    def model(self) -> Comparison | None:
        if not (both := ~np.isnan(self.readings.model)).any():
            return None
        means = np.nanmean(self.readings.percents[both], 1).round(9)
        return Comparison("The model", self.readings.model[both], means, self.cutoffs_percent[0])

    @cached_property
    def to_discuss(self) -> list[dict[str, Any]]:
        """Where readers lie furthest apart, or the model furthest beyond them all."""
        readings, cutoff = self.readings, self.cutoffs_percent[0]
        if not readings.slides:
            return []
        low, high = np.nanmin(readings.percents, 1), np.nanmax(readings.percents, 1)
        beyond = np.nan_to_num(np.maximum(readings.model - high, low - readings.model))
        points, is_split = (
            np.maximum(high - low, beyond),
            is_high(high, cutoff) & ~is_high(low, cutoff),
        )
        order = np.argsort(-points, kind="stable")
        return [
            {
                "slide": readings.slides[index],
                "points_apart": float(points[index]),
                "crosses_cutoff": bool(is_split[index]),
                "readings": {
                    name: percent
                    for name, percent in zip(
                        readings.readers, readings.percents[index].tolist(), strict=True
                    )
                    if not np.isnan(percent)
                },
                "model": or_null(float(readings.model[index])),
            }
            for index in order[(is_split | (points >= _MIN_DISCUSSED_POINTS))[order]][:_DISCUSSED]
        ]

    @cached_property
    def bed_figures(self) -> dict[str, Measured]:
        """Means over slides."""
        columns = {
            "dice": [each.dice for each in self.overlaps],
            "model_range_points": [
                e.model_range_points for e in self.overlaps if e.model_range_points is not None
            ],
        }
        return {
            key: metrics.measure(metrics.bias, v, np.zeros(len(v)), list(map(str, range(len(v)))))
            for key, v in columns.items()
            if v
        }

    @property
    def notes(self) -> list[str]:
        counts, notes = (~np.isnan(self.readings.percents)).sum(1), list(self.readings.notes)
        if len(self.readings.readers) > 1 and (alone := int((counts == 1).sum())):
            notes.append(f"Kappa leaves out {count_of(alone, 'slide')} with only one reading.")
        if np.isnan(self.icc.value):
            notes.append("The ICC needs two readers who share two slides, and scores that vary.")
        return notes

    @property
    def summary(self) -> str:
        readings = self.readings
        lines = [
            f"{count_of(len(readings.slides), 'slide')}, "
            f"{count_of(len(readings.readers), 'reader')}, with 95% intervals",
            readings.words,
            f"ICC: {self.icc:.2f}",
            *(f"{self.kappa_kind} kappa at > {at:g}%: {k:.2f}" for at, k in self.kappas.items()),
        ]
        for each in filter(None, [*self.comparisons, self.model]):
            bias, error = each.figures["bias"], each.figures["mean_error"]
            lines.append(f"{each.name}, n = {len(each.own)}: bias {bias:.1f}, error {error:.1f}")
        if dice := self.bed_figures.get("dice"):
            lines.append(f"Overlap of beds (Dice): {dice:.2f}")
        if moved := self.bed_figures.get("model_range_points"):
            lines.append(f"The beds alone move the model's score by {moved:.1f} points")
        if self.to_discuss:
            lines.append(f"To discuss: {', '.join(each['slide'] for each in self.to_discuss[:5])}")
        return "\n  ".join(lines)

    def fields(self) -> dict[str, Any]:
        readings, cutoff = self.readings, self.cutoffs_percent[0]
        beds = {**measured_fields(self.bed_figures), "slides": list(map(vars, self.overlaps))}
        return {
            "n": len(readings.slides),
            "readers": len(readings.readers),
            "readings": int((~np.isnan(readings.percents)).sum()),
            "scores": readings.words,
            **measured_fields({"icc": self.icc, "kappa": self.kappas[cutoff]}),
            "kappa_kind": self.kappa_kind,
            "cutoff_percent": cutoff,
            "kappas": [
                {"cutoff_percent": at, **measured_fields({"kappa": each})}
                for at, each in self.kappas.items()
            ],
            "against_others": [each.fields() for each in self.comparisons],
            "model": self.model.fields() if self.model else None,
            "beds": beds if self.overlaps else None,
            "to_discuss": self.to_discuss,
            "notes": self.notes,
        }
