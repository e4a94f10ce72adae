import copy
import os
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from PIL import Image

from napari_weakstil import WHOLE_TISSUE, Exclusion, TumorBed, advice, open_slide, score_slide
from napari_weakstil.bed.editing import without_exclusion
from napari_weakstil.errors import BedError, ModelError, PixelSizeError, SlideError
from napari_weakstil.features import cache
from napari_weakstil.model import embedder
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.scoring import scorer
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.storage import cache_folder
from tests.slides import damage_stored_tile, write_aperio


def box_bed(*box):
    return TumorBed((shapely.box(*box),))


def test_a_reopened_slide_and_an_edited_bed_embed_only_new_tiles(painted_slide, model):
    first = score_slide(painted_slide, box_bed(0, 0, 1000, 1000), model=model)
    renamed = painted_slide.rename(painted_slide.with_name("renamed.tiff"))
    again = score_slide(renamed, first.bed, model=model)
    grown = score_slide(renamed, box_bed(0, 0, 1500, 1000), model=model)
    assert [each.embedded_tiles for each in (first, again, grown)] == [4, 0, 2]
    assert again.stil_percent == first.stil_percent


def test_the_cache_tells_pixel_sizes_and_preprocessing_apart(painted_slide, model):
    other = replace(model.encoder, spec=replace(model.encoder.spec, mean=(0.5, 0.5, 0.5)))
    bed = box_bed(0, 0, 100, 100)
    runs = [
        {"model": model},
        {"model": model, "mpp": 0.4},
        {"model": replace(model, encoder=other)},
    ]
    assert [score_slide(painted_slide, bed, **run).embedded_tiles for run in runs] == [1, 1, 1]


def test_a_cancelled_run_resumes(painted_slide, model, monkeypatch):
    monkeypatch.setitem(embedder._BATCH_SIZES, "cpu", 2)
    model = replace(model, encoder=replace(model.encoder))

    def cancel():
        raise KeyboardInterrupt

    bed = box_bed(0, 0, 1536, 1024)
    with pytest.raises(KeyboardInterrupt):
        Scorer(open_slide(painted_slide), model, "cpu").score(bed, checkpoint=cancel)
    assert 0 < score_slide(painted_slide, bed, model=model, device="cpu").embedded_tiles < 6


def test_progress_has_an_estimate_but_no_score(painted_picture, model, tmp_path, monkeypatch):
    monkeypatch.setattr(scorer, "_REPORT_EVERY_S", 0)
    slide = write_aperio(tmp_path / "a.svs", painted_picture, 0.5, size=(3584, 3072))
    seen = []
    final = score_slide(slide, WHOLE_TISSUE, model=model, device="cpu", on_progress=seen.append)
    assert seen[0].estimate is None
    assert seen[-1].seconds_left > 0
    assert seen[-1].estimate.low_percent < final.stil_percent < seen[-1].estimate.high_percent
    assert not hasattr(seen[-1], "stil_percent")


@pytest.mark.parametrize("damage", ["flip", "truncate", "delete", "metadata"])
def test_a_damaged_cache_entry_is_computed_again(painted_slide, model, damage):
    expected = score_slide(painted_slide, WHOLE_TISSUE, model=model).stil_percent
    (chunk,) = cache_folder().rglob("zarr.json" if damage == "metadata" else "c/0/0")
    content = chunk.read_bytes()
    chunk.write_bytes(content[:99] + bytes(8) + content[107:] if damage == "flip" else content[:50])
    if damage == "delete":
        chunk.unlink()
    again = score_slide(painted_slide, WHOLE_TISSUE, model=model)
    assert (again.embedded_tiles, again.stil_percent) == (6, expected)


def test_many_edits_are_merged_into_one_segment(painted_slide, model, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_SEGMENTS", 2)
    for right in (500, 1000, 1500):
        score_slide(painted_slide, box_bed(0, 0, right, 1000), model=model)
    assert score_slide(painted_slide, WHOLE_TISSUE, model=model).embedded_tiles == 0
    assert len(list(cache_folder().rglob("*.zarr"))) == 1


def test_an_unwritable_cache_names_the_remedy(painted_slide, model, monkeypatch):
    monkeypatch.setenv("WEAKSTIL_CACHE", str(painted_slide))
    assert score_slide(painted_slide, WHOLE_TISSUE, model=model).tiles == 6
    assert "WEAKSTIL_CACHE" in advice.given[-1]


def test_a_slide_replaced_during_a_run_gives_no_score_and_no_cache(painted_slide, model):
    with pytest.raises(SlideError, match="has changed"):
        score_slide(
            painted_slide,
            WHOLE_TISSUE,
            model=model,
            on_progress=lambda _: os.utime(painted_slide, (0, 0)),
        )
    assert not list(cache_folder().rglob("*.zarr"))


def test_a_damaged_tile_is_left_out_and_reported(painted_picture, model, tmp_path):
    path = write_aperio(tmp_path / "a.svs", painted_picture, 0.5)
    damage_stored_tile(path, level=0, index=0)
    score = score_slide(path, WHOLE_TISSUE, model=model)
    assert (score.tiles, score.unreadable_tiles) == (5, 1)
    assert "damaged" in score.notes()[-1]


@pytest.mark.parametrize(
    ("bed", "cause"),
    [
        (TumorBed(), "no tumor bed"),
        (box_bed(9000, 0, 9900, 900), "lies outside"),
        (box_bed(1200, 2000, 50_000, 50_000), "most of the bed"),
        (box_bed(0, 0, 400, 400), "covers no tissue"),
        (
            TumorBed((shapely.box(5, 5, 9, 9),), (Exclusion(shapely.box(0, 0, 20, 20)),)),
            "exclusions",
        ),
    ],
)
def test_no_bed_no_score(tissue_slide, model, bed, cause):
    with pytest.raises(BedError, match=cause):
        score_slide(tissue_slide, bed, model=model)


def test_glass_in_the_bed_changes_nothing(tissue_slide, model):
    beds = box_bed(512, 512, 2560, 2048), box_bed(-99, -99, 9999, 9999), WHOLE_TISSUE
    tight, loose, whole = (score_slide(tissue_slide, bed, model=model) for bed in beds)
    assert tight.tiles == loose.tiles == whole.tiles == 12
    assert tight.stil_percent == loose.stil_percent == whole.stil_percent
    assert "outside the slide" in loose.notes()[-1]
    assert loose.bed_area_mm2 == pytest.approx(3072 * 2560 / 4e6)


def test_whole_tissue_finds_pale_tissue_and_small_fragments(patches, model, tmp_path):
    picture = np.full((2560, 3584, 3), 243, np.uint8)
    picture[30:480, 30:480] = max(patches, key=lambda patch: patch.pixels.mean()).pixels[:450, :450]
    picture[2200:2350, 3200:3350] = patches[0].pixels[:150, :150]
    score = score_slide(write_slide(tmp_path / "a.tiff", picture, 0.5), WHOLE_TISSUE, model=model)
    assert score.tile_map.tiles.tolist() == [0, 34]
    assert score.embedded_tiles < 12


def test_fluorescence_and_gray_pixels_are_not_scored(data, painted_picture, model, tmp_path):
    Image.fromarray(painted_picture).convert("L").convert("RGB").save(tmp_path / "gray.png")
    with pytest.raises(SlideError, match="fluorescence"):
        score_slide(next(data.rglob("*.ndpi")), WHOLE_TISSUE, mpp=0.23, model=model)
    assert (
        "not H&E" in score_slide(tmp_path / "gray.png", WHOLE_TISSUE, mpp=0.5, model=model).reason
    )


def test_overriding_a_believable_pixel_size_is_noted(painted_slide, model):
    notes = score_slide(painted_slide, WHOLE_TISSUE, mpp=1, model=model).notes()
    assert "the file says 0.5" in notes[-1]


def test_a_scan_coarser_than_the_training_is_refused(painted_slide, model):
    with pytest.raises(PixelSizeError, match=r"1\.5 or finer"):
        score_slide(painted_slide, WHOLE_TISSUE, mpp=2, model=model)


def test_a_head_that_gives_nan_gives_no_score(painted_slide, model):
    broken = replace(model, head=copy.deepcopy(model.head))
    torch.nn.init.constant_(broken.head.score.bias, float("nan"))
    with pytest.raises(ModelError, match="not numbers"):
        score_slide(painted_slide, WHOLE_TISSUE, model=broken)


@pytest.mark.parametrize("regions", [(), (shapely.Point(800, 500).buffer(620),)])
def test_an_exclusions_effect_is_that_of_scoring_without_it(painted_slide, model, regions):
    areas = [
        shapely.Point(x, y).buffer(r)
        for x, y, r in ((500, 500, 200), (700, 600, 150), (1200, 200, 90))
    ]
    areas += [shapely.box(512, 0, 1024, 512), shapely.box(5000, 0, 6000, 9)]
    bed = TumorBed(regions, tuple(map(Exclusion, areas)), whole_tissue=not regions)
    scorer = Scorer(open_slide(painted_slide), model)
    score = scorer.score(bed)
    for index, effect in enumerate(scorer.exclusion_effects(score)):
        without = scorer.score(without_exclusion(bed, index))
        assert effect.points == pytest.approx(score.stil_percent - without.stil_percent, abs=1e-3)
        assert effect.area_mm2 == pytest.approx(without.bed_area_mm2 - score.bed_area_mm2, abs=1e-6)
