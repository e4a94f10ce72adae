import json

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_weakstil import (
    Exclusion,
    TumorBed,
    find_case,
    open_slide,
    read_bed,
    score_slide,
    write_bed,
    write_results,
)
from napari_weakstil.errors import StorageError
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study.document import Document
from napari_weakstil.study.entries import find_entries
from napari_weakstil.study.reading import Reading, Status
from napari_weakstil.study.work import Work, WorkFile, user_folder
from napari_weakstil.study.worklist import Problem, Row
from tests.bed.strategies import areas
from tests.slides import uncompressed_twins, write_aperio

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


def opened(path):
    return Document.open(find_case(path), open_slide(path))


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
    file.path.parent.mkdir()
    file.path.write_text(VERSION_1, encoding="utf-8")
    work = file.load()
    assert (work.bed.area.area, work.reading) == (32.5, Reading(Status.UNSURE, "é", 15, 10, True))
    for content, cause in (
        (json.dumps({"format_version": 3}), "later"),
        (VERSION_1[:99], "cannot be read"),
    ):
        file.path.write_text(content)
        with pytest.raises(StorageError, match=cause):
            opened(painted_slide)
        assert file.path.read_text() == content


def test_work_follows_a_renamed_slide_and_not_a_namesake(painted_slide, painted_picture, tmp_path):
    WorkFile(open_slide(painted_slide)).save(Work(BED))
    assert list(tmp_path.iterdir()) == [painted_slide]
    renamed = painted_slide.rename(tmp_path / "renamed.tiff")
    namesake = write_slide(painted_slide, painted_picture[::-1], 0.5)
    assert WorkFile(open_slide(renamed)).load().bed == BED
    assert WorkFile(open_slide(namesake)).load() is None


def test_a_second_window_cannot_overwrite_the_first(painted_slide):
    first = opened(painted_slide)
    second = opened(painted_slide)
    first.with_bed(BED).save()
    second.save()
    first.close()
    third = opened(painted_slide)
    assert ("another window" in second.why_locked, third.why_locked, third.bed) == (True, "", BED)


@pytest.mark.parametrize("bed", [BED, TumorBed((), (Exclusion(BED.area, "my fold"),), True)])
def test_an_import_keeps_a_copy_of_the_bed_it_replaces(painted_slide, bed):
    document = opened(painted_slide).with_bed(bed)
    _, kept = document.with_imported(TumorBed((shapely.box(0, 0, 5, 5),)))
    assert read_bed(kept, document.slide) == bed


@given(st.text(min_size=1, max_size=12).filter(lambda name: name == name.strip()), st.booleans())
def test_an_exclusion_keeps_any_name_through_geojson(painted_slide, name, whole_tissue):
    excluded = (Exclusion(shapely.box(0, 0, 9, 9), name), Exclusion(shapely.box(5, 5, 20, 20)))
    bed = TumorBed(() if whole_tissue else BED.regions, excluded, whole_tissue)
    path, slide = painted_slide.with_name("bed.geojson"), open_slide(painted_slide)
    write_bed(bed, path, slide)
    assert read_bed(path, slide) == read_bed(path, slide, "the class it was made from") == bed


def test_work_of_0_1_0_goes_to_its_own_slide_of_two_that_shared_a_fingerprint(tmp_path):
    first, second = (open_slide(path) for path in uncompressed_twins(tmp_path))
    assert first.version_1_fingerprint == second.version_1_fingerprint
    old = user_folder() / f"{first.version_1_fingerprint[:32]}.json"
    old.write_text(VERSION_1.replace("a.svs", first.path.name), encoding="utf-8")
    assert (WorkFile(first).load().given_mpp, WorkFile(second).load()) == (0.5, None)
    WorkFile(first).save(Work(BED))
    assert (WorkFile(first).load().bed, json.loads(old.read_bytes())["given_mpp"]) == (BED, 0.5)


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
    rows = [Row(entry).checked() for entry in find_entries([tmp_path])]
    assert [(row.entry.path.name, len(row.entry.matches), row.problems) for row in rows] == [
        ("s1.svs", 0, (Problem.UNREADABLE,)),
        ("S2.SVS", 1, (Problem.BAD_OUTLINE,)),
        ("s3.svs", 1, (Problem.BAD_OUTLINE, Problem.NO_PIXEL_SIZE)),
        ("s4.svs", 2, (Problem.AMBIGUOUS_OUTLINE,)),
        ("s5.svs", 0, (Problem.NO_BED,)),
        ("s10.svs", 1, (Problem.BAD_OUTLINE,)),
    ]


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
