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
_SAMPLES_VERSION = 3
_SYNTHETIC = "Synthetic, not real tissue."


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
        f"{_SYNTHETIC} Lymphocytes rise from {scenes.SPARSE_PER_MM2:,.0f} per mm² "
        f"of stroma on the left to {scenes.DENSE_PER_MM2:,.0f} on the right."
    )
    return Sample(slide, _oval_bed(slide, 0.84), caption)


def _dilution() -> Sample:
    slide = _slide("synthetic-dilution", lambda: paint(scenes.solid_tumor(), seed=0))
    lesson = Lesson(
        "sTIL% is a share of the stroma alone. The paper averages all tiles, so solid tumor "
        "dilutes it. The remedy weighs each square by its stroma.",
        true_percent(load_model(), scenes.INFLAMED_PER_MM2),
    )
    caption = f"{_SYNTHETIC} All stroma has {scenes.INFLAMED_PER_MM2:,.0f} lymphocytes per mm²."
    return Sample(slide, _oval_bed(slide, 0.88), caption, lesson)


def _edge_tiles() -> Sample:
    slide = _slide("synthetic-edge-tiles", lambda: paint(scenes.needle_cores(), seed=0))
    bundled = load_model()
    paper = _folder() / f"teaching-tilmil-{bundled.sha256[:12]}.safetensors"
    if not paper.exists():
        save_model(fit_teaching_model(bundled), paper)
    lesson = Lesson(
        "Like the paper's, this head was fitted only on tiles full of tissue, so it guesses "
        "at glass: high with this seed, low with others. Zoom in: its hot tiles hold no "
        "lymphocytes. The remedy counts nuclei.",
        0,
        paper,
    )
    return Sample(slide, _oval_bed(slide, 0.98), f"{_SYNTHETIC} It has no lymphocytes.", lesson)


def _real_tissue() -> Sample:
    slide = _slide("brca-m2c-mosaic", lambda: mosaic(fetch_patches(), columns=4))
    caption = (
        "A mosaic of TCGA breast patches from BRCA-M2C (Abousamra et al., 2021). "
        "The bundled model was trained on them, so this is no test of it."
    )
    return Sample(slide, _oval_bed(slide, 0.7), caption)


def _folder() -> Path:
    return cache_folder() / f"samples-{_SAMPLES_VERSION}"


def _slide(name: str, make_pixels: Callable[[], Pixels]) -> Slide:
    path = _folder() / f"{name}.tiff"
    return open_slide(path if path.exists() else write_slide(path, make_pixels(), PAINT_MPP))


def _oval_bed(slide: Slide, share: float) -> TumorBed:
    half_width, half_height = (side / 2 for side in slide.size_px)
    circle = shapely.Point(half_width, half_height).buffer(share, quad_segs=4)
    return TumorBed((scale(circle, half_width, half_height),))
