"""Write a score as JSON with provenance, a tile table and a heatmap."""

import csv
import json
import os
from dataclasses import asdict
from pathlib import Path

from napari_weakstil.bed.formats.qupath import write_bed, write_features
from napari_weakstil.errors import ModelError
from napari_weakstil.model.file import Model
from napari_weakstil.results.fields import bed_figures, result_fields
from napari_weakstil.results.nuclei_files import write_nuclei
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.storage import write_bytes, write_text, writing_together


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
    from napari_weakstil.results.examples import example_tiles
    from napari_weakstil.results.figure import heatmap_png
    from napari_weakstil.results.report import write_report

    examples = example_tiles(score, count=4, side_px=384, with_marks=True)
    numbered = list(dict.fromkeys(each.tile for row in examples.values() for each in row))
    fields, picture = result_fields(score, cutoff_percent), heatmap_png(score, numbered)
    effects = []
    if score.bed.exclusions:
        effects = Scorer(score.slide, score.model, score.device).exclusion_effects(score)
    name = _free_stem(score, Path(folder), has_namesake)
    scored, *listed = (
        Path(folder, name + ending)
        for ending in (".scored.geojson", ".nuclei.csv", ".nuclei.geojson")
    )
    columns, bed = tile_columns(score), score.bed
    with writing_together(Path(folder), outdated=[scored, *listed]) as new:
        with (new / f"{name}.tiles.csv").open("w", newline="") as table:
            csv.writer(table).writerows([columns, *zip(*columns.values(), strict=True)])
        write_tiles_geojson(score, new / f"{name}.tiles.geojson")
        write_bytes(new / f"{name}.heatmap.png", picture)
        if bed.exclusions or bed.corrections or not bed.whole_tissue:
            write_scored_bed(score, new / scored.name)
        if score.marks and (nuclei or any(path.exists() for path in listed)):
            write_nuclei(score.marks, new / listed[0].name, new / listed[1].name, score.slide)
        write_report(
            new / f"{name}.report.html",
            score,
            fields,
            picture,
            examples,
            numbered,
            effects,
            reader or {},
        )
        fields["exclusions"] = [asdict(effect) for effect in effects]
        write_text(new / f"{name}.score.json", json.dumps(fields, indent=2))
    return Path(folder, f"{name}.report.html")


def write_scored_bed(score: SlideScore, path: Path) -> None:
    write_bed(score.bed, path, score.slide, origin=score.sources.origin, figures=bed_figures(score))


def require_marks(model: Model) -> None:
    if model.encoder.spec.kind != "nuclei":
        raise ModelError(
            f"The model {model.card.name} marks no nuclei. Use the bundled model, or one trained "
            "on its encoder."
        )


def _free_stem(score: SlideScore, folder: Path, has_namesake: bool) -> str:
    """A slide may replace its own results, but not those of another slide with its name."""
    slide, stem = score.slide, score.slide.path.stem
    summary = folder / f"{stem}.score.json"
    earlier = summary.read_text("utf-8", "replace") if summary.is_file() else slide.fingerprint
    is_own = slide.fingerprint in earlier or slide.version_1_fingerprint in earlier
    return stem if is_own and not has_namesake else f"{stem}-{slide.fingerprint[:8]}"
