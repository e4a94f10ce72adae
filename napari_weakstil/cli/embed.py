"""weakstil embed"""

from typing import Any

from napari_weakstil.cli import options
from napari_weakstil.cli.batch import bed_source, run_batch
from napari_weakstil.cli.output import failing_with_a_sentence
from napari_weakstil.model.spec import DEFAULT_MODEL, Tiling


def embed(
    slides: options.Slides,
    encoder: options.EncoderName = None,
    weights: options.Weights = None,
    tiling: options.TilingChoice = Tiling.SPLIT,
    bed: options.Bed = None,
    beds: options.Beds = None,
    whole_tissue: options.WholeTissue = False,
    classes: options.Classes = None,
    table: options.Table = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    mpp: options.Mpp = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Fill the feature cache ahead of time, so that these slides score or train at once."""
    source = bed_source(bed, beds, whole_tissue, classes)
    from napari_weakstil.batch.jobs import EmbedJob
    from napari_weakstil.model.published import EncoderChoice
    from napari_weakstil.results.batch_table import ResultsTable
    from napari_weakstil.study.pairing import expand_folders

    with failing_with_a_sentence():
        paths = expand_folders(slides)
        tables = [ResultsTable(table, EmbedJob.columns)] if table else []
        choice = EncoderChoice(options.anywhere(encoder or DEFAULT_MODEL), weights, tiling)
        job = EmbedJob(source, mpp, device, choice.load().sha256, choice)
        if not scheduler and not workers:
            job.prepare()
    run_batch(job, paths, scheduler, workers, tables, _summary, as_json)


def _summary(fields: dict[str, Any]) -> str:
    return (
        "{tiles:,} tiles, {embedded_tiles:,} new, {unreadable_tiles:,} damaged, in {seconds:.1f} s"
    ).format_map(fields)
