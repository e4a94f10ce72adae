"""Everything around embedding, through the command line and Python."""

import subprocess
from dataclasses import replace

import numpy as np
import shapely

import napari_weakstil as weakstil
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
