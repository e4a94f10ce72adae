"""Peak memory of `weakstil score` on a small and a large bed. For Linux."""

import os
import subprocess

from napari_weakstil import write_bed
from tests.benchmarks.common import round_bed, scratch, tissue_slide
from tests.cli.running import WEAKSTIL

if __name__ == "__main__":
    for tiles in (1500, 15_000):
        with scratch() as folder:
            slide = tissue_slide(folder / "a.svs", (76_000, 76_000), 0.5)
            write_bed(round_bed(tiles, 512), folder / "a.geojson", None)
            process = subprocess.Popen([*WEAKSTIL, "score", slide, "--beds", folder])
            print(f"{tiles:,} tiles: {os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9:.2f} GB")
