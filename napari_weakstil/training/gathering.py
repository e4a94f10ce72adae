"""Turn labelled slides, or other tools' feature files, into bags to train on."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from napari_weakstil.errors import TableError, WeakstilError
from napari_weakstil.model.catalog import MAX_FEATURES
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.scoring.bed_features import bed_features
from napari_weakstil.scoring.survey import OnProgress
from napari_weakstil.study.case import Case
from napari_weakstil.training.bags import Bag
from napari_weakstil.training.tables.labels import Label

MAX_FEATURE_FILE_VALUES = 10**9

_FEATURE_SUFFIXES = (".h5", ".hdf5")
# CLAM, TRIDENT and ECTIL use the first, STAMP the second.
_DATASETS = "features", "feats"


def gather_bags(
    labels: Sequence[Label], load: Callable[[Label], Bag]
) -> tuple[list[Bag], list[str]]:
    """Go on past a slide that fails; return the bags and a sentence for each that is left out."""
    bags, left_out = [], []
    copies: dict[str, list[Bag]] = defaultdict(list)
    for label in labels:
        try:
            bag = load(label)
        except WeakstilError as error:
            is_named = label.path.name in str(error)
            left_out.append(str(error) if is_named else f"{label.path.name}: {error}")
            continue
        copies[bag.fingerprint].append(bag)
    for first, *others in copies.values():
        if all(bag.stil_percent == first.stil_percent for bag in others):
            bags.append(first)
            left_out += [
                f"{bag.slide} is a copy of {first.slide}, which is used." for bag in others
            ]
        else:
            names = ", ".join(bag.slide for bag in [first, *others])
            left_out.append(f"{names} are copies of one slide, with different scores.")
    widths = Counter(bag.features.shape[-1] for bag in bags)
    if len(widths) > 1:
        odd = min(bags, key=lambda bag: widths[bag.features.shape[-1]])
        raise TableError(
            f"{odd.slide} has {odd.features.shape[-1]} features a tile, but others have "
            f"{widths.most_common(1)[0][0]}. Keep each encoder's files in their own folder."
        )
    return bags, left_out


def case_bag(
    label: Label, case: Case, encoder: Encoder, device: torch.device, on_progress: OnProgress
) -> Bag:
    found = bed_features(case.slide, case.required_bed, encoder, device, on_progress)
    return Bag(
        label.path.name, label.patient, label.stil_percent, torch.from_numpy(found.features),
        torch.from_numpy(found.counted), label.stratum, case.slide.fingerprint,
        found.detectil_percent, case.sources.bed,
    )  # fmt: skip


def list_feature_files(folder: Path) -> list[Path]:
    """In subfolders too, since ECTIL keeps one for each slide."""
    paths = sorted(
        path
        for path in folder.rglob("[!.]*")
        if path.suffix.lower() in _FEATURE_SUFFIXES
        and path.is_file()
        # There CLAM and TRIDENT keep coordinates alone.
        and "patches" not in path.relative_to(folder).parts[:-1]
    )
    if not paths:
        raise TableError(f"{folder} holds no .h5 feature files. Check the path.")
    return paths


def file_bag(label: Label) -> Bag:
    """Every tile in the file counts the same, so its coordinates are not needed."""
    import h5py

    name = label.path.name
    try:
        with h5py.File(label.path, "r", locking=False) as file:
            stored = file[next(key for key in _DATASETS if key in file)]
            if stored.size > MAX_FEATURE_FILE_VALUES or stored.shape[-1] > MAX_FEATURES:
                raise TableError(
                    f"{name} has more than {MAX_FEATURE_FILE_VALUES:,} values or "
                    f"{MAX_FEATURES:,} features. Extract only the tumor bed."
                )
            features = stored.astype(np.float32)[()]
    except (OSError, StopIteration, LookupError, TypeError, ValueError, AttributeError) as error:
        raise TableError(
            f"{name} is damaged or has no dataset 'features' or 'feats'. Extract it again."
        ) from error
    if features.ndim == 3 and len(features) == 1:
        features = features[0]
    if features.ndim != 2 or not features.size or not np.isfinite(features).all():
        raise TableError(
            f"{name} does not hold one row of numbers for each tile. Extract it again."
        )
    tiles = torch.from_numpy(features)
    return Bag(
        name, label.patient, label.stil_percent, tiles[:, None], torch.ones(len(tiles), 1),
        label.stratum, hashlib.sha256(features.data).hexdigest(),
    )  # fmt: skip
