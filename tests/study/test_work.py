import csv
import json
from dataclasses import replace

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_weakstil import Exclusion, TumorBed, open_slide, read_bed, score_slide, write_results
from napari_weakstil.batch.study_rows import cohort_row, write_table
from napari_weakstil.errors import StorageError
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study.document import Document
from napari_weakstil.study.reading import Reading, Status
from napari_weakstil.study.work import Work, WorkFile, work_folder
from napari_weakstil.study.worklist import Problem, list_entries
from tests.bed.strategies import areas
from tests.slides import write_aperio

BED = TumorBed((shapely.box(0, 0, 1000, 1000),))
REGION = (
    "01030000000100000004000000000000000000000000000000000000000000000000002240000000"
    "00000000000000000000002240000000000000224000000000000000000000000000000000"
)
HOLE = (
    "01030000000100000004000000000000000000144000000000000000000000000000002240000000"
    "00000000000000000000002240000000000000104000000000000014400000000000000000"
)
VERSION_1 = """{"format_version": 1, "slide": "a.svs", "saved": "2027-01-02T10:00:00Z",
"given_mpp": 0.5, "whole_tissue": false, "regions": ["REGION"],
"exclusions": [{"name": "DCIS", "area": "HOLE"}],
"imported_bed": null, "imported_files": ["a.xml"],
"reading": {"status": "unsure", "comment": "é", "stil_percent": 15,
"blind_stil_percent": 10, "model_seen": true}}""".replace("REGION", REGION).replace("HOLE", HOLE)


@given(st.lists(areas, max_size=3), st.lists(areas, max_size=2), st.text(max_size=20))
def test_work_comes_back_exactly(painted_slide, regions, excluded, comment):
    bed = TumorBed(tuple(regions), tuple(Exclusion(area, "DCIS") for area in excluded))
    work = Work(bed, Reading(Status.UNSURE, comment, 12.5), 0.25, "hash")
    file = WorkFile(open_slide(painted_slide))
    file.save(work)
    assert file.load() == work


def test_format_version_1_opens_and_a_later_or_damaged_one_is_left_alone(painted_slide):
    slide = open_slide(painted_slide)
    file = WorkFile(slide)
    file.path.write_text(VERSION_1, encoding="utf-8")
    work = file.load()
    assert (work.bed.area.area, work.reading) == (32.5, Reading(Status.UNSURE, "é", 15, 10, True))
    for content, cause in (
        (json.dumps({"format_version": 2}), "later"),
        (VERSION_1[:99], "cannot be read"),
    ):
        file.path.write_text(content)
        with pytest.raises(StorageError, match=cause):
            Document.open(slide)
        assert file.path.read_text() == content


def test_work_follows_a_renamed_slide_and_not_a_namesake(painted_slide, painted_picture, tmp_path):
    WorkFile(open_slide(painted_slide)).save(Work(BED))
    assert list(tmp_path.iterdir()) == [painted_slide]
    renamed = painted_slide.rename(tmp_path / "renamed.tiff")
    namesake = write_slide(painted_slide, painted_picture[::-1], 0.5)
    assert WorkFile(open_slide(renamed)).load().bed == BED
    assert WorkFile(open_slide(namesake)).load() is None


def test_a_second_window_cannot_overwrite_the_first(painted_slide):
    first = Document.open(open_slide(painted_slide))
    second = Document.open(open_slide(painted_slide))
    first.with_bed(BED).save()
    second.save()
    first.close()
    third = Document.open(open_slide(painted_slide))
    assert (second.is_editable, third.is_editable, third.bed) == (False, True, BED)


def test_an_import_keeps_a_copy_of_the_bed_it_replaces(painted_slide):
    document = Document.open(open_slide(painted_slide)).with_bed(BED)
    document.with_imported(TumorBed((shapely.box(0, 0, 5, 5),)))
    (kept,) = work_folder().glob("*.geojson")
    assert read_bed(kept, document.slide) == BED


def test_a_folder_is_paired_by_name_and_its_problems_are_found(painted_picture, tmp_path):
    for name, mpp in (
        ("s10.svs", 0.5),
        ("S2.SVS", 0.5),
        ("s3.svs", None),
        ("s4.svs", 0.5),
        ("s5.svs", 0.5),
    ):
        write_aperio(tmp_path / name, painted_picture[:300, :300], mpp)
    (tmp_path / "Beds").mkdir()
    for name in (
        "s1.svs",
        "s10.svs.xml",
        "Beds/s2.geojson",
        "s3_mask.png",
        "s4.xml",
        "s4.json",
        "._s1.svs",
    ):
        (tmp_path / name).touch()
    found = [
        (e.path.name, e.outline and e.outline.name, e.checked().problems)
        for e in list_entries(tmp_path)
    ]
    assert found == [
        ("s1.svs", None, (Problem.UNREADABLE,)),
        ("S2.SVS", "s2.geojson", ()),
        ("s3.svs", "s3_mask.png", (Problem.NO_PIXEL_SIZE,)),
        ("s4.svs", None, (Problem.AMBIGUOUS_OUTLINE,)),
        ("s5.svs", None, (Problem.NO_BED,)),
        ("s10.svs", "s10.svs.xml", ()),
    ]


def test_the_table_has_no_score_that_should_not_be_there(painted_picture, model, tmp_path):
    read = Reading(Status.DONE, "=1+1", 30)
    readings = {
        "=a": read,
        "b": replace(read, status=Status.NOT_ASSESSABLE),
        "c": Reading(),
        "d": None,
    }
    for cut, (name, reading) in enumerate(readings.items()):
        slide = open_slide(write_slide(tmp_path / f"{name}.tiff", painted_picture[cut:], 0.5))
        if reading:
            WorkFile(slide).save(Work(BED, reading))
    rows = [cohort_row(entry, model, "auto", 20, blind=True) for entry in list_entries(tmp_path)]
    plot = write_table(rows, tmp_path / "study.csv")
    with (tmp_path / "study.csv").open(encoding="utf-8-sig") as file:
        first, *others = csv.DictReader(file)
    assert (first["slide"], first["comment"], first["reader_stil_percent"]) == (
        "'=a.tiff",
        "'=1+1",
        "30.0",
    )
    assert float(first["stil_percent"]) == pytest.approx(
        score_slide(tmp_path / "=a.tiff", BED).stil_percent, abs=1e-3
    )
    assert [row["stil_percent"] for row in others] == ["", "", ""]
    assert plot.stat().st_size > 1000
    assert len(list_entries(tmp_path)) == 4


def test_names_and_comments_stay_text_in_the_report(painted_picture, model, tmp_path):
    slide = write_slide(tmp_path / "a&b $\\x$.tiff", painted_picture, 0.5)
    findings = Reading(comment="<script>alert(1)</script>", stil_percent=15).findings()
    page = write_results(score_slide(slide, BED, model=model), tmp_path, reader=findings).read_text(
        "utf-8"
    )
    assert "<script>" not in page
    for text in ("&lt;script&gt;", "a&amp;b", "15%"):
        assert text in page
    assert page.count('src="') == page.count('src="data:') > 2
