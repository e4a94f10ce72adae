"""Go through a study's slides for each of its readers, and score the beds that they have."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from napari_weakstil.errors import WeakstilError
from napari_weakstil.model.file import Model
from napari_weakstil.results.fields import result_fields
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.opening import open_slide
from napari_weakstil.study.case import Case, open_case
from napari_weakstil.study.entries import Entry
from napari_weakstil.study.reading import Reading, Status

_HIDDEN = "Hidden from a blind reader."


@dataclass(frozen=True, eq=False)
class Outcome:
    """One reader and one slide. The slide is open until the next slide's outcomes are asked for."""

    entry: Entry
    case: Case | None = None
    score: SlideScore | None = None
    why_no_score: str = ""

    @property
    def reading(self) -> Reading:
        return self.case.work.reading if self.case else Reading()

    @property
    def unflattered_percent(self) -> float | None:
        """Uncorrected, and out of fold if its head has seen this slide's label."""
        if not self.score or self.score.models_own.stil_percent is None:
            return None
        card, slide = self.score.model.card, self.score.slide
        if card.has_seen(slide):
            return card.out_of_fold_percents.get(slide.fingerprint)
        return self.score.models_own.stil_percent

    def row(self, cutoff_percent: float) -> dict[str, Any]:
        entry, reading, case = self.entry, self.reading, self.case
        row: dict[str, Any] = {"notes": self.why_no_score}
        if case:
            row["bed_source"] = case.sources.bed
            row["exclusions"] = "; ".join(each.name for each in case.bed.exclusions)
        if self.score:
            row |= result_fields(self.score, cutoff_percent)
            row["model_sha256"] = self.score.model.sha256
        named = {"slide": entry.path.name, "path": str(entry.path), "reader": entry.study.reader}
        return row | named | reading_fields(reading)


def reading_fields(reading: Reading) -> dict[str, Any]:
    return {
        "status": reading.status,
        "reader_stil_percent": reading.stil_percent,
        "reader_blind_stil_percent": reading.blind_stil_percent,
        "comment": reading.comment,
    }


@dataclass(frozen=True)
class Pass:
    """Beds are scored afresh, mostly from the cache, so that no score can be stale."""

    entries: Sequence[Entry]
    model: Model
    device: str
    readers: Sequence[str] = ()
    """By default, the entries' own."""
    hides: Callable[[Reading], bool] = lambda _: False
    """Whether the model must be kept from whoever asks."""
    on_progress: Callable[[int, int], object] = lambda done, due: None
    """Called often, with the slides done and due. It may raise to stop."""

    def slides(self) -> Iterator[list[Outcome]]:
        """One outcome a reader."""
        for done, entry in enumerate(self.entries):

            def checkpoint(done: int = done) -> object:
                return self.on_progress(done, len(self.entries))

            checkpoint()
            studies = [entry.study.as_reader(name) for name in self.readers] or [entry.study]
            entries = [replace(entry, study=study) for study in studies]
            try:
                slide = open_slide(entry.path)
            except WeakstilError as error:
                yield [Outcome(each, why_no_score=str(error)) for each in entries]
                continue
            with slide:
                scores: dict[tuple[str, float], SlideScore] = {}
                yield [self._outcome(each, slide, scores, checkpoint) for each in entries]

    def _outcome(
        self,
        entry: Entry,
        slide: Slide,
        scores: dict[tuple[str, float], SlideScore],
        checkpoint: Callable[[], object],
    ) -> Outcome:
        """`scores` are by bed and pixel size, since readers often share them."""
        case = None
        try:
            case = open_case(entry, slide=slide)
            reading, bed = case.work.reading, case.required_bed
            if reading.status is Status.NOT_ASSESSABLE:
                return Outcome(entry, case, why_no_score="The reader found it not assessable.")
            if self.hides(reading):
                return Outcome(entry, case, why_no_score=_HIDDEN)
            if (key := (bed.sha256, case.slide.mpp)) not in scores:
                scorer = Scorer(case.slide, self.model, self.device)
                scores[key] = scorer.score(bed, checkpoint=checkpoint)
        except WeakstilError as error:
            return Outcome(entry, case, why_no_score=str(error))
        return Outcome(entry, case, replace(scores[key], sources=case.sources))
