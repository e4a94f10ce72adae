"""Everything around embedding, through the command line, Python and the window."""

import shutil
import subprocess
import time

import numpy as np
from PIL import Image

import napari_weakstil as weakstil
from napari_weakstil.slide.tiles import TileReader
from tests.benchmarks.common import round_bed, scratch, timed, tissue_slide
from tests.benchmarks.large_slide import Watch
from tests.cli.running import WEAKSTIL
from tests.slides import write_aperio
from tests.viewer.window import Window, wait_until


def command_line(slide, bed, folder):
    runs = {
        "--help": ["--help"],
        "bed, 50,000 vertices": ["bed", bed],
        "score, 1,500 tiles": ["score", slide, "--bed", bed],
        "score again, from the cache": ["score", slide, "--bed", bed],
        "score --out, from the cache": ["score", slide, "--bed", bed, "--out", folder],
    }
    for label, arguments in runs.items():
        with timed(f"weakstil {label}"):
            subprocess.run([*WEAKSTIL, *arguments], check=True, capture_output=True)


def python(slide, bed, folder):
    weakstil.write_results(weakstil.score_slide(slide, bed), folder)
    with timed("read_bed, 50,000 vertices"):
        weakstil.read_bed(bed, weakstil.open_slide(slide))
    with timed("score_slide, from the cache"):
        score = weakstil.score_slide(slide, bed)
    with timed("write_results"):
        weakstil.write_results(score, folder)


def jpeg2000(folder):
    slide = weakstil.open_slide(tissue_slide(folder / "j2k.svs", (6144, 6144), 0.25, "jpeg2000"))
    corners = np.indices((6, 6)).reshape(2, -1).T * 1024
    started_at = time.perf_counter()
    for x, y in corners.tolist():
        Image.fromarray(slide.read(0, x, y, 1024, 1024)).resize(
            (512, 512), Image.Resampling.BILINEAR
        )
    openslide_at = time.perf_counter()
    TileReader(slide, 1024, 512).read(corners)
    ratio = (openslide_at - started_at) / (time.perf_counter() - openslide_at)
    print(f"JPEG 2000, reading alone: {ratio:.1f} × OpenSlide and a resize")


def worklist(bed, folder):
    folder.mkdir()
    write_aperio(folder / "0.svs", np.zeros((480, 480, 3), np.uint8), 0.5)
    for number in range(1, 2000):
        shutil.copy(folder / "0.svs", folder / f"{number}.svs")
        (folder / f"{number}.geojson").symlink_to(bed)
    window = Window()
    wait_until(window.controller.runs.worker._pool.submit(int).done)
    watch, study = Watch(), window.panel.study
    with timed("2,000 slides, all checked"):
        with timed("2,000 slides, listed"):
            study.open_folder(folder)
            wait_until(lambda: window.panel.worklist)
        wait_until(lambda: study.entries[-1].status)
    window.settle()
    # The longest is napari making the first slide's layers.
    print(f"Second longest stall: {1000 * np.sort(np.diff(watch.turns))[-2]:.0f} ms")
    watch.report("2,000 slides, with the first one opened")
    window.close()


if __name__ == "__main__":
    with scratch() as scratch_folder:
        slide_path = tissue_slide(scratch_folder / "slide.svs", (48_000, 48_000), 0.25)
        bed_path = scratch_folder / "bed.geojson"
        weakstil.write_bed(round_bed(1425, 1024, vertices=50_000), bed_path, None)
        command_line(slide_path, bed_path, scratch_folder / "out")
        python(slide_path, bed_path, scratch_folder / "out")
        jpeg2000(scratch_folder)
        worklist(bed_path, scratch_folder / "study")
