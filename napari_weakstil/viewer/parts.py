"""Small building blocks in one style."""

import html
from collections.abc import Callable, Iterable
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtGui import QResizeEvent
from qtpy.QtWidgets import (
    QBoxLayout,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from napari_weakstil.storage import with_missing_suffix

WARNING_STYLE = "background: #6b4a00; color: white; padding: 4px; border-radius: 3px;"
ERROR_STYLE = "background: #8c1d1d; color: white; padding: 4px; border-radius: 3px;"
QUIET_STYLE = "color: #8d949e;"
NOTICE_STYLE = "background: #1f4e79; color: white; padding: 4px; border-radius: 3px;"


class Text(QLabel):
    """Plain text, whatever a file name holds. It takes no room while it is empty."""

    def __init__(self, text: str = "", style: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setStyleSheet(style)
        # A long name must not widen the panel.
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.setText(text)
        if not text:
            self.hide()

    def say(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))


class Line(QLabel):
    """One line of plain text that keeps its room. What does not fit is in its tooltip."""

    def __init__(self, style: str = "") -> None:
        super().__init__(" ", styleSheet=style, textFormat=Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.words = ""

    def say(self, text: str, tip: str = "") -> None:
        self.words = text
        self.resizeEvent()
        self.setToolTip(plain_tip(tip or text))

    def resizeEvent(self, event: QResizeEvent | None = None) -> None:
        self.setText(
            self.fontMetrics().elidedText(self.words, Qt.TextElideMode.ElideMiddle, self.width())
            or " "
        )


def plain_tip(text: str) -> str:
    """Tooltips would take a file name with a tag in it for HTML."""
    return text and f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>"


def heading(text: str) -> QLabel:
    label = QLabel(text)
    label.setStyleSheet("font-weight: bold; padding-top: 3px;")
    return label


def button(
    text: str, action: Callable[[], object], tip: str = "", checkable: bool = False
) -> QPushButton:
    made = QPushButton(text, toolTip=tip, checkable=checkable)
    # Keys stay with the slide: the space bar pans, and must not press the last button again.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setStyleSheet(":checked { background: #1f77c8; color: white; }")
    made.clicked.connect(lambda: action())
    return made


def row(*widgets: QWidget) -> QWidget:
    return _boxed(QHBoxLayout, widgets)


def column(*widgets: QWidget) -> QWidget:
    return _boxed(QVBoxLayout, widgets)


def fill(parent: QWidget, *widgets: QWidget) -> None:
    _lay_out(QVBoxLayout(parent), widgets)


def folded(title: str, *widgets: QWidget) -> QCollapsible:
    section = QCollapsible(title)
    section.setDuration(0)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(0, 0, 0, 0)
    section.addWidget(column(*widgets))
    return section


def show_progress(bar: QProgressBar, done: int, due: int, words: str) -> None:
    # A progress bar repaints at once, and the whole canvas with it; this defers that.
    bar.setUpdatesEnabled(False)
    bar.setRange(0, due)
    bar.setValue(done)
    bar.setFormat(words)
    bar.setUpdatesEnabled(True)


def ask_file(
    parent: QWidget, title: str, start: Path | None, suffixes: Iterable[str]
) -> Path | None:
    patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in suffixes)
    name, _ = QFileDialog.getOpenFileName(
        parent, title, str(start or ""), f"Known files ({patterns});;All files (*)"
    )
    return Path(name) if name else None


def ask_folder(parent: QWidget, title: str, start: Path | None) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, str(start or ""))
    return Path(name) if name else None


def ask_new_file(parent: QWidget, title: str, proposal: Path) -> Path | None:
    name, _ = QFileDialog.getSaveFileName(parent, title, str(proposal), f"*{proposal.suffix}")
    return with_missing_suffix(name, proposal.suffix) if name else None


def _boxed(kind: type[QBoxLayout], widgets: Iterable[QWidget]) -> QWidget:
    box = QWidget()
    _lay_out(kind(box), widgets)
    return box


def _lay_out(layout: QBoxLayout, widgets: Iterable[QWidget]) -> None:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
