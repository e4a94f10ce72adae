"""List a study of 2,000 slides and 10 readers, against reading its files' bytes."""

import subprocess
from datetime import UTC, datetime

import numpy as np

from napari_weakstil import open_slide
from napari_weakstil.study.entries import study_entries
from napari_weakstil.study.founding import new_study
from napari_weakstil.study.reading import Reading, Status
from napari_weakstil.study.study import open_study
from napari_weakstil.study.work import Work, WorkFile
from napari_weakstil.study.worklist import list_rows
from tests.benchmarks.common import round_bed, scratch, timed
from tests.benchmarks.large_slide import Watch
from tests.cli.running import WEAKSTIL
from tests.slides import write_aperio
from tests.viewer.window import Window, wait_until

SLIDES, READERS = 2000, [f"Reader {number}" for number in range(10)]


def finished_study(folder):
    (folder / "scans").mkdir()
    first = write_aperio(folder / "first.svs", np.full((480, 480, 3), 200, np.uint8), 0.5)
    for number in range(SLIDES):
        (folder / f"scans/{number}.svs").write_bytes(first.read_bytes() + str(number).encode())
        (folder / f"scans/{number}.geojson").write_text(
            '{"type": "Polygon", "coordinates": [[[0, 0], [0, 400], [400, 0]]]}'
        )
    fields = {"readers": READERS, "model": "m2c-stroma", "beds": "own"}
    study = new_study(folder / "study", folder / "scans", None, fields)
    work = Work(
        round_bed(1, 300, vertices=300), Reading(Status.DONE, "", 10), saved=datetime.now(UTC)
    )
    for path in study.slides():
        with open_slide(path) as slide:
            file = WorkFile(slide, study.work_folder)
            file.save(work)
        for name in READERS[1:]:
            copy = study.as_reader(name).work_folder / file.path.name
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(file.path.read_bytes())
    return study.folder


if __name__ == "__main__":
    with scratch() as scratch_folder:
        folder = finished_study(scratch_folder)
        with timed("Reading the bytes of all work"):
            sum(len(path.read_bytes()) for path in folder.rglob("*.json"))
        with timed("Listing for all 10 readers, in Python"):
            study = open_study(folder)
            entries = study_entries(study)
            rows = [list_rows(study.as_reader(name), entries)[0] for name in READERS]
        assert sum(row.reading.status is Status.DONE for each in rows for row in each) == 20_000
        with timed("weakstil study status"):
            subprocess.run([*WEAKSTIL, "study", "status", folder], check=True, capture_output=True)
        window = Window()
        wait_until(window.controller.runs.worker._pool.submit(int).done)
        watch = Watch()
        with timed("In the window, every slide checked"):
            with timed("In the window, listed with statuses"):
                window.panel.browsing.open_folder(folder, READERS[3])
                wait_until(lambda: window.panel.worklist)
            wait_until(lambda: window.state.worklist.rows[-1].is_checked, 600)
        watch.report("2,000 slides, with the first one opened")
        with timed("The next slide, until it is shown"):
            window.panel.browsing.step(1)
            wait_until(lambda: not window.state.opening)
        watch.report("Going to the next slide")
        window.close()
