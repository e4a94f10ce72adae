"""Write what a study holds for others: its table alone, or every bed, report and table."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_weakstil.batch.outcomes import Outcome, Pass, reading_fields
from napari_weakstil.batch.study_readings import StudyReadings
from napari_weakstil.batch.study_table import write_study_table
from napari_weakstil.bed.formats.qupath import write_bed
from napari_weakstil.errors import StorageError, TableError
from napari_weakstil.plurals import count_of
from napari_weakstil.results.files import write_results, write_scored_bed
from napari_weakstil.storage import write_csv, write_text, writing_together
from napari_weakstil.study.pairing import corrected_name
from napari_weakstil.study.settings import MODEL_AS_READER
from napari_weakstil.study.study import Study
from napari_weakstil.training.agreement.analysis import OTHER_CUTOFFS_PERCENT, Agreement
from napari_weakstil.training.agreement.readings import Readings
from napari_weakstil.training.agreement.report import write_agreement

EXPORT_FORMAT_VERSION = 1

# Lists what an export wrote, so that the next one replaces that and nothing else.
_LIST_FILE = "export.json"
_ABSENT = "The slide is gone or cannot be read."

OnOutcome = Callable[[Outcome], object]


@dataclass(frozen=True)
class Exported:
    slides: int
    beds: int
    reports: int
    problems: list[str]
    """Why a slide has no report."""

    def words(self, folder: Path) -> str:
        beds, reports = count_of(self.beds, "bed"), count_of(self.reports, "report")
        return f"Wrote {beds}, {reports} and the tables in {folder}."


def gather(
    study: Study, through: Pass, cutoff_percent: float, on_outcome: OnOutcome = lambda _: None
) -> tuple[list[dict[str, Any]], StudyReadings]:
    rows, readings = [], StudyReadings(study, through.readers)
    for outcomes in through.slides():
        readings.add(outcomes)
        for each in outcomes:
            rows.append(each.row(cutoff_percent))
            on_outcome(each)
    # A reading outlasts its slide.
    absent = [
        reading_fields(work.reading) | {"slide": work.name, "reader": reader, "notes": _ABSENT}
        for _, reader, work in readings.absent()[0]
    ]
    covered = {(row["slide"], row["reader"]) for row in absent}
    kept = [r for r in rows if "bed_source" in r or (r["slide"], r["reader"]) not in covered]
    return kept + absent, readings


def export_study(
    study: Study,
    through: Pass,
    cutoff_percent: float,
    folder: Path,
    on_outcome: OnOutcome = lambda _: None,
) -> Exported:
    """All of it arrives at the end, so a run that is stopped leaves the last export as it was."""
    earlier = _earlier_files(folder)
    name_counts = Counter(entry.path.name.casefold() for entry in through.entries)
    beds = reports = 0
    problems: list[str] = []

    def write(outcome: Outcome) -> None:
        nonlocal beds, reports
        on_outcome(outcome)
        entry, case, score = outcome.entry, outcome.case, outcome.score
        # Where all share the lead's beds, a reader who has not read a slide has nothing to add.
        if not (entry.study.is_lead or len(through.readers) < 2 or (case and case.work.saved)):
            return
        own = new / entry.study.reader if len(through.readers) > 1 else new
        # Slides in two subfolders may have one name.
        inside = entry.path.parent.relative_to(study.slides_folder or entry.path.parent)
        place = inside if name_counts[entry.path.name.casefold()] > 1 else ""
        path = own / "beds" / place / corrected_name(entry.path, entry.has_namesake)
        if case and score:
            write_scored_bed(score, path)
            findings = case.work.findings
            write_results(score, own / "reports", cutoff_percent, findings, entry.has_namesake)
            reports += 1
        else:
            name, why = entry.path.name, outcome.why_no_score
            problems.append(why if name in why else f"{name}: {why}")
            if case and case.bed.is_defined:
                write_bed(case.bed, path, case.slide, origin=case.sources.origin)
        beds += path.exists()

    with writing_together(folder, earlier) as new:
        rows, gathered = gather(study, through, cutoff_percent, write)
        readings = gathered.readings()
        write_study_table(rows, readings, new / "study.csv")
        _write_readings(readings, new / "readings.csv")
        with suppress(TableError):
            cutoffs = list(dict.fromkeys([cutoff_percent, *OTHER_CUTOFFS_PERCENT]))
            write_agreement(new, Agreement(readings, cutoffs, gathered.overlaps))
        names = sorted(
            path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file()
        )
        listed = {"format_version": EXPORT_FORMAT_VERSION, "files": names}
        write_text(new / _LIST_FILE, json.dumps(listed, indent=1))
    return Exported(len(through.entries), beds, reports, list(dict.fromkeys(problems)))


def export_name(reader: str | None) -> str:
    """One reader's export must not replace the whole study's."""
    return f"export {reader}" if reader else "export"


def is_free_for_export(folder: Path) -> bool:
    return (folder / _LIST_FILE).is_file() or not any(folder.glob("[!.]*"))


def _earlier_files(folder: Path) -> Sequence[Path]:
    if not is_free_for_export(folder):
        raise StorageError(f"{folder} holds other files. Export into a new or empty folder.")
    try:
        listed = folder / _LIST_FILE
        names = set(json.loads(listed.read_bytes())["files"]) if listed.exists() else set()
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise StorageError(f"{folder} is not an export of a study. Choose another.") from error
    return [path for path in folder.rglob("*") if path.relative_to(folder).as_posix() in names]


def _write_readings(readings: Readings, path: Path) -> None:
    """For `weakstil agreement`, and for a statistician's own tools."""
    table = np.column_stack([readings.percents, readings.model])
    readers = [*readings.readers, MODEL_AS_READER]
    rows = ((readings.slides[i], readers[j], table[i, j]) for i, j in np.argwhere(~np.isnan(table)))
    write_csv(path, ("slide", "reader", "stil"), ((s, r, f"{p:.6g}%") for s, r, p in rows))
