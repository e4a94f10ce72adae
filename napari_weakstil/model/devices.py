"""Choose where, and in what precision, networks run."""

import torch

from napari_weakstil.errors import ModelError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes CUDA, then Apple MPS, then the CPU."""
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if torch.backends.mps.is_available():
        available.append("mps")
    available.append("cpu")
    wanted = {"auto": available[0], "cuda": "cuda:0"}.get(name.lower(), name.lower())
    if wanted not in available:
        raise ModelError(
            f"The device '{name}' is not available. Choose one of: auto, {', '.join(available)}."
        )
    return torch.device(wanted)


def fast_dtype(device: torch.device) -> torch.dtype:
    """Reduced precision only where hardware does it: emulated, it is slower than float32."""
    if device.type == "cuda":
        has_tensor_cores = torch.cuda.get_device_capability(device) >= (7, 0)
        return torch.float16 if has_tensor_cores else torch.float32
    if device.type == "mps":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
