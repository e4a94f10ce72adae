"""Plots of predictions against a reference."""

from matplotlib.axes import Axes

from napari_weakstil.training.metrics import Values, mean_error, pearson_r

_MIN_CASES_FOR_R = 3


def plot_agreement(axes: Axes, predicted: Values, reference: Values) -> None:
    """Both are percentages."""
    axes.plot([0, 100], [0, 100], color="gray", linewidth=1)
    axes.scatter(reference, predicted, alpha=0.7, clip_on=False)
    title = f"n = {len(predicted)} · mean error {mean_error(predicted, reference):.1f} points"
    if len(predicted) >= _MIN_CASES_FOR_R:
        title += f" · r = {pearson_r(predicted, reference):.2f}"
    axes.set(xlim=(0, 100), ylim=(0, 100), aspect="equal")
    axes.set_title(title, fontsize="medium")
