"""Rewrite a network for inference, with no compile step."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from napari_weakstil.model.efficientnet import Units
from napari_weakstil.model.winograd import Winograd, suits_winograd

_Activation = Literal["none", "relu", "swish"]


def fuse_for_inference(network: nn.Module, device: torch.device) -> None:
    """Fold norms into their convolutions and, where a kernel can, activations and sums too.

    In place. It knows our own networks and timm's ResNets, and leaves others as they are.
    """
    for parent in list(network.modules()):
        if isinstance(parent, Units):
            for name, norm, is_activated in parent.units:
                parts = getattr(parent, name), getattr(parent, norm)
                setattr(parent, name, _Fused(*parts, "swish" if is_activated else "none", device))
                setattr(parent, norm, nn.Identity())
            parent.units = [(name, norm, False) for name, norm, _ in parent.units]
        for name, block in list(parent.named_children()):
            if _is_plain_resnet_block(block):
                setattr(parent, name, _FusedBlock(block, device))
        if isinstance(parent, nn.Sequential):
            for i in range(len(parent) - 2):
                layers: list[Any] = [parent[i + n] for n in range(3)]
                if list(map(type, layers)) == [nn.Conv2d, nn.BatchNorm2d, nn.ReLU]:
                    parent[i] = _Fused(layers[0], layers[1], "relu", device)
                    parent[i + 1] = parent[i + 2] = nn.Identity()
        stem: list[Any] = [
            getattr(parent, name, None) for name in ("conv1", "bn1", "act1", "maxpool")
        ]
        if list(map(type, stem)) == [nn.Conv2d, nn.BatchNorm2d, nn.ReLU, nn.MaxPool2d]:
            parent.conv1 = _Fused(stem[0], stem[1], "relu", device)
            parent.bn1 = parent.act1 = nn.Identity()
            pool = stem[3].kernel_size, stem[3].stride, stem[3].padding
            if device.type == "cpu" and pool == (3, 2, 1):
                parent.maxpool = _HalvingMaximum()


def _is_plain_resnet_block(block: Any) -> bool:
    # By name, since importing timm is slow.
    return (
        (type(block).__module__, type(block).__name__) == ("timm.models.resnet", "BasicBlock")
        and block.se is None
        and isinstance(block.aa, nn.Identity)
        and isinstance(block.act1, nn.ReLU)
        and type(block.bn1) is nn.BatchNorm2d
        and (block.downsample is None or len(block.downsample) == 2)  # type: ignore[arg-type]
    )


class _Fused(nn.Module):
    """activation(norm(conv(x)) + shortcut). A shortcut goes with a ReLU."""

    def __init__(
        self, conv: nn.Conv2d, norm: nn.BatchNorm2d, activation: _Activation, device: torch.device
    ) -> None:
        super().__init__()
        self.conv, self.stride = fuse_conv_bn_eval(conv, norm), conv.stride
        self._activation = activation
        # ROCm also calls itself CUDA, and has no cuDNN.
        is_nvidia = device.type == "cuda" and torch.version.hip is None
        self._has_cudnn = is_nvidia and activation == "relu"
        self._has_onednn = device.type == "cpu" and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        self._packed: Tensor | None = None
        self._winograd: Winograd | None = None

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        conv = self.conv
        convolve: Callable[[Tensor], Tensor] = conv
        if self._has_onednn:
            if not suits_winograd(conv, x):
                return self._by_onednn(x, shortcut)
            convolve = self._winograd = self._winograd or Winograd(conv)
        if self._has_cudnn:
            settings = conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups
            if shortcut is None:
                return torch.cudnn_convolution_relu(x, conv.weight, *settings)  # type: ignore[arg-type]
            return torch.cudnn_convolution_add_relu(x, conv.weight, shortcut, 1, *settings)  # type: ignore[arg-type]
        y = convolve(x) if shortcut is None else convolve(x).add_(shortcut)
        if self._activation == "swish":
            return functional.silu(y, inplace=True)
        return y.relu_() if self._activation == "relu" else y

    def _by_onednn(self, x: Tensor, shortcut: Tensor | None) -> Tensor:
        """The kernels that torch.compile would call."""
        conv, kernels = self.conv, torch.ops.mkldnn
        settings = conv.padding, conv.stride, conv.dilation, conv.groups
        if self._packed is None:
            self._packed = kernels._reorder_convolution_weight(conv.weight, *settings, x.shape)
        weights = self._packed, conv.bias, *settings
        output: Tensor = (
            kernels._convolution_pointwise(x, *weights, self._activation, [], "")
            if shortcut is None
            else kernels._convolution_pointwise.binary(
                x, shortcut, *weights, "add", 1, "relu", [], ""
            )
        )
        return output


class _HalvingMaximum(nn.Module):
    """A ResNet's max pooling. On a CPU, torch's own also finds where each maximum lies."""

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(2):
            middle, between = x[:, :, ::2], x[:, :, 1::2]
            if x.shape[2] % 2:
                between = torch.cat([between, middle[:, :, -1:]], 2)
            x = torch.maximum(middle, between)
            torch.maximum(x[:, :, 1:], between[:, :, :-1], out=x[:, :, 1:])
            x = x.mT
        return x


class _FusedBlock(nn.Module):
    def __init__(self, block: Any, device: torch.device) -> None:
        super().__init__()
        self.first = _Fused(block.conv1, block.bn1, "relu", device)
        self.second = _Fused(block.conv2, block.bn2, "relu", device)
        self.shortcut: nn.Module = nn.Identity()
        if block.downsample is not None:
            self.shortcut = _Fused(block.downsample[0], block.downsample[1], "none", device)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.second(self.first(x), self.shortcut(x))
        return output
