"""Run an encoder and its inspector on batches of tiles, by one plan."""

import threading
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from napari_weakstil.model import inspection
from napari_weakstil.model.cuda_steps import Replayed, Step, start_download
from napari_weakstil.model.devices import exclusive, is_out_of_memory
from napari_weakstil.model.embedding import PATCHES_PER_TILE, Embedding
from napari_weakstil.model.fusion import fuse_for_inference
from napari_weakstil.model.inspector import INSPECTED_PX, Inspector, halved
from napari_weakstil.model.networks import EncoderNetwork
from napari_weakstil.model.plans import Plan
from napari_weakstil.model.points import by_square, tally
from napari_weakstil.model.spec import SQUARES_PER_TILE, EncoderSpec
from napari_weakstil.model.square_features import Tally, square_features

# On a CPU, small tiles go by the block: threads lose less time in handing Python over.
_BATCH_SIZES = {"cpu": 9, "cuda": 128}
_LOOKS_A_MAP = 48
_KEPT_BYTES = 31 << 20


class Embedder:
    """Takes the networks over. Raises FloatingPointError where they give no numbers."""

    def __init__(
        self, network: EncoderNetwork, inspector: Inspector, spec: EncoderSpec, plan: Plan
    ) -> None:
        self.spec, self.plan, self.device = spec, plan, plan.device
        self.batch_size = _BATCH_SIZES.get(self.device.type, 16)
        if self.device.type == "cpu" and spec.input_px > INSPECTED_PX:
            self.batch_size = 1
        self._network, self._inspector = network.eval(), inspector.eval()
        self._samples: dict[str, Sequence[Tensor]] = {}
        # Once glibc has freed a block this large, it stops handing smaller ones back to the system,
        # which would have to clear their pages anew for each tile.
        np.empty(_KEPT_BYTES, np.uint8)
        self._queueing = threading.Lock()
        self._replayed = Replayed() if plan.is_fused and network.can_be_replayed else None
        if plan.is_fused:
            fuse_for_inference(self._network, self.device)
            fuse_for_inference(self._inspector, self.device)
        with exclusive(self.device):
            self._network.to(self.device, plan.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._inspector.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            mean, std = torch.tensor([spec.mean, spec.std], device=self.device).repeat(
                1, spec.input_px
            )
            self._gain, self._offset = 1 / (255 * std), -mean / std

    @torch.inference_mode()
    def __call__(self, tiles: Tensor) -> Embedding:
        """Embed uint8 (tiles, 3, n, n) pixels, of any n and on any device."""
        while True:
            size = self.batch_size
            # The inspector's layers are brief, so it takes a block even where the encoder does not.
            parts = tiles.split(_BATCH_SIZES["cpu"] if self.device.type == "cpu" else size)
            try:
                return Embedding.joined([self._batch(part) for part in parts])
            except RuntimeError as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                # Other threads may have run short at the same size.
                self.batch_size = min(self.batch_size, size // 2)

    @property
    def wanted_px(self) -> int:
        """The side at which tiles have all the detail that is used."""
        return max(self.spec.input_px, INSPECTED_PX)

    @property
    def feature_count(self) -> int:
        blank = torch.zeros(1, 3, self.spec.input_px, self.spec.input_px, dtype=torch.uint8)
        return int(self(blank).features.shape[-1])

    def _batch(self, tiles: Tensor) -> Embedding:
        if self.device.type == "cuda":
            outputs = self._embed_on_cuda(tiles)
        else:
            with exclusive(self.device):
                outputs = [each.cpu() for each in self._embed(*self._resized(tiles))]
        output, looks, peaks, *found = (each[: len(tiles)].numpy() for each in outputs)
        if not (np.isfinite(peaks).all() and np.isfinite(output).all()):
            raise FloatingPointError("it gives features that are not numbers")
        return self._finished(output, looks, *found)

    def _embed_on_cuda(self, tiles: Tensor) -> Sequence[Tensor]:
        """One thread queues its batch while others wait for theirs, or finish them."""
        with torch.cuda.device(self.device):
            # From pinned memory, the copy needs no staging by the driver.
            tiles = tiles if tiles.is_cuda else tiles.pin_memory()
        with self._queueing, torch.cuda.device(self.device):
            tiles = tiles.to(self.device, non_blocking=True)
            # cuDNN plans anew for each batch size, which takes longer than the padding does.
            if (missing := self.batch_size - len(tiles)) > 0:
                tiles = torch.cat([tiles, tiles[:1].expand(missing, -1, -1, -1)])
            step = partial(self._replayed, self._embed) if self._replayed else self._embed
            wait = start_download(step(*self._resized(tiles)))
        return wait()

    def _resized(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """Rows of interleaved colors for the encoder, and float planes for the inspector."""
        sides_px = self.spec.input_px, INSPECTED_PX
        resized = {side_px: self._on_device(tiles, side_px) for side_px in set(sides_px)}
        rgb, inspected = (resized[side_px] for side_px in sides_px)
        return rgb.permute(0, 2, 3, 1).flatten(2), inspected.contiguous().float()

    def _embed(self, rows: Tensor, inspected: Tensor) -> tuple[Tensor, ...]:
        coarse = halved(inspected)
        glance = inspection.Glance.at(coarse, self.spec)
        is_due, size = glance.may_be_tissue(self.spec), len(rows)
        readable, *found = self._where(is_due, size, self._inspect, inspected, *glance)
        is_due, size = readable.any((1, 2)), self.batch_size
        return *self._where(is_due, size, self._outputs, rows, coarse, readable), *found

    def _where(self, is_due: Tensor, at_once: int, step: Step, *inputs: Tensor) -> Sequence[Tensor]:
        """The other tiles get zeros."""
        # On a GPU, skipping glass would cost more in new batch shapes than it saves.
        if self.device.type != "cpu" or (is_due.all() and len(is_due) <= at_once):
            return step(*inputs)
        # Not every network takes an empty batch, so the shapes are learned from a tile.
        if step.__name__ not in self._samples:
            self._samples[step.__name__] = step(*(each[:1] for each in inputs))
        samples = self._samples[step.__name__]
        outputs = [each.new_zeros(len(is_due), *each.shape[1:]) for each in samples]
        for due in filter(len, is_due.nonzero()[:, 0].split(at_once)):
            parts = step(*(each.index_select(0, due) for each in inputs))
            for output, part in zip(outputs, parts, strict=True):
                output.index_copy_(0, due, part)
        return outputs

    def _inspect(self, rgb: Tensor, *glance: Tensor) -> Sequence[Tensor]:
        return inspection.inspect(self._inspector(rgb), inspection.Glance(*glance), self.spec)

    def _outputs(self, rows: Tensor, coarse: Tensor, readable: Tensor) -> tuple[Tensor, ...]:
        """The last shows any overflow, which the marks of nuclei would hide."""
        normalized = torch.addcmul(self._offset, rows, self._gain).to(self.plan.dtype)
        output, maps = self._network.examine(normalized.unflatten(2, (-1, 3)).permute(0, 3, 1, 2))
        density = -(coarse / 255).clamp(min=0.02).log()
        mean, square = _patches(density), _patches(density.square())
        looks = [_patches(each[:, :_LOOKS_A_MAP].float()) for each in maps]
        looks += [mean, (square - mean.square()).clamp(min=0).sqrt()]
        peaks = output.amax(tuple(range(1, output.ndim))).view(len(rows), -1).float()
        joined = torch.cat(looks, 1).permute(0, 2, 3, 1).half()
        return self._network.finish(output, readable), joined, peaks

    def _finished(
        self,
        output: np.ndarray,
        looks: NDArray[np.float16],
        tissue: NDArray[np.float32],
        flaws: NDArray[np.uint8],
        other_stain: NDArray[np.float32],
        size_evidence: NDArray[np.float32],
    ) -> Embedding:
        points = np.zeros((len(output), 0, 0), np.int16)
        tallies = np.zeros((len(output), SQUARES_PER_TILE, SQUARES_PER_TILE, 0), np.float32)
        if self.spec.kind == "nuclei":
            points = output
            by_square(points)[(flaws > 0) | (tissue == 0)] = 0
            tallies = tally(by_square(points))
            # As the points have it, so that a square has the same tissue whole and cut.
            tissue = np.where(flaws > 0, tissue, tallies[..., Tally.TISSUE])
        elif self.spec.kind == "cells":
            tallies = output
        else:
            flaws = inspection.spread_flaws(flaws, tissue, output.shape[1], self.spec.inspection)
        features = square_features(tallies, self.spec.counting) if tallies.size else output
        return Embedding(
            features, tissue, flaws, other_stain, size_evidence, tallies, points, looks
        )

    def _on_device(self, tiles: Tensor, side_px: int) -> Tensor:
        if tiles.shape[-1] == side_px:
            return tiles.to(self.device)
        # The CPU resizes uint8 directly and fast; CUDA is faster still, on floats.
        tiles = tiles.float() if self.device.type == "cuda" else tiles.cpu()
        tiles = functional.interpolate(tiles, side_px, mode="bicubic", antialias=True)
        return (tiles.clamp_(0, 255).round_().byte() if tiles.is_cuda else tiles).to(self.device)


def _patches(maps: Tensor) -> Tensor:
    if maps.shape[-1] % PATCHES_PER_TILE:
        return functional.interpolate(maps, PATCHES_PER_TILE, mode="bilinear")
    return functional.avg_pool2d(maps, maps.shape[-1] // PATCHES_PER_TILE)
