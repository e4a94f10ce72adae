"""Cross-validate a head, and fit the one that is kept."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np

from napari_weakstil.errors import ModelError, TableError
from napari_weakstil.features.parallel import map_ahead
from napari_weakstil.training.bags import Bag
from napari_weakstil.training.evaluation import Predictions
from napari_weakstil.training.fit_head import Fit, Protocol, StepRule, fit_heads
from napari_weakstil.training.folds import Fold, bags_of


@dataclass(frozen=True, eq=False)
class Experiment:
    protocol: Protocol
    bags: Sequence[Bag]
    folds: Sequence[Fold]
    fits: list[list[Fit]]
    """For each fold, one for each step rule."""
    final: Fit

    @property
    def chosen(self) -> list[Fit]:
        """By each fold's own validation slides: those of the others include its test slides."""
        return [max(fits, key=lambda fit: fit.merit(self.protocol)) for fits in self.fits]

    @property
    def tested(self) -> list[tuple[Bag, Fold, Fit]]:
        pairs = list(zip(self.folds, self.chosen, strict=True))
        return [(b, fold, fit) for b in self.bags for fold, fit in pairs if b.patient in fold.test]

    def out_of_fold(self, method: str) -> Predictions:
        return self.beside(method, [bag.predicted_percent(fit.head) for bag, _, fit in self.tested])

    def beside(self, method: str, percents: Sequence[float]) -> Predictions:
        """Another method's predictions for the `tested` slides."""
        tested = self.tested
        return Predictions(
            method,
            np.array(percents, float),
            np.array([bag.stil_percent for bag, _, _ in tested]),
            np.array([bag.patient for bag, _, _ in tested]),
            np.array([fold.name for _, fold, _ in tested]),
        )

    @property
    def notes(self) -> list[str]:
        return [
            f"Fold {fold.name}: its validation slides are all high or all low, so the epoch was "
            "chosen by squared error."
            for fold, fit in zip(self.folds, self.chosen, strict=True)
            if np.isnan(fit.auc) and self.protocol.select_on == "auc"
        ]


def run_experiment(
    bags: Sequence[Bag],
    folds: Sequence[Fold],
    step_rules: Sequence[StepRule],
    protocol: Protocol,
    on_epoch: Callable[[], object] = lambda: None,
) -> Experiment:
    """`on_epoch` is called from several threads, `protocol.epochs` times a fold and once more.

    The final head is fitted like a fold's, but on the first fold's test slides as well.
    """
    for fold in folds:
        if not all(bags_of(part, bags) for part in (fold.training, fold.validation, fold.test)):
            raise TableError(
                f"Fold {fold.name} has no usable slide for training, validation or testing. "
                "Check the folds."
            )

    has_ended = threading.Event()

    def checkpoint() -> None:
        if has_ended.is_set():
            raise CancelledError

    def fit(job: tuple[Fold, Sequence[StepRule]]) -> list[Fit]:
        fold, tried = job
        parts = bags_of(fold.training, bags), bags_of(fold.validation, bags)
        fits = fit_heads(*parts, tried, protocol, on_epoch, checkpoint)
        if not any(each.epoch for each in fits):
            raise ModelError("Training gave no numbers. Lower the learning rate.")
        return fits

    everyone, validation = frozenset(bag.patient for bag in bags), folds[0].validation
    last = Fold("final", everyone - validation, validation, frozenset())
    jobs = [(fold, step_rules) for fold in [*folds, last]]
    try:
        *fits, finals = map_ahead(fit, jobs)
    finally:
        # After Ctrl-C or one fold's failure, the other folds must not run on.
        has_ended.set()
    merits = np.mean([[each.merit(protocol) for each in row] for row in fits], axis=0).tolist()
    return Experiment(protocol, bags, folds, fits, finals[merits.index(max(merits))])
