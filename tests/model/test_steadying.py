from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_weakstil import load_model
from napari_weakstil.model.steadying import TissueExcitation, low_pass, stained_pixels_of
from tests.releases.test_0_1_0 import RELEASE


@pytest.fixture(scope="module")
def model():
    return load_model(RELEASE / "ours/model.safetensors")


@pytest.fixture
def rule(model):
    return model.encoder.spec.steadying


def noise(seed, *shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


@given(st.integers(0, 999), st.integers(1, 3))
def test_the_low_pass_has_no_direction(rule, seed, turns):
    pixels = noise(seed, 1, 3, 32, 32)
    torch.testing.assert_close(
        low_pass(pixels.rot90(turns, (2, 3)), rule),
        low_pass(pixels, rule).rot90(turns, (2, 3)),
    )


def test_the_low_pass_keeps_gray_detail_and_flat_color_and_drops_color_detail(rule):
    gray, flat = noise(0, 1, 1, 32, 32), noise(1, 1, 3, 1, 1)
    # Red against green, at equal brightness.
    ripple = torch.tensor([0.587, -0.3, 0])[:, None, None] * torch.tensor([1, -1]).repeat(16)
    sharp = replace(rule, softening=0.0)
    torch.testing.assert_close(low_pass(gray + flat + ripple, sharp), gray + flat)


@pytest.mark.parametrize("glass_columns", [1, 4, 7])
def test_glass_does_not_change_the_gates_on_tissue(model, rule, glass_columns):
    network = model.encoder.build_embedder()._network
    excitation = next(each for each in network.modules() if isinstance(each, TissueExcitation))
    features = noise(0, 1, excitation.gates[0].in_channels, 8, 1).repeat(1, 1, 1, 8)
    pixels = torch.zeros(1, 3, 128, 128)
    with stained_pixels_of(pixels, model.encoder.spec, rule):
        whole = excitation(features)
    pixels[..., -16 * glass_columns :], features[..., -glass_columns:] = 2, -1
    with stained_pixels_of(pixels, model.encoder.spec, rule):
        cut = excitation(features)
    torch.testing.assert_close(cut[..., 0], whole[..., 0], atol=0.02, rtol=0)


def test_threads_that_share_a_network_keep_their_own_glass(model, painted_picture):
    embedder = model.encoder.build_embedder()
    tiles = torch.tensor(painted_picture[-512:, :512]).permute(2, 0, 1).repeat(12, 1, 1, 1, 1)
    for index, tile in enumerate(tiles):
        tile[..., : 36 * index] = 240
    with ThreadPoolExecutor(4) as pool:
        together = [each.features for each in pool.map(embedder, tiles)]
    np.testing.assert_allclose(together, [embedder(tile).features for tile in tiles], atol=1e-3)
