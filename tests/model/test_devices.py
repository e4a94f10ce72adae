"""Each fallback, by injecting its fault. A GPU is stood in for by the CPU under another name."""

import threading
import time
import weakref
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from napari_weakstil import advice, open_slide
from napari_weakstil.errors import ModelError
from napari_weakstil.features import decoding
from napari_weakstil.features.pipeline import Pipeline
from napari_weakstil.model import devices, trials
from napari_weakstil.model.cuda_steps import Replayed
from napari_weakstil.model.fusion import _HalvingMaximum
from napari_weakstil.model.plans import PLAIN, Plan, plans_for
from napari_weakstil.model.pooling import pooled
from napari_weakstil.model.published import load_encoder
from napari_weakstil.model.runner import Runner
from napari_weakstil.model.spec import Tiling
from napari_weakstil.model.winograd import Winograd
from napari_weakstil.slide.tiles import TileReader
from tests.cli.running import lines, weakstil
from tests.slide.test_tiles import DEVICES

GPU = torch.device("mps")


@pytest.fixture(autouse=True)
def nothing_known():
    devices.why_unusable.cache_clear()
    yield
    devices.why_unusable.cache_clear()


@pytest.fixture
def runner_with(model, monkeypatch):
    """`fault(plan, embedding)` gives what that plan makes of the right result."""
    right = model.encoder.build_embedder()(trials.trial_tiles())
    monkeypatch.setattr(trials, "_speed", lambda embedder, _: embedder.speed)

    def make(fault, speed=lambda plan: 1 + plan.is_fused + 2 * (plan.dtype != torch.float32)):
        class StandIn:
            def __init__(self, plan):
                self.plan, self.device, self.speed = plan, plan.device, speed(plan)

            def __call__(self, _):
                return fault(self.plan, right)

        return Runner(StandIn, GPU, "sha256")

    return make


def failing(is_bad, error=None):
    def fault(plan, right):
        if is_bad(plan) and error:
            raise error
        return replace(right, features=right.features * 1.2) if is_bad(plan) else right

    return fault


@pytest.mark.parametrize("error", [None, RuntimeError("no kernel"), FloatingPointError("NaN")])
@pytest.mark.parametrize(
    ("is_bad", "left"),
    [
        (lambda plan: plan.dtype == torch.float16, "mps in float32, fused"),
        (lambda plan: plan.is_fused, "mps in float16"),
        (lambda plan: plan != PLAIN, "cpu in float32"),
    ],
)
def test_what_fails_its_trial_is_not_used_and_that_is_remembered(runner_with, is_bad, left, error):
    assert runner_with(failing(is_bad, error)).embedder.plan.name == left
    assert [left in each for each in advice.given] == [True]
    again = runner_with(failing(lambda _: False))
    assert (again.embedder.plan.name, again.trials) == (left, [])


def test_what_agrees_but_is_slower_is_not_used(runner_with):
    runner = runner_with(failing(lambda _: False), lambda plan: 1 + (plan.dtype == torch.float32))
    assert (runner.embedder.plan.name, advice.given) == ("mps in float32, fused", [])


@pytest.mark.parametrize(
    ("error", "next_time"),
    [(FloatingPointError("NaN"), "float32"), (torch.OutOfMemoryError("out of memory"), "float16")],
)
def test_a_fault_on_real_tiles_steps_down_and_only_overflow_is_remembered(
    runner_with, error, next_time
):
    bad = []
    runner = runner_with(failing(lambda plan: plan.dtype in bad, error))
    bad.append(torch.float16)
    assert np.isfinite(runner(None).features).all()
    assert runner.embedder.plan.name == "mps in float32, fused"
    assert next_time in runner_with(failing(lambda _: False)).embedder.plan.name


def test_overflow_is_found_although_marks_are_integers(model):
    embedder = model.encoder.build_embedder()
    embedder._network.output.bias.data[0] = torch.nan
    with pytest.raises(FloatingPointError):
        embedder(trials.trial_tiles())


def test_a_card_that_torch_lists_but_cannot_use_gives_way_to_the_cpu(monkeypatch, painted_slide):
    def small_sum(device):
        if device.type == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available")
        return 1

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_small_sum", small_sum)
    for _ in range(2):
        assert "on CPU" in weakstil("score", painted_slide, "--whole-tissue").stdout
    assert ["no kernel image" in each and "driver" in each for each in advice.given] == [True]
    with pytest.raises(ModelError, match="no kernel image"):
        devices.choose_device("cuda")
    checked = weakstil("check", "--json")
    assert (checked.exit_code, [each["usable"] for each in lines(checked)]) == (1, [False, True])


def test_an_idle_gpu_is_named_when_torch_has_no_cuda(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    devices.choose_device()
    assert "GPU is idle" in advice.given[0]


@pytest.mark.parametrize("device", DEVICES)
def test_every_plan_of_this_machine_agrees(model, device):
    runner = Runner(model.encoder.build_embedder, devices.choose_device(device), "", True)
    assert {(each.plan.device.type, each.fault) for each in runner.trials} == {(device, "")}


@pytest.mark.parametrize("device", DEVICES)
def test_the_decoder_is_judged_by_its_colors_and_its_errors(device, monkeypatch):
    from napari_weakstil.slide import cuda_tiles

    def verdict():
        return decoding.why_not_decoding(torch.device(device))

    assert verdict() in ("", decoding.SLOWER)
    assert not advice.given
    decode = cuda_tiles.decode_jpeg
    monkeypatch.setattr(cuda_tiles, "decode_jpeg", lambda *a: [x.flip(0) for x in decode(*a)])
    assert verdict() == "its colors differ"
    monkeypatch.setattr(cuda_tiles, "decode_jpeg", lambda *_: torch.zeros(1).view(2))
    assert "invalid" in verdict()


def test_a_decoder_that_failed_is_told_of_once_and_not_tried_again(monkeypatch):
    faults = ["nvjpeg failed", "CUDA out of memory"]

    def fail(*_):
        raise RuntimeError(faults.pop())

    monkeypatch.setattr(decoding, "_tried", fail)
    monkeypatch.setattr(devices, "hardware_of", repr)
    assert not any(decoding.decodes_on.__wrapped__(torch.device("cuda")) for _ in range(3))
    assert ["nvjpeg" in each for each in advice.given] == [False, True]


@pytest.mark.parametrize("good_batches", [0, 2, 99])
def test_a_gpus_pipeline_gives_each_tile_its_own_features_also_if_the_gpu_fails_midway(
    model, painted_slide, good_batches
):
    plain, batches = model.encoder.build_embedder(), count()

    class OnGpu:
        plan, device, batch_size, wanted_px = Plan(GPU), GPU, 2, plain.wanted_px

        def __call__(self, tiles):
            if next(batches) >= good_batches:
                raise RuntimeError("the card is gone")
            return plain(tiles)

    encoder = replace(model.encoder)
    runner = encoder.runner(devices.CPU)
    runner.embedder, runner._plans = OnGpu(), [Plan(GPU), PLAIN]
    pipeline = Pipeline(open_slide(painted_slide), encoder, devices.CPU)
    assert len(list(pipeline.embed(np.arange(6)))) == 3
    tiles, found = pipeline.cache.load()
    pixels, _ = TileReader(pipeline.slide, 512, 256).read(pipeline.grid.corners_px(tiles))
    assert tiles.tolist() == list(range(6))
    np.testing.assert_allclose(found.tallies, plain(pixels).tallies, atol=0.1)
    assert (runner.embedder.plan == PLAIN) == (good_batches < 3)


class AsOnMps(TorchDispatchMode):
    """Refuses what MPS does. Meta tensors themselves refuse to mix with the CPU's."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        for each in arguments:
            if isinstance(each, torch.Tensor) and each.is_meta:
                assert each.dtype != torch.float64
                assert "adaptive_avg_pool" not in str(operation)
        return operation(*arguments, **(options or {}))


@pytest.mark.network
@pytest.mark.parametrize("name", ["m2c-stroma", "imagenet-resnet18", "resnet18.a1_in1k"])
def test_every_tensor_is_on_the_device_and_suits_mps(name):
    encoder = load_encoder(name, tiling=Tiling.SPLIT)
    embedder = encoder.build_embedder(Plan(torch.device("meta"), torch.float16, True))
    with torch.no_grad(), AsOnMps():
        assert all(
            each.is_meta for each in embedder._embed(*embedder._resized(trials.trial_tiles()))
        )


class AsWhileRecording(TorchDispatchMode):
    """A CUDA graph cannot hold a copy from the CPU. Meta tensors themselves refuse one to it."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        if isinstance(result, torch.Tensor):
            assert result.is_meta, operation
        return result


@pytest.mark.parametrize(
    "name", ["m2c-stroma", pytest.param("imagenet-resnet18", marks=pytest.mark.network)]
)
def test_a_step_that_is_replayed_makes_nothing_on_the_cpu(name):
    embedder = load_encoder(name).build_embedder(Plan(torch.device("meta"), torch.float16, True))
    assert isinstance(embedder._replayed, Replayed)
    resized = embedder._resized(trials.trial_tiles())
    with torch.no_grad(), AsWhileRecording():
        embedder._embed(*resized)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 40))
def test_pooling_equals_torchs_own(height, width, side):
    maps = torch.rand(2, 3, height, width, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(pooled(maps, side), functional.adaptive_avg_pool2d(maps, side))


@given(st.integers(1, 12), st.integers(1, 12))
def test_the_fused_maximum_equals_torchs_own(height, width):
    maps = torch.randn(2, 3, height, width, generator=torch.Generator().manual_seed(0))
    assert torch.equal(_HalvingMaximum()(maps), functional.max_pool2d(maps, 3, 2, 1))


@pytest.mark.parametrize("dtype", [plan.dtype for plan in plans_for(devices.CPU)[::2]])
@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 3))
def test_winograds_convolution_equals_torchs_own(dtype, count, rows, columns):
    torch.manual_seed(0)
    conv = torch.nn.Conv2d(6, 5, 3, padding=1).requires_grad_(False)
    maps = torch.randn(count, 6, 4 * rows, 4 * columns)
    expected, found = conv(maps), Winograd(conv.to(dtype))(maps.to(dtype))
    assert (found - expected).norm() < (1e-5 if dtype == torch.float32 else 0.02) * expected.norm()


def test_an_embedder_that_lost_its_trial_is_freed_at_once(model):
    embedder = model.encoder.build_embedder(Plan(devices.CPU, is_fused=True))
    embedder(trials.trial_tiles())
    network = weakref.ref(embedder._network)
    del embedder
    assert network() is None


def test_one_thread_at_a_time_uses_mps(model):
    embedder, inside, most = model.encoder.build_embedder(), [], []
    outputs = embedder._embed(*embedder._resized(trials.trial_tiles()))

    def embed(_):
        inside.append(1)
        time.sleep(0.02)
        most.append(len(inside))
        inside.pop()
        return [each.detach().clone() for each in outputs]

    embedder.device, embedder._embed, embedder._resized = GPU, embed, lambda tiles: [tiles]
    threads = [threading.Thread(target=embedder, args=[trials.trial_tiles()]) for _ in range(3)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert most == [1, 1, 1]
