"""Measure the bundled model and write its card."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model
from napari_weakstil.model.points import Nucleus
from napari_weakstil.model.spec import DEFAULT_MODEL, ModelCard
from napari_weakstil.recipe import calibrate, checks
from napari_weakstil.recipe.checks import Counted, Tested
from napari_weakstil.recipe.datasets import REGION_MPP, ExpertRegion
from napari_weakstil.recipe.examining import examine, percent_of
from napari_weakstil.recipe.fit_encoder import Recipe
from napari_weakstil.recipe.folds import Data, HoldOut
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.scoring.verdict import is_high, why_not_assessable
from napari_weakstil.training import metrics
from napari_weakstil.training.plots import plot_agreement

_SUMMARY = (
    "A small encoder that marks nuclei and stroma, with a stroma-gated TILMIL head. Validated on "
    "13 regions, not on whole slides. Not the paper's model."
)


def carded_model(
    encoder: Encoder,
    data: Data,
    regions: Sequence[ExpertRegion],
    fold_encoders: dict[HoldOut, Encoder],
    plot_path: Path,
) -> Model:
    examined = _examined(encoder, regions)
    model = calibrate.calibrate(encoder, examined)
    tested = [
        (fold, calibrate.calibrate(each, _examined(each, regions)))
        for fold, each in fold_encoders.items()
    ]
    experts = _expert_figures(encoder, examined)
    counts = [checks.counted(m, patch) for fold, m in tested for patch in fold.held_out.patches]
    _plot(experts["predicted"], experts["reference"], counts).savefig(plot_path)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"shown": format, "mean": np.mean}
    text = environment.get_template("card.md.jinja").render(
        recipe=Recipe(),
        fold_steps=tested[0][0].recipe.steps,
        spec=encoder.spec,
        calibrate=calibrate,
        intercept=model.head.get_parameter("score.bias").item(),
        labels=Counter(each.is_model_labelled for each in data.weak),
        experts=experts,
        fold_experts=[_expert_figures(m.encoder, _examined(m.encoder, regions)) for _, m in tested],
        nuclei=_nucleus_figures(tested, counts),
        mimics=list(checks.mimics(tested)),
        spoiled=checks.spoiled_shifts(tested),
        leaks=np.abs(list(checks.leaks(tested))),
        bed_shifts=checks.stability(tested),
        tile_shifts=checks.stability(tested, tiles=1),
        **_inspection_figures(tested),
    )
    error_points = round(experts["error"].value, 1)
    return replace(
        model, card=ModelCard(DEFAULT_MODEL, _SUMMARY, "BSD-3-Clause", text, error_points)
    )


def _examined(encoder: Encoder, regions: Sequence[ExpertRegion]) -> list[calibrate.Examined]:
    return [(region, examine(encoder, Image.open(region.path), REGION_MPP)) for region in regions]


def _expert_figures(encoder: Encoder, examined: Sequence[calibrate.Examined]) -> dict[str, Any]:
    """Each region is scored with the calibration of the other slides."""
    models = {r.slide: calibrate.calibrate(encoder, examined, r.slide) for r, _ in examined}
    rows = [(r, percent_of(models[r.slide], found), found.findings) for r, found in examined]
    scored = [(r, percent) for r, percent, _ in rows if r.is_evaluable and percent is not None]
    predicted, reference = np.array([(percent, r.stil_percent) for r, percent in scored]).T
    slides = [region.slide for region, _ in scored]
    called_high, should_be = is_high([predicted, reference], DEFAULT_CUTOFF_PERCENT)
    return {
        "rows": rows,
        "predicted": predicted,
        "reference": reference,
        "r": metrics.measure(metrics.pearson_r, predicted, reference, slides),
        "error": metrics.measure(metrics.mean_error, predicted, reference, slides),
        "wrong_side": int((called_high != should_be).sum()),
    }


def _nucleus_figures(tested: Tested, lymphocytes: list[Counted]) -> dict[str, dict[str, Any]]:
    unchosen = {patch.patient for fold, _ in tested[1:] for patch in fold.held_out.patches}
    groups = {
        "Lymphocytes, unseen sites": lymphocytes,
        "The same, in the second fold, which chose nothing": [
            each for each in lymphocytes if each.patient in unchosen
        ],
        "Lymphocytes, the authors' test patches, unseen patients": [
            checks.counted(model, patch) for fold, model in tested for patch in fold.published
        ],
        "Tumor cells, unseen sites": [
            checks.counted(model, patch, Nucleus.TUMOR)
            for fold, model in tested
            for patch in fold.held_out.patches
        ],
    }
    figures = {}
    for name, group in groups.items():
        marked, dotted, matched = np.array(
            [(c.marked, c.dotted, c.matched) for c in group], float
        ).T
        error = metrics.measure(metrics.mean_error, marked, dotted, [c.patient for c in group])
        f1 = 2 * matched.sum() / (marked + dotted).sum()
        figures[name] = {"n": len(group), "f1": f1, "error": error, "dotted": dotted.mean()}
    return figures


def _inspection_figures(tested: Tested) -> dict[str, Any]:
    he = checks.slide_findings(tested, other_stains=False)
    kept = {slide: found for slide, found in he.items() if not checks.is_other_stain(found)}
    tissue_mm2 = [found.tissue_mm2 for found in kept.values()]
    shares = {slide: found.left_out_share for slide, found in kept.items()}
    by_ratio = {r: checks.slide_findings(tested, False, r) for r in (0.25, 0.5, 2, 3)} | {1: he}
    return {
        "stains": {
            slide: why_not_assessable(found)
            for slide, found in checks.slide_findings(tested, other_stains=True).items()
        },
        "he_slides": len(he),
        "he_refused": sorted(he.keys() - kept.keys()),
        "he_left_out_share": np.average(list(shares.values()), weights=tissue_mm2),
        "he_worst": Counter(shares).most_common(3),
        "size_notes": {
            ratio: sum(found.size_ratio != 1 for found in by_ratio[ratio].values())
            for ratio in sorted(by_ratio)
        },
    }


def _plot(predicted: metrics.Values, experts: metrics.Values, counts: list[Counted]) -> Figure:
    figure = Figure(figsize=(9, 4.4), dpi=100, layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_agreement(left, predicted, experts)
    left.set(xlabel="Experts' mean sTIL%", ylabel="Model's sTIL%, slide left out of calibration")
    right.plot([0, 600], [0, 600], color="gray", linewidth=1)
    right.scatter([each.dotted for each in counts], [each.marked for each in counts], alpha=0.7)
    right.set_xscale("symlog", linthresh=10)
    right.set_yscale("symlog", linthresh=10)
    right.set(xlabel="Annotated lymphocytes in a patch", ylabel="Marked, site left out of training")
    right.set_title(f"n = {len(counts)} patches", fontsize="medium")
    return figure
