import json
from dataclasses import is_dataclass, replace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from napari_weakstil import load_model
from napari_weakstil.errors import ModelError
from napari_weakstil.model.catalog import BUNDLED_MODELS, HEADER_KEY
from napari_weakstil.model.devices import choose_device
from napari_weakstil.model.efficientnet import ARCHITECTURE, EfficientNet
from napari_weakstil.model.file import save_model
from napari_weakstil.model.published import load_encoder
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.model.triton_guard import load_triton_apart
from napari_weakstil.samples.teaching_model import pooled_trunk
from tests.releases.test_0_1_0 import RELEASE
from tests.slide.test_tiles import DEVICES

BUNDLED = BUNDLED_MODELS[DEFAULT_MODEL]


def tiles_of(picture):
    return torch.tensor(np.stack([picture[:512, :512], picture[512:, 512:1024]])).permute(
        0, 3, 1, 2
    )


def test_round_trip_under_15_mb(model, tmp_path):
    save_model(model, tmp_path / "m.safetensors")
    again = load_model(tmp_path / "m.safetensors")
    assert (again.sha256, again.card) == (model.sha256, model.card)
    assert BUNDLED.stat().st_size < 15e6


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda header, _: header.update(format_version=99), "later"),
        (lambda header, _: header["encoder"].update(mean=[0.5] * 3), "another encoder"),
        (lambda header, _: header["encoder"].update(architecture="hf-hub:a/b"), "damaged"),
        (lambda _, tensors: tensors["encoder.output.bias"].add_(1), "another encoder"),
        (lambda _, tensors: tensors["inspector.tissue.bias"].add_(1), "another encoder"),
        (lambda _, tensors: tensors.pop("head.score.bias"), "whole head"),
    ],
)
def test_a_spoiled_model_is_refused(tmp_path, spoil, cause):
    tensors = {name: tensor.clone() for name, tensor in load_file(BUNDLED).items()}
    with safe_open(BUNDLED, "pt") as file:
        header = json.loads(file.metadata()[HEADER_KEY])
    spoil(header, tensors)
    save_file(tensors, tmp_path / "m.safetensors", {HEADER_KEY: json.dumps(header)})
    with pytest.raises(ModelError, match=cause):
        load_model(tmp_path / "m.safetensors")


def test_the_hash_covers_every_number_that_decides_a_score(model):
    old = load_model(RELEASE / "ours/model.safetensors")
    for encoder in (model.encoder, old.encoder):
        changed = []
        for group, rule in vars(encoder.spec).items():
            for name, value in vars(rule).items() if is_dataclass(rule) else ():
                spec = replace(encoder.spec, **{group: replace(rule, **{name: value * 2})})
                changed.append(replace(encoder, spec=spec).sha256)
        assert len({encoder.sha256, *changed}) == len(changed) + 1 > 20


def test_a_pickle_is_not_opened(tmp_path):
    torch.save({}, tmp_path / "m.pt")
    with pytest.raises(ModelError, match="not a WeakSTIL model"):
        load_model(tmp_path / "m.pt")


def test_a_missing_device_lists_those_there_are():
    with pytest.raises(ModelError, match=r"auto, .*cpu"):
        choose_device("cuda:99")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "name", [DEFAULT_MODEL, pytest.param("imagenet-resnet18", marks=pytest.mark.network)]
)
def test_the_fused_network_gives_the_plain_features(painted_picture, name, device):
    encoder, tiles = load_encoder(name), tiles_of(painted_picture)
    # A nucleus at the threshold is marked or not, which is a leap in its square's features.
    encoder = pooled_trunk(encoder) if name == DEFAULT_MODEL else encoder
    plain = encoder.build_embedder()(tiles).features
    fast = encoder.embedder(torch.device(device))(tiles).features
    assert np.linalg.norm(fast - plain) < 0.04 * np.linalg.norm(plain)


@pytest.mark.parametrize("size_px", [(64, 64), (75, 50)])
def test_our_efficientnet_equals_timms(size_px):
    load_triton_apart()
    import timm

    theirs = timm.create_model(ARCHITECTURE, features_only=True, out_indices=(0, 1, 2, 3)).eval()
    for block in theirs.blocks[3:].modules():
        if hasattr(block, "se"):
            block.se = torch.nn.Identity()
    ours, pixels = EfficientNet((0, 1, 2, 3), None).eval(), torch.rand(2, 3, *size_px)
    ours.load_state_dict({name: theirs.state_dict()[name] for name in ours.state_dict()})
    torch.testing.assert_close(ours(pixels), theirs(pixels))


def test_running_out_of_memory_shrinks_the_batch(model, painted_picture):
    tiles = tiles_of(painted_picture)
    embedder = replace(model.encoder).embedder(torch.device("cpu"))
    expected, embed = embedder(tiles).features, embedder._outputs

    def tight(batch, *others):
        if len(batch) > 1:
            raise torch.OutOfMemoryError
        return embed(batch, *others)

    embedder._outputs = tight
    assert embedder(tiles).features == pytest.approx(expected, abs=0.1)
    assert embedder.batch_size == 1
