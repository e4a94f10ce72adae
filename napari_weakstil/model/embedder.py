"""Run an encoder on batches of tiles, as fast as the device allows."""

import torch
from torch import Tensor
from torch.nn import functional

from napari_weakstil.model.devices import fast_dtype
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.fusion import fuse_for_inference
from napari_weakstil.model.networks import EncoderNetwork
from napari_weakstil.model.spec import CELLS_PER_TILE, TILE_UM, EncoderSpec
from napari_weakstil.slide.tissue import TISSUE_MPP, tissue_mask

_TISSUE_PX = round(TILE_UM / TISSUE_MPP)
# Less than this is dust.
_MIN_TILE_TISSUE_SHARE = 0.02
# A CPU is fastest while a batch's activations fit its cache.
_BATCH_SIZES = {"cpu": 2, "mps": 16, "cuda": 128}


class Embedder:
    """Takes the network over. `exact` runs it as it was trained, in float32, as a reference."""

    def __init__(
        self, network: EncoderNetwork, spec: EncoderSpec, device: torch.device, exact: bool = False
    ) -> None:
        self.spec = spec
        self.device = device
        self.batch_size = _BATCH_SIZES[device.type]
        self._dtype = torch.float32 if exact else fast_dtype(device)
        self._network = network.eval()
        if not exact:
            fuse_for_inference(self._network, device)
        self._network.to(device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        mean, std = torch.tensor([spec.mean, spec.std], device=device)[..., None, None]
        self._cell_shape: torch.Size | None = None
        self._gain, self._offset = 1 / (255 * std), -mean / std

    @torch.inference_mode()
    def __call__(self, tiles: Tensor) -> Embedding:
        """Embed uint8 (tiles, 3, n, n) pixels, of any n and on any device."""
        while True:
            try:
                return Embedding.joined(
                    [self._batch(part) for part in tiles.split(self.batch_size)]
                )
            except torch.OutOfMemoryError:
                if self.batch_size == 1:
                    raise
                self.batch_size //= 2

    @property
    def feature_count(self) -> int:
        blank = torch.zeros(1, 3, self.spec.input_px, self.spec.input_px, dtype=torch.uint8)
        return int(self(blank).features.shape[-1])

    def _batch(self, tiles: Tensor) -> Embedding:
        count = len(tiles)
        # The CPU resizes uint8 directly and fast; CUDA is faster still, on floats.
        if self.device.type != "cuda":
            tiles = self._resized(tiles)
        tiles = tiles.to(self.device)
        # cuDNN plans anew for each batch size, which takes longer than the padding does.
        if self.device.type == "cuda" and count < self.batch_size:
            tiles = torch.cat([tiles, tiles[:1].expand(self.batch_size - count, -1, -1, -1)])
        features, tissue = self._embed(tiles)
        return Embedding(features[:count].cpu().numpy(), tissue[:count].cpu().numpy())

    def _embed(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        rgb = self._resized(tiles.float()).clamp_(0, 255)
        tissue = tissue_mask(functional.adaptive_avg_pool2d(rgb, _TISSUE_PX).contiguous()).float()
        tissue *= tissue.mean((1, 2), keepdim=True) >= _MIN_TILE_TISSUE_SHARE
        cell_tissue = functional.adaptive_avg_pool2d(tissue, CELLS_PER_TILE)
        # On a GPU, skipping glass would cost more in new batch shapes than it saves.
        if self.device.type != "cpu":
            return self._features(rgb, tissue), cell_tissue
        has_tissue = cell_tissue.any((1, 2))
        # Not every network takes an empty batch, so the shape is learned from a tile.
        has_tissue[0] |= self._cell_shape is None
        if not has_tissue.any():
            return rgb.new_zeros(len(tiles), *self._cell_shape or ()), cell_tissue
        found = self._features(rgb[has_tissue], tissue[has_tissue])
        self._cell_shape = found.shape[1:]
        features = found.new_zeros(len(tiles), *found.shape[1:])
        features[has_tissue] = found
        return features, cell_tissue

    def _features(self, rgb: Tensor, tissue: Tensor) -> Tensor:
        normalized = torch.addcmul(self._offset, rgb, self._gain)
        output = self._network(normalized.to(self._dtype, memory_format=torch.channels_last))
        return self._network.features(output, tissue)

    def _resized(self, tiles: Tensor) -> Tensor:
        if tiles.shape[-1] == self.spec.input_px:
            return tiles
        return functional.interpolate(tiles, self.spec.input_px, mode="bicubic", antialias=True)
