"""A failure mode explained, with a switch between the paper's method and the remedy."""

from functools import partial

from qtpy.QtWidgets import QWidget

from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.widgets import parts


class LessonSection(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.explanation = parts.Text()
        self.answer = parts.Text(style="font-weight: bold;")
        self.paper, self.remedy = (
            parts.button(text, partial(controller.use_paper_method, is_paper), checkable=True)
            for text, is_paper in (("The paper's method", True), ("The remedy", False))
        )
        parts.fill(self, self.explanation, self.answer, parts.row(self.paper, self.remedy))

    def show_state(self, state: State) -> None:
        self.setVisible(state.lesson is not None)
        if lesson := state.lesson:
            self.explanation.say(f"{lesson.title}. {lesson.explanation}")
            self.answer.say(f"Known answer: {lesson.answer_percent:.0f}% on the model's scale.")
            self.paper.setChecked(state.paper_method)
            self.remedy.setChecked(not state.paper_method)
