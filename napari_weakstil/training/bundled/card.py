"""Measure the bundled model and write its card."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from napari_weakstil.model.embedder import Embedder
from napari_weakstil.model.heads import Head
from napari_weakstil.model.spec import DEFAULT_MODEL, ModelCard
from napari_weakstil.training import metrics
from napari_weakstil.training.bundled import calibrate, datasets, targets
from napari_weakstil.training.bundled.cross_validation import stroma_percent
from napari_weakstil.training.bundled.datasets import DottedPatch, ExpertRegion
from napari_weakstil.training.bundled.fit_encoder import Recipe
from napari_weakstil.training.bundled.perturbations import PERTURBATIONS
from napari_weakstil.training.bundled.pictures import embed_picture
from napari_weakstil.training.plots import plot_agreement

_SUMMARY = (
    "A small cell-counting encoder with a stroma-gated TILMIL head. Validated on 13 regions, "
    "not on whole slides. Not the paper's model."
)

_Picture = tuple[Image.Image, float, str]
"""With its µm/px and its patient or slide."""


def calibrated_card(
    embedder: Embedder,
    patches: Sequence[DottedPatch],
    regions: Sequence[ExpertRegion],
    held_out: pd.DataFrame,
    plot_path: Path,
) -> tuple[Head, ModelCard]:
    """`held_out` has the rows of `cross_validation.HeldOutPrediction`."""
    pictures = [(Image.open(each.path), datasets.REGION_MPP, each.slide) for each in regions]
    embeddings = [embed_picture(embedder, picture, mpp) for picture, mpp, _ in pictures]
    head = calibrate.calibrate(regions, embeddings)
    predicted = calibrate.leave_one_slide_out(regions, embeddings)
    experts, slides = np.array([r.stil_percent for r in regions]), [r.slide for r in regions]
    error = metrics.measure(metrics.mean_error, predicted, experts, slides)
    stroma = [stroma_percent(each) for each in embeddings], [r.stroma_percent for r in regions]
    counts = _with_annotations(held_out, patches)
    _plot(predicted, experts, counts[counts["scheme"] == "site"]).savefig(plot_path)

    patch_pictures = [(Image.fromarray(p.pixels), datasets.PATCH_MPP, p.patient) for p in patches]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["shown"] = format
    text = environment.get_template("card.md.jinja").render(
        recipe=Recipe(),
        calibrate=calibrate,
        intercept=head.get_parameter("score.bias").item(),
        regions=len(regions),
        slides=len(set(slides)),
        r=metrics.measure(metrics.pearson_r, predicted, experts, slides),
        error=error,
        auc=metrics.measure(metrics.auc_above_20, predicted, experts, slides),
        stroma_r=metrics.measure(metrics.pearson_r, *stroma, slides),
        worst=sorted(zip(regions, predicted, strict=True), key=_miss)[:3],
        schemes={name: _count_figures(rows) for name, rows in counts.groupby("scheme")},
        patch_shifts=_shifts(embedder, head, patch_pictures),
        region_shifts=_shifts(embedder, head, pictures),
    )
    card = ModelCard(DEFAULT_MODEL, _SUMMARY, "BSD-3-Clause", text, round(error.value, 1))
    return head, replace(card, encoder_patients=tuple(sorted({p.patient for p in patches})))


def _miss(pair: tuple[ExpertRegion, float]) -> float:
    return -abs(pair[1] - pair[0].stil_percent)


def _with_annotations(held_out: pd.DataFrame, patches: Sequence[DottedPatch]) -> pd.DataFrame:
    rows = []
    for patch in patches:
        maps = targets.target_maps(patch)
        tumor, stroma = maps[targets.TUMOR].sum(), maps[targets.STROMA].sum()
        density = patch.density_per_mm2(datasets.LYMPHOCYTE)
        rows.append((patch.name, patch.patient, density, 100 * stroma / (tumor + stroma)))
    columns = ["patch", "patient", "dotted_per_mm2", "dotted_stroma_percent"]
    return held_out.merge(pd.DataFrame(rows, columns=columns))


def _count_figures(rows: pd.DataFrame) -> dict[str, Any]:
    patients = rows["patient"].tolist()
    densities = rows["lymphocytes_per_mm2"], rows["dotted_per_mm2"]
    shares = rows["stroma_percent"], rows["dotted_stroma_percent"]
    return {
        "n": len(rows),
        "rho": metrics.measure(metrics.spearman_rho, *densities, patients),
        "r": metrics.measure(metrics.pearson_r, *densities, patients),
        "stroma_r": metrics.measure(metrics.pearson_r, *shares, patients),
    }


def _shifts(
    embedder: Embedder, head: Head, pictures: Sequence[_Picture]
) -> dict[str, tuple[metrics.Measured, float]]:
    """For each perturbation, the mean and the largest change of a picture's score."""

    def percent(picture: Image.Image, mpp: float) -> float:
        return calibrate.whole_picture_percent(head, embed_picture(embedder, picture, mpp))

    before = np.array([percent(picture, mpp) for picture, mpp, _ in pictures])
    groups = [group for _, _, group in pictures]
    shifts = {}
    for name, perturb in PERTURBATIONS.items():
        after = np.array([percent(*perturb(picture, mpp)) for picture, mpp, _ in pictures])
        mean = metrics.measure(metrics.mean_error, after, before, groups)
        shifts[name] = mean, float(np.abs(after - before).max())
    return shifts


def _plot(predicted: metrics.Values, experts: metrics.Values, counts: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 4.4), dpi=100, layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_agreement(left, predicted, experts)
    left.set(xlabel="Experts' mean sTIL%", ylabel="Model's sTIL%, slide left out of calibration")
    right.plot([0, 1e4], [0, 1e4], color="gray", linewidth=1)
    right.scatter(counts["dotted_per_mm2"], counts["lymphocytes_per_mm2"], alpha=0.7)
    right.set_xscale("symlog", linthresh=30)
    right.set_yscale("symlog", linthresh=30)
    right.set(xlabel="Annotated lymphocytes per mm²", ylabel="Predicted, site left out of training")
    right.set_title(f"n = {len(counts)} patches", fontsize="medium")
    return figure
