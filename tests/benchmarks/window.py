"""Stalls while going to the next slide and while panning over a million nuclei."""

import time

import numpy as np

from napari_weakstil import Claim, Correction, write_bed
from napari_weakstil.bed import editing
from napari_weakstil.model.square_features import Tally
from tests.benchmarks.common import round_bed, scratch, timed, tissue_slide
from tests.benchmarks.large_slide import Watch
from tests.viewer.window import Window, pause, wait_until

TILES, TILE_PX = 6000, 512


def pan(camera, step_px=12):
    for _ in range(60):
        camera.pan((step_px, step_px / 2))
        pause(16)


def evidence_delay_s(window):
    """From a jump of the view until napari has the new picture."""
    layer, before = window.panel.canvas.evidence, window.panel.canvas.evidence.drawn
    started_at = time.perf_counter()
    window.panel.canvas.camera.pan((900, 0))
    while layer.drawn is before or not layer.layer.loaded:
        pause(1)
    return time.perf_counter() - started_at


def main(folder):
    for number in range(4):
        side_px = 48_000 + 960 * number
        path = tissue_slide(folder / f"slides/{number}.svs", (side_px, side_px), 0.5)
        write_bed(round_bed(20 if number else TILES, TILE_PX), path.with_suffix(".geojson"), None)
    window = Window()
    camera, controller = window.panel.canvas.camera, window.controller
    window.panel.browsing.open_folder(folder / "slides")
    wait_until(lambda: window.state.score, 3600)
    wait_until(controller.runs.worker._pool.submit(int).done)
    print(f"{window.state.score.findings.totals[Tally.LYMPHOCYTES :].sum():,.0f} nuclei")
    watch, middle = Watch(), window.bed.area.centroid

    for power in (2, 10, 40):
        for _ in range(2):
            camera.center_on(middle.coords[0])
            camera.magnify(power)
            window.picture()
            watch.turns.clear()
            pan(camera)
            word = "with" if window.state.view.shows_heatmap else "without"
            watch.report(f"Panning at {power}×, {word} overlays")
            window.key(ord("H"))
        if power > 2:
            delays = [window.picture() is None or evidence_delay_s(window) for _ in range(5)]
            print(f"Evidence after a jump: {np.median(delays):.3f} s, at most {max(delays):.3f}")

    with timed("A correction, until its score"):
        controller.edit_bed(
            editing.with_correction(window.bed, Correction(middle.buffer(200), Claim.TUMOR))
        )
        wait_until(lambda: window.state.score)
    window.picture()
    with timed("Find similar, until its score"):
        window.key(ord("F"))
        wait_until(lambda: window.state.proposal.score)
    window.picture()
    for _ in range(3):
        watch.turns.clear()
        with timed("The next slide, until its score"):
            window.panel.browsing.step(1)
            wait_until(lambda: not window.state.is_busy)
        pause(600)
        watch.report("Going to the next slide")
    window.close()


if __name__ == "__main__":
    with scratch() as scratch_folder:
        main(scratch_folder)
