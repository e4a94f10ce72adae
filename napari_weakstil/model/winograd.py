"""A wide 3 × 3 convolution on a CPU with far fewer products, by Winograd's F(n × n, 3 × 3).

See Lavin and Gray, "Fast algorithms for convolutional neural networks", 2016.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

# By precision: n, and the fewest channels for which the transforms pay. A larger n rounds worse.
_SIZES = {torch.bfloat16: (2, 256), torch.float32: (4, 128)}
_PLACES = 0, 1, -1, 2, -2


def suits_winograd(conv: nn.Conv2d, maps: Tensor) -> bool:
    side, min_channels = _SIZES[maps.dtype]
    layout = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups
    fits = not (maps.shape[2] % side or maps.shape[3] % side) and conv.in_channels >= min_channels
    return fits and layout == ((3, 3), (1, 1), (1, 1), (1, 1), 1)


class Winograd:
    """Of a convolution with a bias, in its present precision. It needs oneDNN."""

    def __init__(self, conv: nn.Conv2d) -> None:
        dtype, self._bias = conv.weight.dtype, conv.bias
        side = self._side = _SIZES[dtype][0]
        of_kernel, of_product, whole = (_powers(side, count) for count in (3, side, side + 2))
        kernels = of_kernel @ conv.weight.detach().float() @ of_kernel.T
        self._weights = [
            torch.ops.mkldnn._reorder_linear_weight(each.contiguous())
            for each in kernels.to(dtype).flatten(2).unbind(2)
        ]
        self._of_patch, self._of_product = (
            torch.kron(each, each).T.contiguous().to(dtype)
            for each in (whole.double().inverse().contiguous(), of_product)
        )

    def __call__(self, maps: Tensor) -> Tensor:
        (count, channels, height, width), side = maps.shape, self._side
        patches = functional.pad(maps, (1, 1, 1, 1))
        patches = patches.unfold(2, side + 2, side).unfold(3, side + 2, side)
        parts = self._of_patch @ patches.permute(4, 5, 0, 2, 3, 1).reshape(len(self._weights), -1)
        products = [
            torch.ops.mkldnn._linear_pointwise(part.view(-1, channels), each, None, "none", [], "")
            for part, each in zip(parts, self._weights, strict=True)
        ]
        blocks = self._of_product @ torch.stack(products).flatten(1)
        blocks = blocks.view(side, side, count, height // side, width // side, -1)
        blocks = blocks.permute(2, 3, 0, 4, 1, 5)
        assert self._bias is not None
        output = torch.add(blocks, self._bias, out=blocks.new_empty(blocks.shape))
        return output.view(count, height, width, -1).permute(0, 3, 1, 2)


def _powers(side: int, count: int) -> Tensor:
    """Evaluates a polynomial of `count` terms at `side` + 1 places and at infinity."""
    places = torch.tensor(_PLACES[: side + 1], dtype=torch.float32)
    return torch.cat([torch.linalg.vander(places, N=count), torch.eye(count)[-1:]])
