"""Seeing why, and correcting it: on rendered pixels and with real input."""

import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import Qt
from scipy import ndimage

from napari_weakstil import Claim, score_slide
from napari_weakstil.recipe.perturbations import SPOILINGS
from napari_weakstil.samples.real_tissue import mosaic
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.viewer.state import Settings
from napari_weakstil.viewer.tools import Role, Tool
from tests.cli.running import lines, weakstil
from tests.viewer.window import CONTROL, wait_until

# It has seen no mimic.
OLD_MODEL = "tests/releases/0.1.0/ours/model.safetensors"


def is_green(picture):
    return picture[..., 1] - np.maximum(picture[..., 0], picture[..., 2]) > 40


@pytest.mark.parametrize("magnification", [10, 40])
def test_rings_lie_on_their_nuclei_and_leave_the_tissue_readable(
    window, inflamed, tmp_path, magnification
):
    patch = inflamed[5]
    window.open(write_slide(tmp_path / "a.tiff", mosaic([patch.pixels], 1), 0.5))
    window.press(window.panel.bed.whole_tissue)
    score, camera = window.settle(), window.panel.canvas.camera
    window.press(window.panel.stage.powers[magnification])
    camera.center_on((790, 740))
    marked = window.picture()
    window.key(Qt.Key.Key_H)
    bare = window.picture()
    assert not is_green(bare[60:-60, 60:-60]).any()
    assert (np.abs(marked - bare).max(-1) > 12).mean() < 0.2

    (nuclei,) = score.marks.batches()
    radius = 4.3 * magnification / 10
    places = window.on_screen(nuclei.positions_px[nuclei.weights > 0]) - 0.5
    places = places[((places > 70) & (places < np.array(marked.shape[1::-1]) - 70)).all(1)]
    around = np.exp(1j * np.linspace(0, 2 * np.pi, 24))[:, None] * radius

    def ring_share(shift):
        spots = places @ (1, 1j) + around + shift
        return ndimage.map_coordinates(
            1.0 * is_green(marked), [spots.imag, spots.real], order=1
        ).mean()

    assert ring_share(0) > 0.6
    assert ring_share(0) > max(ring_share(1.5 * way) for way in (1, -1, 1j, -1j))
    darkness = ndimage.map_coordinates(bare.sum(-1), places.T[::-1], order=1)
    tissue = bare.sum(-1)[bare.min(-1) < 200]
    assert np.median(darkness) < np.percentile(tissue, 20)


def test_the_heatmap_gives_way_and_gray_is_gray(window, inflamed, solid_tumor, tmp_path):
    pixels = mosaic([inflamed[0].pixels, solid_tumor[0].pixels, *[inflamed[1].pixels] * 4], 3)
    pixels[1024:1536, 512:1024] = SPOILINGS["Under blue pen"](
        Image.fromarray(pixels[1024:1536, 512:1024])
    )
    window.open(write_slide(tmp_path / "a.tiff", pixels, 0.5))
    window.press(window.panel.bed.whole_tissue)
    camera, legend = window.panel.canvas.camera, window.panel.stage.legend
    camera.magnify(3)
    x, y = window.picture(), window.on_screen((1280, 768)).astype(int)
    assert np.ptp(x[y[1] - 5 : y[1] + 5, y[0] - 5 : y[0] + 5].mean((0, 1))) < 12
    assert ("too little stroma" in legend.text(), "lymphocyte" in legend.text()) == (True, False)

    camera.magnify(10)
    picture, (left, top) = window.picture(), window.on_screen((600, 1100)).astype(int)
    inked = picture[top : top + 150, left : left + 150]
    assert 0.02 < (inked[..., 0] > inked[..., 2] + 40).mean() < 0.4
    assert (window.viewer.layers["sTIL heatmap"].visible, "lymphocyte" in legend.text()) == (
        False,
        True,
    )
    window.hover((760, 1280))
    assert window.viewer.canvas.overlays.text.text == "Left out: under pen"


def test_without_nuclei_the_heatmap_thins_to_outlines(window, painted_slide):
    window.controller.configure(Settings(OLD_MODEL))
    window.open(painted_slide)
    window.press(window.panel.bed.whole_tissue)
    window.picture()
    drawn = window.viewer.layers["Evidence"].data[..., 3] > 0
    assert 0.01 < drawn.mean() < 0.08


def test_a_correction_is_painted_saved_reported_and_undone(window, painted_slide, tmp_path):
    window.open(painted_slide)
    before, section = window.box((100, 560), (1400, 1000)), window.panel.bed
    window.press(section.roles[Role.CORRECT])
    window.drag(np.linspace((200, 700), (1300, 700), 5))
    lower = window.settle()
    assert lower.stil_percent < before.stil_percent - 2
    assert window.panel.score.verdict.text().endswith("corrected")
    x, y = window.on_screen((750, 700)).astype(int)
    assert not is_green(window.picture()[y - 8 : y + 8, x - 100 : x + 100]).any()

    (printed,) = lines(weakstil("score", painted_slide, "--json", "--out", tmp_path))
    assert (printed["stil_percent"], printed["corrected"]) == (lower.stil_percent, True)
    assert printed["uncorrected_percent"] == before.stil_percent
    assert "not lymphocytes, painted" in (tmp_path / "painted.report.html").read_text("utf-8")
    assert score_slide(painted_slide, tmp_path / "painted.scored.geojson").bed == lower.bed

    section.claim.textActivated.emit(Claim.OWN_SCORE)
    section.own_percent.setValue(90)
    assert window.box((50, 520), (1500, 1020)).stil_percent == pytest.approx(90)
    window.key(Qt.Key.Key_Z, CONTROL)
    window.key(Qt.Key.Key_Z, CONTROL)
    assert (window.settle().stil_percent, window.state.score.uncorrected) == (
        before.stil_percent,
        None,
    )


def test_three_strokes_find_a_mimic_and_spare_the_infiltrate(window, data, inflamed, tmp_path):
    folder = data / "atlas/tiles/pituitary-adenoma"
    mimics = [np.asarray(Image.open(path)) for path in sorted(folder.iterdir())[:6]]
    tiles = [*mimics, *(patch.pixels for patch in inflamed[:3])]
    path = write_slide(tmp_path / "a.tiff", mosaic(tiles, 3, glass_tiles=0), 0.5)
    window.controller.configure(Settings(OLD_MODEL))
    window.open(path)
    window.press(window.panel.bed.whole_tissue)
    before, question = window.settle(), window.panel.notices.similar
    window.key(Qt.Key.Key_K)
    for x, y in ((100, 250), (1150, 250), (620, 760)):
        window.drag(np.linspace((x, y), (x + 300, y), 4))
    painted = window.settle()
    window.key(Qt.Key.Key_F)
    wait_until(question.accept.isEnabled)
    promised = window.state.proposal.score.stil_percent
    assert f"to {promised:.1f}%" in question.text.text()
    assert window.state.score is painted
    assert score_slide(path, model=OLD_MODEL).stil_percent == painted.stil_percent

    window.press(window.panel.bed.tools[Tool.PAN])
    regions = window.state.proposal.regions
    window.click(regions[0].representative_point().coords[0])
    wait_until(question.accept.isEnabled if regions[1:] else lambda: True)
    assert window.state.proposal.regions == regions[1:]
    window.key(Qt.Key.Key_F)
    wait_until(question.accept.isEnabled)
    window.press(question.accept)
    after = window.settle()
    old, new = (each.tile_map.tile_percent for each in (before, after))
    assert (after.stil_percent, window.state.proposal) == (promised, None)
    assert new[:6].mean() < old[:6].mean() / 3
    assert np.abs(new - old)[6:].max() < 5
