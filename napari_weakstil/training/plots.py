"""Plots of predictions against a reference."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from napari_weakstil.scoring.verdict import is_high
from napari_weakstil.training import metrics
from napari_weakstil.training.evaluation import Predictions
from napari_weakstil.training.metrics import Values

_MIN_CASES_FOR_R = 3
PANEL_INCHES = 3.3
PANELS_A_ROW = 3
_CALIBRATION_BINS = 8


def plot_agreement(axes: Axes, predicted: Values, reference: Values) -> None:
    """Both are percentages."""
    _diagonal(axes, 100)
    axes.scatter(reference, predicted, alpha=0.7, clip_on=False)
    error = metrics.value_of(metrics.mean_error, predicted, reference)
    title = f"n = {len(predicted)} · mean error {error:.1f} points"
    if len(predicted) >= _MIN_CASES_FOR_R:
        title += f" · r = {metrics.value_of(metrics.pearson_r, predicted, reference):.2f}"
    axes.set_title(title, fontsize="medium")


def method_figure(predictions: Predictions) -> Figure:
    """The paper's figures 1 and 2 for one method, with the pooled scatter and its calibration."""
    folds = {f"Fold {name}": fold for name, fold in predictions.by_fold.items()}
    count = 3 + len(folds)
    rows = -(-count // PANELS_A_ROW)
    size = PANELS_A_ROW * PANEL_INCHES, rows * PANEL_INCHES + 0.3
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    figure.suptitle(predictions.method, parse_math=False)
    pooled, roc, calibration, *others = (
        figure.add_subplot(rows, PANELS_A_ROW, number + 1) for number in range(count)
    )
    parts = {"Pooled": predictions} | folds
    for axes, (name, part) in zip([pooled, *others], parts.items(), strict=True):
        _diagonal(axes, 100)
        axes.scatter(part.reference, part.predicted.clip(0, 100), s=14, alpha=0.6, clip_on=False)
        axes.set(xlabel="Reference sTIL%", ylabel="Predicted sTIL%")
        r2, r = (part.figures[key].value for key in ("r2", "pearson_r"))
        title = f"{name}: n = {len(part)}, R² = {r2:.2f}, r = {r:.2f}"
        axes.set_title(title, fontsize="medium", parse_math=False)
    _plot_roc(roc, list(parts.items()))
    _plot_calibration(calibration, predictions)
    return figure


def _plot_roc(axes: Axes, parts: Sequence[tuple[str, Predictions]]) -> None:
    _diagonal(axes, 1)
    for index, (name, part) in enumerate(parts):
        if not np.isnan(auc := part.figures["auc"].value):
            style = {"linewidth": 1} if index else {"linewidth": 2, "color": "black", "zorder": 3}
            curve = roc_curve(is_high(part.reference, part.cutoff_percent), part.predicted)[:2]
            axes.plot(*curve, label=f"{name}: {auc:.2f}", clip_on=False, **style)
    axes.set(xlabel="False positive rate", ylabel="True positive rate")
    axes.set_title(f"ROC and {parts[0][1].label('auc')}", fontsize="medium")
    if axes.get_legend_handles_labels()[0]:
        for text in axes.legend(loc="lower right", fontsize="small").get_texts():
            text.set_parse_math(False)


def _plot_calibration(axes: Axes, predictions: Predictions) -> None:
    _diagonal(axes, 100)
    order = np.argsort(predictions.predicted)
    bins = np.array_split(order, min(_CALIBRATION_BINS, -(-len(order) // 5)))
    pair = predictions.predicted, predictions.reference
    axes.plot(*([values[rows].mean() for rows in bins] for values in pair), "o-")
    axes.set(xlabel="Predicted sTIL%, mean of a bin", ylabel="Reference sTIL%, mean")
    axes.set_title("Calibration", fontsize="medium")


def _diagonal(axes: Axes, end: float) -> None:
    axes.plot([0, end], [0, end], color="gray", linewidth=1)
    axes.set(xlim=(0, end), ylim=(0, end), aspect="equal")
