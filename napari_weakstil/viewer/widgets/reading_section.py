"""The reader's own score, status and comment."""

from dataclasses import replace

from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from napari_weakstil.study.reading import Blinding, Reading, Status
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import State


class ReadingSection(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.score = QLineEdit(placeholderText="Your sTIL%")
        self.score.textEdited.connect(lambda text: controller.update(typed_score=text))
        self.score.editingFinished.connect(self._enter_score)
        self.status = QComboBox()
        self.status.addItems(list(Status))
        self.status.textActivated.connect(
            lambda text: controller.set_reading(lambda old: replace(old, status=Status(text)))
        )
        self.comment = QLineEdit(placeholderText="Comment")
        self.comment.textEdited.connect(
            lambda text: controller.set_reading(lambda old: replace(old, comment=text))
        )
        self.blind = QCheckBox()
        self.blind.clicked.connect(self._set_blind)
        self._fields = parts.column(parts.row(self.score, self.status), self.comment)
        self.fold = parts.folded("Your reading", self._fields, self.blind)
        parts.fill(self, self.fold)

    def show_state(self, state: State) -> None:
        document, blinding = state.document, state.settings.blinding
        reading = document.reading if document else Reading()
        self._fields.setEnabled(bool(document and not document.why_locked and not state.opening))
        self.blind.setChecked(blinding is not Blinding.OPEN)
        self.blind.setEnabled(not state.shared_study)
        until = "" if blinding is Blinding.NEVER else " until I have scored"
        self.blind.setText(f"Blind: hide the model{until}")
        self.status.setCurrentText(reading.status)
        entered = "" if reading.stil_percent is None else f"{reading.stil_percent:g}"
        score = entered if state.typed_score is None else state.typed_score
        for field, text in ((self.comment, reading.comment), (self.score, score)):
            if field.text() != text:
                field.setText(text)
        if state.is_hidden and not self.fold.isExpanded():
            self.fold.expand(animate=False)

    def _enter_score(self) -> None:
        if self._controller.enter_score():
            self.score.clearFocus()

    def _set_blind(self, is_blind: bool) -> None:
        blinding = Blinding.REVEALED if is_blind else Blinding.OPEN
        self._controller.configure(replace(self._controller.state.settings, blinding=blinding))
