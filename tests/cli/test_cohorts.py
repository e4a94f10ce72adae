"""Folders of slides: in one process, resumed, and on worker processes."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest

from napari_weakstil.batch.cluster import worker_environments
from napari_weakstil.samples.writer import write_slide
from tests.cli.running import WEAKSTIL, lines, weakstil
from tests.slides import write_aperio


@pytest.fixture
def cohort(painted_picture, tmp_path):
    (tmp_path / "slides").mkdir()
    for number in range(6):
        picture = np.roll(painted_picture, 170 * number, 1)[:960, :1440]
        write_aperio(tmp_path / f"slides/{number}.svs", picture, 0.5, size=(4096, 4096))
    (tmp_path / "slides/2.svs").write_bytes(b"II*\0")
    return "score", tmp_path / "slides", "--whole-tissue", "--json", "--table"


def serial_table(cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("WEAKSTIL_CACHE", str(tmp_path / "another cache"))
    result = weakstil(*cohort, tmp_path / "serial.csv")
    assert (result.exit_code, ["error" in each for each in lines(result)].count(False)) == (1, 5)
    return (tmp_path / "serial.csv").read_text("utf-8")


def test_a_killed_run_resumes_and_gives_the_same_table(cohort, tmp_path, monkeypatch):
    with subprocess.Popen([*WEAKSTIL, *cohort, tmp_path / "t.csv"], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.kill()
    assert not (tmp_path / "t.csv").exists()
    resumed = lines(weakstil(*cohort, tmp_path / "t.csv"))
    assert (resumed[0]["embedded_tiles"], resumed[-1]["embedded_tiles"]) == (0, 64)
    assert (tmp_path / "t.csv").read_text("utf-8") == serial_table(cohort, tmp_path, monkeypatch)


def test_a_worker_killed_midway_leaves_the_same_table(cohort, tmp_path, monkeypatch):
    cache = Path(os.environ["WEAKSTIL_CACHE"])
    with (
        distributed.LocalCluster(
            2, threads_per_worker=1, memory_limit=0, dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        command = [*WEAKSTIL, *cohort, tmp_path / "t.csv", "--scheduler", cluster.scheduler_address]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
            while not any(cache.rglob("*.zarr")):
                assert run.poll() is None
                time.sleep(0.02)
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            psutil.Process(pids[busy]).kill()
            assert len(run.stdout.readlines()) == 6
    assert (tmp_path / "t.csv").read_text("utf-8") == serial_table(cohort, tmp_path, monkeypatch)


def test_embed_on_a_local_cluster_fills_the_cache(cohort, tmp_path):
    command = [*WEAKSTIL, "embed", *cohort[1:], "t.csv", "--workers", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr, len(lines(done))) == (1, "", 6)
    assert len((tmp_path / "t.csv").read_text("utf-8").splitlines()) == 7
    assert not any(each.get("embedded_tiles") for each in lines(weakstil(*cohort[:-1])))


def test_each_gpu_gets_one_worker_and_a_share_of_the_cores():
    environments = worker_environments(None, ["2", "5"], cores=16)
    found = [(each["CUDA_VISIBLE_DEVICES"], each["OMP_NUM_THREADS"]) for each in environments]
    assert found == [("2", "8"), ("5", "8")]


def test_a_table_replaces_no_other_file_and_keeps_slides_not_run_again(painted_picture, tmp_path):
    paths = [write_slide(tmp_path / f"in/{n}.tiff", painted_picture[n:], 0.5) for n in range(2)]
    shutil.copy(paths[0], tmp_path / "in/tumor_bed.tif")
    (tmp_path / "labels.csv").write_text("slide,stil")
    for precious in (paths[0], tmp_path / "labels.csv"):
        content = precious.read_bytes()
        assert weakstil("score", paths[0], "--whole-tissue", "--table", precious).exit_code == 1
        assert precious.read_bytes() == content
    for target, cutoff in ((tmp_path / "in", 20), (paths[1], 77)):
        weakstil("score", target, "--whole-tissue", "--out", tmp_path / "out", "--cutoff", cutoff)
    rows = (tmp_path / "out/scores.csv").read_text("utf-8").splitlines()[1:]
    assert [row.split(",")[3] for row in rows] == ["20.0", "77.0", "20.0"]
