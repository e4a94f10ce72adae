"""The bundled model on real tissue. These patches trained it: this is stability, not accuracy."""

import itertools

import numpy as np
import pytest
import shapely
from PIL import Image

from napari_weakstil import WHOLE_TISSUE, Exclusion, TumorBed, open_slide, score_slide
from napari_weakstil.model.points import Nucleus
from napari_weakstil.recipe.datasets import REGION_MPP
from napari_weakstil.recipe.perturbations import PERTURBATIONS
from napari_weakstil.samples.real_tissue import mosaic
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.scoring.scorer import Scorer


@pytest.fixture
def score(model, tmp_path):
    numbers = itertools.count()

    def of(picture, bed=WHOLE_TISSUE, mpp=0.5):
        path = write_slide(tmp_path / f"{next(numbers)}.tiff", np.asarray(picture), mpp, quality=95)
        return score_slide(path, bed, model=model)

    return of


def tiled(patches, columns=4):
    return mosaic([patch.pixels for patch in patches], columns, glass_tiles=0)


def test_solid_tumor_dilutes_the_plain_mean_and_hardly_the_headline(score, inflamed, solid_tumor):
    alone, diluted = score(tiled(inflamed[:8])), score(tiled(inflamed[:8] + solid_tumor[:4]))
    plain_fall = alone.tile_mean_percent - diluted.tile_mean_percent
    assert plain_fall > 18
    assert abs(alone.stil_percent - diluted.stil_percent) < min(5, plain_fall / 4)
    assert any("dilute" in note for note in diluted.notes())


def test_solid_tumor_alone_has_too_little_stroma(score, solid_tumor):
    result = score(tiled(solid_tumor[:1], columns=1))
    assert (result.stil_percent, result.category()) == (None, "not assessable")
    assert "Too little stroma" in result.notes()[0]


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_the_same_tissue_scores_the_same(score, inflamed, patches, name):
    picture = Image.fromarray(tiled(inflamed[::2] + patches[::18]))
    changed, mpp = PERTURBATIONS[name](picture, 0.5)
    limit = 5 if "eosin" in name else 3 if "glass" in name else 2
    assert score(changed, mpp=mpp).stil_percent == pytest.approx(
        score(picture).stil_percent, abs=limit
    )


@pytest.mark.parametrize("name", ["Image_011", "Image_033"])
def test_another_hospitals_small_dark_tumor_cells_are_not_inflamed_stroma(data, model, name):
    """The experts gave 4% and 0 to 1%."""
    path = data / f"htt/images/{name}.jpg"
    assert score_slide(path, WHOLE_TISSUE, mpp=REGION_MPP, model=model).category() == "low"


def test_tiles_that_are_half_glass_are_counted_as_edge_tiles(score, inflamed):
    cut, _ = PERTURBATIONS["Cut so that every tile is half glass"](
        Image.fromarray(tiled(inflamed[:4])), 0.5
    )
    result = score(cut)
    assert (result.tiles, result.edge_tiles, result.without_edge_tiles_percent) == (8, 8, None)


def test_an_excluded_aggregate_on_part_of_a_tile_does_not_count(score, inflamed, patches, model):
    quiet = tiled(
        [p for p in patches if 200 < p.density_per_mm2(Nucleus.LYMPHOCYTE) < 600][:4], columns=2
    )
    y, x = np.indices(quiet.shape[:2])
    disk = np.hypot(x - 290, y - 270) < 170
    with_aggregate = np.where(disk[..., None], np.tile(tiled(inflamed[:1], 1), (2, 2, 1)), quiet)
    bed = TumorBed(
        (shapely.box(0, 0, 1024, 1024),), (Exclusion(shapely.Point(290, 270).buffer(175)),)
    )
    excluded = score(with_aggregate, bed)
    assert excluded.stil_percent == pytest.approx(score(quiet, bed).stil_percent, abs=2)
    (effect,) = Scorer(open_slide(excluded.slide.path), model).exclusion_effects(excluded)
    assert effect.points < -5
    assert effect.area_mm2 == pytest.approx(np.pi * 0.0875**2, rel=0.01)


def test_an_exclusion_takes_only_its_own_area_from_the_tissue(score, solid_tumor):
    picture, frame = tiled(solid_tumor[:1], columns=1), (shapely.box(0, 0, 512, 512),)
    exclusion = Exclusion(shapely.box(100, 100, 300, 300))
    whole, cut = (score(picture, TumorBed(frame, each)) for each in ((), (exclusion,)))
    assert whole.tissue_area_mm2 - cut.tissue_area_mm2 == pytest.approx(0.1**2, rel=0.05)


def test_detectil_is_equation_1_of_the_counted_lymphocytes(score, inflamed):
    dotted = (
        np.mean([patch.density_per_mm2(Nucleus.LYMPHOCYTE) for patch in inflamed[:4]]) * 50.2 / 1e4
    )
    assert score(tiled(inflamed[:4])).detectil_percent == pytest.approx(dotted, rel=0.25)
