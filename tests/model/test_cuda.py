"""A slide on an NVIDIA GPU, through every overlapped stage, against the plain path."""

import numpy as np
import pytest
import torch

from napari_weakstil import advice, open_slide
from napari_weakstil.features.pipeline import Pipeline
from napari_weakstil.model.published import load_encoder
from napari_weakstil.slide.tiles import TileReader
from tests.slides import write_aperio

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


@pytest.mark.parametrize(
    "name", ["m2c-stroma", pytest.param("imagenet-resnet18", marks=pytest.mark.network)]
)
def test_each_tile_of_many_batches_gets_its_own_features(painted_picture, tmp_path, name):
    path = write_aperio(tmp_path / "a.svs", painted_picture[:960, :1440], 0.5, (13000, 13000))
    slide, encoder = open_slide(path), load_encoder(name)
    pipeline = Pipeline(slide, encoder, torch.device("cuda:0"))
    assert len(list(pipeline.embed(np.arange(pipeline.grid.rows * pipeline.grid.columns)))) > 4
    assert not advice.given
    tiles, found = pipeline.cache.load()
    plain = encoder.build_embedder()
    reader = TileReader(slide, 512, plain.wanted_px, exact=True)
    expected = plain(reader.read(pipeline.grid.corners_px(tiles[::23]))[0])
    on_gpu, on_cpu = (each.mean((1, 2)) for each in (found.features[::23], expected.features))
    assert (np.linalg.norm(on_gpu - on_cpu, axis=1) < 0.03 * np.linalg.norm(on_cpu, axis=1)).all()
