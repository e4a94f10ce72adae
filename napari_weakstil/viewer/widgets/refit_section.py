"""Refit the model on the reader's scores, and compare before switching."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QWidget

from napari_weakstil.study.reading import Blinding
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.chores import Chores
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import State

if TYPE_CHECKING:
    from napari_weakstil.training.refit import Refit

_SHOWN_LEFT_OUT = 3


class RefitSection(QWidget):
    def __init__(self, controller: Controller, chores: Chores) -> None:
        super().__init__()
        self.start = parts.button(
            "Refit on my scores", chores.refit, "Fit the model's head to your own sTIL% scores"
        )
        self.text = parts.Text(style=parts.NOTICE_STYLE)
        self.notes = parts.Text(style=parts.WARNING_STYLE)
        self.switch = parts.button("Use refitted", chores.accept_refit)
        self.dismiss = parts.button("Keep present", lambda: controller.update(refit=None))
        parts.fill(self, self.text, self.notes, parts.row(self.switch, self.dismiss))

    def show_state(self, state: State) -> None:
        result = state.refit
        self.start.setEnabled(not result and state.settings.blinding is not Blinding.NEVER)
        self.setVisible(bool(result and not state.chore))
        self.switch.setText("Save refitted" if state.shared_study else "Use refitted")
        self.text.say(_comparison(result) if result else "")
        left_out = result.left_out if result else []
        notes = [*(result.notes if result else []), *left_out[:_SHOWN_LEFT_OUT]]
        if len(left_out) > _SHOWN_LEFT_OUT:
            notes.append(f"{len(left_out) - _SHOWN_LEFT_OUT} more are left out; hover for them.")
        self.notes.say("\n".join(notes))
        self.notes.setToolTip(parts.plain_tip("\n".join(left_out)))


def _comparison(result: "Refit") -> str:
    lines = [f"Against your {len(result.after)} scores, with 95% intervals:"]
    for name, each in (
        ("Present model", result.before),
        ("Refitted, cross-validated", result.after),
    ):
        lines += [name, f"  error {each.shown('mean_error')}", f"  r {each.shown('pearson_r')}"]
    return "\n".join(lines)
