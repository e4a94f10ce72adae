"""Keep an NVIDIA GPU busy from Python, whose threads each wait their turn to launch a kernel."""

import threading
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Step = Callable[..., Sequence[Tensor]]

# A process may record only one graph at a time.
_RECORDING = threading.Lock()


class Replayed:
    """Records a step's kernels at its first call, and from then on launches them as one.

    Each call overwrites the outputs of the last. The step is not kept, so that its owner and the
    GPU's memory are freed without waiting for the garbage collector.
    """

    def __init__(self) -> None:
        self._graph: torch.cuda.CUDAGraph | None = None
        self._outputs: Sequence[Tensor] = ()

    def __call__(self, step: Step, *inputs: Tensor) -> Sequence[Tensor]:
        if self._graph and inputs[0].shape == self._inputs[0].shape:
            for recorded, given in zip(self._inputs, inputs, strict=True):
                recorded.copy_(given)
        else:
            self._record(step, inputs)
        assert self._graph
        self._graph.replay()
        return self._outputs

    def _record(self, step: Step, inputs: Sequence[Tensor]) -> None:
        self._graph, self._outputs = None, ()
        self._inputs = [each.clone() for each in inputs]
        # cuDNN cannot choose its kernels while they are recorded.
        step(*self._inputs)
        # Other threads may be decoding tiles meanwhile, on streams from the usual priority's pool.
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(priority=-1)
        recording = torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local")
        # By itself, a recording that fails would leave the thread on its stream.
        with _RECORDING, torch.cuda.stream(stream), recording:
            self._outputs = step(*self._inputs)
        self._graph = graph


def start_download(outputs: Sequence[Tensor]) -> Callable[[], Sequence[Tensor]]:
    """Queue the copies. The result waits for them alone, and not for work that is queued later."""
    copies = [each.to("cpu", non_blocking=True) for each in outputs]
    copied = torch.cuda.current_stream().record_event()

    def wait() -> Sequence[Tensor]:
        copied.synchronize()
        return copies

    return wait
