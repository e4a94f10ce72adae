"""No score, a borderline one and what is left out, in a real window."""

import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import Qt

from napari_weakstil.recipe.perturbations import SPOILINGS
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study.reading import Blinding
from napari_weakstil.viewer.state import Settings
from napari_weakstil.viewer.tools import Role
from tests.viewer.window import wait_until


@pytest.fixture
def inked_slide(tissue_picture, tmp_path):
    """Pen lies over the first of its four columns of tissue."""
    picture = tissue_picture.copy()
    picture[:, 512:1024] = SPOILINGS["Under blue pen"](Image.fromarray(picture[:, 512:1024]))
    return write_slide(tmp_path / "inked.tiff", picture, 0.5)


def test_ink_is_shown_and_named_and_excluding_it_gives_a_score(window, inked_slide, painted_slide):
    window.open(inked_slide)
    window.press(window.panel.score.evidence)
    score, section = window.box((550, 550), (1500, 2000)), window.panel.score
    assert (section.headline.text(), section.verdict.text()) == ("No score", "Not assessable")
    assert window.panel.notices.warnings.text() == score.reason
    layer = window.viewer.layers["Left out"]
    window.hover((760, 1200))
    assert window.viewer.canvas.overlays.text.text == "Left out: under pen"
    x, y = window.on_screen((760, 1200)).astype(int)
    shown = window.viewer.screenshot(flash=False)[y, x, 0]
    window.key(Qt.Key.Key_H)
    assert not layer.visible
    assert int(shown) - window.viewer.screenshot(flash=False)[y, x, 0] > 60
    window.key(Qt.Key.Key_H)

    window.press(window.panel.bed.roles[Role.EXCLUDE])
    assert window.box((450, 450), (1060, 2100)).category() == "high"
    wait_until(lambda: window.state.exclusion_effects)
    assert "points" not in window.panel.notices.exclusions.item(0).text()

    window.open(painted_slide)
    assert np.isnan(layer.data).all()


def test_a_blind_reader_sees_nothing_of_it(window, inked_slide):
    window.controller.configure(Settings(blinding=Blinding.REVEALED))
    window.open(inked_slide)
    window.box((550, 550), (1500, 2000))
    assert window.panel.score.headline.text() == "Hidden"
    assert np.isnan(window.viewer.layers["Left out"].data).all()
    assert not window.viewer.layers["Evidence"].visible


def test_a_score_near_the_cutoff_is_borderline_and_its_nuclei_are_saved(
    window, painted_slide, choose, tmp_path
):
    window.open(painted_slide)
    score = window.box((100, 100), (1400, 900))
    cutoff = int(score.stil_percent) - 2
    window.controller.configure(Settings(cutoff_percent=cutoff))
    assert window.panel.score.verdict.text() == f"Borderline high (> {cutoff}%)"
    choose(tmp_path / "out")
    window.press(window.panel.score.nuclei)
    wait_until(lambda: window.state.message.startswith("Wrote"))
    assert "lymphocyte" in (tmp_path / "out/painted.nuclei.csv").read_text()
