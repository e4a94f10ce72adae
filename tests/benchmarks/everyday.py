"""Everything around embedding, through the command line and Python."""

import os
import signal
import subprocess
import time
from dataclasses import replace

import numpy as np
import shapely

import napari_weakstil as weakstil
from napari_weakstil.features.cache_space import features_folder, make_room
from napari_weakstil.model.square_features import Tally
from tests.benchmarks.common import round_bed, scratch, timed, tissue_slide
from tests.cli.running import WEAKSTIL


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


def interruptions(slide, folder):
    for command in ("score", "embed"):
        arguments = [*WEAKSTIL, command, slide, "--whole-tissue"]
        environment = os.environ | {"WEAKSTIL_CACHE": str(folder / command)}
        with subprocess.Popen(arguments, env=environment, preexec_fn=_heed_ctrl_c) as process:
            time.sleep(5)
            with timed(f"Ctrl-C in {command}"):
                process.send_signal(signal.SIGINT)
                process.wait()


def _heed_ctrl_c():
    """A shell starts background jobs with the signal ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def full_cache():
    for number in range(10_000):
        (features_folder() / f"{number:032x}" / f"{number:032x}-1000.zarr").mkdir(parents=True)
    with timed("Making room for 1,000 slides, in a cache of 10,000"):
        for _ in range(1000):
            make_room(features_folder(), 1000)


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
    centers = np.random.default_rng(0).uniform(8000, 36_000, (1000, 2))
    spots = tuple(map(weakstil.Exclusion, shapely.buffer(shapely.points(centers), 150)))
    for count in (100, 1000):
        excluded = weakstil.score_slide(slide, replace(score.bed, exclusions=spots[:count]))
        with timed(f"write_results, {count:,} exclusions"):
            weakstil.write_results(excluded, folder)


if __name__ == "__main__":
    with scratch() as scratch_folder:
        slide_path = tissue_slide(scratch_folder / "slide.svs", (48_000, 48_000), 0.25)
        bed_path = scratch_folder / "bed.geojson"
        weakstil.write_bed(round_bed(1425, 1024, vertices=50_000), bed_path, None)
        command_line(slide_path, bed_path, scratch_folder / "out")
        python(slide_path, bed_path, scratch_folder / "out")
        interruptions(slide_path, scratch_folder)
        full_cache()
