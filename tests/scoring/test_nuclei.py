"""Marks: where they come from, how a bed cuts them, and the files that list them."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_weakstil import WHOLE_TISSUE, Exclusion, TumorBed, score_slide, write_results
from napari_weakstil.bed.coverage import covered_parts_at, covered_share, covered_share_at
from napari_weakstil.bed.geometry import repaired
from napari_weakstil.features.grid import TileGrid
from napari_weakstil.features.selection import touched_tiles
from napari_weakstil.model import marking, points
from napari_weakstil.model.points import Ground, Nucleus
from napari_weakstil.model.rules import MarkRule
from napari_weakstil.model.spec import EncoderSpec
from napari_weakstil.model.square_features import Tally
from napari_weakstil.samples.real_tissue import mosaic
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.scoring.square_table import SquareTable
from tests.cli.running import lines, weakstil
from tests.releases.test_0_1_0 import RELEASE
from tests.scoring.embeddings import marked_embedding

GRID = TileGrid(1024, 1024, 0.5)
SPEC = EncoderSpec("", "nuclei", "a", (1,), 256, 1.5)
SEEDS = st.integers(0, 2**32 - 1)


def random_area(random):
    """With holes and crossings."""
    ring = shapely.Polygon(random.uniform(0, 1024, (random.integers(3, 9), 2)))
    return repaired(repaired(ring) - shapely.Point(random.uniform(0, 1024, 2)).buffer(90))


def measured(found_points, area):
    table = SquareTable(SPEC, GRID, lambda features: features)
    table.add(np.arange(4), marked_embedding(found_points))
    return table.in_bed(touched_tiles(area, GRID))


def read_nuclei(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@given(SEEDS)
def test_a_peak_becomes_one_mark_within_a_micron(seed):
    random = np.random.default_rng(seed)
    centers_um = np.indices((6, 6)).reshape(2, -1).T * 10 + random.uniform(5, 8, (36, 2))
    at_um = np.indices((32, 32))[::-1].transpose(1, 2, 0) * 2 + 1
    nearest_um = np.linalg.norm(at_um[:, :, None] - centers_um, axis=-1).min(-1)
    maps = torch.zeros(1, marking.MAP_COUNT, 16, 16)
    logits = torch.tensor(2 - nearest_um**2 / 2)[None, None]
    maps[:, marking.PEAKS] = torch.pixel_unshuffle(logits, 2)
    maps[:, marking.NUCLEI.start] = maps[:, marking.GROUNDS.start + 1] = 3
    (found,) = marking.marked_points(maps, torch.tensor(True), MarkRule()).numpy()
    rows, columns = np.nonzero(points.nucleus_of(found) == Nucleus.LYMPHOCYTE)
    marks_um = points.positions_um(found[rows, columns], rows, columns)
    assert len(marks_um) == len(centers_um)
    assert np.abs(marks_um[:, None] - centers_um).max(-1).min(0).max() <= 0.501
    assert (points.ground_of(found) == Ground.STROMA).all()


@given(SEEDS)
def test_only_a_lymphocyte_on_stroma_has_weight_and_it_begins_at_nothing(seed):
    generator = torch.Generator().manual_seed(seed)
    maps = 2 * torch.randn(1, marking.MAP_COUNT, 24, 24, generator=generator)
    is_tissue = torch.rand(1, 24, 24, generator=generator) < 0.8
    nudged = maps.clone()
    nudged[:, marking.PEAKS.stop :] += 0.02 * torch.randn(1, 6, 24, 24, generator=generator)
    found, again = (marking.marked_points(m, is_tissue, MarkRule()).numpy() for m in (maps, nudged))
    is_counted = points.weight_of(found) > 0
    assert set(points.nucleus_of(found[is_counted])) == {Nucleus.LYMPHOCYTE}
    assert set(points.ground_of(found[is_counted])) == {Ground.STROMA}
    assert np.abs(points.weight_of(found) - points.weight_of(again)).max() < 0.3


def test_equal_neighbors_are_one_mark():
    maps = torch.full((1, marking.MAP_COUNT, 4, 4), -9.0)
    maps[0, 1, 1, 1] = maps[0, 0, 1, 2] = 1
    found = marking.marked_points(maps, torch.tensor(True), MarkRule()).numpy()
    assert np.count_nonzero(points.nucleus_of(found)) == 1


@given(SEEDS)
def test_single_cells_are_covered_as_in_the_whole_grid(seed):
    area = random_area(np.random.default_rng(seed))
    whole = covered_share(area, (0, 0), 16, (70, 70))
    np.testing.assert_allclose(covered_share_at(area, 16, *np.indices((70, 70))), whole, atol=1e-5)
    parts = covered_parts_at(area, 80, *np.indices((14, 14)).reshape(2, -1), 5)
    by_cell = whole.reshape(14, 5, 14, 5).swapaxes(1, 2).reshape(-1, 5, 5)
    np.testing.assert_allclose(parts, by_cell, atol=1e-4)


@given(SEEDS)
def test_a_bed_counts_exactly_the_nuclei_and_stroma_inside_it(seed):
    random = np.random.default_rng(seed)
    area = random_area(random)
    marks = random.integers(0, 64, (4, 64, 64), "i2") * (random.random((4, 64, 64)) < 0.1)
    found_points = marks | np.int16(Ground.STROMA << points.GROUND_SHIFT)
    found = measured(found_points, area)

    tiles, rows, columns = np.nonzero(points.nucleus_of(marks) == Nucleus.LYMPHOCYTE)
    all_px = points.positions_um(marks[tiles, rows, columns], rows, columns) * 2
    inside = shapely.contains_xy(area, all_px + GRID.corners_px(tiles)).sum()
    listed = sum((each.classes == Nucleus.LYMPHOCYTE).sum() for each in found.marks.batches())
    assert found.findings.totals[Tally.STROMAL_LYMPHOCYTES] == listed == inside
    assert found.findings.totals[Tally.STROMA] * 64**2 == pytest.approx(area.area, rel=1e-4)


@given(SEEDS)
def test_nothing_beyond_the_line_reaches_the_features(seed):
    random = np.random.default_rng(seed)
    area = random_area(random)
    drawn = random.integers(0, 4096, (2, 4, 64, 64), "i2")
    first, second = np.where(points.nucleus_of(drawn), drawn, points.unmarked(drawn))
    touched = covered_share(area.buffer(0.1), (-8, -8), 8, (130, 130))[1:-1, 1:-1] > 0
    touched = touched.reshape(2, 64, 2, 64).swapaxes(1, 2).reshape(4, 64, 64)
    one, other = measured(first, area), measured(np.where(touched, first, second), area)
    np.testing.assert_array_equal(one.counted, other.counted)
    np.testing.assert_array_equal(one.values[one.counted > 0], other.values[other.counted > 0])


def test_the_rim_case(cases, model):
    score = score_slide(cases / "quality/rim.tif", cases / "quality/rim.geojson", model=model)
    assert score.stil_percent < 2


def test_a_rim_a_hole_and_an_exclusion_remove_an_infiltrate_alike(
    patches, inflamed, model, tmp_path
):
    cold = [p for p in patches if p.site == "AC" and p.density_per_mm2(Nucleus.LYMPHOCYTE) < 50]
    clean, hot = (mosaic([each[0].pixels], 1, 0) for each in (cold, inflamed))
    disk, frame = shapely.Point(250, 230).buffer(140), shapely.box(0, 0, 512, 512)
    is_hot = shapely.contains_xy(disk, *np.indices((512, 512))[::-1])[..., None]
    paths = [
        write_slide(tmp_path / f"{name}.tiff", picture, 0.5, quality=95)
        for name, picture in (("clean", clean), ("hot", np.where(is_hot, hot, clean)))
    ]
    line = disk.buffer(8)
    beds = [
        TumorBed((frame - line,)),
        TumorBed((frame,), (Exclusion(line),)),
        TumorBed(whole_tissue=True, exclusions=(Exclusion(line),)),
    ]
    hole, *others = (score_slide(paths[1], bed, model=model).stil_percent for bed in beds)
    assert others == pytest.approx([hole] * 2)
    assert hole == pytest.approx(score_slide(paths[0], beds[0], model=model).stil_percent, abs=2)
    assert score_slide(paths[1], WHOLE_TISSUE, model=model).stil_percent > hole + 10


def test_the_listed_nuclei_are_those_that_were_counted(painted_slide, tmp_path):
    bed = shapely.Point(700, 520).buffer(430) - shapely.box(600, 600, 800, 700)
    (tmp_path / "bed.geojson").write_text(shapely.to_geojson(bed))
    options = "--bed", tmp_path / "bed.geojson", "--out", tmp_path, "--nuclei", "--json"
    (fields,) = lines(weakstil("score", painted_slide, *options))
    rows = read_nuclei(tmp_path / "painted.nuclei.csv")
    places = np.array([(row["x_px"], row["y_px"]) for row in rows], float)
    assert {row["class"] for row in rows} == {"lymphocyte", "tumor", "other"}
    assert shapely.contains_xy(bed, places).all()
    counted = sum((row["class"], row["in_stroma"]) == ("lymphocyte", "1") for row in rows)
    stroma_mm2 = fields["tissue_area_mm2"] * fields["stroma_percent"] / 100
    assert fields["lymphocytes_per_mm2"] == pytest.approx(counted / stroma_mm2, rel=1e-4)

    features = json.loads((tmp_path / "painted.nuclei.geojson").read_text())["features"]
    assert [each["geometry"]["coordinates"] for each in features] == places.tolist()
    assert {each["properties"]["objectType"] for each in features} == {"detection"}
    classes = [each["properties"]["classification"]["name"] for each in features]
    assert classes == [row["class"] for row in rows]


def test_the_score_follows_from_the_listed_weights(painted_slide, model, tmp_path):
    score = score_slide(painted_slide, WHOLE_TISSUE, model=model)
    write_results(score, tmp_path, nuclei=True)
    rows = read_nuclei(tmp_path / "painted.nuclei.csv")
    x, y, weights = np.array([(r["x_px"], r["y_px"], r["weight"]) for r in rows], float).T
    counts = np.histogram2d(y, x, (16, 24), [(0, 1024), (0, 1536)], weights=weights)[0]
    tile_map = score.tile_map
    tissue, share = (
        tile_map.grid.paint(tile_map.tiles, v) for v in (tile_map.counted, tile_map.weight)
    )
    covered = counts * 50.2 / (np.maximum(tissue * share, 0.05) * 32**2)
    odds = covered**2 * share**1.5 * model.head.score.bias.exp().item()
    expected = 100 * np.average(odds / (1 + odds), weights=tissue * share)
    assert score.stil_percent == pytest.approx(expected, abs=0.1)


def test_detections_count_from_the_corner_of_the_scanned_area(painted_slide, model, tmp_path):
    score = score_slide(painted_slide, WHOLE_TISSUE, model=model)
    score.slide.scan_origin_px = 100, 40
    write_results(score, tmp_path, nuclei=True)
    first = json.loads((tmp_path / "painted.nuclei.geojson").read_text())["features"][0]
    row = read_nuclei(tmp_path / "painted.nuclei.csv")[0]
    assert first["geometry"]["coordinates"] == [float(row["x_px"]) - 100, float(row["y_px"]) - 40]


def test_nuclei_of_an_earlier_run_do_not_stay_beside_a_new_score(painted_slide, model, tmp_path):
    listed = tmp_path / "painted.nuclei.csv"
    write_results(score_slide(painted_slide, WHOLE_TISSUE, model=model), tmp_path, nuclei=True)
    smaller = score_slide(painted_slide, TumorBed((shapely.box(0, 0, 400, 900),)), model=model)
    write_results(smaller, tmp_path)
    assert 390 < max(float(row["x_px"]) for row in read_nuclei(listed)) < 400
    write_results(replace(smaller, marks=None), tmp_path)
    assert not listed.exists()


def test_nuclei_need_a_folder_and_a_model_that_marks_them(painted_slide, tmp_path):
    command = "score", painted_slide, "--whole-tissue", "--nuclei"
    assert "needs --out" in weakstil(*command).stderr
    old = weakstil(*command, "--out", tmp_path / "out", "--model", RELEASE / "pooled.safetensors")
    assert (old.exit_code, "marks no nuclei" in old.stderr) == (1, True)
    assert not (tmp_path / "out").exists()
