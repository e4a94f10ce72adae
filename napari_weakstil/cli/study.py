"""weakstil study"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence, print_result, progress_bar, warn
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.plurals import count_of
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.study.reading import Blinding, Status

study = typer.Typer(help="Make, follow and hand over a reader study.", no_args_is_help=True)

_Study = Annotated[Path, typer.Argument(metavar="STUDY", help="A study, or a folder of slides.")]


@study.command()
def new(
    folder: Annotated[Path, typer.Argument(metavar="STUDY", help="The folder to make it in.")],
    readers: Annotated[
        list[str], typer.Option("--reader", metavar="NAME", help="Repeat it for each reader.")
    ],
    slides: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The slides, unless they are in STUDY.")
    ] = None,
    lead: Annotated[
        str, typer.Option(metavar="NAME", help="By default the first reader.", show_default=False)
    ] = "",
    own_beds: Annotated[
        bool, typer.Option("--own-beds", help="Readers draw their own beds, not use the lead's.")
    ] = False,
    blinding: Annotated[
        Blinding, typer.Option(help="When readers see the model.", case_sensitive=False)
    ] = Blinding.REVEALED,
    beds: options.Beds = None,
    classes: options.Classes = None,
    exclude_classes: options.ExcludeClasses = None,
    mpp: Annotated[float | None, typer.Option(help="For slides that state no pixel size.")] = None,
    model: options.ModelName = None,
    cutoff: options.Cutoff = None,
    as_json: options.Json = False,
) -> None:
    """Make a study folder, for several readers on several machines."""
    from napari_weakstil.study.founding import new_study
    from napari_weakstil.study.pairing import STUDY_FILE

    fields = {
        "readers": readers,
        "lead": lead,
        "blinding": blinding,
        "beds": "own" if own_beds else "lead",
        "classes": classes,
        "exclude_classes": exclude_classes,
        "mpp": mpp,
        "model": model or DEFAULT_MODEL,
        "cutoff_percent": DEFAULT_CUTOFF_PERCENT if cutoff is None else cutoff,
    }
    with failing_with_a_sentence(), progress_bar("Copying your beds") as show:
        made = new_study(folder, slides or folder, beds, fields, show)
        count = len(made.slides())
    print_result(
        {"study": str(made.folder), "slides": count, "readers": made.settings.readers},
        f"Made {folder} with {count_of(count, 'slide')}. Its settings are in {STUDY_FILE}.\n"
        f'Each reader starts with: weakstil view "{folder}" --reader NAME',
        as_json,
    )


@study.command()
def status(folder: _Study, as_json: options.Json = False) -> None:
    """Count each reader's slides by status. It shows no score."""
    from napari_weakstil.study.entries import Entry
    from napari_weakstil.study.study import open_study
    from napari_weakstil.study.worklist import list_rows

    with failing_with_a_sentence():
        opened = open_study(folder)
        entries = [Entry(path, opened) for path in opened.slides()]
        warn("Note", filter(None, [opened.missing_words([each.path for each in entries])]))
        for each in [opened.as_reader(name) for name in opened.people] or [opened]:
            counts = Counter(row.reading.status for row in list_rows(each, entries)[0])
            words = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])
            fields = {"reader": each.reader, **{s.name.lower(): counts[s] for s in Status}}
            print_result(fields, f"{each.reader or 'You'}: {words}", as_json)


@study.command()
def export(
    folder: _Study,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="By default, `export` or `export READER` in STUDY."),
    ] = None,
    reader: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only this reader's work, and as they see it."),
    ] = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Write every bed, report and table."""
    from napari_weakstil.batch.handover import export_name, export_study
    from napari_weakstil.batch.outcomes import Pass
    from napari_weakstil.model.file import load_model
    from napari_weakstil.study.entries import study_entries
    from napari_weakstil.study.study import open_study

    with failing_with_a_sentence(), progress_bar("Exporting") as show:
        opened = open_study(folder, reader)
        entries, out = (
            study_entries(opened),
            out or opened.folder / export_name(reader and opened.reader),
        )
        blinding = opened.blinding if reader else Blinding.OPEN
        readers = () if reader else opened.people
        through = Pass(entries, load_model(opened.model), device, readers, blinding.hides, show)
        done = export_study(opened, through, opened.settings.cutoff_percent, out)
    warn("No report", done.problems)
    warn("Note", filter(None, [opened.missing_words([each.path for each in entries])]))
    print_result(
        {"folder": str(out), **vars(done)},
        done.words(out),
        as_json,
    )
