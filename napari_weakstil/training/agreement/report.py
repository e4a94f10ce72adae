"""Write a reader study's figures as one page, with its plots and JSON beside it."""

import json
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_weakstil.storage import write_text, writing_together
from napari_weakstil.training.agreement.analysis import Agreement, Comparison
from napari_weakstil.training.plots import PANEL_INCHES, PANELS_A_ROW
from napari_weakstil.training.report import Section, Table, write_page, write_plot

AGREEMENT_FORMAT_VERSION = 1

_MAX_PLOTTED_READERS = 35
_COLUMNS = {
    "bias": ("Bias", ".1f"),
    "lower_limit": ("Lower limit", ".1f"),
    "upper_limit": ("Upper limit", ".1f"),
    "mean_error": ("Mean error", ".1f"),
    "concordance": ("Concordance", ".2f"),
    "kappa": ("Cohen's kappa", ".2f"),
}


def write_agreement(folder: Path, agreement: Agreement) -> Path:
    readings, compared = agreement.readings, [*filter(None, [agreement.model])]
    compared += agreement.comparisons
    overall = [
        ["Slides", "Readers", "ICC"]
        + [f"{agreement.kappa_kind} kappa at > {at:g}%" for at in agreement.kappas],
        [str(len(readings.slides)), str(len(readings.readers)), f"{agreement.icc:.2f}"]
        + [f"{each:.2f}" for each in agreement.kappas.values()],
    ]
    against = [["", "n", *(label for label, _ in _COLUMNS.values())]] + [
        [c.name, str(len(c.own)), *(format(c.figures[k], f) for k, (_, f) in _COLUMNS.items())]
        for c in compared
    ]
    with writing_together(folder) as new:
        figure = _bland_altman(compared[: _MAX_PLOTTED_READERS + 1], readings.words)
        plot = write_plot(new / "bland-altman.agreement.png", figure)
        sections = [
            Section("Between readers", overall),
            Section("Each against the mean of the others, in points", against, plot),
            Section("Slides to discuss", _discussed(agreement)),
            *([Section("Readers' beds", _beds(agreement))] if agreement.overlaps else []),
        ]
        preface = (
            f"{readings.words} Brackets hold 95% intervals: for the ICC from its F distribution, "
            "and else from resampling slides. The ICC is two-way random, for the absolute "
            "agreement of a single reader. 95% of differences lie between the limits."
        )
        write_page(new / "agreement.html", preface, agreement.notes, sections)
        fields = {"format_version": AGREEMENT_FORMAT_VERSION} | agreement.fields()
        write_text(new / "agreement.json", json.dumps(fields, indent=2))
    return folder / "agreement.html"


def _discussed(agreement: Agreement) -> Table:
    cutoff = agreement.cutoffs_percent[0]
    return [["Slide", "Points apart", f"Readers cross {cutoff:g}%", "Readings", "Model"]] + [
        [
            each["slide"],
            f"{each['points_apart']:.0f}",
            "yes" if each["crosses_cutoff"] else "no",
            ", ".join(f"{name} {percent:g}" for name, percent in each["readings"].items()),
            _or_dash(each["model"]),
        ]
        for each in agreement.to_discuss
    ]


def _beds(agreement: Agreement) -> Table:
    figures = agreement.bed_figures
    moved = f"{figures['model_range_points']:.1f}" if "model_range_points" in figures else "–"
    return [
        ["Slide", "Beds", "Overlap (Dice)", "Range of the model's score on them, points"],
        ["Mean", "", f"{figures['dice']:.2f}", moved],
        *(
            [each.slide, str(each.beds), f"{each.dice:.2f}", _or_dash(each.model_range_points)]
            for each in sorted(agreement.overlaps, key=lambda each: each.dice)
        ),
    ]


def _or_dash(value: float | None) -> str:
    return "–" if value is None else f"{value:.1f}"


def _bland_altman(compared: list[Comparison], words: str) -> Figure:
    rows = -(-len(compared) // PANELS_A_ROW)
    size = PANELS_A_ROW * PANEL_INCHES, rows * PANEL_INCHES * 0.75 + 0.6
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    figure.suptitle(f"Bland–Altman plots. {words}", parse_math=False, fontsize="medium", wrap=True)
    reach = max(10, *(1.1 * np.abs(each.own - each.others).max() for each in compared))
    for number, each in enumerate(compared, 1):
        axes = figure.add_subplot(rows, PANELS_A_ROW, number, xlim=(0, 100), ylim=(-reach, reach))
        _plot_differences(axes, each)
    return figure


def _plot_differences(axes: Axes, each: Comparison) -> None:
    axes.axhline(0, color="gray", linewidth=0.8)
    means = (each.own + each.others) / 2
    axes.scatter(means, each.own - each.others, s=12, alpha=0.5, clip_on=False, linewidths=0)
    for key, style in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
        axes.axhline(each.figures[key].value, color="tab:red", linestyle=style, linewidth=1)
    axes.set_title(f"{each.name}, n = {len(each.own)}", fontsize="medium", parse_math=False)
    axes.set(xlabel="Mean of the two, sTIL%", ylabel="Less the others' mean")
