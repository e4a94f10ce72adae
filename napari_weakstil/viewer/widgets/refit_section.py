"""Refit the model on the reader's scores, and compare before switching."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QWidget

from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.refitting import Refitting
from napari_weakstil.viewer.widgets import parts

if TYPE_CHECKING:
    from napari_weakstil.training.refit import Refit

_SHOWN_LEFT_OUT = 3


class RefitSection(QWidget):
    def __init__(self, study: Browsing, refitting: Refitting) -> None:
        super().__init__()
        self._study, self._refitting = study, refitting
        self.start = parts.button(
            "Refit on my scores", self._start, "Fit the model's head to your own sTIL% scores"
        )
        self.text = parts.Text(style=parts.NOTICE_STYLE)
        self.notes = parts.Text(style=parts.WARNING_STYLE)
        self.switch = parts.button("Use refitted", refitting.accept)
        self.dismiss = parts.button("Cancel", refitting.dismiss)
        parts.fill(self, self.start, self.text, self.notes, parts.row(self.switch, self.dismiss))
        refitting.changed.connect(self._show)
        study.listed.connect(refitting.dismiss)
        self._show()

    def _start(self) -> None:
        if self._study.enter_typed_score():
            self._refitting.start(self._study.entries)

    def _show(self) -> None:
        activity, result = self._refitting.activity, self._refitting.result
        self.start.setVisible(not activity and not result)
        self.switch.setVisible(bool(result))
        self.dismiss.setVisible(bool(activity or result))
        self.dismiss.setText("Keep present" if result else "Cancel")
        self.text.say(_comparison(result) if result else activity)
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
