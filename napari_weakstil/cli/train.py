"""weakstil train"""

from dataclasses import replace
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.batch import chosen_cases
from napari_weakstil.cli.output import failing_with_a_sentence, print_result, progress_bar, warn
from napari_weakstil.errors import ModelError
from napari_weakstil.model.spec import HeadKind, Tiling

if TYPE_CHECKING:
    from napari_weakstil.training.bags import Bag
    from napari_weakstil.training.tables.labels import Label


class EpochCriterion(StrEnum):
    AUC = "auc"
    ERROR = "error"


def _table(text: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Labels and folds")


def _fitting(text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Fitting", **limits)


def train(
    labels: Annotated[Path, typer.Argument(help="A CSV or xlsx table with one sTIL% a slide.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the model and its report.")],
    slides: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of slides, or a study.")
    ] = None,
    features: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Or of .h5 files from CLAM, TRIDENT, STAMP or ECTIL."),
    ] = None,
    beds: options.Beds = None,
    whole_tissue: options.WholeTissue = False,
    classes: options.Classes = None,
    exclude_classes: options.ExcludeClasses = None,
    reader: options.Reader = None,
    encoder: options.EncoderName = None,
    weights: options.Weights = None,
    tiling: options.TilingChoice = Tiling.SPLIT,
    name: Annotated[str | None, typer.Option(help="The model's; by default that of --out.")] = None,
    slide_column: Annotated[str | None, _table("In place of 'slide'.")] = None,
    patient_column: Annotated[str | None, _table("In place of 'patient'.")] = None,
    stil_column: Annotated[str, _table("The scores.")] = "stil",
    scale: options.ScaleChoice = None,
    stratify: Annotated[str | None, _table("Balance the folds on this column.")] = None,
    folds: Annotated[Path | None, _table("Take the folds from this table.", "FILE")] = None,
    head: Annotated[
        HeadKind | None, _fitting("By default stroma on the bundled encoder, else linear.")
    ] = None,
    learning_rate: Annotated[float | None, _fitting("By default the paper's.", min=0)] = None,
    l2: Annotated[float | None, _fitting("By default the paper's.", min=0)] = None,
    grid: Annotated[bool, _fitting("Try the appendix's 48 settings.", "--grid")] = False,
    sample_tiles: Annotated[
        int | None, _fitting("Tiles a step: by default all, and 500 with --grid.", min=1)
    ] = None,
    epochs: Annotated[int, _fitting("Passes over the training slides.", min=1)] = 50,
    select_on: Annotated[EpochCriterion, _fitting("What picks the epoch.")] = EpochCriterion.AUC,
    seed: Annotated[int, _fitting("For the folds, the weights and the order.", min=0)] = 0,
    mpp: options.Mpp = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Cross-validate a head on slide-level labels, and write it as a model."""
    if (slides is None) == (features is None):
        raise typer.BadParameter("Give exactly one of --slides and --features.")
    if features and (beds or classes or exclude_classes or mpp or reader):
        raise typer.BadParameter(
            "--beds, --class, --reader and --mpp need --slides: a feature file is whole."
        )
    if grid and (learning_rate, l2) != (None, None):
        raise typer.BadParameter("--grid sets --learning-rate and --l2 by itself.")
    if learning_rate == 0:
        raise typer.BadParameter("--learning-rate must be above 0.")
    if folds and stratify:
        raise typer.BadParameter("--folds and --stratify exclude each other.")
    cases = None
    if slides:
        from napari_weakstil.study.entries import shared_study
        from napari_weakstil.study.study import default_model

        with failing_with_a_sentence():
            cases = chosen_cases(
                [slides], None, beds, whole_tissue, classes, exclude_classes, mpp, reader, None
            )
            encoder = encoder or default_model(shared_study(cases[0]))
    entry_of = {entry.path: entry for entry in cases[0]} if cases else {}
    from napari_weakstil.model.devices import choose_device
    from napari_weakstil.model.published import load_encoder
    from napari_weakstil.storage import require_writable
    from napari_weakstil.study.case import opened_case
    from napari_weakstil.training import fit_head
    from napari_weakstil.training.defaults import default_step_rule, protocol_for
    from napari_weakstil.training.experiment import run_experiment
    from napari_weakstil.training.folds import stratified_folds
    from napari_weakstil.training.gathering import (
        case_bag,
        file_bag,
        gather_bags,
        list_feature_files,
    )
    from napari_weakstil.training.outputs import write_outputs
    from napari_weakstil.training.tables.given_folds import read_folds
    from napari_weakstil.training.tables.labels import Columns, read_labels

    def load(label: "Label") -> "Bag":
        if not cases or not loaded:
            return file_bag(label)
        with (
            opened_case(entry_of[label.path], cases[1]) as case,
            progress_bar(label.path.name) as show,
        ):
            warn(label.path.name, case.sources.notes)
            return case_bag(label, case, loaded, chosen, show)

    with failing_with_a_sentence():
        require_writable(out)
        files = list_feature_files(features) if features else list(entry_of)
        columns = Columns(slide_column, patient_column, stil_column, stratify)
        labelled, left_out = read_labels(labels, files, columns, scale)
        given = None
        if folds:
            given, labelled, unassigned = read_folds(folds, labelled, columns)
            left_out += unassigned
        warn("Left out", left_out)

        chosen, loaded = choose_device(device), None
        if encoder:
            loaded = load_encoder(encoder, weights, tiling)
        width = loaded.embedder(chosen).feature_count if loaded else None
        protocol = replace(
            protocol_for(loaded, head),
            epochs=epochs,
            sampled_tiles=sample_tiles or (fit_head.GRID_SAMPLED_TILES if grid else None),
            select_on=select_on.value,
            seed=seed,
            device=loaded.device_used_for(chosen) if loaded else chosen,
        )
        bags, failed = gather_bags(labelled, load)
        warn("Left out", failed)
        if bags and width not in (None, bags[0].features.shape[-1]):
            raise ModelError(
                f"{encoder} gives {width} features, but the files have "
                f"{bags[0].features.shape[-1]}. Name the encoder that made them."
            )

        usual, parts = default_step_rule(loaded), given or stratified_folds(bags, seed)
        step_rule = fit_head.StepRule(
            learning_rate or usual.learning_rate, usual.l2 if l2 is None else l2
        )
        with progress_bar("Fitting") as show:
            done, total = count(1), (len(parts) + 1) * epochs
            experiment = run_experiment(
                bags, parts, fit_head.GRID if grid else [step_rule], protocol,
                lambda: show(next(done), total),
            )  # fmt: skip
        left_out += failed
        result, notes = write_outputs(
            out, name or out.absolute().name, experiment, loaded, left_out
        )
    warn("Note", notes)
    model, report = out / "model.safetensors", out / "training.html"
    print_result(
        result.fields() | {"model": str(model), "notes": notes, "left_out": left_out},
        f"{result.summary}\nWrote {model} and {report}.",
        as_json,
    )
