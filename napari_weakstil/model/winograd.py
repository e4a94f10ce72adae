"""A wide 3 × 3 convolution on a CPU with four ninths of the products: Winograd's F(2 × 2, 3 × 3).

See Lavin and Gray, "Fast algorithms for convolutional neural networks", 2016.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

# With fewer, the transforms cost more than they save.
_MIN_CHANNELS = 256

_OF_PATCH = torch.tensor([[1.0, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
_OF_KERNEL = torch.tensor([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2
_OF_PRODUCT = torch.tensor([[1.0, 1, 1, 0], [0, 1, -1, -1]])


def suits_winograd(conv: nn.Conv2d, maps: Tensor) -> bool:
    layout = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups
    is_even = not (maps.shape[2] % 2 or maps.shape[3] % 2)
    is_wide = conv.in_channels >= _MIN_CHANNELS
    return layout == ((3, 3), (1, 1), (1, 1), (1, 1), 1) and is_even and is_wide


class Winograd:
    """Of a convolution with a bias, in its present precision. It needs oneDNN."""

    def __init__(self, conv: nn.Conv2d) -> None:
        dtype, self._bias = conv.weight.dtype, conv.bias
        kernels = _OF_KERNEL @ conv.weight.detach().float() @ _OF_KERNEL.T
        self._weights = [
            torch.ops.mkldnn._reorder_linear_weight(each.contiguous())
            for each in kernels.to(dtype).flatten(2).unbind(2)
        ]
        self._of_patch, self._of_product = (
            torch.kron(each, each).to(dtype) for each in (_OF_PATCH, _OF_PRODUCT)
        )

    def __call__(self, maps: Tensor) -> Tensor:
        count, channels, height, width = maps.shape
        patches = functional.pad(maps, (1, 1, 1, 1)).unfold(2, 4, 2).unfold(3, 4, 2)
        parts = self._of_patch @ patches.permute(4, 5, 0, 2, 3, 1).reshape(16, -1)
        products = [
            torch.ops.mkldnn._linear_pointwise(part.view(-1, channels), each, None, "none", [], "")
            for part, each in zip(parts, self._weights, strict=True)
        ]
        quads = self._of_product @ torch.stack(products).view(16, -1)
        quads = quads.view(2, 2, count, height // 2, width // 2, -1).permute(2, 3, 0, 4, 1, 5)
        assert self._bias is not None
        output = torch.add(quads, self._bias, out=quads.new_empty(quads.shape))
        return output.view(count, height, width, -1).permute(0, 3, 1, 2)
