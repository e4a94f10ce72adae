"""Refit a model's head on the scores that a reader has given in the viewer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import torch

from napari_weakstil.errors import TableError, WeakstilError
from napari_weakstil.model.file import Model, save_model
from napari_weakstil.plurals import count_of
from napari_weakstil.study.case import opened_case
from napari_weakstil.study.entries import Entry
from napari_weakstil.study.reading import Status
from napari_weakstil.study.work import models_folder
from napari_weakstil.training.bags import Bag
from napari_weakstil.training.defaults import default_step_rule, protocol_for
from napari_weakstil.training.evaluation import Predictions
from napari_weakstil.training.experiment import run_experiment
from napari_weakstil.training.folds import FOLD_COUNT, stratified_folds
from napari_weakstil.training.gathering import case_bag, gather_bags
from napari_weakstil.training.outputs import leak_notes, model_card
from napari_weakstil.training.tables.labels import Label
from napari_weakstil.training.tables.names import patient_key

# With a few dozen slides, 50 epochs are too few steps for the head to move far.
_MIN_STEPS = 3000


@dataclass(frozen=True, eq=False)
class Refit:
    model: Model
    before: Predictions
    after: Predictions
    """Out of fold."""
    notes: list[str]
    left_out: list[str]

    def save(self) -> Path:
        path = models_folder() / f"{self.model.card.name}.safetensors"
        save_model(self.model, path)
        return path


def refit(
    entries: Sequence[Entry],
    model: Model,
    device: torch.device,
    on_progress: Callable[[str], object],
) -> Refit:
    """`on_progress` is called often, from several threads, and may raise to stop."""
    labels, not_blind, fitted, left_out = [], set(), set(), []
    for entry in entries:
        on_progress("Collecting your scores…")
        try:
            with opened_case(entry) as case:
                reading = case.work.reading
                if reading.stil_percent is not None and model.card.has_seen(case.slide):
                    fitted.add(entry.path.name)
        except WeakstilError as error:
            left_out.append(str(error))
            continue
        if reading.stil_percent is None:
            continue
        if reading.status in (Status.UNSURE, Status.NOT_ASSESSABLE):
            left_out.append(f"{entry.path.name} is marked {reading.status}.")
            continue
        labels.append(Label(entry.path, patient_key(entry.path.name), reading.stil_percent))
        if reading.blind_stil_percent != reading.stil_percent:
            not_blind.add(entry.path.name)
    if len(labels) < FOLD_COUNT:
        raise TableError(
            f"Refitting needs your own score on at least {FOLD_COUNT} slides, and "
            f"{count_of(len(labels), 'has', 'have')} one. Enter more under Your reading."
        )
    entry_of = {entry.path: entry for entry in entries}

    def load(label: Label) -> Bag:
        words = f"Reading {label.path.name}…"
        on_progress(words)
        with opened_case(entry_of[label.path]) as case:
            return case_bag(label, case, model.encoder, device, lambda *_: on_progress(words))

    bags, failed = gather_bags(labels, load)
    # AUC is blind to the scale, and a reader's own scale is what a refit is mostly for.
    protocol = replace(protocol_for(model.encoder, model.head.kind), select_on="error")
    folds = stratified_folds(bags, protocol.seed)
    protocol = replace(protocol, epochs=max(protocol.epochs, _MIN_STEPS // len(bags)))
    step_rules = [default_step_rule(model.encoder)]
    experiment = run_experiment(bags, folds, step_rules, protocol, lambda: on_progress("Fitting…"))
    after = experiment.out_of_fold(f"refit-{datetime.now():%Y%m%d-%H%M%S}")
    before = experiment.beside(
        model.card.name, [bag.predicted_percent(model.head) for bag, _, _ in experiment.tested]
    )
    card = model_card(experiment, after, model.encoder)
    notes = [*filter(None, [card.caution]), *leak_notes(experiment, model.encoder)]
    if influenced := sum(bag.slide in not_blind for bag in bags):
        notes.append(f"{influenced} of your scores were given after seeing the model's.")
    if seen := sum(bag.slide in fitted for bag in bags):
        notes.append(f"The present model was fitted on {seen} of these slides, which flatters it.")
    # Measured here, so that showing them takes the window no time.
    _ = before.figures
    refitted = Model(card, model.encoder, experiment.final.head)
    return Refit(refitted, before, after, notes, left_out + failed)
