"""Store what a release writes, from generated slides. Run it with that release installed:

python tests/releases/make.py tests/releases/0.1.0
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely

from napari_weakstil import WHOLE_TISSUE, Exclusion, TumorBed, load_model, open_slide, score_slide
from napari_weakstil.bed.formats.qupath import write_bed
from napari_weakstil.cohort.reading import Reading, Status
from napari_weakstil.cohort.work import Work, WorkFile
from napari_weakstil.model.file import save_model
from napari_weakstil.samples.painter import paint
from napari_weakstil.samples.scenes import training_bags
from napari_weakstil.samples.teaching_model import fit_teaching_model
from napari_weakstil.samples.writer import write_slide


def weakstil(*arguments):
    subprocess.run([sys.executable, "-m", "napari_weakstil.cli", *arguments], check=True)


def painted(path, densities, tiles, seed):
    return write_slide(path, paint(training_bags(np.array(densities), tiles), seed), 0.5, 75)


def main(folder):
    # A fixed, neutral place, since the files record their paths.
    scratch = Path(tempfile.gettempdir(), "release")
    (scratch / "kept").mkdir(parents=True)
    os.chdir(scratch / "kept")
    os.environ.update(WEAKSTIL_CACHE=str(scratch / "cache"), WEAKSTIL_WORK="work")

    slide = open_slide(painted(Path("a.tiff"), [500.0, 5000.0], 2, seed=0))
    region = shapely.Point(500, 480).buffer(440, quad_segs=4) - shapely.box(300, 200, 400, 330)
    bed = TumorBed((region,), (Exclusion(shapely.box(470, 540, 900, 790), "DCIS"),))
    write_bed(bed, "a.geojson", slide)
    reading = Reading(Status.DONE, "Dense below; café", 35, 30, model_seen=True)
    WorkFile(slide).save(Work(bed, reading, 0.5, bed.sha256, (Path("a.geojson").absolute(),)))

    rows = ["slide,stil"]
    for index, density in enumerate(np.geomspace(200, 7000, 10)):
        painted(scratch / "slides" / f"{index}.tiff", [density], 1, seed=index)
        rows.append(f"{index},{density / 80:.0f}")
    (scratch / "labels.csv").write_text("\n".join(rows))
    weakstil("train", "../labels.csv", "--slides", "../slides", "--whole-tissue", "--out", "ours")
    save_model(fit_teaching_model(load_model()), Path("pooled.safetensors"))
    Path("results").mkdir()
    Path("results/scores.csv").touch()
    weakstil("score", "a.tiff", "--bed", "a.geojson", "--out", "results")

    beds = {"whole": WHOLE_TISSUE, "region": TumorBed(bed.regions), "saved": bed}
    scores = {
        model: {name: score_slide(slide, b, model=model).stil_percent for name, b in beds.items()}
        for model in ("ours/model.safetensors", "pooled.safetensors")
    }
    Path("scores.json").write_text(json.dumps(scores, indent=2) + "\n")
    # Pages and pictures are large, and no release reads them back.
    shutil.copytree(scratch / "kept", folder, ignore=shutil.ignore_patterns("*.png", "*.html"))
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
