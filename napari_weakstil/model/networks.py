"""Encoder networks. Each maps tiles to a (tiles, g, g, features) grid."""

import json

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_weakstil.errors import ModelError
from napari_weakstil.model.cell_features import cell_features
from napari_weakstil.model.spec import EncoderSpec
from napari_weakstil.model.steadying import excite_by_tissue, low_pass, stained_pixels_of
from napari_weakstil.model.triton_guard import load_triton_apart

_DECODER_WIDTH = 64
_TASK_LAYERS = ("classifier.", "decoder.", "pooler.")


class EncoderNetwork(nn.Module):
    """`forward` may run in reduced precision; `features` finishes its output in float32."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.spec = spec
        # Subclasses import timm late: it takes seconds, which a cached slide can do without.
        load_triton_apart()

    def load_strictly(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict(weights, strict=True)

    def features(self, output: Tensor, tissue: Tensor) -> Tensor:
        """`tissue` is the (tiles, height, width) tissue mask, as floats."""
        return output.float().unflatten(0, (-1, self.spec.split, self.spec.split))

    def _parts(self, pixels: Tensor) -> Tensor:
        """Each tile's parts, row by row."""
        side_px = self.spec.input_px // self.spec.split
        grid = pixels.unfold(2, side_px, side_px).unfold(3, side_px, side_px)
        return grid.permute(0, 2, 3, 1, 4, 5).flatten(0, 2)


class StagedNetwork(EncoderNetwork):
    """On the feature maps of a timm model. With `pretrained`, timm fetches its weights."""

    def __init__(self, spec: EncoderSpec, pretrained: bool = False) -> None:
        super().__init__(spec)
        import timm
        from timm.models import EfficientNetFeatures

        self.trunk = timm.create_model(
            spec.architecture, pretrained=pretrained, features_only=True, out_indices=spec.stages
        )
        # timm's EfficientNets keep and run the stages after the last one used.
        if isinstance(self.trunk, EfficientNetFeatures):
            del self.trunk.blocks[self.trunk.feature_info.get("stage")[-1] :]
        if spec.is_steadied:
            excite_by_tissue(self.trunk)

    def _stages(self, pixels: Tensor) -> list[Tensor]:
        if not self.spec.is_steadied:
            return list(self.trunk(pixels))
        with stained_pixels_of(pixels, self.spec):
            return list(self.trunk(low_pass(pixels, softens_brightness=not self.training)))


class PooledNetwork(StagedNetwork):
    """The paper's kind of encoder: one vector a tile."""

    def forward(self, pixels: Tensor) -> Tensor:
        return self._stages(pixels)[-1].mean((2, 3), dtype=torch.float32)


class CellNetwork(StagedNetwork):
    """Maps three nucleus counts (as logs) and three tissue classes (as logits)."""

    def __init__(self, spec: EncoderSpec, pretrained: bool = False) -> None:
        super().__init__(spec, pretrained)
        widths = self.trunk.feature_info.channels()  # type: ignore[union-attr, operator]
        self.laterals = nn.ModuleList(nn.Conv2d(width, _DECODER_WIDTH, 1) for width in widths)
        self.output = nn.Conv2d(_DECODER_WIDTH, 6, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        stages = self._stages(pixels)
        merged = self.laterals[0](stages[0])
        for lateral, stage in zip(self.laterals[1:], stages[1:], strict=True):
            merged = merged + functional.interpolate(
                lateral(stage), merged.shape[2:], mode="bilinear"
            )
        maps: Tensor = self.output(merged.relu())
        return maps

    def features(self, output: Tensor, tissue: Tensor) -> Tensor:
        return cell_features(output.float(), tissue)


class TimmNetwork(EncoderNetwork):
    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        from timm.models import model_entrypoint

        # create_model would let a model file's arguments name a checkpoint to unpickle.
        self.trunk = model_entrypoint(spec.architecture)(
            pretrained=False, **json.loads(spec.config)
        )

    def forward(self, pixels: Tensor) -> Tensor:
        return self.trunk(self._parts(pixels))


class TransformersNetwork(EncoderNetwork):
    """Gives the class token, or the model's pooled output if it has none."""

    def load_strictly(self, weights: dict[str, Tensor]) -> None:
        try:
            import transformers
        except ImportError as error:
            raise ModelError(
                f"The encoder {self.spec.name} needs transformers. Install it with: "
                "pip install transformers"
            ) from error
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        config = transformers.AutoConfig.for_model(**json.loads(self.spec.config))
        kind = transformers.MODEL_MAPPING[type(config)]
        if kind.main_input_name != "pixel_values":
            raise ValueError("it is not a model of images alone")
        # This renames a checkpoint's keys to those of the installed release.
        self.trunk, report = kind.from_pretrained(
            None,
            config=config,
            state_dict={name.removeprefix("trunk."): value for name, value in weights.items()},
            dtype=torch.float32,
            output_loading_info=True,
        )
        self._has_class_token = any(
            name.endswith(("cls_token", "class_embedding")) for name in self.trunk.state_dict()
        )
        unused = ("pooler.",) if self._has_class_token else ()
        odd = [key for key in report["missing_keys"] if not key.startswith(unused)]
        odd += [key for key in report["unexpected_keys"] if not key.startswith(_TASK_LAYERS)]
        if odd:
            raise ValueError(f"{len(odd)} keys are missing or unexpected, such as {min(odd)}")

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.trunk(pixel_values=self._parts(pixels))
        if not self._has_class_token:
            return output["pooler_output"].flatten(1)
        tokens = output.last_hidden_state
        if self.spec.joins_patch_mean:
            return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
        return tokens[:, 0]


_NETWORKS: dict[str, type[EncoderNetwork]] = {
    "cells": CellNetwork,
    "pooled": PooledNetwork,
    "timm": TimmNetwork,
    "transformers": TransformersNetwork,
}


def build_network(spec: EncoderSpec) -> EncoderNetwork:
    """Its weights are still to be loaded."""
    return _NETWORKS[spec.kind](spec)
