import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_weakstil import Exclusion, TumorBed
from napari_weakstil.bed import editing
from napari_weakstil.bed.coverage import covered_share
from napari_weakstil.bed.geometry import area_with_holes, ellipse_in, rectangle_corners, ring_area
from tests.bed.strategies import areas, scribbles

SQUARE = [(0, 0), (10, 0), (10, 10), (0, 10)]


@pytest.mark.parametrize(
    ("vertices", "area"),
    [
        ([(0, 0), (10, 10), (10, 0), (0, 10)], 50),
        ([(0, 0), (10, 0), (20, 0), (10, 0), (10, 10), (0, 10)], 100),
        (SQUARE * 2, 100),
        ([(0, 0), (5, 5), (10, 10)], 0),
    ],
    ids=["bow tie", "spike", "twice around", "line"],
)
def test_repair_keeps_the_area(vertices, area):
    assert ring_area(vertices).area == area


def test_an_unclosed_hole_and_an_ellipse_have_their_areas():
    assert area_with_holes(SQUARE, [[(2, 2), (4, 2), (4, 4), (2, 4)]]).area == 96
    assert ellipse_in(rectangle_corners((0, 0), (8, 4))).area == pytest.approx(np.pi * 8)


@given(scribbles)
def test_any_scribble_becomes_a_valid_area(vertices):
    area = ring_area(vertices)
    assert area.is_valid
    assert area.area <= shapely.MultiPoint(vertices).convex_hull.area + 1e-6


@given(areas, areas, st.sampled_from([5.0, 12.5, 17.3]))
def test_coverage_equals_clipping_each_cell(region, hole, side):
    area = TumorBed((region,), (Exclusion(hole),)).area | shapely.box(0, 0, 1, 1)
    count = int(np.ceil(100 / side))
    y, x = np.indices((count, count)) * side
    expected = shapely.area(shapely.intersection(shapely.box(x, y, x + side, y + side), area))
    assert covered_share(area, (0, 0), side, (count, count)) == pytest.approx(
        expected / side**2, abs=1e-5
    )


@given(areas, areas, areas)
def test_adding_and_cutting_are_union_and_difference(first, second, third):
    bed = editing.with_cut(editing.with_added(TumorBed((first,)), second), third)
    assert bed.area.area == pytest.approx(((first | second) - third).area, abs=1e-6)


@given(st.lists(areas, max_size=3), st.lists(areas, max_size=2))
def test_untouched_handles_give_the_same_bed(regions, excluded):
    bed = TumorBed(tuple(regions), tuple(Exclusion(area) for area in excluded))
    assert (
        editing.with_handles(bed, [(ring, ring.handles) for ring in editing.rings_of(bed)]) == bed
    )


def test_moving_one_handle_of_50_000_vertices_keeps_the_others_exactly():
    angles = np.linspace(0, 2 * np.pi, 50_000, endpoint=False)
    radii = 30_000 + np.random.default_rng(0).uniform(-20, 20, len(angles))
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None] + 40_000.123
    bed = TumorBed((shapely.Polygon(points),))
    (ring,) = editing.rings_of(bed)
    assert len(ring.handles) <= editing.MAX_HANDLES
    handles = ring.handles.copy()
    handles[7] += 300
    moved = editing.with_handles(bed, [(ring, handles)])
    touched = slice(ring.handle_indices[6] + 1, ring.handle_indices[8])
    expected = {*map(tuple, np.delete(points, touched, axis=0)), tuple(handles[7].tolist())}
    assert set(moved.regions[0].exterior.coords) == expected


def test_deleting_a_hole_fills_it_and_deleting_the_outer_ring_removes_the_region():
    bed = TumorBed((area_with_holes(SQUARE, [[(2, 2), (4, 2), (4, 4)]]),))
    outer, hole = editing.rings_of(bed)
    assert editing.with_handles(bed, [(outer, outer.handles), (hole, None)]).area.area == 100
    assert not editing.with_handles(bed, [(outer, None), (hole, hole.handles)]).regions
