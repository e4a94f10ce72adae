"""What a user waits for on a real slide, against an earlier release in the same run."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SLIDE = Path(os.environ["WEAKSTIL_DATA"], "atlas/breast-lobular.svs")
SCORE = ["-m", "napari_weakstil.cli", "score", SLIDE, "--whole-tissue"]
# The command itself, ended as soon as the panel shows a provisional score.
VIEW = [
    "-c",
    "import os, runpy; from qtpy.QtWidgets import QLabel; show = QLabel.setText\n"
    "QLabel.setText = lambda label, text: os._exit(0) if '≈' in text else show(label, text)\n"
    "runpy.run_module('napari_weakstil.cli', run_name='__main__')",
    *("view", SLIDE, "--whole-tissue"),
]


def seconds_of(checkout, *runs):
    """The runs share one cache, which is empty at first."""
    with tempfile.TemporaryDirectory() as folder:
        own = {"WEAKSTIL_CACHE": folder, "WEAKSTIL_WORK": folder, "PYTHONPATH": str(checkout)}
        for arguments in runs:
            started_at = time.perf_counter()
            command = [sys.executable, *arguments]
            subprocess.run(
                command, check=True, capture_output=True, cwd=checkout, env=os.environ | own
            )
            yield time.perf_counter() - started_at


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path, help="a checkout of the earlier release")
    checkouts = parser.parse_args().earlier.absolute(), Path(__file__).parents[2]
    # As installing does.
    for each in checkouts:
        compileall.compile_dir(each / "napari_weakstil", quiet=1)
    rounds = [
        [[*seconds_of(each, SCORE, SCORE), *seconds_of(each, VIEW)] for each in checkouts]
        for _ in range(5)
    ]
    labels = "score, empty cache", "score, from the cache", "view, until a provisional score"
    for label, (before, now) in zip(labels, np.median(rounds, 0).T, strict=True):
        print(f"{label}: {before:.2f} s before, {now:.2f} s now, {before / now:.2f} ×")
