"""Step 1: the slide and its pixel size."""

from pathlib import Path

from qtpy.QtWidgets import QComboBox, QLineEdit, QWidget

from napari_weakstil.slide.opening import SLIDE_SUFFIXES
from napari_weakstil.slide.pixel_size import PixelSize
from napari_weakstil.study.reading import parse_number
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import Doorstep, State


class PixelSizeField(QWidget):
    """It starts empty: a proposed value would be a guess."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.field = QLineEdit(
            placeholderText="Pixel size in µm", toolTip="Leave it empty for the file's own"
        )
        self.field.returnPressed.connect(self._apply)
        parts.fill(self, parts.row(self.field, parts.button("Set pixel size", self._apply)))

    def _apply(self) -> None:
        try:
            mpp = parse_number(self.field.text()) if self.field.text().strip() else None
        except ValueError:
            self._controller.fail("Type the pixel size as a number of µm, such as 0.25.")
        else:
            self.field.clear()
            self.field.clearFocus()
            self._controller.set_pixel_size(mpp)


class PixelSizeQuestion(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.question, self.answer = (
            parts.Text(style=parts.WARNING_STYLE),
            PixelSizeField(controller),
        )
        parts.fill(self, self.question, self.answer)

    def show_state(self, state: State) -> None:
        slide = state.document.slide if state.document else None
        refusal, question = slide.why_not_he if slide else None, ""
        if slide and not refusal and not isinstance(slide.pixel_size, PixelSize):
            question = f"This file {slide.pixel_size.reason}. Scoring needs the true one."
        is_new = question and not self.answer.isVisible()
        self.question.say(refusal or question)
        self.answer.setVisible(bool(question))
        self.setVisible(bool(refusal or question))
        if is_new:
            self.answer.field.setFocus()


class DoorstepForm(QWidget):
    """Asks who is reading a shared study, and where its slides are."""

    def __init__(self, browsing: Browsing) -> None:
        super().__init__()
        self._browsing = browsing
        self._asked: Doorstep | None = None
        self.question = parts.Text(style=parts.NOTICE_STYLE)
        self.reader = QComboBox(placeholderText="Your name")
        self.start = parts.button(
            "Start", lambda: browsing.answer_reader(self.reader.currentText())
        )
        self.reader.currentTextChanged.connect(lambda name: self.start.setEnabled(bool(name)))
        self.find = parts.button("Find the slides…", self._find)
        self._who = parts.row(self.reader, self.start)
        parts.fill(self, self.question, self._who, self.find)

    def show_state(self, state: State) -> None:
        doorstep = state.doorstep
        self.setVisible(bool(doorstep))
        if doorstep and doorstep is not self._asked:
            name, is_lost = doorstep.study.folder.name, not doorstep.study.slides_folder
            self.question.say(
                f"Where are the slides of {name}?" if is_lost else f"Who is reading {name}?"
            )
            self.find.setVisible(is_lost)
            self._who.setVisible(not is_lost)
            self.reader.clear()
            self.reader.addItems(doorstep.study.people)
            # No name is proposed: a slip would write into someone else's work.
            self.reader.setCurrentIndex(-1)
            self.start.setEnabled(False)
        self._asked = doorstep

    def _find(self) -> None:
        if folder := parts.ask_folder(self, "The study's slides", None):
            self._browsing.answer_slides(folder)


class SlideSection(QWidget):
    def __init__(self, controller: Controller, browsing: Browsing) -> None:
        super().__init__()
        self._controller, self._browsing = controller, browsing
        self.name = parts.Line()
        self.open_button = parts.button("Open slide…", self._open_slide)
        self.folder_button = parts.button(
            "Open folder…",
            self._open_folder,
            "Work through a folder or a study, or open OME-Zarr or DICOM",
        )
        parts.fill(
            self,
            parts.row(parts.heading("1  Slide"), self.open_button, self.folder_button),
            self.name,
        )

    def show_state(self, state: State) -> None:
        slide = state.document.slide if state.document else None
        name = slide.path.name if slide else ""
        if slide and isinstance(size := slide.pixel_size, PixelSize):
            given = " (not the file's)" if size.source == "user" else ""
            height = f" × {size.mpp * slide.aspect:.4g}" if slide.aspect != 1 else ""
            name += f" · {size.mpp:.4g}{height} µm/px{given}"
        tip = str(slide.path) if slide else ""
        self.name.say(f"Opening {state.opening.name}…" if state.opening else name, tip)

    def _start(self) -> Path | None:
        document = self._controller.state.document
        return document.slide.path.parent if document and document.file else None

    def _open_slide(self) -> None:
        if path := parts.ask_file(self, "Open a slide", self._start(), SLIDE_SUFFIXES):
            self._controller.open(path)

    def _open_folder(self) -> None:
        if folder := parts.ask_folder(self, "Open a folder of slides", self._start()):
            self._browsing.open_path(folder)
