"""Each fault ends in the right result or a sentence, and loses no work."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import shapely

from napari_weakstil import WHOLE_TISSUE, TumorBed, load_model, open_slide, score_slide
from napari_weakstil.errors import SlideError
from napari_weakstil.features.cache_space import cache_entries
from napari_weakstil.model.file import save_model
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study.work import Work, WorkFile
from tests.cli.running import WEAKSTIL, lines, weakstil
from tests.slides import write_aperio

BED = TumorBed((shapely.box(0, 0, 900, 900),))
LINUX_ONLY = pytest.mark.skipif(sys.platform != "linux", reason="sets a resource limit")

KILLED_WHILE_WRITING = """
import os, pathlib, sys, napari_weakstil as w
from napari_weakstil.study.work import Work, WorkFile
from napari_weakstil.model.file import save_model

def die_halfway(path, target):
    largest = max([path, *path.rglob("*")], key=lambda p: p.is_file() and p.stat().st_size)
    os.truncate(largest, largest.stat().st_size // 2)
    os._exit(9)

slide, what, model = w.open_slide(sys.argv[1]), *sys.argv[2:]
setattr(pathlib.Path, "rename" if what == "cache" else "replace", die_halfway)
{
    "cache": lambda: w.score_slide(slide, w.WHOLE_TISSUE),
    "bed": lambda: WorkFile(slide).save(Work()),
    "model": lambda: save_model(w.load_model(), pathlib.Path(model)),
}[what]()
"""


@pytest.mark.parametrize("what", ["cache", "bed", "model"])
def test_a_process_killed_while_writing_leaves_what_was_there(painted_slide, model, tmp_path, what):
    work, path = WorkFile(open_slide(painted_slide)), tmp_path / "m.safetensors"
    work.save(Work(BED))
    save_model(model, path)
    command = [sys.executable, "-c", KILLED_WHILE_WRITING, painted_slide, what, path]
    assert subprocess.run(command).returncode == 9
    assert (work.load().bed, load_model(path).sha256) == (BED, model.sha256)
    assert score_slide(painted_slide, WHOLE_TISSUE, model=model).embedded_tiles == 6


def limited(kind, amount, *arguments):
    program = (
        f"import resource; resource.setrlimit(resource.RLIMIT_{kind}, ({amount}, {amount}));"
        "from napari_weakstil.cli.app import app; app()"
    )
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )


@LINUX_ONLY
def test_a_disk_that_takes_no_more_gets_a_sentence_and_keeps_old_results(painted_slide, tmp_path):
    command = "score", painted_slide, "--whole-tissue", "--out", tmp_path / "out"
    full = limited("FSIZE", 4000, *command)
    assert (full.returncode, full.stdout, "Free some space" in full.stderr) == (1, "", True)
    weakstil(*command)
    results = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert "Free some space" in limited("FSIZE", 4000, *command).stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == results


@LINUX_ONLY
@pytest.mark.parametrize("kind", ["entities", "nesting", "vertices", "bytes"])
def test_an_outline_past_the_limits_is_refused_under_a_memory_cap(tmp_path, kind):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    contents = {
        "entities": lambda: (
            f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><Annotations>&e12;</Annotations>'
        ),
        "nesting": lambda: "[" * 10**6,
        "vertices": lambda: shapely.to_geojson(shapely.Point(0, 0).buffer(1000).segmentize(0.006)),
        "bytes": lambda: " " * (10**8 + 1),
    }
    (tmp_path / "bed.xml").write_text(contents[kind]())
    refused = limited("DATA", 10**9, "bed", tmp_path / "bed.xml")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert refused.stderr.startswith("bed.xml")


def test_two_processes_share_one_cache(painted_picture, tmp_path):
    slide = write_aperio(tmp_path / "a b é 試.svs", painted_picture, 0.5, size=(4096, 4096))
    command = [*WEAKSTIL, "score", slide, "--whole-tissue"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (run.communicate()[0] for run in runs)
    (cached,) = lines(weakstil("score", slide, "--whole-tissue", "--json"))
    assert (first, cached["embedded_tiles"]) == (second, 0)
    assert f"{cached['stil_percent']:.1f}%".encode() in first


@pytest.mark.parametrize("spoil", [lambda path: os.truncate(path, 9000), Path.unlink])
def test_a_slide_cut_or_removed_during_a_run_gives_no_score(painted_slide, model, spoil):
    with pytest.raises(SlideError, match="painted"):
        score_slide(painted_slide, BED, model=model, on_progress=lambda _: spoil(painted_slide))
    assert not cache_entries()


def test_a_bed_smaller_than_a_square_is_marked_as_too_little_to_assess(painted_slide, model):
    score = score_slide(painted_slide, TumorBed((shapely.box(100, 100, 130, 130),)), model=model)
    assert (score.tiles, score.stil_percent) == (1, None)
    assert "Too little stroma" in score.reason


def test_the_cache_drops_the_slide_unused_for_longest(
    painted_picture, model, tmp_path, monkeypatch
):
    slides = [write_slide(tmp_path / f"{n}.tiff", painted_picture[n:], 0.5) for n in range(3)]

    def embedded(index):
        time.sleep(0.02)
        return score_slide(slides[index], BED, model=model).embedded_tiles

    embedded(0)
    monkeypatch.setenv("WEAKSTIL_CACHE_GB", f"{2.5 * cache_entries()[0].size_bytes / 1e9:f}")
    assert [embedded(index) for index in (1, 0, 2, 0, 1)] == [4, 0, 4, 0, 4]
    assert len(cache_entries()) == 2


def test_clearing_the_cache_spares_work_even_inside_it(painted_slide, monkeypatch):
    weakstil("embed", painted_slide, "--whole-tissue")
    monkeypatch.setenv("WEAKSTIL_WORK", str(cache_entries()[0].folder))
    work = WorkFile(open_slide(painted_slide))
    work.save(Work(BED))
    segments = cache_entries()[0].folder.glob("*.zarr/**/*")
    stored_bytes = sum(path.stat().st_size for path in segments if path.is_file())
    sizes = [
        lines(weakstil("cache", "--json", *more))[0]["size_bytes"] for more in ([], ["--clear"])
    ]
    assert (sizes, work.load().bed) == ([stored_bytes, 0], BED)


def test_bed_replaces_its_own_output_and_nothing_else(painted_slide, tmp_path):
    source, theirs, ours = (tmp_path / f"{name}.geojson" for name in ("source", "theirs", "ours"))
    for path in (source, theirs):
        path.write_text(shapely.to_geojson(shapely.box(0, 0, 99, 99)))
    before = [path.read_bytes() for path in (painted_slide, theirs)]
    outs = painted_slide, theirs, ours, ours
    assert [weakstil("bed", source, "--out", out).exit_code for out in outs] == [1, 1, 0, 0]
    assert [path.read_bytes() for path in (painted_slide, theirs)] == before
    assert "plausible" in weakstil("bed", source, "--mpp", "nan").stderr


def test_a_class_that_had_no_part_is_named(painted_slide):
    found = weakstil("score", painted_slide, "--whole-tissue", "--exclude-class", "Fatt", "--json")
    assert any(note.endswith("in this bed: Fatt.") for note in lines(found)[0]["notes"])


def test_a_folder_outside_a_study_stands_for_its_own_slides(painted_picture, tmp_path):
    for name in ("ring/a", "other/x"):
        write_slide(tmp_path / f"{name}.tiff", painted_picture[:512], 0.5)
    weakstil("study", "new", tmp_path / "ring", "--reader", "A")
    options = "--study", tmp_path / "ring", "--whole-tissue", "--json"
    (found,) = lines(weakstil("score", tmp_path / "other", *options))
    assert found["slide"].endswith("x.tiff")
