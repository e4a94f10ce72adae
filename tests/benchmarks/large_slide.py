"""A 100,000 × 80,000 px slide in a real window: opening, first estimate, stalls, edits, memory."""

import time

import numpy as np
import psutil
import shapely
from qtpy.QtCore import QTimer

from napari_weakstil import TumorBed
from napari_weakstil.bed import editing
from tests.benchmarks.common import round_bed, scratch, timed, tissue_slide
from tests.viewer.window import Window, pause, wait_until

TILE_PX = 1024


class Watch:
    """Notes the gaps between turns of the event loop, and the memory in use."""

    def __init__(self):
        self.turns, self.peak_bytes, process = [], 0, psutil.Process()

        def note():
            self.turns.append(time.perf_counter())
            if len(self.turns) % 20 == 0:
                self.peak_bytes = max(self.peak_bytes, process.memory_info().rss)

        self.timer = QTimer(interval=2, timeout=note)
        self.timer.start()

    def report(self, label):
        stall_ms, peak_gb = 1000 * np.diff(self.turns).max(), self.peak_bytes / 1e9
        print(f"{label}: longest stall {stall_ms:.0f} ms, peak memory {peak_gb:.2f} GB")
        self.turns = []


def main():
    with scratch() as folder:
        path = tissue_slide(folder / "large.svs", (100_000, 80_000), 0.25)
        window = Window()
        controller, camera = window.controller, window.viewer.scene.camera
        # The model loads while the reader picks a file.
        wait_until(controller.runs.worker._pool.submit(int).done)
        with timed("Open, until it is drawn"):
            window.open(path)

        watch = Watch()
        window.panel.canvas.camera.fly_to((20_000, 20_000, 26_000, 26_000))
        window.settle()
        watch.turns.clear()
        for _ in range(40):
            camera.center = np.add(camera.center, (0, 20, 40))
            pause(50)
        watch.report("Panning with no run")

        with timed("Score 1,500 tiles while panning"):
            with timed("  First provisional score"):
                controller.edit_bed(round_bed(1500, TILE_PX))
                wait_until(lambda: window.state.progress and window.state.progress.estimate)
            while window.state.is_busy:
                camera.center = np.add(camera.center, (0, 10, 20))
                pause(50)
        watch.report("Panning during the run")

        controller.edit_bed(TumorBed((shapely.box(0, 0, 100_000, 80_000),)))
        pause(2000)
        with timed("Cancel, until the worker is free"):
            controller.runs.cancel()
            wait_until(controller.runs.worker._pool.submit(int).done)
        controller.runs.restart()
        wait_until(lambda: not window.state.is_busy, seconds=3600)
        watch.report(f"Scoring all {window.state.score.tiles:,} tiles")

        # The same pixels, called coarser, make a bed of 10,000 tiles.
        controller.edit_bed(round_bed(10_000, 696))
        controller.set_pixel_size(0.368)
        wait_until(lambda: not window.state.is_busy, seconds=3600)
        watch.report(f"Scoring {window.state.score.tiles:,} tiles")
        for vertices in (64, 50_000):
            controller.edit_bed(round_bed(10_000, 696, vertices))
            window.settle()
            print(f"Edit to score shown, {vertices:,} vertices: {_median_edit_ms(window):.0f} ms")
        window.close()


def _median_edit_ms(window):
    seconds = []
    for step in range(9):
        hole = shapely.Point(30_000 + 2000 * step, 40_000).buffer(800, 4)
        started_at = time.perf_counter()
        window.controller.edit_bed(editing.with_cut(window.bed, hole))
        while not window.state.score:
            pause(1)
        seconds.append(time.perf_counter() - started_at)
        window.settle()
    return 1000 * np.median(seconds)


if __name__ == "__main__":
    main()
