"""Heads give each square a score and a weight."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from napari_weakstil.model.spec import HeadKind
from napari_weakstil.model.square_features import SquareFeature

Layer = Callable[[int, int], nn.Module]
"""Makes a linear layer. Fitting passes one that holds many copies side by side."""

_HIDDEN_WIDTH = 128
_ECTIL_WIDTH = 512


class Head(nn.Module):
    kind: HeadKind

    def __init__(self, feature_count: int, layer: Layer = nn.Linear) -> None:
        super().__init__()
        self.feature_count = feature_count
        self._add_layers(layer)

    def _add_layers(self, layer: Layer) -> None:
        self.score = layer(self.feature_count, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.score(self._hidden(features))[..., 0].sigmoid(), self._weights(features)

    def _hidden(self, features: Tensor) -> Tensor:
        return features

    def _weights(self, features: Tensor) -> Tensor:
        return features.new_ones(features.shape[:-1])


class Tilmil(Head):
    """Equation 2 of the paper: a linear layer and a sigmoid, and every weight 1."""

    kind = HeadKind.LINEAR


class TwoLayerTilmil(Head):
    """From the paper's appendix, as is the next."""

    kind = HeadKind.TWO_LAYER

    def _add_layers(self, layer: Layer) -> None:
        self.hidden = layer(self.feature_count, _HIDDEN_WIDTH)
        self.score = layer(_HIDDEN_WIDTH, 1)

    def _hidden(self, features: Tensor) -> Tensor:
        return self.hidden(features)


class TanhTilmil(TwoLayerTilmil):
    kind = HeadKind.TANH

    def _hidden(self, features: Tensor) -> Tensor:
        return self.hidden(features).tanh()


class GatedTilmil(Head):
    """The paper's proposed remedy for dilution. Learned from slides, a gate need not be stroma."""

    kind = HeadKind.GATED

    def _add_layers(self, layer: Layer) -> None:
        self.score = layer(self.feature_count, 1)
        self.gate = layer(self.feature_count, 1)

    def _weights(self, features: Tensor) -> Tensor:
        # A gate that has closed everywhere would leave 0 / 0.
        return self.gate(features)[..., 0].sigmoid() + 1e-6


class StromaTilmil(Head):
    """Gated by the stroma share that an encoder that counts nuclei measures."""

    kind = HeadKind.STROMA

    def _weights(self, features: Tensor) -> Tensor:
        return features[..., SquareFeature.LOGIT_STROMA_SHARE].sigmoid()


class Ectil(Head):
    """The authors' successor, with gated attention. The score's denominator is its softmax."""

    kind = HeadKind.ECTIL

    def _add_layers(self, layer: Layer) -> None:
        self.hidden = layer(self.feature_count, _ECTIL_WIDTH)
        self.score = layer(_ECTIL_WIDTH, 1)
        self.attention_hidden = layer(_ECTIL_WIDTH, _HIDDEN_WIDTH)
        self.attention_gate = layer(_ECTIL_WIDTH, _HIDDEN_WIDTH)
        self.attention = layer(_HIDDEN_WIDTH, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(features).relu()
        gated = self.attention_hidden(hidden).tanh() * self.attention_gate(hidden).sigmoid()
        return torch.sigmoid(self.score(hidden))[..., 0], self.attention(gated)[..., 0].exp()


HEADS = {
    head.kind: head
    for head in (Tilmil, TwoLayerTilmil, TanhTilmil, GatedTilmil, StromaTilmil, Ectil)
}
