"""What the benchmarks share. Each is run from the repository: python -m tests.benchmarks.NAME"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from napari_weakstil import TumorBed
from napari_weakstil.samples.real_tissue import fetch_patches, mosaic
from tests.slides import write_aperio


@contextmanager
def scratch():
    """A folder for slides, with an empty cache and no saved work."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WEAKSTIL_CACHE=f"{folder}/cache", WEAKSTIL_WORK=f"{folder}/work")
        yield Path(folder)


def tissue_slide(path, size_px, mpp, layout="rgb"):
    """Real patches, repeated without any glass, at JPEG quality 70."""
    tissue = Image.fromarray(mosaic(fetch_patches()[:4], columns=2, glass_tiles=0))
    # A whole number of stored tiles, so that few need encoding.
    period_px = round(1024 * 0.5 / mpp / 960) * 960
    scan = tissue.resize([round(1100 * 0.5 / mpp)] * 2, Image.Resampling.LANCZOS)
    path.parent.mkdir(exist_ok=True)
    return write_aperio(
        path, np.asarray(scan)[:period_px, :period_px], mpp, size_px, layout, quality=70
    )


def round_bed(tiles, tile_px, vertices=64):
    """A wavy disk with about the area of so many tiles."""
    radius = (tiles / np.pi) ** 0.5 * tile_px
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    spokes = radius * (1 + 0.02 * np.sin(9 * angles) + 0.002 * np.sin(700 * angles))
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * spokes[:, None]
    return TumorBed((shapely.Polygon(points + 1.05 * radius),))


def run(command, *arguments, cache=None):
    """Return a command's last line of output, as JSON."""
    command = shlex.split(command) if isinstance(command, str) else command
    environment = os.environ | ({"WEAKSTIL_CACHE": str(cache)} if cache else {})
    done = subprocess.run(
        [*command, *map(str, arguments)], env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


@contextmanager
def timed(label):
    started_at = time.perf_counter()
    yield
    print(f"{label}: {time.perf_counter() - started_at:.3f} s", flush=True)
