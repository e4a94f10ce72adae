"""Match the names in a table to files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from napari_weakstil.slide.opening import SLIDE_SUFFIXES

_SUFFIXES = (*SLIDE_SUFFIXES, ".ome", ".h5", ".hdf5")
_TCGA_PATIENT = re.compile(r"tcga[-._][a-z0-9]{2}[-._][a-z0-9]{4}(?![a-z0-9])")
_TCGA_SAMPLE = re.compile(r"tcga-..-....-(\d\d)")
# From here on are metastases and normal tissue.
_FIRST_OTHER_SAMPLE_CODE = 6


def slide_key(name: str) -> str:
    """Without folders, known suffixes and letter case."""
    key = _plain(PureWindowsPath(name).name)
    while key.endswith(_SUFFIXES):
        key = key.rpartition(".")[0]
    return key


def patient_key(name: str) -> str:
    """A TCGA barcode of any length names its patient."""
    barcode = _TCGA_PATIENT.match(slide_key(name))
    if barcode:
        return re.sub(r"[._]", "-", barcode[0]).upper()
    # A spreadsheet turns 005 into 5, and pandas 5 into 5.0.
    number = re.fullmatch(r"0*(\d+)(\.0)?", _plain(name))
    return number[1] if number else _plain(name).upper()


def has_barcode(name: str) -> bool:
    return bool(_TCGA_PATIENT.match(slide_key(name)))


class FileIndex:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._by_key: dict[str, list[Path]] = defaultdict(list)
        self._by_patient: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_key[slide_key(path.name)].append(path)
            if has_barcode(path.name):
                self._by_patient[patient_key(path.name)].append(path)

    def named(self, name: str) -> list[Path]:
        """More than one is ambiguous."""
        paths = self._by_key.get(slide_key(name), [])
        file_name = _plain(PureWindowsPath(name).name)
        return [path for path in paths if _plain(path.name) == file_name] or paths

    def under_barcode(self, name: str) -> list[Path]:
        """Slides of the primary tumor; frozen sections only for want of diagnostic ones."""
        if not has_barcode(name):
            return []
        patient = patient_key(name)
        rest = slide_key(name)[len(patient) :]
        tumors = [
            path
            for path in self._by_patient.get(patient, [])
            if re.match(rf"{re.escape(rest)}(?!\d)", slide_key(path.name)[len(patient) :])
            and not _is_other_tissue(path)
        ]
        return [path for path in tumors if "-dx" in path.name.casefold()] or tumors

    def namesakes(self, path: Path) -> list[Path]:
        return self._by_key[slide_key(path.name)]


def _plain(name: str) -> str:
    """macOS stores accents apart from their letters, and pasted text has odd spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _is_other_tissue(path: Path) -> bool:
    sample = _TCGA_SAMPLE.match(path.name.casefold())
    return bool(sample and int(sample[1]) >= _FIRST_OTHER_SAMPLE_CODE)
