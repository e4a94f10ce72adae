"""Find places like those that the reader has corrected. Free of Qt and napari."""

from dataclasses import replace

import shapely

from napari_weakstil.scoring.similar import DEFAULT_REACH
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import Proposal
from napari_weakstil.viewer.tools import Place


class Correcting:
    """Call it on the window's thread. Nothing changes until `accept`."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def find_similar(self, reach: float = DEFAULT_REACH) -> None:
        """To the last stroke, and to all others that say the same."""
        score = self._controller.state.score
        painted = [each for each in score.bed.corrections if not each.is_found] if score else []
        if not painted:
            self._controller.fail("Choose Correct, and paint over a few typical places first.")
        else:
            self._controller.runs.propose(Proposal(painted[-1], reach))

    def drop_at(self, place: Place) -> bool:
        """Whether a proposed region was there."""
        proposal = self._controller.state.shown_proposal
        if not proposal or not proposal.regions:
            return False
        kept = tuple(each for each in proposal.regions if not each.contains(shapely.Point(place)))
        if len(kept) < len(proposal.regions):
            self._controller.runs.propose(replace(proposal, regions=kept, score=None))
        return len(kept) < len(proposal.regions)

    def accept(self) -> None:
        proposal = self._controller.state.shown_proposal
        if proposal and proposal.regions and proposal.score:
            self._controller.edit_bed(proposal.score.bed)

    def discard(self) -> None:
        self._controller.update(proposal=None)
