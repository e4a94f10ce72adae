"""All that comes and goes: questions, notes and exclusions. It has a box, so no control moves."""

from functools import partial

from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QFrame,
    QLabel,
    QScrollArea,
    QSlider,
    QWidget,
)

from napari_weakstil import advice
from napari_weakstil.bed.outline import ClassChoice, ClassRole, Outline
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.correcting import Correcting
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.state import Proposal, State, Stopped
from napari_weakstil.viewer.widgets.exclusion_list import ExclusionList
from napari_weakstil.viewer.widgets.method_section import MethodSection
from napari_weakstil.viewer.widgets.slide_section import DoorstepForm, PixelSizeQuestion
from napari_weakstil.viewer.wording import score_words

_REACHES_PERCENT = 70, 190
_MIN_HEIGHT_PX, _MAX_QUESTION_PX = 70, 260


class ClassQuestion(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._asked_about: Outline | None = None
        self.question = parts.Text(style=parts.WARNING_STYLE)
        self.roles: dict[str, QComboBox] = {}
        self._form = QFormLayout()
        self.confirm = parts.button("Use these", self._use_classes)
        dismiss = parts.button("Cancel", partial(controller.update, undecided_outline=None))
        rows = QWidget()
        rows.setLayout(self._form)
        self._form.setContentsMargins(0, 0, 0, 0)
        parts.fill(self, self.question, parts.row(self.confirm, dismiss), rows)

    def show_state(self, state: State) -> None:
        outline = state.undecided_outline
        self.setVisible(outline is not None)
        if outline and outline is not self._asked_about:
            self.question.say(f"What is each class of {outline.path.name}?")
            choice = ClassChoice()
            if state.worklist:
                choice = state.worklist.study.settings.choice(outline, choice)
            self._list(outline.proposed_roles(choice))
        self._asked_about = outline

    def _list(self, roles: dict[str, ClassRole | None]) -> None:
        while self._form.rowCount():
            self._form.removeRow(0)
        self.roles = {name: QComboBox() for name in roles}
        for name, menu in self.roles.items():
            menu.addItems(list(ClassRole))
            menu.setCurrentText(roles[name] or ClassRole.IGNORED)
            menu.currentTextChanged.connect(self._enable)
            self._form.addRow(menu, parts.Text(name))
        self._enable()

    def _enable(self) -> None:
        self.confirm.setEnabled(bool(self._choice().bed))

    def _choice(self) -> ClassChoice:
        said = {name: menu.currentText() for name, menu in self.roles.items()}
        return ClassChoice(*(tuple(n for n in said if said[n] == role) for role in ClassRole))

    def _use_classes(self) -> None:
        if self._asked_about:
            self._controller.use_outline(self._asked_about, self._choice())


class SimilarQuestion(QWidget):
    def __init__(self, correcting: Correcting) -> None:
        super().__init__()
        self.text = parts.Text(style=parts.NOTICE_STYLE)
        self.accept = parts.button("Accept", correcting.accept)
        self.discard = parts.button("Discard", correcting.discard)
        self.reach = QSlider(
            Qt.Orientation.Horizontal, tracking=False, toolTip="Fewer or more places"
        )
        self.reach.setRange(*_REACHES_PERCENT)
        self.reach.valueChanged.connect(lambda percent: correcting.find_similar(percent / 100))
        buttons = parts.row(self.accept, self.discard, QLabel("Fewer"), self.reach, QLabel("More"))
        parts.fill(self, buttons, self.text)

    def show_state(self, state: State) -> None:
        proposal = state.shown_proposal
        self.setVisible(bool(proposal))
        if proposal and state.score:
            self.accept.setEnabled(bool(proposal.regions and proposal.score))
            self.reach.blockSignals(True)
            self.reach.setValue(round(100 * proposal.reach))
            self.reach.blockSignals(False)
            self.text.say(_proposal_words(proposal, state.score))


def _proposal_words(proposal: Proposal, now: SlideScore) -> str:
    if not proposal.score or proposal.regions is None:
        return "Looking…"
    if not proposal.regions:
        return "Nothing else in the bed looks like your marks. Ask for more, or paint more."
    area_mm2 = now.tile_map.grid.area_mm2(sum(each.area for each in proposal.regions))
    before, after = (
        "no score" if s.reason else f"{s.stil_percent:.1f}%" for s in (now, proposal.score)
    )
    return (
        f"In yellow, {area_mm2:.2f} mm² look like your marks. As “{proposal.like.words}”, they "
        f"take the score from {before} to {after}. With Pan, a click drops one."
    )


class Notices(QScrollArea):
    def __init__(
        self, controller: Controller, camera: Camera, browsing: Browsing, correcting: Correcting
    ) -> None:
        super().__init__(
            widgetResizable=True, frameShape=QFrame.Shape.NoFrame, minimumHeight=_MIN_HEIGHT_PX
        )
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.message = parts.Text()
        self.doorstep, self.pixel_size = DoorstepForm(browsing), PixelSizeQuestion(controller)
        self.class_question, self.similar = ClassQuestion(controller), SimilarQuestion(correcting)
        self.accept_suggestion = parts.button("Accept as the bed", controller.accept_suggestion)
        discard = parts.button("Discard", partial(controller.update, suggestion=()))
        draft = "The yellow outline is the model's draft. It does not count yet."
        self._suggestion = parts.column(
            parts.row(self.accept_suggestion, discard), parts.Text(draft, parts.NOTICE_STYLE)
        )
        self.lesson, self.explanation = MethodSection(controller), parts.Text()
        self.error = parts.Text(style=parts.ERROR_STYLE)
        self.warnings = parts.Text(style=parts.WARNING_STYLE)
        self.exclusions = ExclusionList(controller, camera)
        self.caption = parts.Text(style=parts.NOTICE_STYLE)
        self._parts = (
            self.doorstep, self.pixel_size, self.class_question, self.similar, self.lesson,
            self.exclusions,
        )  # fmt: skip
        content = parts.column(
            *self._parts[:4], self._suggestion, self.message, self.error, self.lesson,
            self.explanation, self.warnings, self.exclusions, self.caption,
        )  # fmt: skip
        content.layout().addStretch()
        self.setWidget(content)

    def sizeHint(self) -> QSize:
        """It takes the room that is left, whatever it holds."""
        return QSize(0, self.minimumHeight())

    def show_state(self, state: State) -> None:
        for part in self._parts:
            part.show_state(state)
        # Nothing can go on without an answer, so the question gets room.
        rows = len(self.class_question.roles) + 2 if state.undecided_outline else 0
        asked_px = rows * (self.class_question.confirm.sizeHint().height() + 6)
        self.setMinimumHeight(max(min(asked_px, _MAX_QUESTION_PX), _MIN_HEIGHT_PX))
        style = parts.ERROR_STYLE if state.message_is_error else parts.NOTICE_STYLE
        if state.message and self.message.styleSheet() != style:
            self.message.setStyleSheet(style)
        if state.message and state.message != self.message.text():
            self.verticalScrollBar().setValue(0)
        self.message.say(state.message)
        self._suggestion.setVisible(bool(state.shown_suggestion))
        self.error.say(state.run.error or "" if isinstance(state.run, Stopped) else "")
        self.warnings.say(score_words(state).warnings)
        lesson = state.lesson
        self.lesson.setVisible(bool(lesson))
        self.explanation.say(
            f"Known answer: {lesson.answer_percent:.0f}%. {lesson.explanation}" if lesson else ""
        )
        self.caption.say(
            "\n".join([*advice.given, *([state.sample.caption] if state.sample else [])])
        )
