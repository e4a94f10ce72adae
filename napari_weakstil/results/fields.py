"""A slide's score as fields, for JSON, the report and every table."""

from collections import defaultdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import shapely

from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.verdict import has_too_little_stroma
from napari_weakstil.storage import APP_NAME

RESULT_FORMAT_VERSION = 2

SCORE_COLUMNS = (
    "stil_percent", "category", "cutoff_percent", "tile_mean_percent",
    "without_edge_tiles_percent", "detectil_percent", "stroma_percent", "bed_area_mm2",
    "tiles", "edge_tiles", "unreadable_tiles", "mpp", "mpp_source", "model", "notes",
    "verdict", "reason", "unassessable_percent", "lymphocytes_per_mm2", "bed_source",
    "corrected", "uncorrected_percent",
)  # fmt: skip
"""The fields that are the same on any run, which every table has. New ones go last."""


def result_fields(
    score: SlideScore, cutoff_percent: float = DEFAULT_CUTOFF_PERCENT
) -> dict[str, Any]:
    grid, verdict = score.tile_map.grid, score.verdict(cutoff_percent)
    left_out_mm2 = score.findings.left_out.areas_mm2
    return {
        "format_version": RESULT_FORMAT_VERSION,
        "slide": str(score.slide.path),
        "stil_percent": score.stil_percent,
        "category": verdict.category,
        "verdict": verdict.words,
        "reason": verdict.reason,
        "cutoff_percent": cutoff_percent,
        "near_cutoff": verdict.is_borderline,
        "too_little_stroma": has_too_little_stroma(score.findings),
        "notes": score.notes(cutoff_percent),
        "corrected": bool(score.uncorrected),
        "uncorrected_percent": score.models_own.stil_percent,
        "corrections": correction_fields(score),
        "tile_mean_percent": score.tile_mean_percent,
        "without_edge_tiles_percent": score.without_edge_tiles_percent,
        "detectil_percent": score.detectil_percent,
        "stroma_percent": score.stroma_percent,
        "lymphocytes_per_mm2": score.lymphocytes_per_mm2,
        "unassessable_percent": score.unassessable_percent,
        "unassessable_mm2": {flaw.words: mm2 for flaw, mm2 in left_out_mm2.items()},
        "tiles": score.tiles,
        "edge_tiles": score.edge_tiles,
        "unreadable_tiles": score.unreadable_tiles,
        "embedded_tiles": score.embedded_tiles,
        "tile_size_px": grid.tile_px,
        "whole_tissue": score.bed.whole_tissue,
        "bed_source": score.sources.bed,
        "classes": {role: list(names) for role, names in vars(score.sources.classes).items()},
        "bed_area_mm2": score.bed_area_mm2,
        "tissue_area_mm2": score.tissue_area_mm2,
        "mpp": grid.mpp,
        "pixel_aspect": grid.aspect,
        "mpp_source": score.slide.known_pixel_size.source,
        "model": score.model.card.name,
        "provenance": {
            "model_sha256": score.model.sha256,
            "encoder": score.model.encoder.spec.name,
            "slide_fingerprint": score.slide.fingerprint,
            "bed_sha256": score.bed.sha256,
            "pixel_size_from": score.sources.pixel_size,
            "device": score.device,
            "device_name": score.device_name,
            "software": {name: version(name) for name in (APP_NAME, "torch", "openslide-python")},
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "notice": "For research only; not for diagnosis.",
        },
    }


def correction_fields(score: SlideScore) -> list[dict[str, Any]]:
    """Strokes that say the same are one entry."""
    alike = defaultdict(list)
    for each in score.bed.corrections:
        alike[each.claim, each.stil_percent, each.is_found].append(each.area)
    bed = score.bed.on_slide(*score.slide.size_px) if alike else None
    return [
        {
            "claim": str(claim),
            "stil_percent": percent,
            "found": is_found,
            "area_mm2": score.tile_map.grid.area_mm2((shapely.union_all(areas) & bed).area),
        }
        for (claim, percent, is_found), areas in alike.items()
    ]


def bed_figures(score: SlideScore) -> dict[str, float | str]:
    """What a bed's GeoJSON carries."""
    figures: dict[str, float | str | None] = {
        "stil_percent": score.stil_percent,
        "bed_area_mm2": score.bed_area_mm2,
        "uncorrected_percent": score.uncorrected.stil_percent if score.uncorrected else None,
        "reason": score.reason,
        "model": score.model.card.name,
    }
    return {name: value for name, value in figures.items() if value is not None}
