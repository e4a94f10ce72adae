"""Run a job on each slide with its bed; a slide that fails does not stop the others."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from napari_weakstil.cli.output import failing_with_a_sentence, print_result, progress_bar

if TYPE_CHECKING:
    from napari_weakstil.batch.jobs import Job
    from napari_weakstil.results.batch_table import ResultsTable
    from napari_weakstil.study.beds import BedSource


def bed_source(
    file: Path | None, folder: Path | None, whole_tissue: bool, classes: list[str] | None
) -> "BedSource":
    if sum([file is not None, folder is not None, whole_tissue]) != 1:
        raise typer.BadParameter("Give exactly one of --bed, --beds and --whole-tissue.")
    from napari_weakstil.study.beds import BedSource

    return BedSource(file and file.absolute(), folder and folder.absolute(), tuple(classes or ()))


def run_batch(
    job: "Job",
    paths: list[Path],
    scheduler: str | None,
    workers: int | None,
    tables: list["ResultsTable"],
    describe: Callable[[dict[str, Any]], str],
    as_json: bool,
) -> None:
    rows = []
    with failing_with_a_sentence():
        results = _in_this_process(job, paths)
        if scheduler or workers:
            from napari_weakstil.batch.cluster import LOCAL, run_on_cluster

            if workers and scheduler not in (None, LOCAL):
                raise typer.BadParameter("--workers is for a local cluster, not a given scheduler.")
            absolute = [path.absolute() for path in paths]
            results = run_on_cluster(job, absolute, scheduler or LOCAL, workers)
        for path, result in zip(paths, results, strict=True):
            fields = {"slide": ""} | result | {"slide": str(path)}
            if "error" not in fields:
                print_result(fields, f"{path.name}: {describe(fields)}", as_json)
            elif as_json:
                print_result(fields, "", as_json)
            else:
                typer.echo(fields["error"], err=True)
            rows.append(fields | {"slide": path.name, "path": str(path.absolute())})
        for table in tables:
            table.write(rows)
    if any("error" in row for row in rows):
        raise typer.Exit(1)


def _in_this_process(job: "Job", paths: list[Path]) -> Iterator[dict[str, Any]]:
    for path in paths:
        with progress_bar(path.name) as show:
            fields = job(path.absolute(), show)
        yield fields
