"""Tiles a second of `weakstil embed`, against WSInfer on the same slides in the same run."""

import argparse
import math
import os
from pathlib import Path

import shapely

from napari_weakstil import TumorBed, write_bed
from tests.benchmarks.common import run, scratch, tissue_slide
from tests.cli.running import WEAKSTIL


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, default=2500, help="for the like-for-like runs")
    parser.add_argument("--bundled-tiles", type=int, default=2500)
    parser.add_argument("--mpp", type=float, nargs="+", default=[0.25, 0.5])
    parser.add_argument("--peer", help="the Python of an environment with wsinfer 0.6.1")
    parser.add_argument("--peer-workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    for mpp in options.mpp:
        with scratch() as folder:
            ours = {
                encoder: _tiles_per_second(folder / encoder, encoder, tiles, mpp)
                for encoder, tiles in (
                    ("imagenet-resnet18", options.tiles),
                    ("m2c-stroma", options.bundled_tiles),
                )
            }
            peer = math.nan
            if options.peer:
                slide = folder / "imagenet-resnet18" / "slide.svs"
                script = Path(__file__).with_name("peer.py")
                peer = run(options.peer, script, slide, options.peer_workers)
            print(f"{mpp} µm/px, WSInfer: {peer:.1f} tiles/s")
            for encoder, rate in ours.items():
                print(
                    f"{mpp} µm/px, {encoder}: {rate:.1f} tiles/s, {rate / peer:.1f} ×", flush=True
                )


def _tiles_per_second(folder, encoder, tiles, mpp):
    side_px = math.isqrt(tiles) * round(256 / mpp)
    slide = tissue_slide(folder / "slide.svs", (side_px, side_px), mpp)
    bed = folder.with_suffix(".geojson")
    write_bed(TumorBed((shapely.box(0, 0, side_px, side_px),)), bed, None)
    result = run(WEAKSTIL, "embed", slide, "--encoder", encoder, "--bed", bed, "--json")
    return result["embedded_tiles"] / result["seconds"]


if __name__ == "__main__":
    main()
