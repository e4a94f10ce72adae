"""The words for the score in each state. Only a finished run gets a plain number."""

import math
from dataclasses import dataclass

from napari_weakstil.plurals import count_of
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.verdict import Verdict
from napari_weakstil.study.reading import Blinding
from napari_weakstil.viewer.state import Running, State, Stopped
from napari_weakstil.viewer.tools import Tool

TOOL_HELP = {
    Tool.LASSO: "Drag around an area",
    Tool.POLYGON: "Click each corner, and press Enter. Backspace takes one back",
    Tool.RECTANGLE: "Drag from corner to corner",
    Tool.ELLIPSE: "Drag from corner to corner",
    Tool.BRUSH: "Paint. Zoom, or press [ and ], for another size",
    Tool.ERASER: "Rub out the bed, or with Exclude or Correct their marks",
    Tool.PAN: "Drag the slide",
    Tool.MOVE_POINTS: "Drag a point. Click a shape and press Delete to remove it",
    Tool.INSERT_POINT: "Click an edge to insert a point",
    Tool.REMOVE_POINT: "Click a point to remove it",
    Tool.RULER: "Drag to measure",
}


@dataclass(frozen=True)
class ScoreWords:
    headline: str
    verdict: str
    details: str = ""
    warnings: str = ""
    is_final: bool = False


def score_words(state: State) -> ScoreWords:
    document, run = state.document, state.run
    if isinstance(run, Stopped):
        return ScoreWords("No score", "" if run.error else "Cancelled. Finished tiles are kept.")
    if isinstance(run, Running) and run.is_suggestion:
        return ScoreWords("No score", "Looking for tumor in all the tissue…")
    if document and state.settings.blinding is Blinding.NEVER:
        return ScoreWords("Hidden", "In this study, readers never see the model.")
    if run and state.is_hidden:
        return ScoreWords("Hidden", "Blind mode: enter your own score under Your reading.")
    if isinstance(run, SlideScore):
        return _finished(run, state)
    if run and run.progress and (estimate := run.progress.estimate):
        interval = f"{math.floor(estimate.low_percent)} to {math.ceil(estimate.high_percent)}%"
        verdict = f"Provisional: the finished score is likely {interval}."
        return ScoreWords(f"≈ {estimate.percent:.0f}%", verdict)
    if run:
        return ScoreWords("Scoring…", "")
    if not document:
        return ScoreWords("No score", "Open a slide.")
    if document.slide.why_not_he:
        return ScoreWords("No score", "This image is not H&E.")
    if not document.has_pixel_size:
        return ScoreWords("No score", "Give the pixel size.")
    if state.undecided_outline:
        return ScoreWords("No score", "Say which class is the bed.")
    return ScoreWords("No score", document.why_bed_is_locked or "Draw or import the tumor bed.")


def time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f" · {max(seconds, 1):.0f} s left" if seconds < 90 else f" · {seconds / 60:.0f} min left"


def _finished(score: SlideScore, state: State) -> ScoreWords:
    cutoff = state.settings.cutoff_percent
    where = "Whole tissue" if score.bed.whole_tissue else "Bed"
    details = f"{where} {score.bed_area_mm2:.2f} mm² · {count_of(score.tiles, 'tile')}"
    if score.stroma_percent is not None:
        details += f" · stroma {score.stroma_percent:.0f}%"
    model, notes = (
        f"model {score.model.card.name}, on {score.device_name}",
        "\n".join(score.notes(cutoff)),
    )
    verdict = score.verdict(cutoff).words + ", corrected" * bool(score.uncorrected)
    if score.tile_mean_percent is None:
        return ScoreWords("No score", verdict, f"{details}\n{model}", notes)
    if state.paper_method:
        call = Verdict.of_score(score.tile_mean_percent, cutoff, error_points=0).words
        verdict = f"{call} by the paper's method"
        return ScoreWords(
            f"{score.tile_mean_percent:.1f}%",
            verdict,
            f"{details}\n{model}",
            "" if state.lesson else notes,
            True,
        )
    details += f"\nPlain tile mean {score.tile_mean_percent:.1f}% · {model}"
    if score.lymphocytes_per_mm2 is not None:
        details += f"\n{score.lymphocytes_per_mm2:,.0f} lymphocytes a mm² of stroma"
    return ScoreWords(f"{score.stil_percent:.1f}%", verdict, details, notes, is_final=True)
