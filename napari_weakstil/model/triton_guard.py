"""Keep torchvision's import from crashing a process that has a window.

On Linux it imports Triton, which carries its own LLVM. Mesa's OpenGL drivers load another, and
Triton's start-up code then binds to theirs and segfaults.
"""

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def load_triton_apart() -> None:
    """Load Triton's library so that it prefers its own symbols. Call before importing timm."""
    if sys.platform == "linux" and (package := find_spec("triton")) and package.origin:
        for library in Path(package.origin).parent.glob("_C/libtriton*.so"):
            ctypes.CDLL(str(library), os.RTLD_DEEPBIND)
