"""Generated features whose labels come from a known head."""

import torch

from napari_weakstil.training.bags import Bag


def planted_bags(slides, tiles, features, seed=0):
    """Slides differ along a few directions, as real ones do, and tiles scatter around them."""
    generator = torch.Generator().manual_seed(seed)
    directions = torch.randn(8, features, generator=generator) / 8**0.5
    weights = 1.3 * directions[0] / (directions @ directions[0]).norm()
    bags = []
    for number in range(slides):
        center = torch.randn(8, generator=generator) @ directions
        values = 0.5 * (center + torch.randn(tiles, features, generator=generator))
        percent = 100 * (2 * values @ weights - 1.4).sigmoid().mean().item()
        bags.append(
            Bag(
                f"s{number}",
                f"P{number // 2}",
                percent,
                values[:, None],
                torch.ones(len(values), 1),
            )
        )
    return bags
