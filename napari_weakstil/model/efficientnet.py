"""EfficientNetV2-B0 to a sixteenth of its input, with timm's names for its weights.

The bundled models stand on it. Importing timm would take longer than scoring most beds does.
"""

from collections.abc import Callable, Sequence

from torch import Tensor, nn
from torch.nn import functional

ARCHITECTURE = "tf_efficientnetv2_b0.in1k"

Excitation = Callable[[int, int], nn.Module]
"""Makes a block's squeeze-and-excitation, from its wide and its reduced number of channels."""

_STEM_WIDTH = 32
# Each group's blocks, first stride, expansion and channels.
_GROUPS = (1, 1, 1, 16), (2, 2, 4, 32), (2, 2, 4, 48), (3, 2, 4, 96), (5, 1, 6, 112)
_GROUP_OF_STAGE = 0, 1, 2, 4
_FIRST_DEPTHWISE_GROUP = 3


class Units(nn.Module):
    """Convolutions in a row, each with its norm and maybe a SiLU."""

    def __init__(self) -> None:
        super().__init__()
        self.units: list[tuple[str, str, bool]] = []
        self.se: nn.Module | None = None
        self.has_shortcut = False

    def add(
        self, name: str, inputs: int, outputs: int, kernel: int = 1, stride: int = 1,
        groups: int = 1, is_activated: bool = True,
    ) -> None:  # fmt: skip
        norm, padding = f"bn{len(self.units) + 1}", kernel // 2 if stride == 1 else 0
        conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
        self.add_module(name, conv)
        self.add_module(norm, nn.BatchNorm2d(outputs, eps=1e-3))
        self.units.append((name, norm, is_activated))

    def forward(self, features: Tensor) -> Tensor:
        x = features
        for name, norm, is_activated in self.units:
            conv = getattr(self, name)
            if self.se and name == "conv_pwl":
                x = self.se(x)
            if conv.stride[0] == 2:
                # As TensorFlow pads: an even side only at its end.
                x = functional.pad(x, (x.shape[3] % 2, 1, x.shape[2] % 2, 1))
            x = getattr(self, norm)(conv(x))
            x = functional.silu(x, inplace=True) if is_activated else x
        return x + features if self.has_shortcut else x


class EfficientNet(Units):
    """Gives the feature maps of `stages`, numbered as timm does.

    It has no excitation by default: averaging a whole tile lets tissue far away change a
    nucleus's class.
    """

    def __init__(self, stages: Sequence[int], excitation: Excitation | None) -> None:
        super().__init__()
        self.add("conv_stem", 3, _STEM_WIDTH, 3, 2)
        self._outputs = [_GROUP_OF_STAGE[stage] for stage in stages]
        self.channels = [_GROUPS[group][-1] for group in self._outputs]
        self.blocks, inputs = nn.ModuleList(), _STEM_WIDTH
        for group, (count, stride, expansion, outputs) in enumerate(
            _GROUPS[: self._outputs[-1] + 1]
        ):
            self.blocks.append(blocks := nn.Sequential())
            for step in [stride] + [1] * (count - 1):
                block, wide = Units(), inputs * expansion
                if not group:
                    block.add("conv", inputs, outputs, 3)
                elif group < _FIRST_DEPTHWISE_GROUP:
                    block.add("conv_exp", inputs, wide, 3, step)
                else:
                    block.add("conv_pw", inputs, wide)
                    block.add("conv_dw", wide, wide, 3, step, groups=wide)
                    block.se = excitation(wide, inputs // 4) if excitation else None
                if group:
                    block.add("conv_pwl", wide, outputs, is_activated=False)
                block.has_shortcut, inputs = step == 1 and inputs == outputs, outputs
                blocks.append(block)

    def forward(self, features: Tensor) -> list[Tensor]:  # type: ignore[override]
        x, maps = super().forward(features), []
        for group, blocks in enumerate(self.blocks):
            x = blocks(x)
            maps += [x] * (group in self._outputs)
        return maps
