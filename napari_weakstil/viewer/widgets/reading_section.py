"""The reader's own score, status and comment."""

from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from napari_weakstil.study.reading import Reading, Status
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.widgets import parts


class ReadingSection(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._shown: tuple[object, float | None] | None = None
        self.score = QLineEdit(placeholderText="Your sTIL%")
        self.score.editingFinished.connect(self.enter_score)
        self.status = QComboBox()
        self.status.addItems(list(Status))
        self.status.textActivated.connect(lambda text: controller.set_reading(status=Status(text)))
        self.comment = QLineEdit(placeholderText="Comment")
        self.comment.textEdited.connect(lambda text: controller.set_reading(comment=text))
        self.blind = QCheckBox("Blind: hide the model until I have scored")
        self.blind.clicked.connect(lambda on: controller.configure(blind=on))
        self._fields = parts.column(parts.row(self.score, self.status), self.comment)
        self.fold = parts.folded("Your reading", self._fields, self.blind)
        parts.fill(self, self.fold)

    def show_state(self, state: State) -> None:
        document = state.document
        reading = document.reading if document else Reading()
        self._fields.setEnabled(bool(document and document.is_editable and not state.opening))
        self.blind.setChecked(state.settings.blind)
        self.status.setCurrentText(reading.status)
        if self.comment.text() != reading.comment:
            self.comment.setText(reading.comment)
        # Progress comes several times a second and must not wipe a score that is being typed.
        shown = document.slide if document else None, reading.stil_percent
        if shown != self._shown:
            self._shown = shown
            self.score.setText("" if reading.stil_percent is None else f"{reading.stil_percent:g}")
        if state.is_hidden and not self.fold.isExpanded():
            self.fold.expand(animate=False)

    def enter_score(self) -> bool:
        """False, and the text stays, if it is no percentage."""
        if not self.score.isModified():
            return True
        text = self.score.text().strip()
        try:
            percent = parts.parse_number(text) if text else None
            if percent is not None and not 0 <= percent <= 100:
                raise ValueError(text)
        except ValueError:
            self._controller.fail(f"'{text}' is not a percentage. Type a number from 0 to 100.")
            return False
        self.score.setModified(False)
        self._controller.set_reading(stil_percent=percent)
        self.score.clearFocus()
        return True
