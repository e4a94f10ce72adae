"""A reader's work stays theirs, on their slide, whatever is opened, undone or out of reach."""

import csv

import numpy as np
import pytest
import shapely

from napari_weakstil import Claim, Correction, TumorBed, find_case, write_bed
from napari_weakstil.bed.editing import with_correction
from napari_weakstil.errors import StorageError
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study import work
from napari_weakstil.study.founding import new_study
from napari_weakstil.study.reading import Blinding
from napari_weakstil.study.study import own_study
from napari_weakstil.viewer.controller import Start
from tests.cli.running import lines, weakstil
from tests.viewer.headless import Headless

BED, OTHER_BED = (TumorBed((shapely.box(0, 0, side, side),)) for side in (500, 300))
STROKES = [Correction(shapely.box(x, 0, x + 50, 50), Claim.TUMOR) for x in (0, 100)]


def opened(slide, start=None):
    window = Headless()
    window.open(slide, start)
    window.settle()
    return window


@pytest.fixture
def namesakes(painted_picture, tmp_path):
    """A study of two slides with one name."""
    slides = [
        write_slide(tmp_path / f"ring/{i}/HE.tiff", np.roll(painted_picture[:512], 9 * i, 1), 0.5)
        for i in range(2)
    ]
    fields = {"readers": ["A", "B"], "blinding": "never", "model": "m2c-stroma"}
    return new_study(tmp_path / "ring", tmp_path / "ring", None, fields).folder, slides


def test_an_export_with_corrections_replaces_the_readers_only_on_request_and_with_a_copy(
    painted_slide, tmp_path
):
    write_bed(with_correction(BED, STROKES[0]), file := tmp_path / "other.geojson", None)
    with opened(painted_slide, Start(file)) as window:
        window.edit_bed(with_correction(window.state.document.bed, STROKES[1]))
    with opened(painted_slide, Start(file)) as window:
        assert len(find_case(painted_slide).bed.corrections) == 2
        window.import_bed(file)
        assert len(window.settle().document.bed.corrections) == 1
    (copy,) = work.own_work_folder().glob("*.replaced-*")
    assert len(find_case(painted_slide, copy).bed.corrections) == 2


def test_an_import_that_was_undone_is_not_taken_for_the_beds_origin(painted_slide, tmp_path):
    write_bed(BED, file := tmp_path / "other.geojson", None)
    with opened(painted_slide) as window:
        window.edit_bed(OTHER_BED)
        window.import_bed(file)
        imported = window.settle().document.work
        window.undo()
        window.redo()
        assert window.state.document.work.imported_bed == imported.imported_bed
        window.undo()
    with opened(painted_slide, Start(file)) as window:
        assert window.state.document.bed.area.equals(BED.area)


@pytest.mark.parametrize("leave", [Headless.close, Headless.may_leave])
def test_what_could_not_be_saved_is_tried_again_on_leaving(painted_slide, monkeypatch, leave):
    def refuse(*_):
        raise StorageError("The disk is full.")

    with opened(painted_slide) as window:
        with monkeypatch.context() as patch:
            patch.setattr(work, "write_text", refuse)
            window.edit_bed(BED)
            assert [window.may_leave(), window.may_leave()] == [False, True]
        leave(window)
        assert find_case(painted_slide).bed == BED


def test_namesakes_are_opened_counted_and_exported_apart(namesakes):
    study, slides = namesakes
    with opened(slides[1]) as window:
        window.browsing.answer_reader("B")
        assert window.settle().document.slide.path == slides[1]
        window.read(40)
        window.browsing.finish_slide()
    assert [each["done"] for each in lines(weakstil("study", "status", study, "--json"))] == [0, 1]

    slides[1].unlink()
    for options in ([], ["--reader", "A"]):
        weakstil("study", "export", study, *options)
    with (study / "export/study.csv").open(encoding="utf-8-sig") as table:
        read = [row for row in csv.DictReader(table) if row["status"] == "done"]
    assert [(row["reader"], "gone" in row["notes"]) for row in read] == [("B", True)]
    assert (study / "export A/study.csv").exists()


def test_a_blind_folders_slide_blinds_no_other_folder(painted_picture, tmp_path):
    blind, other = (
        write_slide(tmp_path / name / "a.tiff", painted_picture[:side], 0.5)
        for name, side in (("blind", 256), ("other", 300))
    )
    own_study(blind.parent).changed(blinding=Blinding.NEVER).remember("blinding")
    with opened(blind) as window:
        assert window.state.settings.blinding is Blinding.NEVER
        assert window.enter(other.parent).settings.blinding is Blinding.OPEN
    assert own_study(other.parent).blinding is Blinding.OPEN
