"""Write a score as JSON with provenance, a tile table and a heatmap."""

import csv
import json
import os
from dataclasses import asdict
from pathlib import Path

from napari_weakstil.bed.formats.qupath import write_bed, write_features
from napari_weakstil.errors import ModelError
from napari_weakstil.model.file import Model
from napari_weakstil.results.fields import result_fields
from napari_weakstil.results.nuclei_files import write_nuclei
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.storage import write_bytes, write_text, writing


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
    from napari_weakstil.results.figure import heatmap_png
    from napari_weakstil.results.report import write_report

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
