"""What slows the work down but changes no result. The user is told each thing once."""

import logging

given: list[str] = []
"""For the window, which has no terminal."""


def advise(sentence: str) -> None:
    if sentence not in given:
        given.append(sentence)
        logging.getLogger(__name__).warning("Note: %s", sentence)
