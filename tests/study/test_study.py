"""Shared studies, and folders that come back as they were left."""

import shutil
from dataclasses import replace

import pytest
import shapely

from napari_weakstil import TumorBed, open_slide, score_slide
from napari_weakstil.errors import StudyError
from napari_weakstil.model.file import save_model
from napari_weakstil.study.reading import Blinding, Reading, Status
from napari_weakstil.study.study import open_study
from napari_weakstil.study.work import Work, WorkFile
from napari_weakstil.study.worklist import Column
from napari_weakstil.viewer.exports import export_bed, proposed_bed_file
from napari_weakstil.viewer.state import Settings
from tests.cli.running import lines, weakstil
from tests.study.beds import INFLAMED, QUIET, draw, rows_of
from tests.viewer.headless import Headless


@pytest.fixture
def make(slides):
    for name in "abc":
        draw(slides / f"{name}.geojson", QUIET)

    def made(*options):
        folder = slides.with_name("study")
        readers = "--reader", "One", "--reader", "Twö"
        result = weakstil("study", "new", folder, "--slides", slides, *readers, *options)
        assert result.exit_code == 0, result.stderr
        return folder

    return made


def save(study, reader, name, work):
    opened = open_study(study, reader)
    WorkFile(open_slide(opened.slides_folder / name), opened.work_folder).save(work)


def blind(percent, revised=None):
    return Reading(Status.DONE, "", revised or percent, percent, model_seen=True)


def test_a_folder_comes_back_as_it_was_left(slides, model, tmp_path):
    save_model(model, tmp_path / "ours.safetensors")
    left = Settings(str(tmp_path / "ours.safetensors"), "auto", 30, Blinding.REVEALED)
    with Headless() as window:
        window.enter(slides)
        window.configure(left)
        window.go_to(1)
        window.edit_bed(QUIET)
    with Headless() as window:
        state = window.enter(slides)
        assert (state.settings, state.worklist.index, state.score) == (left, 1, None)
    with Headless() as window:
        window.open(slides / "b.tiff")
        assert window.settle().is_hidden


def test_readers_work_at_once_and_see_only_their_own(make):
    study = make("--own-beds")
    with Headless() as one, Headless() as two:
        assert one.enter(study).doorstep.study.people == ["One", "Twö"]
        one.browsing.answer_reader("One")
        one.settle()
        two.enter(study, "TWO\N{COMBINING DIAERESIS}")
        one.edit_bed(INFLAMED)
        one.read(70)
        export_bed(one.state, proposed_bed_file(one.state.document))
        two.read(5)
        document = two.go_to(0).document
        assert (document.bed, document.reading.stil_percent, document.why_locked) == (QUIET, 5, "")
        one.configure(Settings())
        assert one.state.settings.blinding is Blinding.REVEALED
    scored = [lines(weakstil("score", study, "--reader", r, "--json"))[0] for r in ("one", "twö")]
    assert [each["bed_source"][-9:] for each in scored] == ["rk of One", "a.geojson"]
    assert "Choose from One, Twö" in weakstil("score", study, "--reader", "On").stderr
    assert [each["to_do"] for each in lines(weakstil("study", "status", study, "--json"))] == [3, 3]


def test_readers_use_the_leads_beds_which_begin_as_the_founders(make, slides):
    WorkFile(open_slide(slides / "a.tiff")).save(Work(INFLAMED, blind(50), given_mpp=0.45))
    study = make("--lead", "Chief", "--cutoff", 33)
    with Headless() as window:
        assert window.enter(study, "chief").score.bed == INFLAMED
        state = window.enter(study, "One")
        assert (state.is_hidden, state.document.slide.mpp) == (True, 0.45)
        window.edit_bed(QUIET)
        assert (window.state.document.bed, "Chief draws" in window.state.message) == (
            INFLAMED,
            True,
        )
    (printed,) = lines(weakstil("score", slides / "a.tiff", "--study", study, "--json"))
    assert (printed["bed_source"], printed["cutoff_percent"]) == ("saved work of Chief", 33)


@pytest.mark.parametrize("blinding", ["revealed", "never"])
def test_nothing_from_the_model_reaches_a_blind_reader(make, slides, tmp_path, blinding):
    study = make("--blinding", blinding)
    save(study, "Twö", "a.tiff", Work(reading=blind(61)))
    with Headless() as window:
        window.enter(study, "One")
        window.runs.suggest_bed()
        window.browsing.finish_slide()
        state = window.settle()
        assert (state.suggestion, state.score, state.tile_map) == ((), None, None)
        assert (state.document.reading.status, state.worklist.index) == (Status.TO_DO, 0)
        export_bed(state, tmp_path / "bed.geojson")
        assert "stil_percent" not in (tmp_path / "bed.geojson").read_text()
        window.go_to(1)
        window.read(10)
        window.settle()
        window.chores.export_all(tmp_path / "out")
        window.settle()
    rows = rows_of(tmp_path / "out/study.csv")
    is_revealed = blinding == "revealed"
    assert [(row["reader"], bool(row["stil_percent"])) for row in rows] == [
        ("One", False), ("One", is_revealed), ("One", False),
    ]  # fmt: skip
    assert len(list(tmp_path.glob("out/reports/*.html"))) == is_revealed
    assert len(list(tmp_path.glob("out/beds/*"))) == 3
    with Headless() as window:
        window.open(slides / "a.tiff")
        assert window.settle().score is None


def test_done_marks_no_slide_outside_the_study(slides, painted_slide, tmp_path):
    with Headless() as window:
        window.enter(slides)
        window.open(shutil.copy(slides / "b.tiff", tmp_path / "elsewhere.tiff"))
        window.settle()
        window.browsing.finish_slide()
        assert window.settle().document.reading.status is Status.TO_DO
        assert "not in the worklist" in window.state.message


def test_a_score_in_the_readers_table_counts_as_seen_and_the_worklist_sorts_by_it(slides, tmp_path):
    for name, bed, percent in (("a", QUIET, 5), ("b", INFLAMED, 1), ("c", QUIET, None)):
        reading = Reading(comment="=crush" * (name == "b"), stil_percent=percent)
        WorkFile(open_slide(slides / f"{name}.tiff")).save(Work(bed, reading))
    with Headless() as window:
        window.enter(slides)
        window.chores.export_table(tmp_path / "table.csv")
        window.settle()
        window.browsing.arrange(lambda shown: replace(shown, sorted_by=Column.GAP))
        assert window.state.worklist.order == (1, 0, 2)
        window.browsing.step(-1)
        assert window.settle().worklist.index == 1
        window.browsing.arrange(lambda shown: replace(shown, search="CRUSH .tiff"))
        assert window.state.worklist.order == (1,)
        window.go_to(2)
        window.read(30)
        assert window.state.document.reading.blind_stil_percent is None
    assert rows_of(tmp_path / "table.csv")[1]["comment"] == "'=crush"


@pytest.mark.parametrize("moved", ["both", "study", "slides"])
def test_a_study_finds_its_slides_after_a_move(make, slides, tmp_path, painted_slide, moved):
    study, there = make(), tmp_path / "there"
    save(study, "One", "a.tiff", Work(INFLAMED))
    there.mkdir()
    if moved != "study":
        slides = slides.rename(there / "slides")
    if moved != "slides":
        study = study.rename(there / "study")
    if moved == "study":
        (there / "slides").mkdir()
        shutil.copy(painted_slide, there / "slides")
    if moved == "slides":
        assert "Add their folder" in weakstil("score", study).stderr
        with Headless() as window:
            window.enter(study, "One")
            window.browsing.answer_slides(tmp_path)
            assert "none of this study's" in window.settle().message
            window.browsing.answer_slides(slides)
            assert window.settle().document.bed == INFLAMED
    (first, *others) = lines(weakstil("score", study, "--json"))
    assert (first["provenance"]["bed_sha256"], len(others)) == (INFLAMED.sha256, 2)


def test_a_study_that_cannot_be_written_to_can_be_looked_at(make, monkeypatch):
    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    study = make("--blinding", "open")
    save(study, "One", "a.tiff", Work(INFLAMED))
    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    with Headless() as window:
        state = window.enter(study, "One")
        assert (state.score.bed, "nothing can be changed" in state.message) == (INFLAMED, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('\ufeffReaders = "One"\r\nblinding = " Never"\r\nclasses = ["Tumor"]', None),
        ('readers = ["One"]\nblind = true', "no such setting"),
        ('readers = ["One"]\ncutoff_percent = 200', "cutoff_percent"),
        ('readers = ["One", "one"]', "one name"),
        ('readers = ["../up"]', "cannot be a reader's name"),
        ('readers = ["One"]\nslides = "C:\\scans"', "single quotes"),
        ("format_version = 2", "later"),
    ],
)
def test_settings_as_people_type_them(tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text, encoding="utf-8")
    if cause:
        with pytest.raises(StudyError, match=cause):
            open_study(tmp_path)
    else:
        study = open_study(tmp_path)
        assert (study.blinding, study.settings.classes) == (Blinding.NEVER, (("Tumor",),))


def test_no_study_is_made_over_another(make, slides):
    before = (make() / "study.toml").read_bytes()
    refused = weakstil(
        "study", "new", slides.with_name("study"), "--slides", slides, "--reader", "X"
    )
    assert (refused.exit_code, (slides.parent / "study/study.toml").read_bytes()) == (1, before)


def test_an_export_pairs_again_and_replaces_only_itself(make, slides, tmp_path):
    shutil.copy(slides / "c.tiff", slides / "a.svs")
    study, out = make("--own-beds"), tmp_path / "out"
    save(study, "One", "a.tiff", Work(INFLAMED, blind(60)))
    save(study, "Twö", "b.tiff", Work(INFLAMED))
    (done,) = lines(weakstil("study", "export", study, "--out", out, "--json"))
    assert (done["beds"], done["reports"], len(done["problems"])) == (3, 3, 1)
    again = lines(weakstil("score", slides, "--beds", out / "One/beds", "--json"))
    own = [row for row in rows_of(out / "study.csv") if row["reader"] == "One"]
    assert [round(each["stil_percent"], 4) for each in again[1:]] == [
        float(row["stil_percent"]) for row in own[1:]
    ]

    (out / "mine.txt").write_text("kept")
    (slides / "b.tiff").unlink()
    weakstil("study", "export", study, "--out", out)
    assert (list(out.rglob("b.*")), (out / "mine.txt").exists()) == ([], True)
    assert "holds other files" in weakstil("study", "export", study, "--out", slides).stderr


def test_a_cancelled_export_writes_nothing(make, tmp_path):
    with Headless() as window:
        window.enter(make("--blinding", "open"), "One")
        window.chores.export_all(tmp_path / "out")
        window.until(lambda: window.state.chore.due)
        window.chores.cancel()
    assert not list(tmp_path.glob("out/*"))


def test_agreement_uses_blind_scores_and_out_of_fold_predictions(make, slides, model, tmp_path):
    a, b = (open_slide(slides / name).fingerprint for name in ("a.tiff", "b.tiff"))
    card = replace(model.card, fitted_on=(a, b), out_of_fold_percents={a: 44.0})
    save_model(replace(model, card=card), tmp_path / "ours.safetensors")
    study = make("--own-beds", "--model", tmp_path / "ours.safetensors")
    half = TumorBed((shapely.box(0, 0, 1000, 1000),))
    for reader, percents in (("One", (10, 40, 70)), ("Twö", (20, 30, 90))):
        for name, percent in zip("abc", percents, strict=True):
            bed = half if (reader, name) == ("One", "c") else None
            save(study, reader, f"{name}.tiff", Work(bed, blind(percent, revised=50)))
    (result,) = lines(weakstil("agreement", study, "--json", "--out", tmp_path / "out"))
    on_c = [score_slide(slides / "c.tiff", bed).stil_percent for bed in (half, QUIET)]
    assert result["model"]["n"] == 2
    assert result["model"]["bias"] == pytest.approx((44 - 15 + sum(on_c) / 2 - 80) / 2)
    assert result["against_others"][0]["bias"] == pytest.approx(-20 / 3)
    assert "before the reader saw" in result["scores"]
    assert result["beds"]["slides"][2] == pytest.approx(
        {"slide": "c.tiff", "beds": 2, "dice": 2 / 3, "model_range_points": on_c[0] - on_c[1]}
    )
    assert "out of fold" in (tmp_path / "out/agreement.html").read_text("utf-8")

    weakstil("study", "export", study)
    shutil.rmtree(slides)
    for source in (study, study / "export/readings.csv"):
        (again,) = lines(weakstil("agreement", source, "--json"))
        assert (again["icc"], again["readers"]) == (pytest.approx(result["icc"]), 2)
