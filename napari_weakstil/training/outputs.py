"""What a training run leaves: a model with its card, out-of-fold predictions and a report."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from napari_weakstil.model.catalog import BUNDLED_MODELS, read_header
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import save_parts
from napari_weakstil.model.spec import DEFAULT_MODEL, ModelCard
from napari_weakstil.storage import write_csv, writing_together
from napari_weakstil.training.evaluation import Predictions, mean_and_spread, or_null
from napari_weakstil.training.experiment import Experiment
from napari_weakstil.training.report import (
    Table,
    comparison_table,
    earlier_plots,
    markdown,
    write_report,
)

DETECTIL = "DetecTIL measure, from the encoder's counts"

_FEW_PATIENTS = 20


def write_outputs(
    folder: Path,
    name: str,
    experiment: Experiment,
    encoder: Encoder | None,
    left_out: Sequence[str],
) -> tuple[Predictions, list[str]]:
    """Return the out-of-fold predictions, and notes on them."""
    predictions, tested = experiment.out_of_fold(name), experiment.tested
    columns = {
        "slide": [bag.slide for bag, _, _ in tested],
        "patient": predictions.patients.tolist(),
        "fold": [fold.name for _, fold, _ in tested],
        "reference_percent": predictions.reference.tolist(),
        "predicted_percent": predictions.predicted.tolist(),
    }
    methods = [predictions]
    if detectil := [b.detectil_percent for b, _, _ in tested if b.detectil_percent is not None]:
        columns["detectil_percent"] = detectil
        methods.append(experiment.beside(DETECTIL, detectil))
    card = model_card(experiment, predictions, encoder)
    if tested[0][0].bed_source:
        columns["bed_source"] = [bag.bed_source for bag, _, _ in tested]
    tables = {"Selected on the validation slides": _selection_table(experiment)}
    if len(experiment.fits[0]) > 1:
        tables["Grid search: best validation AUC × 100, over folds"] = _grid_table(experiment)
    fits = [
        {"fold": fold.name, **asdict(fit.step_rule), "epoch": fit.epoch, "auc": or_null(fit.auc)}
        for fold, row in zip(experiment.folds, experiment.fits, strict=True)
        for fit in row
    ]
    notes = [*filter(None, [card.caution]), *experiment.notes, *predictions.notes]
    notes += leak_notes(experiment, encoder)
    if not encoder:
        notes.append("To score slides with this head, name the features' encoder with --encoder.")
    with writing_together(folder, earlier_plots(folder / "training")) as new:
        save_parts(card, encoder, experiment.final.head, new / "model.safetensors")
        write_csv(new / "predictions.csv", list(columns), zip(*columns.values(), strict=True))
        write_report(new / "training", methods, notes, left_out, tables, {"validation": fits})
    return predictions, notes


def model_card(
    experiment: Experiment, predictions: Predictions, encoder: Encoder | None
) -> ModelCard:
    protocol, final, bags = experiment.protocol, experiment.final, experiment.bags
    patients = len({bag.patient for bag in bags})
    source = f"{encoder.spec.name} ({encoder.spec.licence})" if encoder else "an unnamed encoder"
    summary = (
        f"A {protocol.head} head on {source}, fitted on {len(bags)} slides of {patients} patients."
    )
    cautions = []
    if not predictions.figures["r2"].value > 0:
        cautions.append("In cross-validation this model was no better than guessing the mean.")
    if patients < _FEW_PATIENTS:
        cautions.append(f"This model was fitted on only {patients} patients.")
    if encoder and not bags[0].bed_source:
        cautions.append("Its head was fitted on another tool's features; these may differ.")
    start = "the bundled head" if protocol.start else "random weights"
    paragraphs = [
        f"# Model card: {predictions.method}",
        " ".join([summary, *cautions, "For research only."]),
        f"Adam with a learning rate of {final.step_rule.learning_rate:g} and an L2 penalty of "
        f"{final.step_rule.l2:g}, from {start}, "
        f"with seed {protocol.seed}. Epoch {final.epoch} of {protocol.epochs} was kept, by the "
        f"{'AUC' if protocol.select_on == 'auc' else 'error'} on one fold's validation patients, "
        "who were not trained on.",
        f"Out-of-fold figures of the same procedure, in {len(experiment.folds)} folds by patient, "
        "with 95% bootstrap intervals. They hold for slides like these, and no others were tested.",
        markdown(comparison_table([predictions])),
    ]
    return ModelCard(
        predictions.method,
        summary,
        f"encoder: {encoder.spec.licence}" if encoder else "not stated",
        "\n\n".join(paragraphs) + "\n",
        round(predictions.figures["mean_error"].value, 1),
        " ".join(cautions),
        tuple(bag.fingerprint for bag in bags),
        out_of_fold_percents={
            bag.fingerprint: percent
            for (bag, _, _), percent in zip(
                experiment.tested, predictions.predicted.tolist(), strict=True
            )
        },
    )


def leak_notes(experiment: Experiment, encoder: Encoder | None) -> list[str]:
    notes = []
    if any(bag.patient == bag.slide.upper() for bag in experiment.bags):
        notes.append(
            "With no patient column, each slide was taken as its own patient. If some share one, "
            "these figures are too good: give `weakstil train` a --patient-column."
        )
    bundled = read_header(BUNDLED_MODELS[DEFAULT_MODEL])
    seen = {bag.patient for bag in experiment.bags} & set(bundled.card.encoder_patients)
    if seen and encoder and encoder.spec.counts_nuclei:
        notes.append(f"The encoder was trained on patches of {len(seen)} of these patients.")
    return notes


def _selection_table(experiment: Experiment) -> Table:
    names = [f"Fold {fold.name}" for fold in experiment.folds] + ["The saved model"]
    return [["", "Learning rate", "L2", "Epoch", "Validation AUC"]] + [
        [
            name,
            f"{f.step_rule.learning_rate:g}",
            f"{f.step_rule.l2:g}",
            str(f.epoch),
            f"{f.auc:.2f}",
        ]
        for name, f in zip(names, [*experiment.chosen, experiment.final], strict=True)
    ]


def _grid_table(experiment: Experiment) -> Table:
    """The paper's tables 2 to 5."""
    rows: dict[float, dict[float, str]] = {}
    for fits in zip(*experiment.fits, strict=True):
        cell = mean_and_spread([100 * fit.auc for fit in fits], ".1f")
        rows.setdefault(fits[0].step_rule.learning_rate, {})[fits[0].step_rule.l2] = cell
    header = ["Learning rate", *(f"L2 {l2:g}" for l2 in next(iter(rows.values())))]
    return [header] + [[f"{rate:g}", *cells.values()] for rate, cells in rows.items()]
