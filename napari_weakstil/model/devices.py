"""Find a device that works, and say what keeps a GPU idle."""

import platform
import re
import shutil
import threading
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch.nn import functional

from napari_weakstil.advice import advise
from napari_weakstil.errors import ModelError

CPU = torch.device("cpu")

_MPS_LOCK = threading.RLock()
_INSTALL = "see https://pytorch.org/get-started/locally"


def listed_devices() -> list[torch.device]:
    """CUDA, then Apple MPS, then the CPU. torch lists cards that it cannot use, too."""
    names = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [*map(torch.device, names + ["mps"] * torch.backends.mps.is_available()), CPU]


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes the first that works."""
    listed = listed_devices()
    if name.lower() == "auto":
        if idle := why_gpu_is_unseen():
            advise(idle)
        for device in listed[:-1]:
            if not (why := why_unusable(device)):
                return device
            advise(why)
        return CPU
    wanted = {"cuda": "cuda:0"}.get(name.lower(), name.lower())
    if wanted not in (names := list(map(str, listed))):
        raise ModelError(
            f"The device '{name}' is not available. Choose one of: auto, {', '.join(names)}. "
            f"{why_gpu_is_unseen()}".strip()
        )
    if why := why_unusable(torch.device(wanted)):
        raise ModelError(why)
    return torch.device(wanted)


def why_gpu_is_unseen() -> str:
    """A sentence, if NVIDIA's driver is installed and this torch has no CUDA."""
    if torch.version.cuda or torch.version.hip or not shutil.which("nvidia-smi"):
        return ""
    return (
        f"The NVIDIA GPU is idle, as this torch has no CUDA. To install one that has, {_INSTALL}."
    )


@cache
def why_unusable(device: torch.device) -> str:
    """A sentence, unless it gives the right result for a small convolution."""
    try:
        with exclusive(device), warnings.catch_warnings(action="ignore"):
            if device == CPU or _small_sum(device) == _small_sum(CPU):
                return ""
        cause = "it computes wrongly"
    except (RuntimeError, AssertionError) as error:
        cause = first_line(error)
    return (
        f"torch {torch.__version__} cannot use {device} ({cause}). Update the driver, or install "
        f"a torch that is built for this card; {_INSTALL}."
    )


def _small_sum(device: torch.device) -> float:
    ones = torch.ones(2, 3, 8, 8, device=device)
    return functional.conv2d(ones, ones[..., :3, :3]).sum().item()


def first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]


def is_out_of_memory(error: BaseException) -> bool:
    """Another program may give the memory back. cuDNN and cuBLAS have words of their own."""
    says_so = re.search("out of memory|ALLOC(ATION|ATOR)?_FAIL", str(error))
    return bool(says_so) or isinstance(error, torch.OutOfMemoryError)


def exclusive(device: torch.device) -> AbstractContextManager[object]:
    """Hold it around all work on a device: two threads on MPS crash PyTorch."""
    return _MPS_LOCK if device.type == "mps" else nullcontext()


def device_name(device: torch.device) -> str:
    if device.type == "cuda" and not why_unusable(device):
        return f"{torch.cuda.get_device_name(device)} ({device})"
    return {"cpu": "CPU", "mps": "Apple GPU"}.get(device.type, str(device))


def hardware_of(device: torch.device) -> str:
    """Changes with whatever could change how it computes."""
    cudnn = torch.backends.cudnn.version() if device.type == "cuda" else None  # type: ignore[no-untyped-call]
    processor = torch.backends.cpu.get_cpu_capability(), platform.node(), platform.release()
    return repr((device_name(device), cudnn, reduced_dtype(device), *processor))


def reduced_dtype(device: torch.device) -> torch.dtype | None:
    """Worth a trial. On a CPU that has to emulate it, it is slower than float32."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
