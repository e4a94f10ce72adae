"""The samples of `weakstil demo` and of napari's sample menu. Each is made once and cached."""

from collections.abc import Callable
from pathlib import Path

import shapely
from shapely.affinity import scale

from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.model.file import load_model, save_model
from napari_weakstil.samples import scenes
from napari_weakstil.samples.painter import PAINT_MPP, paint
from napari_weakstil.samples.real_tissue import fetch_patches, mosaic
from napari_weakstil.samples.sample import Lesson, Sample
from napari_weakstil.samples.teaching_model import fit_teaching_model, true_percent
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.slide.base import Pixels, Slide
from napari_weakstil.slide.opening import open_slide
from napari_weakstil.storage import cache_folder

# Raise it when a sample's pixels change.
_SAMPLES_VERSION = 2


def load_sample(name: str) -> Sample:
    return {
        "synthetic": _synthetic,
        "dilution": _dilution,
        "edge-tiles": _edge_tiles,
        "real-tissue": _real_tissue,
    }[name]()


def _synthetic() -> Sample:
    slide = _slide("synthetic-tumor", lambda: paint(scenes.graded_tumor(), seed=0))
    caption = (
        f"Synthetic, not real tissue. Lymphocytes rise from {scenes.SPARSE_PER_MM2:,.0f} per mm² "
        f"of stroma on the left to {scenes.DENSE_PER_MM2:,.0f} on the right."
    )
    return Sample(slide, _oval_bed(slide, 0.84), caption)


def _dilution() -> Sample:
    slide = _slide("synthetic-dilution", lambda: paint(scenes.solid_tumor(), seed=0))
    lesson = Lesson(
        "Dilution",
        "sTIL% is a share of the stroma alone. The paper averages all tiles, so solid tumor, "
        "which scores near zero, drags the mean down. The remedy weighs each square by its stroma.",
        true_percent(load_model(), scenes.INFLAMED_PER_MM2),
    )
    return Sample(slide, _oval_bed(slide, 0.88), _uniform_caption(scenes.INFLAMED_PER_MM2), lesson)


def _edge_tiles() -> Sample:
    slide = _slide("synthetic-edge-tiles", lambda: paint(scenes.needle_cores(), seed=0))
    bundled = load_model()
    paper, remedy = (
        _folder() / f"teaching-{name}-{bundled.sha256[:12]}.safetensors"
        for name in ("tilmil", "tilmil-with-glass")
    )
    for path in (paper, remedy):
        if not path.exists():
            save_model(fit_teaching_model(bundled, with_glass=path == remedy), path)
    lesson = Lesson(
        "Edge tiles",
        "Like the paper's, this plain TILMIL head was fitted only on tiles full of tissue. It has "
        "to guess at a tile that is part glass, and the guess counts as a whole tile. The remedy "
        "is the same head fitted on edge tiles too, with glass given no weight.",
        true_percent(bundled, scenes.QUIET_PER_MM2),
        paper,
        remedy,
    )
    return Sample(slide, _oval_bed(slide, 0.98), _uniform_caption(scenes.QUIET_PER_MM2), lesson)


def _real_tissue() -> Sample:
    slide = _slide("brca-m2c-mosaic", lambda: mosaic(fetch_patches(), columns=4))
    caption = (
        "A mosaic of TCGA breast patches from BRCA-M2C (Abousamra et al., 2021). "
        "The bundled model was trained on them, so this is no test of it."
    )
    return Sample(slide, _oval_bed(slide, 0.7), caption)


def _uniform_caption(per_mm2: float) -> str:
    return f"Synthetic, not real tissue. All stroma has {per_mm2:,.0f} lymphocytes per mm²."


def _folder() -> Path:
    return cache_folder() / f"samples-{_SAMPLES_VERSION}"


def _slide(name: str, make_pixels: Callable[[], Pixels]) -> Slide:
    path = _folder() / f"{name}.tiff"
    return open_slide(path if path.exists() else write_slide(path, make_pixels(), PAINT_MPP))


def _oval_bed(slide: Slide, share: float) -> TumorBed:
    half_width, half_height = (side / 2 for side in slide.size_px)
    circle = shapely.Point(half_width, half_height).buffer(share, quad_segs=4)
    return TumorBed((scale(circle, half_width, half_height),))
