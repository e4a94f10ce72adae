"""Who gave which score to which slide."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from natsort import natsorted, ns

from napari_weakstil.errors import TableError
from napari_weakstil.study.settings import MAX_READERS
from napari_weakstil.training.metrics import Values


@dataclass(frozen=True, eq=False)
class Readings:
    """NaN stands where there is no score. Each slide and reader has at least one."""

    slides: list[str]
    readers: list[str]
    percents: Values
    """(slides, readers)"""
    model: Values
    """One for each slide."""
    words: str
    """What kind of scores these are, for every plot."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        percents: Mapping[tuple[str, str], float],
        model: Mapping[str, float],
        words: str,
        notes: tuple[str, ...] = (),
    ) -> "Readings":
        """`percents` are by slide and reader."""
        slides, readers = (
            natsorted({key[part] for key in percents}, alg=ns.IGNORECASE) for part in (0, 1)
        )
        if len(readers) > MAX_READERS:
            raise TableError(f"There are more than {MAX_READERS} readers. Check that column.")
        rows, columns = ({name: i for i, name in enumerate(names)} for names in (slides, readers))
        table = np.full((len(slides), len(readers)), np.nan)
        for (slide, reader), percent in percents.items():
            table[rows[slide], columns[reader]] = percent
        by_model = np.array([model.get(slide, np.nan) for slide in slides])
        return cls(slides, readers, table, by_model, words, notes)
