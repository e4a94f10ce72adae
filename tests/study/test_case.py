"""The window, the commands and Python give a slide one bed and one pixel size."""

import json
import os
import shutil

import pytest
import shapely
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_weakstil import TumorBed, find_case, open_slide, score_slide, write_bed
from napari_weakstil.bed.outline import ClassChoice
from napari_weakstil.errors import BedError
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study.entries import find_entries
from napari_weakstil.study.work import Work, WorkFile
from napari_weakstil.viewer.exports import export_bed, proposed_bed_file
from tests.cli.running import lines, weakstil
from tests.slides import write_aperio
from tests.study.beds import INFLAMED, QUIET, draw, rows_of
from tests.viewer.headless import Headless

SLIDES = "a.svs", "a.tiff", "a_bed.svs", "B.svs"
# Each outline, with the slides that may own it: the first group of which any is there.
OUTLINES = {
    "a.geojson": [{"a.svs", "a.tiff"}],
    "beds/A.json": [{"a.svs", "a.tiff"}],
    "a.svs.json": [{"a.svs"}],
    "a.corrected.geojson": [{"a.svs", "a.tiff"}],
    "a.tiff.corrected.geojson": [{"a.tiff"}],
    "a_bed.geojson": [{"a_bed.svs"}, {"a.svs", "a.tiff"}],
    "a_bed.corrected.geojson": [{"a_bed.svs"}, {"a.svs", "a.tiff"}],
    "b.GeoJSON": [{"B.svs"}],
    "b.scored.geojson": [],
}
BEDS = {
    name: TumorBed((shapely.box(0, 0, 400 + 10 * number, 480),))
    for number, name in enumerate([*SLIDES, *OUTLINES])
}


def expected_source(slide, present, outlines, saved):
    if slide in saved:
        return slide
    owners = {o: next((g & present for g in OUTLINES[o] if g & present), set()) for o in outlines}
    own = [name for name in outlines if slide in owners[name]]
    own = [name for name in own if "corrected" in name] or own
    return own[0] if len(own) == 1 and len(owners[own[0]]) == 1 else None


@settings(max_examples=25)
@given(
    st.sets(st.sampled_from(SLIDES), min_size=1),
    st.sets(st.sampled_from(list(OUTLINES)), max_size=4),
    st.dictionaries(st.sampled_from(SLIDES), st.sampled_from([None, 0.45]), max_size=2),
)
@example({"a.svs"}, {"a.geojson", "a.corrected.geojson"}, {})
@example({"a.svs", "a_bed.svs"}, {"a_bed.geojson"}, {})
@example({"a.svs", "a.tiff"}, {"a.geojson"}, {})
def test_all_agree_on_any_mix_of_saved_work_and_outline_names(
    painted_picture, tmp_path_factory, monkeypatch, present, outlines, saved
):
    folder = tmp_path_factory.mktemp("slides")
    monkeypatch.setenv("WEAKSTIL_WORK", str(tmp_path_factory.mktemp("work")))
    for name in present:
        picture = painted_picture[540:, 100 * SLIDES.index(name) :][:480, :720]
        slide = open_slide(write_aperio(folder / name, picture, 0.5, downsamples=(1,)))
        if name in saved:
            WorkFile(slide).save(Work(BEDS[name], given_mpp=saved[name]))
    for name in outlines:
        draw(folder / name, BEDS[name])

    scored, embedded = (lines(weakstil(each, folder, "--json")) for each in ("score", "embed"))
    with Headless() as window:
        rows = window.enter(folder).worklist.rows
        window.chores.export_table(folder.with_suffix(".csv"))
        window.settle()
        table = rows_of(folder.with_suffix(".csv"))
        assert len(rows) == len(scored) == len(present)
        for index, path in enumerate(row.entry.path for row in rows):
            source = expected_source(path.name, present, outlines, saved)
            state, case = window.go_to(index), find_case(path)
            assert state.document.bed == case.bed == BEDS.get(source, TumorBed())
            assert state.document.slide.mpp == case.slide.mpp == (saved.get(path.name) or 0.5)
            if not source:
                assert scored[index]["error"] == embedded[index]["error"] == table[index]["notes"]
                continue
            words = "saved work" if source == path.name else str(folder / source)
            each = scored[index], embedded[index], table[index]
            assert {fields["bed_source"] for fields in each} == {words, state.score.sources.bed}
            percents = [score_slide(path).stil_percent, scored[index]["stil_percent"]]
            percents.append(float(table[index]["stil_percent"]))
            assert percents == pytest.approx([state.score.stil_percent] * 3, abs=1e-3)


def corrected_export(slides, monkeypatch, name=None):
    """Made on another machine, whose saved work is not here."""
    with monkeypatch.context() as elsewhere, Headless() as window:
        elsewhere.setenv("WEAKSTIL_WORK", str(slides.with_name("elsewhere")))
        window.enter(slides)
        window.edit_bed(INFLAMED)
        state = window.settle()
        path = slides / name if name else proposed_bed_file(state.document)
        export_bed(state, path)
    return path, state.score


@pytest.mark.parametrize("name", [None, "a_bed.geojson"])
def test_a_corrected_export_supersedes_its_outline_until_that_changes(slides, monkeypatch, name):
    original = draw(slides / "a.geojson", QUIET)
    path, score = corrected_export(slides, monkeypatch, name)
    for options in ([], ["--beds", slides], ["--class", "of the original"]):
        (printed,) = lines(weakstil("score", slides / "a.tiff", *options, "--json"))
        assert (printed["stil_percent"], printed["bed_source"]) == (score.stil_percent, str(path))
    measured = json.loads(path.read_text())["features"][0]["properties"]["measurements"]
    assert measured == pytest.approx({"stil_percent": score.stil_percent, "bed_area_mm2": 0.125})

    named = score_slide(slides / "a.tiff", original)
    assert (named.bed, "a.corrected" in str(named.notes())) == (QUIET, not name)
    draw(original, TumorBed((shapely.box(0, 0, 700, 700),)))
    with pytest.raises(BedError, match=r"a\.geojson has changed since"):
        score_slide(slides / "a.tiff")


def test_saved_work_comes_first_but_not_for_beds_and_a_later_outline_is_named(slides):
    with Headless() as window:
        window.enter(slides)
        window.edit_bed(INFLAMED)
        export_bed(window.settle(), slides / "a.corrected.geojson")
    assert find_case(slides / "a.tiff").sources.notes == ()
    write_bed(QUIET, slides / "a.corrected.geojson", None)
    case = find_case(slides / "a.tiff")
    assert (case.bed, "a.corrected.geojson instead" in case.sources.notes[0]) == (INFLAMED, True)
    (printed,) = lines(weakstil("score", slides / "a.tiff", "--beds", slides, "--json"))
    assert printed["provenance"]["bed_sha256"] == QUIET.sha256


def test_namesakes_in_two_folders_do_not_share_an_outline(slides, tmp_path):
    (tmp_path / "more").mkdir()
    shutil.copy(slides / "b.tiff", tmp_path / "more/a.tiff")
    beds = draw(tmp_path / "beds/a.geojson", QUIET).parent
    result = weakstil("score", slides / "a.tiff", tmp_path / "more", "--beds", beds, "--json")
    assert ["could be of" in each["error"] for each in lines(result)] == [True, True]


def test_a_scan_named_like_a_mask_is_a_slide(slides, painted_picture):
    write_slide(slides / "a_bed.tiff", painted_picture[::-1], 0.5)
    Image.new("L", (96, 64), 255).save(slides / "b_bed.tiff")
    found = {entry.path.name: len(entry.matches) for entry in find_entries([slides])}
    assert found == {"a.tiff": 0, "a_bed.tiff": 0, "b.tiff": 1, "c.tiff": 0}


def test_a_folders_pixel_size_is_for_slides_that_state_none_and_commands_know(
    slides, painted_picture
):
    Image.fromarray(painted_picture).save(slides / "d.png")
    with Headless() as window:
        window.enter(slides, None, {"mpp": 0.4})
        for index in (0, 3):
            window.go_to(index)
            window.edit_bed(QUIET)
    printed = lines(weakstil("score", slides, "--json"))
    assert [each.get("mpp") for each in printed] == [0.5, None, None, 0.4]


def test_a_choice_of_classes_holds_for_commands_and_a_later_one_does_not_undo_it(slides):
    for name, classes in (("a", "xy"), ("b", "yz"), ("c", "xy")):
        features = [
            {
                "type": "Feature",
                "geometry": bed.regions[0].__geo_interface__,
                "properties": {"classification": label},
            }
            for label, bed in zip(classes, (QUIET, INFLAMED), strict=True)
        ]
        (slides / f"{name}.json").write_text(json.dumps(features))
    with Headless() as window:
        window.use_outline(window.enter(slides).undecided_outline, ClassChoice(("x",)))
        window.use_outline(window.go_to(1).undecided_outline, ClassChoice(("y",)))
        assert window.go_to(2).document.bed == QUIET
    assert [find_case(path).bed for path in slides.glob("*.tiff")] == [QUIET] * 3


def test_a_whole_tissue_run_leaves_no_old_bed(slides, tmp_path):
    command = "score", slides / "a.tiff", "--out", tmp_path / "out"
    weakstil(*command, "--bed", draw(tmp_path / "bed.json", QUIET))
    assert (tmp_path / "out/a.scored.geojson").exists()
    weakstil(*command, "--whole-tissue")
    assert not (tmp_path / "out/a.scored.geojson").exists()


def test_a_worker_that_cannot_see_the_saved_work_gives_no_score(slides, model):
    from napari_weakstil.batch.jobs import ScoreJob
    from napari_weakstil.study.case import Given

    draw(slides / "a.geojson", QUIET)
    (entry,) = find_entries([slides / "a.tiff"])
    os.rmdir(os.environ["WEAKSTIL_WORK"])  # noqa: PTH106
    job = ScoreJob(Given(), "cpu", model.sha256, "m2c-stroma", 20, None)
    assert "cannot see the saved work" in job(entry)["error"]


def test_a_polygon_is_a_bed(slides):
    assert find_case(slides / "a.tiff", QUIET.regions[0]).bed == QUIET
    assert score_slide(slides / "a.tiff", QUIET.regions[0]).bed_area_mm2 == pytest.approx(0.125)
