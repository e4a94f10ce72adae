"""Write a score as JSON with provenance, a tile table and a heatmap."""

import csv
import json
import os
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from napari_weakstil.bed.formats.qupath import write_bed, write_features
from napari_weakstil.errors import ModelError
from napari_weakstil.model.file import Model
from napari_weakstil.scoring.nuclei_files import write_nuclei
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.scoring.verdict import DEFAULT_CUTOFF_PERCENT, has_too_little_stroma
from napari_weakstil.storage import APP_NAME, write_bytes, write_text, writing

RESULT_FORMAT_VERSION = 2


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
            "device": score.device,
            "software": {name: version(name) for name in (APP_NAME, "torch", "openslide-python")},
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "notice": "For research only; not for diagnosis.",
        },
    }


def tile_columns(score: SlideScore) -> dict[str, list[float]]:
    """The headline is the mean of `stil_percent` weighted by `weight`."""
    tile_map = score.tile_map
    x_px, y_px = tile_map.grid.corners_px(tile_map.tiles).T
    return {
        "x_px": x_px.tolist(),
        "y_px": y_px.tolist(),
        "size_px": [tile_map.grid.tile_px] * len(tile_map),
        "height_px": [tile_map.grid.tile_height_px] * len(tile_map),
        "stil_percent": tile_map.tile_percent.tolist(),
        "weight": tile_map.tile_weight.tolist(),
        "tissue_in_bed_share": tile_map.tile_tissue.tolist(),
        "glass_share": tile_map.glass_share.tolist(),
        "is_edge": tile_map.is_edge.astype(int).tolist(),
    }


def write_tiles_geojson(score: SlideScore, path: Path) -> None:
    """QuPath tiles, whose measurements its measurement maps can color."""
    columns = {name: values for name, values in tile_columns(score).items() if "_px" not in name}
    properties = (
        {"objectType": "tile", "measurements": dict(zip(columns, row, strict=True))}
        for row in zip(*columns.values(), strict=True)
    )
    boxes = score.tile_map.grid.boxes(score.tile_map.tiles)
    write_features(boxes, properties, path, score.slide)


def write_results(
    score: SlideScore,
    folder: str | os.PathLike[str],
    cutoff_percent: float = DEFAULT_CUTOFF_PERCENT,
    reader: dict[str, str] | None = None,
    has_namesake: bool = False,
    *,
    nuclei: bool = False,
) -> Path:
    """Write a slide's result files into `folder`, and return the path of the report.

    `reader` holds a reader's findings for the report, by label. `has_namesake` says that another
    slide of this name may be written at the same time. With `nuclei`, those are listed too.
    """
    if nuclei:
        require_marks(score.model)
    # Plotting takes a while to import, and most runs write no picture.
    from napari_weakstil.scoring.figure import heatmap_png
    from napari_weakstil.scoring.report import write_report

    fields, picture = result_fields(score, cutoff_percent), heatmap_png(score)
    effects = []
    if score.bed.exclusions:
        effects = Scorer(score.slide, score.model, score.device).exclusion_effects(score)
    stem = _free_stem(score, Path(folder), has_namesake)
    columns = tile_columns(score)
    with writing(Path(f"{stem}.tiles.csv")) as path, path.open("w", newline="") as table:
        csv.writer(table).writerows([columns, *zip(*columns.values(), strict=True)])
    write_tiles_geojson(score, Path(f"{stem}.tiles.geojson"))
    write_bytes(Path(f"{stem}.heatmap.png"), picture)
    if not score.bed.whole_tissue:
        write_bed(score.bed, f"{stem}.scored.geojson", score.slide)
    listed = Path(f"{stem}.nuclei.csv"), Path(f"{stem}.nuclei.geojson")
    # Those of an earlier run must not stay beside this score.
    if score.marks and (nuclei or any(path.exists() for path in listed)):
        write_nuclei(score.marks, *listed, score.slide)
    else:
        for path in listed:
            path.unlink(missing_ok=True)
    report = Path(f"{stem}.report.html")
    write_report(report, score, fields, picture, effects, reader or {})
    fields["exclusions"] = [asdict(effect) for effect in effects]
    write_text(Path(f"{stem}.score.json"), json.dumps(fields, indent=2))
    return report


def require_marks(model: Model) -> None:
    if model.encoder.spec.kind != "nuclei":
        raise ModelError(
            f"The model {model.card.name} marks no nuclei. Use the bundled model, or one trained "
            "on its encoder."
        )


def _free_stem(score: SlideScore, folder: Path, has_namesake: bool) -> Path:
    """A slide may replace its own results, but not those of another slide with its name."""
    stem, fingerprint = folder / score.slide.path.stem, score.slide.fingerprint
    summary = Path(f"{stem}.score.json")
    if has_namesake or (summary.is_file() and fingerprint.encode() not in summary.read_bytes()):
        return Path(f"{stem}-{fingerprint[:8]}")
    return stem
