"""Patient-level folds: 60% to train, 20% to validate and 20% to test, with a rotating test set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_weakstil.errors import TableError
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.scoring.verdict import is_high
from napari_weakstil.training.bags import Bag

FOLD_COUNT = 5


@dataclass(frozen=True)
class Fold:
    """Each part is a set of patients."""

    name: str
    training: frozenset[str]
    validation: frozenset[str]
    test: frozenset[str]


def stratified_folds(bags: Sequence[Bag], seed: int) -> list[Fold]:
    """Patients are dealt out by stratum, and within a stratum by high or low."""
    by_patient = defaultdict(list)
    for bag in sorted(bags, key=lambda bag: (bag.patient, bag.slide)):
        by_patient[bag.patient].append(bag)
    if len(by_patient) < FOLD_COUNT:
        raise TableError(
            f"{FOLD_COUNT} folds need at least {FOLD_COUNT} patients with a score and a usable "
            f"slide, but there are {len(by_patient)}. Add more."
        )

    def stratum(patient: str) -> tuple[str, bool]:
        percent = np.mean([bag.stil_percent for bag in by_patient[patient]])
        return by_patient[patient][0].stratum, bool(is_high(percent, DEFAULT_CUTOFF_PERCENT))

    dealt = sorted(np.random.default_rng(seed).permutation(list(by_patient)).tolist(), key=stratum)
    return rotating_folds({str(k): frozenset(dealt[k::FOLD_COUNT]) for k in range(FOLD_COUNT)})


def rotating_folds(groups: dict[str, frozenset[str]]) -> list[Fold]:
    """Each group is tested once, with the next one for validation."""
    everyone, parts = frozenset[str]().union(*groups.values()), list(groups.values())
    return [
        Fold(name, everyone - test - validation, validation, test)
        for name, test, validation in zip(groups, parts, parts[1:] + parts[:1], strict=True)
    ]


def bags_of(patients: frozenset[str], bags: Sequence[Bag]) -> list[Bag]:
    return [bag for bag in bags if bag.patient in patients]
