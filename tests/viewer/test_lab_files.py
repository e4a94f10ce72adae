"""Files as labs have them, in the window."""

import json
import shutil

import pytest
import shapely
from PIL import Image

from napari_weakstil import score_slide
from napari_weakstil.viewer.controller import Start
from tests.cli.test_lab_files import RIGHT_HALF, feature, scored


def answer(window, **roles):
    question = window.panel.notices.class_question
    assert question.isVisible()
    for name, role in roles.items():
        question.roles[name].setCurrentText(role)
    window.press(question.confirm)
    return window.settle()


def test_each_class_gets_a_role_that_holds_for_the_folder_and_for_commands(window, cases, tmp_path):
    folder = shutil.copytree(cases / "cohorts/gdc", tmp_path / "gdc", copy_function=shutil.copyfile)
    boxes = {"Tumor": (0, 0, 500, 500), "Fat": (0, 0, 100, 500), "Benign": (400, 0, 500, 500)}
    shapes = [feature(shapely.box(*corners), group=name) for name, corners in boxes.items()]
    for slide in folder.rglob("*.svs"):
        slide.with_suffix(".geojson").write_text(json.dumps(shapes))
    window.panel.browsing.open_folder(folder)
    window.settle()
    question = window.panel.notices.class_question
    assert question.roles["Benign"].currentText() == "leave out"
    assert (len(window.state.worklist.rows), question.confirm.isEnabled()) == (2, False)
    shown = [answer(window, Tumor="bed", Fat="leave out", Benign="ignore")]
    window.panel.browsing.step(1)
    shown.append(window.settle())
    assert [each.bed.area.area for each in shown] == [400 * 500] * 2
    printed = scored(folder)
    assert [each["stil_percent"] for each in printed] == [each.stil_percent for each in shown]
    assert [each["classes"]["left_out"] for each in printed] == [["Fat"]] * 2


def test_outlines_and_slides_of_other_tools_open_rightly(window, cases, tmp_path):
    pair = next(cases.rglob("pair.tif"))
    for name, roles in {
        "name-without-class.geojson": {"Tumor bed": "bed"},
        "class-in-attribute.xml": {},
        "bcss-names.xml": {},
        "qupath-classes.geojson": {},
        "qupath-numbered-and-cores.geojson": {},
        "packed.geojson.gz": {},
    }.items():
        window.open(pair, start=Start(whole_tissue=True))
        window.panel.open_path(cases / "outlines" / name)
        window.settle()
        score = answer(window, **roles) if roles else window.state.score
        assert score.bed.area.equals(RIGHT_HALF)
        assert not score.bed.whole_tissue
    for name in ("jpeg2000-rgb.ome.tif", "versa.scn", "left.bif", "dicom-padded-levels"):
        window.open(cases / "slides" / name, start=Start(whole_tissue=True))
        expected = score_slide(cases / "slides" / name).stil_percent
        assert window.settle().stil_percent == pytest.approx(expected)
    window.open(shutil.copyfile(pair, tmp_path / "a.vsi"))
    assert "Olympus VSI" in window.state.message


def test_real_files_with_several_classes_are_asked_about(window, cases, tmp_path):
    with Image.open(cases / "outlines/nine-classes.png") as mask:
        Image.new("RGB", mask.size, "white").save(tmp_path / "a.png")
    window.open(tmp_path / "a.png")
    for name, chosen, area_px in (
        ("class-in-label.geojson", "Tumor", 1_393_747),
        ("nine-classes.png", "value 1", 3_396_318),
    ):
        window.panel.open_path(cases / "outlines" / name)
        window.settle()
        answer(window, **{chosen: "bed"})
        assert window.bed.area.area == pytest.approx(area_px, rel=0.002)
