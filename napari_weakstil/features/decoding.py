"""Decide whether a GPU decodes a slide's JPEG tiles, by a trial that is remembered."""

import timeit
from collections.abc import Callable
from functools import cache

import numpy as np
import simplejpeg
import torch

from napari_weakstil.advice import advise
from napari_weakstil.features.parallel import thread_count
from napari_weakstil.model.devices import first_line, is_out_of_memory
from napari_weakstil.model.trials import Outcome, trial_tiles
from napari_weakstil.model.triton_guard import load_triton_apart
from napari_weakstil.slide.jpeg_streams import JpegHeader

SLOWER = "that is faster"

_WORKS = "works"
_TRIAL_TILES = 128
# Threads wait for each other, and what they decode has yet to be uploaded.
_THREAD_EFFICIENCY = 0.5


@cache
def decodes_on(device: torch.device) -> bool:
    if device.type != "cuda":
        return False
    if not (known := Outcome(device, "JPEG").load()):
        return not why_not_decoding(device)
    # This starts the decoder ahead of the first slide. A busy moment does not count against it.
    return known == _WORKS and not why_not_decoding(device, is_timed=False)


def why_not_decoding(device: torch.device, is_timed: bool = True) -> str:
    """Empty if the device decodes rightly, and faster than the CPU's threads together."""
    is_lasting = True
    try:
        why = _tried(device, is_timed)
    except RuntimeError as error:
        why, is_lasting = first_line(error), not is_out_of_memory(error)
    if is_lasting:
        Outcome(device, "JPEG").save(why or _WORKS)
    if why not in ("", SLOWER):
        remedy = "Free the GPU's memory or update its driver; then `weakstil check`."
        advise(f"{device} cannot decode JPEG ({why}), so the CPU does. {remedy}")
    return why


def _tried(device: torch.device, is_timed: bool) -> str:
    load_triton_apart()
    from napari_weakstil.slide import cuda_tiles

    pixels = trial_tiles()[0].permute(1, 2, 0).contiguous().numpy()
    tile = memoryview(simplejpeg.encode_jpeg(pixels, 70))
    header = JpegHeader.parse(tile, b"", is_rgb=False)

    def on_device() -> np.ndarray:
        column = cuda_tiles.decoded_column([tile] * _TRIAL_TILES, header, len(pixels), device)
        return column[:, -len(pixels) :].cpu().permute(1, 2, 0).float().numpy()

    if np.abs(on_device() - simplejpeg.decode_jpeg(tile)).mean() >= cuda_tiles.MAX_GRAY_LEVELS:
        return "its colors differ"
    if not is_timed:
        return ""
    cpu_seconds = _seconds(lambda: simplejpeg.decode_jpeg(tile)) * _TRIAL_TILES
    threads = max(1, _THREAD_EFFICIENCY * thread_count())
    return SLOWER if _seconds(on_device) > cpu_seconds / threads else ""


def _seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))
