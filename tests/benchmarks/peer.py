"""Time WSInfer 0.6.1 on one slide. Runs in WSInfer's own environment; prints tiles a second.

usage: peer.py SLIDE WORKERS    (the slide must be alone in its folder)
"""

import sys
import tempfile
import time
from pathlib import Path

import timm
import torch
from wsinfer.modellib import models, run_inference
from wsinfer.patchlib import segment_and_patch_one_slide
from wsinfer_zoo.client import ModelConfiguration


def tiles_per_second(slide, workers, results):
    weights = results / "resnet18.pt"
    torch.jit.script(timm.create_model("resnet18", num_classes=2).eval()).save(weights)
    settings = {
        "spec_version": "1.0",
        "architecture": "resnet18",
        "num_classes": 2,
        "class_names": ["low", "high"],
        "patch_size_pixels": 512,
        "spacing_um_px": 0.5,
        "transform": [{"name": "Resize", "arguments": {"size": 512}}, {"name": "ToTensor"}],
    }
    network = models.LocalModelTorchScript(ModelConfiguration.from_dict(settings), str(weights))
    # Its tiling step is not counted, which favors the peer.
    segment_and_patch_one_slide(slide, results, 512, 0.5)
    started_at = time.perf_counter()
    run_inference.run_inference(slide.parent, results, network, num_workers=workers)
    seconds = time.perf_counter() - started_at
    with (results / "model-outputs-csv" / f"{slide.stem}.csv").open() as table:
        return (sum(1 for _ in table) - 1) / seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(tiles_per_second(Path(sys.argv[1]), int(sys.argv[2]), Path(folder)))
