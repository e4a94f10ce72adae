"""Encoder networks, one for each kind of `EncoderSpec`."""

import json
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_weakstil.errors import ModelError
from napari_weakstil.model import efficientnet
from napari_weakstil.model.marking import MAP_COUNT, marked_points
from napari_weakstil.model.pooling import pooled
from napari_weakstil.model.spec import SQUARES_PER_TILE, EncoderSpec
from napari_weakstil.model.steadying import TissueExcitation, low_pass, stained_pixels_of
from napari_weakstil.model.triton_guard import load_triton_apart

_DECODER_WIDTH, _FINE_WIDTH = 64, 32
_TASK_LAYERS = ("classifier.", "decoder.", "pooler.")


class EncoderNetwork(nn.Module):
    """`forward` may run in reduced precision; `finish` works in float32."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.spec = spec
        self.can_be_replayed = spec.kind in ("nuclei", "pooled") and not spec.steadying
        """It is known to copy nothing from the CPU as it runs."""

    def load_strictly(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict(weights, strict=True)

    def examine(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """`forward`, and maps of (tiles, channels, height, width) that tell tissue apart."""
        output: Tensor = self(pixels)
        return output, [
            output.unflatten(0, (-1, self.spec.split, self.spec.split)).permute(0, 3, 1, 2)
        ]

    def finish(self, output: Tensor, tissue: Tensor) -> Tensor:
        """Return (tiles, g, g, features). `tissue` is a float mask of what is readable."""
        return output.float().unflatten(0, (-1, self.spec.split, self.spec.split))

    def _parts(self, pixels: Tensor) -> Tensor:
        """Each tile's parts, row by row."""
        side_px = self.spec.input_px // self.spec.split
        grid = pixels.unfold(2, side_px, side_px).unfold(3, side_px, side_px)
        return grid.permute(0, 2, 3, 1, 4, 5).flatten(0, 2)


class StagedNetwork(EncoderNetwork):
    """On the feature maps of a trunk. With `pretrained`, timm fetches its weights."""

    def __init__(self, spec: EncoderSpec, pretrained: bool = False) -> None:
        super().__init__(spec)
        self.trunk: nn.Module
        if spec.architecture != efficientnet.ARCHITECTURE:
            self.trunk = _timm_trunk(spec, pretrained)
            self.channels: list[int] = self.trunk.feature_info.channels()  # type: ignore[union-attr, operator]
            return
        rule = spec.steadying
        excitation = partial(TissueExcitation, rule.min_weight) if rule else None
        trunk = efficientnet.EfficientNet(spec.stages, excitation)
        self.trunk, self.channels = trunk, trunk.channels
        if pretrained:
            published = _timm_trunk(spec, pretrained).state_dict()
            trunk.load_state_dict({name: published[name] for name in trunk.state_dict()})

    def forward(self, pixels: Tensor) -> Tensor:
        return self.examine(pixels)[0]

    def examine(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        stages = self._stages(pixels)
        return self._decode(stages), stages[-2:]

    def _decode(self, stages: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def _stages(self, pixels: Tensor) -> list[Tensor]:
        if not (rule := self.spec.steadying):
            return list(self.trunk(pixels))
        with stained_pixels_of(pixels, self.spec, rule):
            return list(self.trunk(low_pass(pixels, rule)))


def _timm_trunk(spec: EncoderSpec, pretrained: bool) -> nn.Module:
    # timm is imported late: it takes seconds, which a cached slide can do without.
    load_triton_apart()
    import timm

    return timm.create_model(
        spec.architecture, pretrained=pretrained, features_only=True, out_indices=spec.stages
    )


class PooledNetwork(StagedNetwork):
    """The paper's kind of encoder: one vector a tile."""

    def _decode(self, stages: list[Tensor]) -> Tensor:
        return stages[-1].mean((2, 3), dtype=torch.float32)


class NucleusNetwork(StagedNetwork):
    """Gives the maps of `marking`, at the resolution of its first stage."""

    def __init__(self, spec: EncoderSpec, pretrained: bool = False) -> None:
        super().__init__(spec, pretrained)
        finest, *widths = self.channels
        self.laterals = nn.ModuleList(nn.Conv2d(width, _DECODER_WIDTH, 1) for width in widths)
        self.context = nn.Conv2d(_DECODER_WIDTH, _FINE_WIDTH, 3, padding=1)
        self.detail = nn.Conv2d(finest, _FINE_WIDTH, 1)
        self.blend = nn.Conv2d(_FINE_WIDTH, _FINE_WIDTH, 3, padding=1)
        self.output = nn.Conv2d(_FINE_WIDTH, MAP_COUNT, 1)

    def _decode(self, stages: list[Tensor]) -> Tensor:
        finest, *stages = stages
        context = self.context(_merged(self.laterals, stages).relu_())
        joined = self.detail(finest) + _enlarged(context, finest)
        maps: Tensor = self.output(self.blend(joined.relu_()).relu_())
        return maps

    def finish(self, output: Tensor, tissue: Tensor) -> Tensor:
        """Return `points`."""
        is_tissue = pooled(tissue, output.shape[-1]) >= 0.5
        return marked_points(output, is_tissue, self.spec.marking)


class CellNetwork(StagedNetwork):
    """Maps three nucleus counts (as logs), then background, tumor and stroma (as logits)."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        self.laterals = nn.ModuleList(nn.Conv2d(n, _DECODER_WIDTH, 1) for n in self.channels)
        self.output = nn.Conv2d(_DECODER_WIDTH, 6, 1)

    def _decode(self, stages: list[Tensor]) -> Tensor:
        maps: Tensor = self.output(_merged(self.laterals, stages).relu())
        return maps

    def finish(self, output: Tensor, tissue: Tensor) -> Tensor:
        """Return (tiles, 8, 8, `Tally`)."""
        maps = output.float()
        tissue = pooled(tissue[:, None], maps.shape[-1])
        counts = maps[:, :3].exp() * (tissue > 0)
        if damping := self.spec.damping:
            counts[:, 0] *= damping.gain * counts[:, 0] / (counts[:, 0] + damping.trace_count)
        stroma = torch.minimum(maps[:, 3:].softmax(1)[:, 2:], tissue)
        stromal = counts[:, :1] * maps[:, 4:].softmax(1)[:, 1:]
        side = maps.shape[-1] // SQUARES_PER_TILE
        tallies = torch.cat([tissue / side**2, stroma / side**2, stromal, stromal, counts], 1)
        return functional.avg_pool2d(tallies, side, divisor_override=1).permute(0, 2, 3, 1)


def _merged(laterals: nn.ModuleList, stages: list[Tensor]) -> Tensor:
    merged, *coarser = (lateral(stage) for lateral, stage in zip(laterals, stages, strict=True))
    return sum((_enlarged(each, merged) for each in coarser), merged)


def _enlarged(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[2:], mode="bilinear")


class TimmNetwork(EncoderNetwork):
    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        load_triton_apart()
        from timm.layers.mlp import SwiGLUPacked
        from timm.models import model_entrypoint

        arguments = json.loads(spec.config)
        # JSON cannot hold a class.
        if arguments.get("mlp_layer") == "SwiGLUPacked":
            arguments["mlp_layer"] = SwiGLUPacked
        # create_model would let a model file's arguments name a checkpoint to unpickle.
        self.trunk = model_entrypoint(spec.architecture)(pretrained=False, **arguments)

    def forward(self, pixels: Tensor) -> Tensor:
        if not self.spec.joins_patch_mean:
            return self.trunk(self._parts(pixels))
        tokens = self.trunk.forward_features(self._parts(pixels))
        return torch.cat([tokens[:, 0], tokens[:, self.trunk.num_prefix_tokens :].mean(1)], 1)


class TransformersNetwork(EncoderNetwork):
    """Gives the class token, or the model's pooled output if it has none."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        load_triton_apart()
        try:
            import transformers
        except ImportError as error:
            raise ModelError(
                f"The encoder {self.spec.name} needs transformers. Install it with: "
                "pip install transformers"
            ) from error
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._config = transformers.AutoConfig.for_model(**json.loads(self.spec.config))
        self._kind = transformers.MODEL_MAPPING[type(self._config)]
        if self._kind.main_input_name != "pixel_values":
            raise ValueError("it is not a model of images alone")

    def load_strictly(self, weights: dict[str, Tensor]) -> None:
        # This renames a checkpoint's keys to those of the installed release.
        self.trunk, report = self._kind.from_pretrained(
            None,
            config=self._config,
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
    "nuclei": NucleusNetwork,
    "cells": CellNetwork,
    "pooled": PooledNetwork,
    "timm": TimmNetwork,
    "transformers": TransformersNetwork,
}


def build_network(spec: EncoderSpec) -> EncoderNetwork:
    """Its weights are still to be loaded."""
    return _NETWORKS[spec.kind](spec)
