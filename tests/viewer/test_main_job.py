"""Open, draw, score and correct, in a real window on real tissue."""

import json
import subprocess
import sys

import numpy as np
import pytest
import shapely
from qtpy.QtCore import Qt

from napari_weakstil import score_slide
from napari_weakstil.features.pipeline import Pipeline
from napari_weakstil.scoring.heatmap import HeatmapKind
from napari_weakstil.viewer.tools import Role
from tests.viewer.window import CONTROL, wait_until

CORNERS = [(600, 600), (1400, 600), (1400, 1900), (600, 1900)]


@pytest.fixture
def embedded(monkeypatch):
    """Every tile that is sent to the encoder."""
    tiles, embed = [], Pipeline.embed

    def record(self, due):
        tiles.extend(due.tolist())
        return embed(self, due)

    monkeypatch.setattr(Pipeline, "embed", record)
    return tiles


def test_open_draw_score_and_move_a_vertex(window, tissue_slide, choose, embedded, tmp_path):
    panel = window.panel
    choose(tissue_slide)
    window.press(panel.slide.open_button)
    assert window.settle() is None
    assert panel.score.headline.text() == "No score"
    assert window.viewer.canvas.overlays.scale_bar.visible

    first = window.polygon(CORNERS)
    assert window.bed.area.symmetric_difference(shapely.Polygon(CORNERS)).area < 0.02 * 800 * 1300
    assert panel.score.headline.text() == f"{first.stil_percent:.1f}%"
    assert panel.score.verdict.text() == "High (> 20%)"
    assert "0.26 mm² · 6 tiles" in panel.score.details.text()
    assert panel.review.histogram.weights.sum() > 0

    corner = min(
        window.bed.area.exterior.coords, key=lambda xy: np.hypot(*np.subtract(xy, CORNERS[1]))
    )
    second = window.move_point(corner, (2500, 600))
    assert second.stil_percent < first.stil_percent - 2
    assert panel.score.headline.text() == f"{second.stil_percent:.1f}%"
    assert len(embedded) == len(set(embedded)) == second.tiles > first.tiles

    choose(tmp_path / "bed.geojson")
    window.press(panel.bed.export_button)
    command = [sys.executable, "-m", "napari_weakstil.cli", "score", tissue_slide, "--json"]
    with pytest.MonkeyPatch.context() as fresh:
        fresh.setenv("WEAKSTIL_CACHE", str(tmp_path / "other cache"))
        printed = json.loads(subprocess.check_output([*command, "--bed", tmp_path / "bed.geojson"]))
    assert printed["embedded_tiles"] == printed["tiles"] == second.tiles
    assert printed["stil_percent"] == pytest.approx(second.stil_percent, abs=0.01)
    assert score_slide(tissue_slide, tmp_path / "bed.geojson").stil_percent == second.stil_percent


def test_every_tool_and_role_with_undo(window, tissue_slide):
    window.open(tissue_slide)
    window.box((600, 600), (1500, 1900))
    window.box((1900, 700), (2500, 1100), tool="add_ellipse")
    assert [region.area for region in window.bed.regions] == pytest.approx(
        [900 * 1300, np.pi * 300 * 200], rel=0.03
    )
    window.lasso((1500, 1500), 250)
    assert len(window.bed.regions) == 2
    whole = window.bed

    window.press(window.panel.bed.roles[Role.CUT])
    window.lasso((1000, 1000), 200)
    assert sum(len(region.interiors) for region in window.bed.regions) == 1
    assert whole.area.area - window.bed.area.area == pytest.approx(np.pi * 200**2, rel=0.1)

    window.key(Qt.Key.Key_C)
    window.box((700, 1400), (1100, 1800))
    wait_until(lambda: window.state.exclusion_effects)
    assert window.panel.notices.exclusions.item(0).text().startswith("DCIS · 0.04")
    excluded = window.bed

    for _ in range(2):
        window.key(Qt.Key.Key_Z, CONTROL)
    assert window.settle().bed == whole
    window.key(Qt.Key.Key_Z, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    window.key(Qt.Key.Key_Y, CONTROL)
    assert window.settle().bed == excluded
    assert window.viewer.dims.ndisplay == 2

    window.press(window.panel.bed.tools["direct"])
    window.click((900, 1600))
    window.key(Qt.Key.Key_Delete)
    assert window.settle().bed.regions == excluded.regions
    assert not window.bed.exclusions


def test_a_stray_click_or_an_abandoned_polygon_changes_nothing(window, painted_slide):
    window.open(painted_slide)
    before = window.box((100, 100), (900, 900)).bed
    window.click((1200, 500))
    window.press(window.panel.bed.tools["add_polygon"])
    window.click((1100, 200))
    window.hover((1300, 300))
    window.key(Qt.Key.Key_Escape)
    assert window.settle().bed == before
    for corner in ((1100, 200), (1400, 200), (1400, 600)):
        window.click(corner)
    window.key(Qt.Key.Key_Z, CONTROL)
    assert window.settle().bed == before
    window.press(window.panel.bed.tools["direct"])
    window.key(Qt.Key.Key_3)
    assert window.settle().bed == before
    assert window.panel.canvas.bed.layer.nshapes == 1


def test_hover_hide_and_switch_the_heatmap(window, tissue_slide):
    window.open(tissue_slide)
    window.press(window.panel.bed.whole_tissue)
    window.press(window.panel.score.evidence)
    score = window.settle()
    window.hover((700, 700))
    readout = window.viewer.canvas.overlays.text
    assert readout.text.startswith(f"Tile sTIL%: {score.tile_map.tile_percent[0]:.0f}%")
    window.hover((200, 200))
    assert readout.text == "Tile sTIL%"

    layer = window.viewer.layers["sTIL heatmap"]
    assert layer.colorbar.visible
    window.key(Qt.Key.Key_H)
    assert not layer.visible
    window.key(Qt.Key.Key_H)
    window.panel.score.opacity.setValue(80)
    assert layer.visible
    assert layer.opacity * layer.colormap.colors[9, 3] == pytest.approx(0.8, abs=0.01)
    layer.contrast_limits = (10, 50)
    assert tuple(layer.contrast_limits) == (0, 100)

    window.panel.score.kind.textActivated.emit(HeatmapKind.STROMA)
    assert np.nanmean(layer.data) == pytest.approx(score.stroma_percent, abs=2)


def test_the_gallery_flies_to_a_tile_and_edges_are_outlined(window, tissue_slide):
    window.open(tissue_slide)
    score = window.box((600, 600), (2500, 2000))
    review = window.panel.review
    review.fold.expand(animate=False)
    wait_until(review.tiles["Highest", 0].isEnabled)
    window.press(review.tiles["Highest", 0])
    wait_until(lambda: window.panel.canvas.evidence.drawn)
    assert (
        window.state.evidence.chosen_tile
        == score.tile_map.tiles[score.tile_map.tile_percent.argmax()]
    )
    hottest = score.tile_map.tiles[score.tile_map.tile_percent.argmax()]
    middle = np.array([window.surface.width(), window.surface.height()]) / 2
    assert window.on_screen(score.tile_map.grid.corners_px(hottest) + 256) == pytest.approx(
        middle, abs=2
    )


def test_a_suggested_bed_counts_only_once_accepted(window, tissue_slide):
    window.open(tissue_slide)
    window.press(window.panel.bed.suggest)
    assert window.settle() is None
    assert "Suggested bed" in window.viewer.layers
    assert not window.bed.is_defined
    window.press(window.panel.notices.accept_suggestion)
    assert window.settle().bed.area.contains(shapely.box(1700, 700, 2400, 1900))
    assert not window.bed.area.intersects(shapely.box(0, 0, 300, 2500))
    assert not len(window.viewer.layers["Suggested bed"].data)


def test_a_picture_needs_its_pixel_size(window, data):
    window.open(data / "htt/images/Image_002.jpg")
    assert window.box((20, 20), (360, 360)) is None
    assert "states no pixel size" in window.panel.notices.pixel_size.question.text()
    window.type_into(window.panel.notices.pixel_size.answer.field, "130")
    assert "not a plausible" in window.panel.notices.message.text()
    window.type_into(window.panel.notices.pixel_size.answer.field, "1,302")
    score = window.settle()
    assert score.bed_area_mm2 == pytest.approx((340 * 0.001302) ** 2, rel=0.02)
    assert all(str(layer.units[0]) == "micrometer" for layer in window.viewer.layers)
    assert window.open(score.slide.path).stil_percent == score.stil_percent


def test_points_are_inserted_and_removed_with_their_buttons(window, painted_slide):
    window.open(painted_slide)
    square = window.box((200, 200), (1000, 900)).bed.area
    for tool, point, corners in (
        ("vertex_insert", (600, 120), 5),
        ("vertex_remove", (600, 120), 4),
    ):
        window.press(window.panel.bed.tools[tool])
        window.click(point)
        assert len(window.settle().bed.regions[0].exterior.coords) - 1 == corners
    assert window.bed.area.area == pytest.approx(square.area)
