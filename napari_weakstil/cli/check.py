"""weakstil check"""

from typing import TYPE_CHECKING, Any

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence, print_result, warn
from napari_weakstil.model.spec import DEFAULT_MODEL, Tiling

if TYPE_CHECKING:
    import torch

    from napari_weakstil.model.encoders import Encoder


def check(
    encoder: options.EncoderName = None,
    weights: options.Weights = None,
    tiling: options.TilingChoice = Tiling.SPLIT,
    as_json: options.Json = False,
) -> None:
    """Test each device against the CPU, and print its verdict and speed."""
    from napari_weakstil.model.devices import listed_devices, why_gpu_is_unseen
    from napari_weakstil.model.published import load_encoder

    unseen = why_gpu_is_unseen()
    warn("Note", filter(None, [unseen]))
    with failing_with_a_sentence():
        loaded = load_encoder(encoder or DEFAULT_MODEL, weights, tiling)
        verdicts = [_verdict(loaded, device) for device in listed_devices()]
    for fields in verdicts:
        print_result(fields, _summary(fields), as_json)
    if unseen or not all(each["usable"] for each in verdicts):
        raise typer.Exit(1)


def _verdict(encoder: "Encoder", device: "torch.device") -> dict[str, Any]:
    from napari_weakstil.model.devices import device_name, why_unusable
    from napari_weakstil.model.runner import Runner

    fields = {
        "device": str(device), "name": device_name(device), "usable": False,
        "reason": why_unusable(device), "tiles_per_second": None, "trials": [],
    }  # fmt: skip
    if fields["reason"]:
        return fields
    runner = Runner(encoder.build_embedder, device, encoder.sha256, is_thorough=True)
    plan, speeds = runner.embedder.plan, {each.plan: each.tiles_per_s for each in runner.trials}
    fields["trials"] = [
        {"plan": each.plan.words, "fault": each.fault, "tiles_per_second": each.tiles_per_s}
        for each in runner.trials
        if each.plan.device == device
    ]
    if plan.device != device:
        return fields | {"reason": "fails, so the CPU is used"}
    reason = f"works, in {plan.words}"
    if device.type == "cuda":
        from napari_weakstil.features.decoding import why_not_decoding

        why = why_not_decoding(device)
        reason += f"; the CPU decodes JPEG, since {why}" if why else "; it decodes JPEG too"
    return fields | {"usable": True, "reason": reason, "tiles_per_second": speeds[plan]}


def _summary(fields: dict[str, Any]) -> str:
    lines = [
        f"{each['plan']}: {each['fault'] or format(each['tiles_per_second'], ',.1f') + ' tiles/s'}"
        for each in fields["trials"]
    ]
    return "\n  ".join([f"{fields['name']}: {fields['reason']}", *lines])
