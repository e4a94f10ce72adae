"""Run a job on each slide with its bed; a slide that fails does not stop the others."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from napari_weakstil.cli.output import failing_with_a_sentence, print_result, progress_bar

if TYPE_CHECKING:
    from napari_weakstil.batch.jobs import Job
    from napari_weakstil.bed.outline import ClassChoice
    from napari_weakstil.results.batch_table import ResultsTable
    from napari_weakstil.study.case import Given
    from napari_weakstil.study.entries import Entry


def chosen_cases(
    slides: list[Path],
    bed: Path | None,
    beds: Path | None,
    whole_tissue: bool,
    classes: list[str] | None,
    exclude_classes: list[str] | None,
    mpp: float | None,
    reader: str | None,
    study: Path | None,
) -> tuple[list["Entry"], "Given"]:
    """From the options of `score`, `embed` and `train`."""
    if sum([bed is not None, beds is not None, whole_tissue]) > 1:
        raise typer.BadParameter("Give at most one of --bed, --beds and --whole-tissue.")
    from napari_weakstil.bed.tumor_bed import WHOLE_TISSUE
    from napari_weakstil.study.case import Given
    from napari_weakstil.study.entries import find_entries

    chosen = WHOLE_TISSUE if whole_tissue else bed and bed.absolute()
    entries = find_entries(slides, reader, study, beds, pairs=not chosen)
    return entries, Given(chosen, bool(beds), class_choice(classes, exclude_classes), mpp)


def class_choice(classes: list[str] | None, exclude_classes: list[str] | None) -> "ClassChoice":
    from napari_weakstil.bed.class_names import class_key
    from napari_weakstil.bed.outline import ClassChoice

    choice = ClassChoice(tuple(classes or ()), tuple(exclude_classes or ()))
    if both := set(map(class_key, choice.bed)) & set(map(class_key, choice.left_out)):
        raise typer.BadParameter(f"'{both.pop()}' is given to both --class and --exclude-class.")
    return choice


def run_batch(
    job: "Job",
    entries: list["Entry"],
    named: list[Path],
    scheduler: str | None,
    workers: int | None,
    tables: list["ResultsTable"],
    describe: Callable[[dict[str, Any]], str],
    as_json: bool,
) -> None:
    """`named` are the paths as the user gave them, which is how slides are printed."""
    rows, as_typed = [], {path.absolute(): path for path in named}
    with failing_with_a_sentence():
        results = _in_this_process(job, entries)
        if scheduler or workers:
            from napari_weakstil.batch.cluster import LOCAL, run_on_cluster

            if workers and scheduler not in (None, LOCAL):
                raise typer.BadParameter("--workers is for a local cluster, not a given scheduler.")
            results = run_on_cluster(job, entries, scheduler or LOCAL, workers)
        try:
            for entry, result in zip(entries, results, strict=True):
                folder = as_typed.get(entry.path.parent, entry.path.parent)
                path = as_typed.get(entry.path, folder / entry.path.name)
                fields = {"slide": ""} | result | {"slide": str(path)}
                rows.append(fields | {"slide": path.name, "path": str(path.absolute())})
                if "error" not in fields:
                    print_result(fields, f"{path.name}: {describe(fields)}", as_json)
                elif as_json:
                    print_result(fields, "", as_json)
                else:
                    typer.echo(fields["error"], err=True)
        finally:
            # Stopped early, scores.csv must still match the result files, but a table of all
            # slides must not be replaced by one of some.
            for table in tables:
                if len(rows) == len(entries) or (rows and table.keeps_others):
                    table.write(rows)
    if any("error" in row for row in rows):
        raise typer.Exit(1)


def _in_this_process(job: "Job", entries: list["Entry"]) -> Iterator[dict[str, Any]]:
    for entry in entries:
        with progress_bar(entry.path.name) as show:
            fields = job(entry, show)
        yield fields
