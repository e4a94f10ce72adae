"""Rewrite a timm network for inference, with no compile step."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fuse_for_inference(network: nn.Module, device: torch.device) -> None:
    """Fold batch norms into their convolutions and, for ResNets on CUDA, ReLUs and sums too.

    In place. Other kinds of network than ResNets and EfficientNets are left as they are.
    """
    from timm.layers.norm_act import BatchNormAct2d
    from timm.models import EfficientNetFeatures
    from timm.models.resnet import BasicBlock

    for parent in list(network.modules()):
        if isinstance(parent, EfficientNetFeatures):
            # Their blocks list each norm right after the convolution that feeds it.
            for block in list(parent.modules()):
                for (conv_name, conv), (name, norm) in pairwise(list(block.named_children())):
                    if isinstance(conv, nn.Conv2d) and isinstance(norm, BatchNormAct2d):
                        setattr(block, conv_name, fuse_conv_bn_eval(conv, norm))
                        setattr(block, name, norm.act)
        for name, block in list(parent.named_children()):
            if isinstance(block, BasicBlock) and _is_plain(block):
                setattr(parent, name, _FusedBlock(block, device))
        stem: list[Any] = [
            getattr(parent, name, None) for name in ("conv1", "bn1", "act1", "maxpool")
        ]
        if [type(part) for part in stem] == [nn.Conv2d, nn.BatchNorm2d, nn.ReLU, nn.MaxPool2d]:
            parent.conv1 = _ConvRelu(stem[0], stem[1], device)
            parent.bn1 = parent.act1 = nn.Identity()


def _is_plain(block: Any) -> bool:
    return (
        block.se is None
        and isinstance(block.aa, nn.Identity)
        and isinstance(block.act1, nn.ReLU)
        and type(block.bn1) is nn.BatchNorm2d
        and (block.downsample is None or len(block.downsample) == 2)  # type: ignore[arg-type]
    )


class _ConvRelu(nn.Module):
    """relu(batch_norm(conv(x)) + shortcut)"""

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d, device: torch.device) -> None:
        super().__init__()
        self.conv = fuse_conv_bn_eval(conv, norm)
        # ROCm also calls itself CUDA, and has no cuDNN.
        self._has_cudnn = device.type == "cuda" and torch.version.hip is None

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        conv = self.conv
        if not self._has_cudnn:
            y: Tensor = conv(x)
            return (y if shortcut is None else y.add_(shortcut)).relu_()
        settings = conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups
        if shortcut is None:
            return torch.cudnn_convolution_relu(x, conv.weight, *settings)  # type: ignore[arg-type]
        return torch.cudnn_convolution_add_relu(x, conv.weight, shortcut, 1, *settings)  # type: ignore[arg-type]


class _FusedBlock(nn.Module):
    def __init__(self, block: Any, device: torch.device) -> None:
        super().__init__()
        self.first = _ConvRelu(block.conv1, block.bn1, device)
        self.second = _ConvRelu(block.conv2, block.bn2, device)
        self.shortcut = (
            nn.Identity() if block.downsample is None else fuse_conv_bn_eval(*block.downsample)  # type: ignore[misc]
        )

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.second(self.first(x), self.shortcut(x))
        return output
