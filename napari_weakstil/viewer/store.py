"""Holds the window's state and tells the views when it changes."""

from dataclasses import replace
from typing import Unpack

from psygnal import Signal

from napari_weakstil.errors import StorageError
from napari_weakstil.study.document import Document
from napari_weakstil.viewer.state import Changes, State


class Store:
    """For the window's thread only."""

    changed = Signal()

    def __init__(self, state: State) -> None:
        self.state = state

    def update(self, **changes: Unpack[Changes]) -> None:
        self.state = replace(self.state, **changes)
        self.changed.emit()

    def tell(self, message: str) -> None:
        self.update(message=message, message_is_error=False)

    def fail(self, message: str) -> None:
        self.update(message=message, message_is_error=True)

    def fail_opening(self, message: str) -> None:
        self.update(opening=None, message=message, message_is_error=True)

    def commit(self, document: Document, **changes: Unpack[Changes]) -> None:
        """Save a changed document, then show it. If saving fails, the change is still shown."""
        try:
            document.save()
            changes["is_saved"] = True
        except StorageError as error:
            changes["is_saved"], changes["message_is_error"] = False, True
            changes["message"] = f"Not saved. {error}"
        self.state = with_document(self.state, document)
        self.update(**changes)


def with_document(state: State, document: Document) -> State:
    """The worklist follows it."""
    worklist = state.worklist and state.worklist.following(document)
    return replace(state, document=document, worklist=worklist)
