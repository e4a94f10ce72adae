"""Everything around embedding, through the command line, Python and the window."""

import shutil
import subprocess

import numpy as np

import napari_weakstil as weakstil
from napari_weakstil.model.square_features import Tally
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
        "the same with --nuclei": ["score", slide, "--bed", bed, "--out", folder / "n", "--nuclei"],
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
    with timed(f"write_results, {score.findings.totals[Tally.LYMPHOCYTES :].sum():,.0f} nuclei"):
        weakstil.write_results(score, folder, nuclei=True)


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
    watch.report("2,000 slides, with the first one opened")
    with timed("The next slide, until it is shown"):
        study.step(1)
        wait_until(lambda: not window.state.opening)
    watch.report("Going to the next slide")
    window.close()


if __name__ == "__main__":
    with scratch() as scratch_folder:
        slide_path = tissue_slide(scratch_folder / "slide.svs", (48_000, 48_000), 0.25)
        bed_path = scratch_folder / "bed.geojson"
        weakstil.write_bed(round_bed(1425, 1024, vertices=50_000), bed_path, None)
        command_line(slide_path, bed_path, scratch_folder / "out")
        python(slide_path, bed_path, scratch_folder / "out")
        worklist(bed_path, scratch_folder / "study")
