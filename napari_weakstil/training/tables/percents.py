"""Read a column of scores as percentages: 20%, 20 or 0.2, with a decimal point or comma."""

import re
from collections import defaultdict
from enum import StrEnum
from itertools import chain

from napari_weakstil.errors import TableError
from napari_weakstil.training.tables.sheet import Sheet

_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?)\s*(%?)", re.IGNORECASE)

# No cohort has this many scores without one above 1%.
_MIN_FRACTIONS = 5
_MAX_SHARE_UNDER_ONE_PERCENT = 1 / 3


class Scale(StrEnum):
    PERCENT = "percent"
    FRACTION = "fraction"


def read_percents(
    sheet: Sheet, column: int, scale: Scale | None, by: int | None = None
) -> list[float | None]:
    """One for each row; None where it holds no number. `scale` settles an ambiguous column.

    The writers named in the column `by` may each have a scale of their own.
    """
    matches = [_NUMBER.fullmatch(row[column]) if row.is_whole else None for row in sheet.rows]
    numbers = [(float(m[1].replace(",", ".")), bool(m[2])) if m else None for m in matches]
    writers = ["" if by is None else row[by].casefold() for row in sheet.rows]
    bare: dict[str, list[float]] = defaultdict(list)
    for writer, number in zip(writers, numbers, strict=True):
        bare[writer] += [number[0]] if number and not number[1] else []
    name, has_signs = sheet.header[column], any(each and each[1] for each in numbers)
    common, factors = _evident_scale([*chain(*bare.values())], name, has_signs), {}
    for writer, values in bare.items():
        own, evident = _evident_scale(values, name, has_signs), common
        if common is Scale.PERCENT and own is Scale.FRACTION and not set(values) <= {0, 0.5, 1}:
            evident = None
        elif common is None and own is Scale.PERCENT:
            evident = own
        # Fractions are only likely, so there the user's word counts too.
        chosen = evident if evident is Scale.PERCENT else scale or evident
        if chosen is None:
            example = min((value for value in values if value > 0), default=1)
            whose = f" from reader {writer}" if writer else ""
            raise TableError(
                f"In column '{name}' of {sheet.path.name}, does {example:g}{whose} mean "
                f"{example:g}% or {100 * example:g}%? Give --scale percent or --scale fraction, or "
                "write % signs."
            )
        factors[writer] = 100 if chosen is Scale.FRACTION else 1
    # Rounded, so that 0.2 is 20 and not just above the cut-off.
    return [
        each and round(each[0] * (1 if each[1] else factors[writer]), 8)
        for each, writer in zip(numbers, writers, strict=True)
    ]


def _evident_scale(bare: list[float], name: str, has_signs: bool) -> Scale | None:
    small = [value for value in bare if 0 < value < 1]
    large = [value for value in bare if value > 1]
    is_named_percent = bool(re.search(r"%|percent|pct", name, re.IGNORECASE))
    if not any(bare) or (name.endswith("_percent") and (large or "detectil" in name)):
        return Scale.PERCENT
    if not large:
        is_plain = small and not has_signs and not is_named_percent
        return Scale.FRACTION if is_plain and len(bare) >= _MIN_FRACTIONS else None
    # One reader writes whole numbers and perhaps 0.5; means and predictions can be anything.
    could_be_percent = set(small) <= {0.5} or not all(value.is_integer() for value in large)
    is_rare = len(small) <= _MAX_SHARE_UNDER_ONE_PERCENT * len(bare)
    return Scale.PERCENT if could_be_percent and (is_rare or is_named_percent) else None
