import numpy as np
import pytest
import torch
from torch.nn import functional

from napari_weakstil.slide.tissue import tissue_mask
from napari_weakstil.slide.tissue_rule import TissueRule


def mask_of(pixels):
    rgb = torch.tensor(pixels).permute(2, 0, 1)[None].float()
    return tissue_mask(functional.avg_pool2d(rgb, 4), TissueRule())[0].numpy()


def test_patches_that_are_all_tissue_stay_so_even_when_pale(patches):
    shares = np.array([mask_of(patch.pixels).mean() for patch in patches])
    assert np.median(shares) > 0.97
    assert shares.min() > 0.5


@pytest.mark.parametrize(
    "color", [(244, 243, 245), (228, 222, 229), (0, 0, 0), (40, 150, 90), (30, 70, 180)]
)
def test_glass_black_and_pen_are_not_tissue(color):
    noisy = np.random.default_rng(0).normal(color, 3, (512, 512, 3)).clip(0, 255)
    assert not mask_of(noisy).any()


def test_a_lumen_stays_open_and_a_far_fragment_is_kept(painted_picture):
    picture = np.full_like(painted_picture, 244)
    picture[:, :800] = painted_picture[:, :800]
    picture[400:600, 300:500] = 244
    picture[900:980, 1400:1480] = painted_picture[900:980, 1400:1480]
    mask = mask_of(picture)
    assert not mask[105:145, 80:120].any()
    assert mask[228:242, 353:367].all()
    assert mask[20].sum() == pytest.approx(200, abs=2)
