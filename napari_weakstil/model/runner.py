"""Run an encoder by the best plan that a device passes, and step down if that fails later."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from napari_weakstil.advice import advise
from napari_weakstil.errors import ModelError
from napari_weakstil.model import devices
from napari_weakstil.model.embedder import Embedder
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.plans import PLAIN, Plan, plans_for
from napari_weakstil.model.trials import FAULTS, Build, Outcome, Trial, run_trials


class Runner:
    """Any thread may call it. With `is_thorough`, it times every plan and forgets what it knew."""

    def __init__(
        self, build: Build, device: torch.device, encoder_sha256: str, is_thorough: bool = False
    ) -> None:
        self._build, self._wanted, self._plans = build, device, plans_for(device)
        self._outcome, self._lock = Outcome(device, encoder_sha256), threading.Lock()
        self.trials: list[Trial] = []
        by_name = {plan.name: plan for plan in self._plans}
        known = None if is_thorough else by_name.get(self._outcome.load())
        with self._explained():
            self.embedder = self._first_built(known) if known else self._tried(is_thorough)
        if known and known.device != device:
            advise(f"{device} failed its check, so the CPU is used. `weakstil check` tries again.")

    def __call__(self, tiles: Tensor) -> Embedding:
        return self.run(lambda _: tiles)

    def run(self, tiles_for: Callable[[torch.device], Tensor]) -> Embedding:
        """It asks for the tiles at each try, with the device that will take them."""
        with self._explained():
            while True:
                embedder = self.embedder
                try:
                    return embedder(tiles_for(embedder.device))
                except FAULTS as error:
                    if embedder.plan == PLAIN:
                        raise
                    with self._lock:
                        if self.embedder is embedder:
                            self._step_down(error)

    def _tried(self, is_thorough: bool) -> Embedder:
        """A CPU takes the first plan that agrees, and a GPU the fastest."""
        is_timed = is_thorough or self._wanted != devices.CPU
        best: Trial | None = None
        for trial in run_trials(self._build, self._plans, is_timed):
            if best and trial.plan.device != best.plan.device:
                break
            self.trials.append(replace(trial, embedder=None))
            is_faster = (
                best and best.plan.device != devices.CPU and trial.tiles_per_s > best.tiles_per_s
            )
            if trial.embedder and (not best or is_faster):
                best = trial
            if best and best.plan.device == devices.CPU and not is_thorough:
                break
        if not best or not best.embedder:
            raise RuntimeError(self.trials[-1].fault)
        if not any(each.is_out_of_memory for each in self.trials):
            self._outcome.save(best.plan.name)
        if (first := self.trials[0]).fault:
            self._tell(first.plan, first.fault, best.plan)
        return best.embedder

    def _step_down(self, error: Exception) -> None:
        failed = self.embedder.plan
        later = self._plans[self._plans.index(failed) + 1 :]
        is_overflow = isinstance(error, FloatingPointError)
        plan = next(each for each in later if not is_overflow or each.dtype == torch.float32)
        self.embedder = self._first_built(plan)
        if is_overflow:
            self._outcome.save(self.embedder.plan.name)
        self._tell(failed, devices.first_line(error), self.embedder.plan)

    def _first_built(self, plan: Plan) -> Embedder:
        """From `plan` on. A GPU may have no room for the network today."""
        plans: Sequence[Plan] = self._plans[self._plans.index(plan) :]
        for each, following in pairwise(plans):
            try:
                return self._build(each)
            except RuntimeError as error:
                self._tell(each, devices.first_line(error), following)
        return self._build(PLAIN)

    def _tell(self, failed: Plan, cause: str, used: Plan) -> None:
        remedy = "Scores are the same, but may come more slowly."
        if used.device != failed.device:
            remedy = "Free the GPU's memory or update its driver and torch; then `weakstil check`."
        advise(f"{failed.name} failed ({cause}), so {used.name} is used. {remedy}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FAULTS as error:
            raise ModelError(
                f"The encoder failed even on the CPU ({devices.first_line(error)}). "
                "Close other programs, or get the model file again."
            ) from error
