"""The scores of a study that may be compared: the readers' blind ones, the model's out of fold."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from napari_weakstil.batch.outcomes import Outcome
from napari_weakstil.bed.geometry import Area
from napari_weakstil.plurals import count_of
from napari_weakstil.study.reading import Blinding, Reading, Status
from napari_weakstil.study.settings import reader_key
from napari_weakstil.study.study import Study
from napari_weakstil.study.work import WorkSummary, work_key, work_summaries
from napari_weakstil.training.agreement.analysis import BedOverlap
from napari_weakstil.training.agreement.readings import Readings

_SOLE_READER = "The reader"


class StudyReadings:
    """Give it each slide's outcomes. Slides are known by content, so a copy counts once."""

    def __init__(self, study: Study, readers: Sequence[str] = ()) -> None:
        self._study, self._readers = study, readers or [study.reader]
        self._names: dict[str, str] = {}
        self._read: dict[tuple[str, str], Reading] = {}
        self._model: dict[str, float] = {}
        self._fitted: dict[str, bool] = {}
        """Whether a slide that fitted the model has an out-of-fold score."""
        self._failures: list[str] = []
        self.overlaps: list[BedOverlap] = []

    def add(self, outcomes: Sequence[Outcome]) -> None:
        cases = [each.case for each in outcomes if each.case]
        self._failures += dict.fromkeys(each.why_no_score for each in outcomes if not each.case)
        if not cases or (key := work_key(cases[0].slide)) in self._names:
            return
        self._names[key] = cases[0].entry.path.name
        counted = [each for each in outcomes if self._counts(each.entry.study.reader)]
        read = [each for each in counted if each.reading.stil_percent is not None]
        self._read |= {(key, each.entry.study.reader): each.reading for each in read}
        percents = [p for each in read if (p := each.unflattered_percent) is not None]
        if percents:
            self._model[key] = float(np.mean(percents))
        if any(each.score and each.score.model.card.has_seen(each.score.slide) for each in read):
            self._fitted[key] = bool(percents)
        if self._study.settings.beds == "own":
            self._add_overlap(self._names[key], counted)

    def absent(self) -> tuple[list[tuple[str, str, WorkSummary]], list[str]]:
        """The key, reader and work of each reading without its slide, and what is unreadable."""
        found, failures = [], []
        for reader in filter(self._counts, self._readers if self._study.is_shared else []):
            summaries, failed = work_summaries(self._study.as_reader(reader).work_folder)
            failures += failed
            found += [
                (key, reader, work)
                for key, work in summaries.items()
                if key not in self._names and work.reading.stil_percent is not None
            ]
        return found, failures

    def readings(self) -> Readings:
        absent, failures = self.absent()
        read, names, notes = dict(self._read), dict(self._names), self._failures + failures
        # An archived study may have no slides, but it has its readings.
        for key, reader, work in absent:
            names[key], read[key, reader] = work.name, work.reading
        if gone := len(names) - len(self._names):
            notes.append(f"The model has no score for {count_of(gone, 'slide')} not at hand.")
        counts = Counter(names.values())
        names = {key: f"{n} ({key[:8]})" if counts[n] > 1 else n for key, n in names.items()}

        read = {k: each for k, each in read.items() if each.status is not Status.NOT_ASSESSABLE}
        blind = {
            k: r.blind_stil_percent for k, r in read.items() if r.blind_stil_percent is not None
        }
        if self._study.settings.blinding is not Blinding.OPEN or 2 * len(blind) >= len(read):
            percents, words = blind, "Scores from before the reader saw the model's"
            if seen := len(read) - len(blind):
                count = count_of(seen, "reading is", "readings are")
                notes.append(f"{count} left out, since the model was seen first.")
        else:
            percents = {k: r.stil_percent for k, r in read.items() if r.stil_percent is not None}
            words = "Not blind: scores given with the model's in view, which flatters agreement"
        if out_of_fold := sum(self._fitted.values()):
            words += (
                f". The model's are out of fold on {count_of(out_of_fold, 'slide')} that fitted it"
            )
        if flattered := len(self._fitted) - out_of_fold:
            notes.append(f"The model is left out on {count_of(flattered, 'slide')} that fitted it.")
        return Readings.of(
            {(names[key], who or _SOLE_READER): each for (key, who), each in percents.items()},
            {names[key]: each for key, each in self._model.items()},
            f"{words}.",
            tuple(notes),
        )

    def _counts(self, reader: str) -> bool:
        """A lead who is not among the readers has seen the model."""
        is_only_one = list(map(reader_key, self._readers)) == [reader_key(reader)]
        return is_only_one or self._study.reads(reader)

    def _add_overlap(self, name: str, outcomes: Sequence[Outcome]) -> None:
        """Of the readers who have drawn a bed, or have read the slide on the one it came with."""
        areas, percents = [], []
        for each in outcomes:
            case = each.case
            is_theirs = bool(case and case.work.bed) or each.reading.stil_percent is not None
            if is_theirs and case and case.bed.regions and not case.bed.whole_tissue:
                areas.append(case.bed.on_slide(*case.slide.size_px))
                if each.score and each.score.models_own.stil_percent is not None:
                    percents.append(each.score.models_own.stil_percent)
        if len(areas) > 1:
            dice = float(np.mean([_dice(*pair) for pair in combinations(areas, 2)]))
            moved = max(percents) - min(percents) if len(percents) > 1 else None
            self.overlaps.append(BedOverlap(name, len(areas), dice, moved))


def _dice(first: Area, second: Area) -> float:
    return 2 * first.intersection(second).area / (first.area + second.area or 1)
