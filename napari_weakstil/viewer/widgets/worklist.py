"""A study's slides, with their status, scores and problems."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QCheckBox, QHeaderView, QLineEdit, QProgressBar, QTableView, QWidget

from napari_weakstil.study.reading import Blinding, Status
from napari_weakstil.study.worklist import Column, Row, Worklist
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.chores import Chores
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.widgets.new_study import NewStudyDialog
from napari_weakstil.viewer.widgets.refit_section import RefitSection

_PROBLEM_COLOR = "#f0a030"
_COLUMNS = list(Column)
_NUMBER_WIDTHS_PX = {Column.READER: 38, Column.MODEL: 50, Column.GAP: 40}


class _Rows(QAbstractTableModel):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state

    def show_state(self, state: State) -> None:
        old, self._state = self._state, state
        if not old.worklist or not state.worklist or old.worklist.order != state.worklist.order:
            self.beginResetModel()
            self.endResetModel()
        elif _basis(old) != _basis(state):
            self.dataChanged.emit(
                self.index(0, 0), self.index(self.rowCount() - 1, len(Column) - 1)
            )

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._state.worklist.order) if self._state.worklist else 0

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(Column)

    def headerData(self, section: int, side: Qt.Orientation, role: int = 0) -> str | None:
        is_title = side == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return str(_COLUMNS[section]) if is_title else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        state, column = self._state, _COLUMNS[index.column()]
        if not state.worklist:
            return None
        row = state.worklist.rows[state.worklist.order[index.row()]]
        if role == Qt.ItemDataRole.ToolTipRole:
            return parts.plain_tip(f"{_described(row)}\n{row.reading.comment}".strip())
        if role == Qt.ItemDataRole.ForegroundRole and row.problems:
            return QColor(_PROBLEM_COLOR)
        if role == Qt.ItemDataRole.TextAlignmentRole and column is not Column.SLIDE:
            return Qt.AlignmentFlag.AlignCenter
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        if column is Column.SLIDE:
            return _described(row)
        value = row.number(column, state.model_fingerprint, state.settings.blinding)
        return "" if value is None else f"{value:.0f}"


def _basis(state: State) -> tuple[object, ...]:
    return id(state.worklist and state.worklist.rows), state.model_fingerprint, state.settings


def _described(row: Row) -> str:
    return f"{row.entry.path.name}\n{' · '.join([row.reading.status, *row.problems])}"


class WorklistDock(QWidget):
    def __init__(self, controller: Controller, browsing: Browsing, chores: Chores) -> None:
        super().__init__(minimumWidth=290)
        self._controller, self._browsing, self._chores = controller, browsing, chores
        self._counted: tuple[Row, ...] = ()
        self.title = parts.Text(style="font-weight: bold;")
        self.summary = parts.Text()
        self.problems = parts.Text(style=parts.WARNING_STYLE)
        self.only_problems = QCheckBox("Only slides with problems")
        self.only_problems.clicked.connect(
            lambda on: browsing.arrange(lambda shown: replace(shown, only_problems=on))
        )
        self.search = QLineEdit(placeholderText="Search names, statuses and comments")
        self.search.textEdited.connect(
            lambda text: browsing.arrange(lambda shown: replace(shown, search=text))
        )
        self.search.returnPressed.connect(self._open_first)
        self.rows = _Rows(controller.state)
        self.slides = self._table()
        self.previous = parts.button("Previous", partial(browsing.step, -1), "Page Up")
        self.next = parts.button("Next", partial(browsing.step, 1), "Page Down")
        self.done = parts.button("Done, next", browsing.finish_slide, "Ctrl+Enter")
        self.export = parts.button("Export table…", self._export, "One row a slide, as CSV")
        self.export_all = parts.button(
            "Export all…", self._export_all, "Every bed, report and table"
        )
        self.new_study = parts.button(
            "New study…", self._ask_study, "Share these slides among readers"
        )
        self.refit = RefitSection(controller, chores)
        self.bar, self.cancel = QProgressBar(), parts.button("Cancel", chores.cancel)
        self.activity = parts.Text()
        self._working = parts.column(self.activity, parts.row(self.bar, self.cancel))
        self._actions = parts.column(
            parts.row(self.export, self.export_all), parts.row(self.refit.start, self.new_study)
        )
        parts.fill(
            self, self.title, self.summary, self.problems, self.only_problems, self.search,
            self.slides, parts.row(self.previous, self.next, self.done), self._actions,
            self._working, self.refit,
        )  # fmt: skip

    def show_state(self, state: State) -> None:
        self.rows.show_state(state)
        self.setEnabled(bool(state.worklist))
        if not (worklist := state.worklist):
            for text in (self.title, self.summary, self.problems):
                text.say("")
            return
        study, arrangement = worklist.study, worklist.arrangement
        self.title.say(f"{study.folder.name}{f' · {study.reader}' if study.is_shared else ''}")
        self.new_study.setVisible(not study.is_shared)
        if self.search.text() != arrangement.search:
            self.search.setText(arrangement.search)
        self.only_problems.setChecked(arrangement.only_problems)
        orders = Qt.SortOrder.AscendingOrder, Qt.SortOrder.DescendingOrder
        header, by = self.slides.horizontalHeader(), arrangement.sorted_by
        header.setSortIndicator(_COLUMNS.index(by), orders[by is not Column.SLIDE])
        for column in (Column.MODEL, Column.GAP):
            header.setSectionHidden(
                _COLUMNS.index(column), state.settings.blinding is Blinding.NEVER
            )
        self._select(worklist)
        self._count(worklist)
        self._actions.setVisible(not state.chore)
        self._working.setVisible(bool(state.chore))
        if chore := state.chore:
            self.activity.say(f"{chore.words.rstrip('…')}…")
            parts.show_progress(self.bar, chore.done, chore.due, "%v of %m slides")
        self.refit.show_state(state)

    def _table(self) -> QTableView:
        table = QTableView(showGrid=False, wordWrap=False)
        table.setModel(self.rows)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setStyleSheet("QHeaderView::section { padding: 2px 0; }")
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(2 * table.fontMetrics().height() + 8)
        header = table.horizontalHeader()
        header.setToolTip("Click to sort. Gap is how far you and the model disagree.")
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column, width_px in _NUMBER_WIDTHS_PX.items():
            header.resizeSection(_COLUMNS.index(column), width_px)
        header.sectionClicked.connect(
            lambda at: self._browsing.arrange(lambda shown: replace(shown, sorted_by=_COLUMNS[at]))
        )
        table.clicked.connect(lambda index: self._open(index.row()))
        return table

    def _select(self, worklist: Worklist) -> None:
        is_open = worklist.index is not None or self._controller.state.opening
        if not is_open or worklist.place not in worklist.order:
            self.slides.clearSelection()
        elif [worklist.order.index(worklist.place)] != [
            index.row() for index in self.slides.selectionModel().selectedRows()
        ]:
            self.slides.selectRow(worklist.order.index(worklist.place))

    def _count(self, worklist: Worklist) -> None:
        if worklist.rows is self._counted:
            return
        rows = self._counted = worklist.rows
        statuses = Counter(row.reading.status for row in rows)
        counts = [f"{statuses[status]:,} {status}" for status in Status if statuses[status]]
        unchecked = sum(not row.is_checked for row in rows)
        self.summary.say(
            f"Slides: {', '.join(counts)}{f'; checking {unchecked:,}' * bool(unchecked)}"
        )
        problems = Counter(problem for row in rows for problem in row.problems)
        lines = [f"{name[0].upper()}{name[1:]}: {count:,}" for name, count in problems.items()]
        self.problems.say("\n".join(filter(None, [*lines, worklist.missing_words])))
        self.only_problems.setVisible(bool(problems) or self.only_problems.isChecked())

    def _open(self, position: int) -> None:
        if (worklist := self._controller.state.worklist) and position < len(worklist.order):
            self._browsing.go_to(worklist.order[position])

    def _open_first(self) -> None:
        self.search.clearFocus()
        self._open(0)

    def _export(self) -> None:
        if worklist := self._controller.state.worklist:
            study = worklist.study
            proposal = (study.work_folder if study.is_shared else study.folder) / "stil-study.csv"
            if path := parts.ask_new_file(self, "Export the study table", proposal):
                self._chores.export_table(path)

    def _export_all(self) -> None:
        if worklist := self._controller.state.worklist:
            title = "Export every bed, report and table into"
            if folder := parts.ask_folder(self, title, worklist.study.folder.parent):
                self._chores.export_all(folder)

    def _ask_study(self) -> None:
        if worklist := self._controller.state.worklist:
            NewStudyDialog(self, worklist.study.folder, self._chores.found_study).show()
