"""Try each plan on a few tiles, against the plain one, and remember the best."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from napari_weakstil.errors import StorageError
from napari_weakstil.model import devices
from napari_weakstil.model.embedder import Embedder
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.plans import PLAIN, Plan
from napari_weakstil.storage import APP_NAME, cache_folder, write_text

TRIAL_PICTURE = Path(__file__).with_name("weights") / "trial.jpg"
"""Two tiles of generated tissue at 1 µm/px."""

FAULTS = (RuntimeError, FloatingPointError)
_MAX_RELATIVE_ERROR = 0.05
_TIMED_TILES = 32

Build = Callable[[Plan], Embedder]


@dataclass(frozen=True)
class Trial:
    plan: Plan
    fault: str = ""
    tiles_per_s: float = 0
    is_out_of_memory: bool = False
    """This is not remembered."""
    embedder: Embedder | None = field(default=None, compare=False)


def trial_tiles() -> Tensor:
    with Image.open(TRIAL_PICTURE) as picture:
        return torch.from_numpy(np.stack(np.hsplit(np.asarray(picture), 2))).permute(0, 3, 1, 2)


def run_trials(build: Build, plans: list[Plan], is_timed: bool) -> Iterator[Trial]:
    """Raises one of `FAULTS` if even the plain plan fails."""
    tiles = trial_tiles()
    expected = build(PLAIN)(tiles)
    for plan in plans:
        try:
            embedder = build(plan)
            if not _agree(embedder(tiles), expected):
                yield Trial(plan, "its results differ from the CPU's")
            else:
                yield Trial(plan, "", _speed(embedder, tiles) if is_timed else 0, False, embedder)
        except FAULTS as error:
            yield Trial(plan, devices.first_line(error), 0, devices.is_out_of_memory(error))


def _agree(found: Embedding, expected: Embedding) -> bool:
    """By a tile's means, since a nucleus at the threshold is a leap in its own square."""
    pairs = (
        (getattr(found, name).mean((1, 2)), getattr(expected, name).mean((1, 2)))
        for name in ("features", "tallies", "tissue")
    )
    return all(np.linalg.norm(a - b) <= _MAX_RELATIVE_ERROR * np.linalg.norm(b) for a, b in pairs)


def _speed(embedder: Embedder, tiles: Tensor) -> float:
    count = embedder.batch_size if embedder.device != devices.CPU else len(tiles)
    batch, done = tiles[torch.arange(count) % len(tiles)], 0
    embedder(batch)
    started_at = time.perf_counter()
    while (seconds := time.perf_counter() - started_at) < 0.1 or (
        done < _TIMED_TILES and seconds < 1
    ):
        embedder(batch)
        done += count
    return done / seconds


class Outcome:
    """What a trial of an encoder or decoder came to, on this device with these libraries."""

    def __init__(self, device: torch.device, subject: str) -> None:
        versions = [version(name) for name in (APP_NAME, "torch", "torchvision", "timm")]
        key = repr((devices.hardware_of(device), subject, versions))
        self._path = cache_folder() / "devices" / hashlib.sha256(key.encode()).hexdigest()[:32]

    def load(self) -> str:
        with suppress(OSError, ValueError):
            return self._path.read_text("utf-8")
        return ""

    def save(self, words: str) -> None:
        with suppress(StorageError):
            write_text(self._path, words)
