"""Tiles a second of `weakstil embed`, against WSInfer on the same slides in the same run."""

import argparse
import math
import os
import sys
import tempfile
from pathlib import Path

import shapely

from napari_weakstil import TumorBed, write_bed
from tests.benchmarks.common import run, scratch, tissue_slide
from tests.cli.running import WEAKSTIL

# As on a processor without bf16.
IN_FLOAT32 = [
    sys.executable,
    "-c",
    "import napari_weakstil.model.devices as d; d.reduced_dtype = lambda _: None;"
    "from napari_weakstil.cli.app import app; app()",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, default=2500, help="for the like-for-like runs")
    parser.add_argument("--bundled-tiles", type=int, default=2500)
    parser.add_argument("--mpp", type=float, nargs="+", default=[0.25, 0.5])
    parser.add_argument("--peer", help="the Python of an environment with wsinfer 0.6.1")
    parser.add_argument("--peer-workers", type=int, default=os.cpu_count())
    parser.add_argument("--earlier", help="the weakstil command of an earlier release")
    options = parser.parse_args()
    for mpp in options.mpp:
        with scratch() as folder:
            resnet = _slide(folder / "resnet", options.tiles, mpp)
            bundled = _slide(folder / "bundled", options.bundled_tiles, mpp)
            ours = {
                "ResNet18": _tiles_per_second(WEAKSTIL, resnet, "imagenet-resnet18"),
                "ResNet18 in float32": _tiles_per_second(IN_FLOAT32, resnet, "imagenet-resnet18"),
                "bundled": _tiles_per_second(WEAKSTIL, bundled, "m2c-stroma"),
            }
            if options.earlier:
                ours["bundled, earlier"] = _tiles_per_second(options.earlier, bundled, "m2c-stroma")
            ours["bundled in float32"] = _tiles_per_second(IN_FLOAT32, bundled, "m2c-stroma")
            if hasattr(os, "posix_fadvise"):
                with bundled.open("rb") as file:
                    os.fsync(file.fileno())
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                ours["bundled, cold disk"] = _tiles_per_second(WEAKSTIL, bundled, "m2c-stroma")
            peer = math.nan
            if options.peer:
                script = Path(__file__).with_name("peer.py")
                peer = run(options.peer, script, resnet, options.peer_workers)
            print(f"{mpp} µm/px, WSInfer: {peer:.1f} tiles/s")
            for encoder, rate in ours.items():
                print(
                    f"{mpp} µm/px, {encoder}: {rate:.1f} tiles/s, {rate / peer:.1f} ×", flush=True
                )


def _slide(folder, tiles, mpp):
    side_px = math.isqrt(tiles) * round(256 / mpp)
    write_bed(
        TumorBed((shapely.box(0, 0, side_px, side_px),)), folder.with_suffix(".geojson"), None
    )
    return tissue_slide(folder / "slide.svs", (side_px, side_px), mpp)


def _tiles_per_second(command, slide, encoder):
    bed = slide.parent.with_suffix(".geojson")
    with tempfile.TemporaryDirectory() as cache:
        result = run(
            command, "embed", slide, "--encoder", encoder, "--bed", bed, "--json", cache=cache
        )
    return result["embedded_tiles"] / result["seconds"]


if __name__ == "__main__":
    main()
