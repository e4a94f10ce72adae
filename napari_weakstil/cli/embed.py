"""weakstil embed"""

from typing import Any

from napari_weakstil.cli import options
from napari_weakstil.cli.batch import chosen_cases, run_batch
from napari_weakstil.cli.output import failing_with_a_sentence
from napari_weakstil.model.spec import Tiling
from napari_weakstil.plurals import count_of


def embed(
    slides: options.Slides,
    encoder: options.EncoderName = None,
    weights: options.Weights = None,
    tiling: options.TilingChoice = Tiling.SPLIT,
    bed: options.Bed = None,
    beds: options.Beds = None,
    whole_tissue: options.WholeTissue = False,
    classes: options.Classes = None,
    exclude_classes: options.ExcludeClasses = None,
    reader: options.Reader = None,
    study: options.StudyFolder = None,
    table: options.Table = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    mpp: options.Mpp = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Fill the feature cache ahead of time, so that these slides score or train at once."""
    with failing_with_a_sentence():
        entries, given = chosen_cases(
            slides, bed, beds, whole_tissue, classes, exclude_classes, mpp, reader, study
        )
        from napari_weakstil.batch.jobs import EmbedJob
        from napari_weakstil.model.published import EncoderChoice
        from napari_weakstil.results.batch_table import ResultsTable
        from napari_weakstil.study.entries import shared_study
        from napari_weakstil.study.study import default_model

        tables = [ResultsTable(table, EmbedJob.columns)] if table else []
        shared = shared_study(entries)
        name = encoder or default_model(shared)
        choice = EncoderChoice(options.anywhere(name), weights, tiling)
        job = EmbedJob.of(given, device, choice)
        if not scheduler and not workers:
            job.prepare()
    run_batch(job, entries, slides, scheduler, workers, tables, _summary, as_json)


def _summary(fields: dict[str, Any]) -> str:
    details = "{embedded_tiles:,} new, {unreadable_tiles:,} damaged, in {seconds:.1f} s"
    return f"{count_of(fields['tiles'], 'tile')}, {details.format_map(fields)}"
