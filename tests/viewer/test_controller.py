"""The controller without a window: whatever happens, the score is that of the present bed."""

import threading
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_weakstil import WHOLE_TISSUE, TumorBed, WeakstilError, find_case, score_slide
from napari_weakstil.bed import editing
from napari_weakstil.errors import StorageError
from napari_weakstil.model.embedder import Embedder
from napari_weakstil.model.file import save_model
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.recipe.calibrate import ratio_model
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.scoring import scorer
from napari_weakstil.storage import cache_folder
from napari_weakstil.study.reading import Blinding
from napari_weakstil.study.work import WorkFile
from napari_weakstil.viewer.controller import Start
from napari_weakstil.viewer.state import Changes, Settings, State, Stopped
from napari_weakstil.viewer.wording import score_words
from tests.slides import write_aperio
from tests.viewer.headless import Headless

BED = TumorBed((shapely.box(0, 0, 1000, 1000),))


@pytest.fixture
def controller(painted_slide):
    made = Headless()
    made.open(painted_slide)
    made.settle()
    yield made
    made.close(wait=True)


boxes = st.builds(
    lambda x, y, side: shapely.box(x, y, x + side, y + side),
    st.integers(0, 1400),
    st.integers(0, 900),
    st.integers(60, 900),
)
steps = st.one_of(
    st.tuples(st.sampled_from(["add", "cut", "exclude"]), boxes),
    st.tuples(
        st.sampled_from(["undo", "redo", "cancel", "switch", "rescale", "model", "wait"]), st.none()
    ),
)


@settings(max_examples=15)
@given(st.lists(steps, min_size=4, max_size=12))
def test_any_sequence_ends_in_the_score_of_the_present_bed(
    controller, painted_picture, painted_slide, model, tmp_path_factory, steps
):
    other = painted_slide.with_name("other.tiff")
    second_model = str(painted_slide.with_name("second.safetensors"))
    if not other.exists():
        save_model(ratio_model(model.encoder, 1.0), Path(second_model))
        write_slide(other, painted_picture[::-1], 0.5)
    for name, box in steps:
        document = controller.state.document
        {
            "add": lambda d=document, b=box: controller.edit_bed(editing.with_added(d.bed, b)),
            "cut": lambda d=document, b=box: controller.edit_bed(editing.with_cut(d.bed, b)),
            "exclude": lambda d=document, b=box: controller.edit_bed(
                editing.with_exclusion(d.bed, b, "other")
            ),
            "undo": controller.undo,
            "redo": controller.redo,
            "cancel": controller.runs.cancel,
            "switch": lambda d=document: controller.open(
                other if d.slide.path == painted_slide else painted_slide
            ),
            "rescale": lambda d=document: controller.set_pixel_size(
                0.4 if d.slide.mpp == 0.5 else 0.5
            ),
            "model": lambda: controller.configure(
                Settings(
                    second_model if controller.state.model_name == DEFAULT_MODEL else DEFAULT_MODEL
                )
            ),
            "wait": controller.settle,
        }[name]()
        state = controller.state
        assert not state.score or (state.score.bed, state.score.slide) == (
            state.document.bed,
            state.document.slide,
        )
    if isinstance(controller.settle().run, Stopped):
        controller.runs.restart()
    state = controller.settle()
    expected = None
    with suppress(WeakstilError), pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEAKSTIL_CACHE", str(tmp_path_factory.mktemp("empty")))
        document = state.document
        expected = score_slide(document.slide, document.bed, model=state.model_name).stil_percent
    assert (state.score and state.score.stil_percent) == pytest.approx(expected)
    saved = state.document.file.load()
    assert ((saved and saved.bed) or TumorBed()) == state.document.bed


def test_a_run_is_marked_provisional_and_cancel_leaves_no_number(
    controller, painted_picture, tmp_path, monkeypatch
):
    monkeypatch.setattr(scorer, "_REPORT_EVERY_S", 0)
    controller.open(write_aperio(tmp_path / "a.svs", painted_picture, 0.5, size=(5120, 5120)))
    controller.settle()
    controller.configure(Settings(device="cpu"))
    controller.edit_bed(WHOLE_TISSUE)
    words = score_words(
        controller.until(lambda: controller.state.progress and controller.state.progress.estimate)
    )
    assert (words.headline[0], words.verdict[:11], words.is_final) == ("≈", "Provisional", False)
    assert 0 < len(controller.state.tile_map) < 100
    controller.runs.cancel()
    assert score_words(controller.state).headline == "No score"
    controller.runs.restart()
    assert controller.settle().score.embedded_tiles < 100


@pytest.mark.parametrize("error", [RuntimeError("out of memory"), MemoryError("out of memory")])
def test_a_dying_worker_reaches_the_user_and_the_next_run_works(controller, monkeypatch, error):
    def fail(*_):
        raise error

    with monkeypatch.context() as broken:
        broken.setattr(Embedder, "_embed", fail)
        controller.edit_bed(BED)
        assert "out of memory" in controller.settle().run.error
    controller.runs.restart()
    assert controller.settle().score.tiles == 4


def test_scoring_runs_off_the_calling_thread(controller, monkeypatch):
    threads, embed = set(), Embedder._embed
    monkeypatch.setattr(
        Embedder, "_embed", lambda *a: threads.add(threading.current_thread()) or embed(*a)
    )
    controller.edit_bed(BED)
    controller.settle()
    assert threads
    assert threading.current_thread() not in threads


def test_a_failed_save_is_shown_and_holds_the_slide_once(controller, painted_slide, monkeypatch):
    def full(*_):
        raise StorageError("No space left.")

    monkeypatch.setattr(WorkFile, "save", full)
    controller.edit_bed(BED)
    assert controller.settle().message.startswith("Not saved")
    controller.open(painted_slide)
    assert controller.settle().document.bed == BED
    assert "Export the bed" in controller.state.message


def test_the_same_outline_again_does_not_undo_corrections(controller, painted_slide):
    outline = painted_slide.with_name("elsewhere.json")
    outline.write_text(shapely.to_geojson(BED.regions[0]))
    corrected = editing.with_cut(BED, shapely.box(0, 0, 300, 300))
    for _ in range(2):
        controller.open(painted_slide, Start(outline))
        bed = controller.settle().score.bed
        controller.edit_bed(corrected)
    assert bed == corrected


def test_undo_stops_at_the_paired_outline_which_stays_the_files(controller, painted_slide):
    outline = painted_slide.with_suffix(".json")
    outline.write_text(shapely.to_geojson(BED.regions[0]))
    controller.open(painted_slide)
    controller.settle()
    controller.edit_bed(WHOLE_TISSUE)
    assert find_case(painted_slide).bed == WHOLE_TISSUE
    for _ in range(3):
        controller.undo()
    score = controller.settle().score
    assert (score.bed, score.sources.bed) == (BED, str(outline))
    assert find_case(painted_slide).sources == score.sources


def test_a_wrong_pixel_size_can_be_taken_back(controller, painted_slide):
    controller.set_pixel_size(0.4)
    assert find_case(painted_slide).slide.mpp == 0.4
    controller.set_pixel_size(None)
    assert controller.settle().document.slide.mpp == find_case(painted_slide).slide.mpp == 0.5


def test_every_field_of_the_state_but_the_slides_own_can_be_updated():
    own = {"document", "pyramid", "sample"}
    assert set(Changes.__annotations__) == {each.name for each in fields(State)} - own


def test_a_reading_is_blind_only_if_the_model_was_never_shown(controller):
    controller.configure(Settings(blinding=Blinding.REVEALED))
    controller.edit_bed(BED)
    state = controller.settle()
    assert (state.score, state.tile_map, score_words(state).headline) == (None, None, "Hidden")
    controller.read(30)
    assert controller.state.score
    controller.read(40)
    reading = controller.state.document.reading
    assert (reading.blind_stil_percent, reading.stil_percent) == (30, 40)


def test_the_next_slide_is_embedded_ahead(controller, painted_picture, painted_slide):
    second = write_slide(painted_slide.with_name("second.tiff"), painted_picture[::-1], 0.5)
    second.with_suffix(".json").write_text(shapely.to_geojson(BED.regions[0]))
    study = controller.browsing
    study.open_folder(painted_slide.parent)
    assert controller.settle().document.slide.path == painted_slide
    controller.runs.worker._pool.submit(int).result()
    assert list(cache_folder().rglob("*.zarr"))
    study.step(1)
    assert controller.settle().score.embedded_tiles == 0
