"""Published encoders that are known by name. Imports no torch."""

from dataclasses import dataclass, field
from typing import Any

from napari_weakstil.model.spec import IMAGENET_MEAN, IMAGENET_STD, PAPER_MAX_MPP, EncoderSpec

_HALF = (0.5, 0.5, 0.5)
_IMAGENET = {"mean": IMAGENET_MEAN, "std": IMAGENET_STD}
_SWIGLU: dict[str, Any] = {"mlp_layer": "SwiGLUPacked", "act_layer": "silu"}
_RESEARCH_ONLY = "CC BY-NC-ND 4.0"
_GATED = "from Hugging Face. Gated: accept its terms and log in."


@dataclass(frozen=True)
class ResnetPreset:
    """A checkpoint with torchvision's layer names, fed 512 px at 0.5 µm/px as in the paper."""

    spec: EncoderSpec
    summary: str
    repository: str = ""
    url: str = ""
    sha256: str = ""
    key_prefix: str = ""

    @property
    def licence(self) -> str:
        return self.spec.licence


@dataclass(frozen=True)
class HubPreset:
    """A Hugging Face repository, with what its own configuration leaves out."""

    repository: str
    licence: str
    summary: str
    spec_changes: dict[str, Any] = field(default_factory=dict)
    timm_arguments: dict[str, Any] = field(default_factory=dict)


def _resnet(name: str, architecture: str, licence: str, **changes: Any) -> EncoderSpec:
    return EncoderSpec(
        name, "pooled", architecture, (4,), 512, PAPER_MAX_MPP, licence=licence, **changes
    )


PRESETS: dict[str, ResnetPreset | HubPreset] = {
    "histossl-resnet18": ResnetPreset(
        _resnet("histossl-resnet18", "resnet18", "MIT", mean=_HALF, std=_HALF),
        "The paper's encoder (Ciga, Xu and Martel). 46 MB, from GitHub on first use.",
        url="https://github.com/ozanciga/self-supervised-histopathology/releases/download/"
        "nativetenpercent/pytorchnative_tenpercent_resnet18.ckpt",
        sha256="ae652d1a586c1be11b8ed7f4033094a98ac9c620e43a28998c6c86d248e750ab",
        key_prefix="model.resnet.",
    ),
    "imagenet-resnet18": ResnetPreset(
        _resnet("imagenet-resnet18", "resnet18", "Apache-2.0"),
        "The paper's baseline. 47 MB, from Hugging Face on first use.",
        repository="timm/resnet18.a1_in1k",
    ),
    "retccl": ResnetPreset(
        _resnet("retccl", "resnet50", "GPL-3.0, non-commercial"),
        "ECTIL's encoder (Wang et al.). Download it yourself and give --weights.",
    ),
    "midnight": HubPreset(
        "kaiko-ai/midnight",
        "MIT",
        "kaiko.ai's foundation model, from Hugging Face. Needs the transformers extra.",
        {"mean": _HALF, "std": _HALF, "joins_patch_mean": True},
    ),
    "h-optimus-0": HubPreset(
        "bioptimus/H-optimus-0",
        "Apache-2.0",
        f"Bioptimus's foundation model, {_GATED}",
        {"mean": (0.707223, 0.578729, 0.703617), "std": (0.211883, 0.230117, 0.177517)},
        {"init_values": 1e-5, "dynamic_img_size": False},
    ),
    "uni": HubPreset(
        "MahmoodLab/UNI",
        _RESEARCH_ONLY,
        f"The Mahmood lab's ViT-L, {_GATED}",
        _IMAGENET,
        {"img_size": 224, "init_values": 1e-5, "dynamic_img_size": True},
    ),
    "uni2-h": HubPreset(
        "MahmoodLab/UNI2-h",
        _RESEARCH_ONLY,
        f"The Mahmood lab's ViT-H, {_GATED}",
        _IMAGENET,
        _SWIGLU
        | {"img_size": 224, "patch_size": 14, "depth": 24, "num_heads": 24, "embed_dim": 1536}
        | {"init_values": 1e-5, "mlp_ratio": 2.66667 * 2, "no_embed_class": True, "reg_tokens": 8}
        | {"dynamic_img_size": True},
    ),
    "virchow": HubPreset(
        "paige-ai/Virchow",
        "Apache-2.0",
        f"Paige's ViT-H, {_GATED}",
        {"joins_patch_mean": True},
        _SWIGLU,
    ),
    "virchow2": HubPreset(
        "paige-ai/Virchow2",
        _RESEARCH_ONLY,
        f"Paige's ViT-H for several magnifications, {_GATED}",
        {"joins_patch_mean": True},
        _SWIGLU,
    ),
    "phikon": HubPreset(
        "owkin/phikon",
        "non-commercial",
        "Owkin's foundation model, from Hugging Face. Needs the transformers extra.",
    ),
}
