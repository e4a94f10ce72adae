"""Explains each color and mark that is on the canvas now."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QWidget

from napari_weakstil.bed.formats.qupath import BED_RGB, EXCLUSION_RGB
from napari_weakstil.results import evidence
from napari_weakstil.scoring.heatmap import COLORMAP, LEFT_OUT_RGB, LITTLE_STROMA_RGB, HeatmapKind
from napari_weakstil.viewer.layers import outlines
from napari_weakstil.viewer.state import State

_OUTLINE_WORDS = {
    outlines.EDGE_TILES: "edge tile",
    outlines.SUGGESTED: "suggested bed",
    outlines.CORRECTIONS: "your correction",
    outlines.SIMILAR: "similar, not yet accepted",
}


class Legend(QLabel):
    def __init__(self, surface: QWidget) -> None:
        super().__init__(surface, visible=False)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: #5d626b; color: white; padding: 3px 6px; font-size: 8pt;")

    def show_state(self, state: State, shows_evidence: bool) -> None:
        text = "<br>".join(_lines(state, shows_evidence)) if state.view.shows_heatmap else ""
        if text != self.text():
            self.setText(text)
            self.adjustSize()
        self.setVisible(bool(text))


def _lines(state: State, shows_evidence: bool) -> list[str]:
    if not state.document:
        return []
    bed, lines = state.document.bed, []
    if state.tile_map is not None:
        mark, kind = ("□", HeatmapKind.TILES) if shows_evidence else ("■", state.view.heatmap_kind)
        scale = "".join(_mark(mark, COLORMAP(share)) for share in np.linspace(0, 1, 5))
        lines.append(f"{scale} {kind}, 0 to 100")
        if not state.paper_method and kind is not HeatmapKind.STROMA:
            lines.append(f"{_mark(mark, LITTLE_STROMA_RGB)} too little stroma or tissue")
        if state.left_out:
            lines.append(
                f"{_mark('▨' if shows_evidence else '■', LEFT_OUT_RGB)} left out: hover for why"
            )
    if shows_evidence and state.evidence and state.evidence.marks:
        lines += [
            f"{_mark('○', evidence.COUNTED_RGB)} counted lymphocyte",
            f"{_mark('◇', evidence.IN_TUMOR_RGB)} inside tumor, not counted",
            f"{_mark('━', evidence.TUMOR_LINE_RGB)} edge of tumor",
        ]
    drawn = [
        (BED_RGB, "tumor bed", bed.regions and not bed.whole_tissue),
        (EXCLUSION_RGB, "excluded", bed.exclusions),
        *(
            (outlines.OUTLINE_RGB[name], _OUTLINE_WORDS[name], source is not None)
            for name, source in outlines.outline_sources(state).items()
        ),
    ]
    return lines + [
        f"{_mark('━', [c / 255 for c in rgb])} {words}" for rgb, words, is_on in drawn if is_on
    ]


def _mark(symbol: str, color: Sequence[float]) -> str:
    red, green, blue = (round(255 * part) for part in color[:3])
    return f"<b style='color: rgb({red}, {green}, {blue})'>{symbol}</b>"
