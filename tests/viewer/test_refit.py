from napari_weakstil import WHOLE_TISSUE, open_slide, score_slide
from napari_weakstil.samples.real_tissue import mosaic
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study.reading import Reading
from napari_weakstil.study.work import Work, WorkFile
from tests.viewer.window import wait_until


def test_a_reader_who_scores_lower_refits_compares_and_switches(window, inflamed, tmp_path):
    paths = [
        write_slide(tmp_path / f"{number}.tiff", mosaic([patch.pixels], 1), 0.5)
        for number, patch in enumerate(inflamed)
    ]
    window.panel.browsing.open_folder(tmp_path)
    window.settle()
    section = window.panel.worklist.refit
    window.press(section.start)
    wait_until(lambda: "at least 5 slides" in window.state.message)

    for path in paths[1:]:
        reading = Reading(stil_percent=round(score_slide(path, WHOLE_TISSUE).stil_percent / 2))
        WorkFile(open_slide(path)).save(Work(WHOLE_TISSUE, reading))
    window.press(window.panel.bed.whole_tissue)
    before = window.settle()
    window.press(section.start)
    wait_until(lambda: window.state.refit)
    errors = [
        each.figures["mean_error"].value
        for each in (window.state.refit.before, window.state.refit.after)
    ]
    assert errors[1] < errors[0] / 3
    assert f"error {errors[1]:.1f} (" in section.text.text()
    assert "11 of your scores were given after" in section.notes.text()
    assert window.settle() is before

    window.press(section.switch)
    wait_until(lambda: not window.state.chore)
    after = window.settle()
    assert after.stil_percent < 0.75 * before.stil_percent
    assert after.model.card.name == window.panel.settings.model.current_choice
