"""In the window and on the command line alike: a sentence, no number, and the bed is kept."""

import os
from dataclasses import replace

import pytest
import shapely

from napari_weakstil import TumorBed, write_bed
from napari_weakstil.model import catalog
from napari_weakstil.model.file import save_model
from napari_weakstil.model.heads import Tilmil
from napari_weakstil.recipe.calibrate import ratio_model
from napari_weakstil.viewer.state import Settings
from tests.cli.running import weakstil
from tests.slides import write_aperio
from tests.viewer.window import wait_until

BED = TumorBed((shapely.box(0, 0, 12_000, 12_000),))


def shown_error(window):
    assert window.settle() is None
    assert window.panel.score.headline.text() == "No score"
    assert window.state.document.file.load().bed == window.bed
    return window.panel.notices.error.text()


@pytest.mark.parametrize("spoil", [os.remove, lambda path: os.truncate(path, 9000), os.utime])
def test_the_slide_is_spoiled_during_a_run(window, painted_picture, tmp_path, spoil):
    path = write_aperio(tmp_path / "a.svs", painted_picture[:960, :1440], 0.5, (12_000, 12_000))
    window.open(path)
    window.controller.edit_bed(BED)
    wait_until(lambda: window.state.progress)
    spoil(path)
    assert "a.svs" in shown_error(window)


def test_bad_models_and_beds(window, tissue_slide, model, tmp_path, monkeypatch):
    on_glass = TumorBed((shapely.box(0, 0, 400, 400),))
    on_tissue = TumorBed((shapely.box(600, 600, 1400, 1400),))
    window.open(tissue_slide)
    for number, (head, bed, cause) in enumerate([
        (model.head, on_glass, "covers no tissue"),
        (ratio_model(model.encoder, float("nan")).head, on_tissue, "not numbers"),
        (Tilmil(512), on_tissue, "another encoder"),
        (model.head, on_tissue, "a later napari-weakstil"),
    ]):  # fmt: skip
        path = tmp_path / f"{number}.safetensors"
        save_model(replace(model, head=head), path)
        if "later" in cause:
            monkeypatch.setattr(catalog, "MODEL_FORMAT_VERSION", 0)
        window.controller.configure(Settings(str(path)))
        window.controller.edit_bed(bed)
        assert cause in shown_error(window)
        write_bed(bed, tmp_path / "bed.json", None)
        refused = weakstil("score", tissue_slide, "--bed", tmp_path / "bed.json", "--model", path)
        assert (refused.exit_code, refused.stdout, cause in refused.stderr) == (1, "", True)


def test_work_that_cannot_be_written_is_shown_as_not_saved(window, painted_slide, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    window.open(painted_slide)
    monkeypatch.setattr(os, "fsync", full)
    assert window.box((100, 100), (900, 900))
    assert "Not saved" in window.panel.notices.message.text()
