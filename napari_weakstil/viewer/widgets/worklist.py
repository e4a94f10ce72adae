"""A folder's slides, with their status and problems."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QCheckBox, QListWidget, QWidget

from napari_weakstil.study.reading import Status
from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.exports import Exports
from napari_weakstil.viewer.refitting import Refitting
from napari_weakstil.viewer.widgets import parts
from napari_weakstil.viewer.widgets.refit_section import RefitSection

_PROBLEM_COLOR = "#f0a030"


class Worklist(QWidget):
    def __init__(self, study: Browsing, exports: Exports, refitting: Refitting) -> None:
        super().__init__(minimumWidth=230)
        self._study, self._exports = study, exports
        self.summary = parts.Text()
        self.problems = parts.Text(style=parts.WARNING_STYLE)
        self.only_problems = QCheckBox("Only slides with problems")
        self.only_problems.clicked.connect(lambda: self._show_entries(range(len(study.entries))))
        self.slides = QListWidget(uniformItemSizes=True, spacing=2)
        self.slides.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slides.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.slides.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.slides.itemClicked.connect(lambda item: study.go_to(self.slides.row(item)))
        self.previous = parts.button("Previous", partial(study.step, -1), "Page Up")
        self.next = parts.button("Next", partial(study.step, 1), "Page Down")
        self.done = parts.button("Done, next", study.finish_slide, "Ctrl+Enter")
        self.export = parts.button("Export table…", self._export, "One row a slide, as CSV")
        self.refit = RefitSection(study, refitting)
        parts.fill(
            self,
            self.summary,
            self.problems,
            self.only_problems,
            self.slides,
            parts.row(self.previous, self.next, self.done),
            self.export,
            self.refit,
        )
        study.listed.connect(self._show_list)
        study.entries_changed.connect(self._show_entries)
        self._show_list()

    def _show_list(self) -> None:
        self.slides.clear()
        self.slides.addItems([f"{entry.path.name}\n…" for entry in self._study.entries])
        self._show_entries([])

    def _show_entries(self, indices: Iterable[int]) -> None:
        entries = self._study.entries
        for index in indices:
            entry, item = entries[index], self.slides.item(index)
            item.setText(f"{entry.path.name}\n{' · '.join([entry.status or '…', *entry.problems])}")
            item.setData(
                Qt.ItemDataRole.ForegroundRole, QColor(_PROBLEM_COLOR) if entry.problems else None
            )
            item.setHidden(self.only_problems.isChecked() and not entry.problems)
        if self.slides.currentRow() != self._study.index:
            self.slides.setCurrentRow(self._study.index)
        statuses = Counter(entry.status for entry in entries)
        counts = [f"{statuses[status]:,} {status}" for status in Status if statuses[status]]
        checking = [f"{statuses[None]:,} being checked"] if statuses[None] else []
        self.summary.say(f"Slides: {', '.join(counts + checking)}")
        problems = Counter(problem for entry in entries for problem in entry.problems)
        self.problems.say(
            "\n".join(f"{name[0].upper()}{name[1:]}: {n:,}" for name, n in problems.items())
        )
        self.only_problems.setVisible(bool(problems) or self.only_problems.isChecked())

    def _export(self) -> None:
        if self._study.folder:
            proposal = self._study.folder / "stil-study.csv"
            if path := parts.ask_new_file(self, "Export the study table", proposal):
                self._exports.table(self._study.entries, path)
