"""The published files cannot be fetched here, so these are built to their layouts."""

import hashlib
import json
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.special import expit, softmax

from napari_weakstil import WHOLE_TISSUE, load_model, open_slide, score_slide
from napari_weakstil.errors import ModelError
from napari_weakstil.model import checkpoints
from napari_weakstil.model.file import Model, save_model
from napari_weakstil.model.heads import Tilmil
from napari_weakstil.model.networks import build_network
from napari_weakstil.model.presets import PRESETS
from napari_weakstil.model.published import load_encoder
from napari_weakstil.model.spec import IMAGENET_MEAN, IMAGENET_STD, ModelCard, Tiling
from napari_weakstil.model.triton_guard import load_triton_apart
from napari_weakstil.scoring.bed_features import bed_features
from tests.cli.running import weakstil

load_triton_apart()
CPU = torch.device("cpu")


@pytest.fixture
def tile(painted_picture):
    return torch.tensor(painted_picture[:512, :512]).permute(2, 0, 1)[None]


def exact_features(encoder, tiles):
    return torch.from_numpy(encoder.build_embedder()(tiles).features)


def normalized(tiles, side_px, mean=IMAGENET_MEAN, std=IMAGENET_STD):
    resized = torch.nn.functional.interpolate(tiles, side_px, mode="bicubic", antialias=True)
    return (resized / 255 - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None]


def torchvision_resnet(depth):
    import torchvision

    torch.manual_seed(0)
    network = getattr(torchvision.models, f"resnet{depth}")(zero_init_residual=depth == 50)
    network.fc = torch.nn.Identity()
    return network.eval()


@pytest.fixture
def histossl(tmp_path):
    network = torchvision_resnet(18)
    tensors = network.state_dict() | {"fc.1.weight": torch.ones(2), "fc.3.bias": torch.ones(2)}
    state = {f"model.resnet.{name}": value for name, value in tensors.items()}
    torch.save({"state_dict": state}, tmp_path / "histossl.ckpt")
    return tmp_path / "histossl.ckpt", network


def test_histossl_is_fetched_checked_and_normalized_by_a_half(histossl, tile, monkeypatch):
    path, network = histossl
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    preset = replace(
        PRESETS["histossl-resnet18"], url=f"http://127.0.0.1:{server.server_port}/{path.name}"
    )
    monkeypatch.setitem(PRESETS, "histossl-resnet18", preset)
    with pytest.raises(ModelError, match="checksum"):
        load_encoder("histossl-resnet18")
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setitem(PRESETS, "histossl-resnet18", replace(preset, sha256=sha256))
    encoder = load_encoder("histossl-resnet18")
    server.shutdown()
    server.server_close()
    assert load_encoder("HistoSSL-ResNet18").sha256 == encoder.sha256
    expected = network(normalized(tile, 512, [0.5] * 3, [0.5] * 3))
    torch.testing.assert_close(
        exact_features(encoder, tile)[:, 0, 0], expected, atol=1e-4, rtol=1e-4
    )


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickled_objects_and_weights_that_do_not_fit_are_refused(histossl, tmp_path):
    torch.save({"state_dict": {}, "callbacks": Trap(tmp_path / "ran")}, tmp_path / "old.ckpt")
    with pytest.raises(ModelError, match="pickled objects"):
        load_encoder("histossl-resnet18", tmp_path / "old.ckpt")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(ModelError, match="do not fit resnet50"):
        load_encoder("retccl", histossl[0]).embedder(CPU)
    with pytest.raises(ModelError, match="--weights"):
        load_encoder("retccl")
    with pytest.raises(ModelError, match="is no encoder"):
        load_encoder("histosl")


def test_an_imported_ectil_model_equals_numpy(painted_slide, tmp_path):
    torch.save(torchvision_resnet(50).state_dict(), tmp_path / "retccl.pth")
    shapes = {
        "post_encoder.2": (512, 2048), "classifier.2": (1, 512), "attention.attention": (1, 128),
        "attention.attention_hidden.0": (128, 512), "attention.gate.0": (128, 512),
    }  # fmt: skip
    random, arrays = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        gain = 40 if name == "attention.attention" else 3
        arrays[f"net.{name}.weight"] = gain * random.normal(size=shape) / shape[1] ** 0.5
        arrays[f"net.{name}.bias"] = random.normal(size=shape[0])
    torch.save({k: torch.tensor(v).float() for k, v in arrays.items()}, tmp_path / "head.ckpt")
    out = tmp_path / "ectil.safetensors"
    weakstil(
        "import-ectil", tmp_path / "head.ckpt", "--weights", tmp_path / "retccl.pth", "--out", out
    )
    model = load_model(out)
    score = score_slide(painted_slide, WHOLE_TISSUE, model=model)
    found = bed_features(open_slide(painted_slide), WHOLE_TISSUE, model.encoder, CPU, print)

    def layer(name, x):
        return x @ arrays[f"net.{name}.weight"].T + arrays[f"net.{name}.bias"]

    h = np.maximum(layer("post_encoder.2", found.features[:, 0]), 0)
    gated = np.tanh(layer("attention.attention_hidden.0", h)) * expit(layer("attention.gate.0", h))
    attention = softmax(layer("attention.attention", gated) + np.log(found.counted))
    tiles = 100 * expit(layer("classifier.2", h))
    assert score.stil_percent == pytest.approx((attention * tiles).sum(), abs=1e-3)
    assert score.tile_map.tile_percent == pytest.approx(tiles[:, 0], abs=1e-3)
    assert abs(score.stil_percent - tiles.mean()) > 0.02
    assert score.stroma_percent is None
    assert "all tissue" in score.notes()[0]


@pytest.mark.network
def test_a_timm_model_by_name_sees_each_quarter_as_timm_does(tile):
    import timm

    encoder = load_encoder("resnet18.a1_in1k")
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    top_right = normalized(tile, 448)[..., :224, 224:]
    torch.testing.assert_close(
        exact_features(encoder, tile)[:, 0, 1], network(top_right), atol=1e-4, rtol=1e-3
    )
    assert encoder.spec.licence == "apache-2.0"


@pytest.mark.network
def test_a_transformers_model_travels_in_its_model_file(tile, painted_slide, tmp_path):
    import transformers

    encoder = load_encoder("facebook/dinov2-small", tiling=Tiling.SHRINK)
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    expected = network(normalized(tile, 224)).last_hidden_state[:, 0]
    save_model(Model(ModelCard("m", "", ""), encoder, Tilmil(384)), tmp_path / "m.safetensors")
    model = load_model(tmp_path / "m.safetensors")
    torch.testing.assert_close(
        exact_features(model.encoder, tile)[:, 0, 0], expected, atol=1e-3, rtol=0
    )
    assert score_slide(painted_slide, WHOLE_TISSUE, model=model).tiles == 6


@pytest.fixture
def small_vit(tmp_path):
    import transformers

    config = transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2)
    network = transformers.Dinov2Model(config).eval()
    network.save_pretrained(tmp_path / "vit")
    return tmp_path / "vit", network


def test_the_midnight_preset_joins_the_class_and_mean_patch_tokens(small_vit, tile):
    folder, network = small_vit
    tokens = network(normalized(tile, 448, [0.5] * 3, [0.5] * 3)[..., 224:, :224]).last_hidden_state
    found = exact_features(load_encoder("midnight", folder), tile)[:, 1, 0]
    torch.testing.assert_close(
        found, torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1), atol=1e-4, rtol=0
    )


def test_a_folder_is_refused_for_missing_weights_preprocessing_or_remote_code(small_vit):
    folder, _ = small_vit
    with pytest.raises(ModelError, match="mean and std"):
        load_encoder(str(folder))
    tensors = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    del tensors["layernorm.bias"]
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ModelError, match=r"layernorm\.bias"):
        load_encoder("midnight", folder).embedder(CPU)
    (folder / "config.json").write_text(json.dumps({"model_type": "x", "auto_map": {"A": "a.B"}}))
    with pytest.raises(ModelError, match="never run"):
        load_encoder(str(folder))


def test_the_h_optimus_preset_builds_a_timm_transformer_with_registers(tile, tmp_path):
    import timm

    name, small = "vit_giant_patch14_reg4_dinov2", {"embed_dim": 48, "depth": 1}
    network = timm.create_model(name, img_size=224, init_values=1e-5, **small).eval()
    published = {
        "input_size": [3, 224, 224],
        "fixed_input_size": True,
        "mean": [0] * 3,
        "std": [1] * 3,
    }
    config = {"architecture": name, "model_args": small, "pretrained_cfg": published}
    (tmp_path / "config.json").write_text(json.dumps(config))
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    encoder = load_encoder("h-optimus-0", tmp_path, Tiling.SHRINK)
    expected = network(normalized(tile, 224, **PRESETS["h-optimus-0"].spec_changes))
    torch.testing.assert_close(exact_features(encoder, tile)[:, 0, 0], expected, atol=1e-4, rtol=0)


# Each publisher's config.json, and what its card adds, with millions of parameters.
_VIRCHOW = {"img_size": 224, "init_values": 1e-5, "mlp_ratio": 5.3375, "global_pool": ""}
PUBLISHED = {
    "uni": ("vit_large_patch16_224", {}, 303),
    "uni2-h": ("vit_giant_patch14_224", {}, 681),
    "virchow": ("vit_huge_patch14_224", _VIRCHOW, 631),
    "virchow2": ("vit_huge_patch14_224", _VIRCHOW | {"reg_tokens": 4}, 631),
}


def describe(folder, architecture, arguments):
    published = {"input_size": [3, 224, 224], "mean": IMAGENET_MEAN, "std": IMAGENET_STD}
    config = {"architecture": architecture, "model_args": arguments, "pretrained_cfg": published}
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize("name", PUBLISHED)
def test_presets_have_their_publishers_size_and_pooling(name, tile, tmp_path, monkeypatch):
    import timm

    architecture, arguments, millions = PUBLISHED[name]
    describe(tmp_path, architecture, arguments)
    torch.save({}, tmp_path / "pytorch_model.bin")
    with torch.device("meta"):
        whole = build_network(load_encoder(name, tmp_path).spec)
    assert round(sum(each.numel() for each in whole.parameters()) / 1e6) == millions

    small = {"embed_dim": 48, "depth": 1, "num_heads": 2} | ({"mlp_ratio": 2} if arguments else {})
    preset = replace(PRESETS[name], timm_arguments=PRESETS[name].timm_arguments | small)
    monkeypatch.setitem(PRESETS, name, preset)
    layers = {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": torch.nn.SiLU}
    own = arguments | preset.timm_arguments | ({} if name == "uni" else layers)
    network = timm.create_model(architecture, num_classes=0, **own).eval()
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    expected = network(normalized(tile, 224))
    if arguments:
        first_patch = 5 if name == "virchow2" else 1
        expected = torch.cat([expected[:, 0], expected[:, first_patch:].mean(1)], -1)
    encoder = load_encoder(f"hf-hub:{preset.repository}", tmp_path, Tiling.SHRINK)
    torch.testing.assert_close(exact_features(encoder, tile)[:, 0, 0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("architecture", "arguments", "shapes"),
    [
        ("no_such_network", {}, {}),
        ("vit_tiny_patch16_224", {"global_pool": ""}, {}),
        ("vit_tiny_patch16_224", {}, {"blocks.0.ls1.gamma": [192]}),
    ],
)
def test_what_cannot_be_built_is_refused_before_its_weights_are_fetched(
    architecture, arguments, shapes, tmp_path, monkeypatch
):
    describe(tmp_path, architecture, arguments)
    monkeypatch.setattr(checkpoints, "fetch_description", lambda _: tmp_path)
    monkeypatch.setattr(checkpoints, "fetch_shapes", lambda _: shapes)
    monkeypatch.setattr(checkpoints, "fetch_repository", lambda _: pytest.fail("fetched"))
    with pytest.raises(ModelError, match=r"config\.json describes"):
        load_encoder("lab/model")
