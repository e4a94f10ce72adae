"""Encoder networks. Each maps tiles to a (tiles, g, g, features) grid."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_weakstil.model.cell_features import cell_features
from napari_weakstil.model.spec import EncoderSpec
from napari_weakstil.model.triton_guard import load_triton_apart

_DECODER_WIDTH = 64


class EncoderNetwork(nn.Module):
    """`forward` may run in reduced precision; `features` finishes its output in float32."""

    def __init__(self, spec: EncoderSpec, pretrained: bool) -> None:
        super().__init__()
        # Importing timm takes seconds, which a slide that is already cached can do without.
        load_triton_apart()
        import timm
        from timm.models import EfficientNetFeatures

        self.trunk = timm.create_model(
            spec.architecture, pretrained=pretrained, features_only=True, out_indices=spec.stages
        )
        # timm's EfficientNets keep and run the stages after the last one used.
        if isinstance(self.trunk, EfficientNetFeatures):
            del self.trunk.blocks[self.trunk.feature_info.get("stage")[-1] :]

    def features(self, output: Tensor, tissue: Tensor) -> Tensor:
        """`tissue` is the (tiles, height, width) tissue mask, as floats."""
        raise NotImplementedError


class PooledNetwork(EncoderNetwork):
    """The paper's kind of encoder: one vector a tile."""

    def forward(self, pixels: Tensor) -> Tensor:
        last_stage: Tensor = self.trunk(pixels)[-1]
        return last_stage.mean((2, 3), dtype=torch.float32)

    def features(self, output: Tensor, tissue: Tensor) -> Tensor:
        return output[:, None, None]


class CellNetwork(EncoderNetwork):
    """Maps three nucleus counts (as logs) and three tissue classes (as logits)."""

    def __init__(self, spec: EncoderSpec, pretrained: bool) -> None:
        super().__init__(spec, pretrained)
        widths = self.trunk.feature_info.channels()  # type: ignore[union-attr, operator]
        self.laterals = nn.ModuleList(nn.Conv2d(width, _DECODER_WIDTH, 1) for width in widths)
        self.output = nn.Conv2d(_DECODER_WIDTH, 6, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        stages = self.trunk(pixels)
        merged = self.laterals[0](stages[0])
        for lateral, stage in zip(self.laterals[1:], stages[1:], strict=True):
            merged = merged + functional.interpolate(
                lateral(stage), merged.shape[2:], mode="bilinear"
            )
        maps: Tensor = self.output(merged.relu())
        return maps

    def features(self, output: Tensor, tissue: Tensor) -> Tensor:
        return cell_features(output.float(), tissue)


def build_network(spec: EncoderSpec, pretrained: bool = False) -> EncoderNetwork:
    """With `pretrained`, timm fetches the trunk's published weights from Hugging Face."""
    return {"cells": CellNetwork, "pooled": PooledNetwork}[spec.kind](spec, pretrained)
