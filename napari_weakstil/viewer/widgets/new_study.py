"""The form that makes a shared study of the open folder."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QDialog, QFormLayout, QLineEdit, QWidget

from napari_weakstil.errors import StudyError
from napari_weakstil.study.reading import Blinding
from napari_weakstil.study.settings import checked_settings
from napari_weakstil.viewer import parts

_BLINDINGS = {
    "After each of their readings": Blinding.REVEALED,
    "Never": Blinding.NEVER,
    "Always": Blinding.OPEN,
}
_BEDS = {"Use the lead's": "lead", "Draw their own": "own"}


class NewStudyDialog(QDialog):
    def __init__(
        self, parent: QWidget, slides: Path, make: Callable[[Path, dict[str, Any]], object]
    ) -> None:
        super().__init__(parent, windowTitle="New study", modal=True, minimumWidth=520)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._make, self._slides = make, slides
        self.folder = QLineEdit(str(slides.with_name(f"{slides.name} study")))
        self.readers = QLineEdit(placeholderText="Names, with commas between them")
        self.lead = QLineEdit(placeholderText="The first reader, or someone who is not blind")
        self.blinding, self.beds = QComboBox(), QComboBox()
        self.blinding.addItems(list(_BLINDINGS))
        self.beds.addItems(list(_BEDS))
        self.error = parts.Text(style=parts.ERROR_STYLE)
        self.confirm = parts.button("Make the study", self._confirm)
        browse, cancel = parts.button("Choose…", self._browse), parts.button("Cancel", self.reject)
        self.confirm.setDefault(True)
        form = QFormLayout(self)
        form.addRow("Folder", parts.row(self.folder, browse))
        form.addRow("Readers", self.readers)
        form.addRow("Lead", self.lead)
        form.addRow("Readers see the model", self.blinding)
        form.addRow("Tumor beds", self.beds)
        form.addRow(
            parts.Text("It keeps the present model and cut-off. Your beds become the lead's.")
        )
        form.addRow(self.error)
        form.addRow(parts.row(cancel, self.confirm))
        self.readers.setFocus()

    def _browse(self) -> None:
        if folder := parts.ask_folder(self, "Make the study in", self._slides.parent):
            self.folder.setText(str(folder))

    def _confirm(self) -> None:
        fields = {
            "readers": [
                name.strip() for name in re.split("[,;]", self.readers.text()) if name.strip()
            ],
            "lead": self.lead.text().strip(),
            "blinding": _BLINDINGS[self.blinding.currentText()],
            "beds": _BEDS[self.beds.currentText()],
        }
        try:
            if not checked_settings(fields, "Readers").readers or not self.folder.text().strip():
                raise StudyError("Give a folder and at least one reader.")
        except StudyError as error:
            self.error.say(str(error))
        else:
            self._make(self._slides.parent / Path(self.folder.text().strip()).expanduser(), fields)
            self.accept()
