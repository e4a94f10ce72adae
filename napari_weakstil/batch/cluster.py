"""Run a job on the workers of dask.distributed. No pixels cross the network."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import distributed
import torch

from napari_weakstil.batch.jobs import Fields, Job
from napari_weakstil.errors import ClusterError
from napari_weakstil.study.entries import Entry

LOCAL = "local"

_CONNECT_TIMEOUT_S = 10


def run_on_cluster(
    job: Job, entries: Sequence[Entry], scheduler: str, workers: int | None
) -> Iterator[Fields]:
    """Results come in the order of `entries`. A worker that dies leaves its slide to another."""
    with _client(scheduler, workers, job.device) as client:
        futures = client.map(job, entries, pure=False, key="slide")
        for entry, future in zip(entries, futures, strict=True):
            try:
                yield future.result()
            except distributed.KilledWorker:
                name = entry.path.name
                yield {"error": f"{name} crashed every worker that tried it. Run it alone."}
            # A job catches its own failures, so any other is the cluster's.
            except Exception as error:
                raise ClusterError(
                    f"The cluster at {scheduler} failed ({error!r}). Check that it is up and has "
                    "this release of napari-weakstil, then run the same command to resume."
                ) from error


@contextmanager
def _client(scheduler: str, workers: int | None, device: str) -> Iterator[distributed.Client]:
    with ExitStack() as stack:
        try:
            address = scheduler
            if scheduler == LOCAL:
                address = stack.enter_context(_local_cluster(workers, device)).scheduler_address
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_TIMEOUT_S))
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"No dask scheduler answers at {scheduler}. Check the address, such as "
                "tcp://HOST:8786, or give --scheduler local."
            ) from error
        yield client


def _local_cluster(workers: int | None, device: str) -> distributed.SpecCluster:
    gpus = _visible_gpus() if device.lower() in ("auto", "cuda") else []
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # Dask's own memory limit would count PyTorch's libraries and restart a healthy worker.
    worker = loopback | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.ERROR}
    return distributed.SpecCluster(
        scheduler={"cls": distributed.Scheduler, "options": loopback | {"dashboard": False}},
        workers={
            index: {
                "cls": distributed.Nanny,
                "options": worker | {"env": environment},
            }
            for index, environment in enumerate(
                worker_environments(workers, gpus, torch.get_num_threads())
            )
        },
        silence_logs=logging.ERROR,
    )


def worker_environments(workers: int | None, gpus: list[str], cores: int) -> list[dict[str, str]]:
    """One worker a GPU unless `workers` says otherwise. They share the cores evenly."""
    count = workers or len(gpus) or 1
    threads = str(max(cores // count, 1))
    return [
        {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
        | ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {})
        for index in range(count)
    ]


def _visible_gpus() -> list[str]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count()
    return listed.split(",")[:count] if listed else [str(index) for index in range(count)]
