"""Expected failures. Each message names the file, the cause and the remedy."""


class WeakstilError(Exception):
    """Base of every failure that is shown to the user as a sentence."""


class SlideError(WeakstilError):
    """A slide cannot be opened or read."""


class UnreadableRegionError(SlideError):
    """Part of a slide is damaged; the rest may be fine."""


class PixelSizeError(SlideError):
    """The pixel size is missing, implausible or too coarse for the model."""


class BedError(WeakstilError):
    """An outline cannot be read, or leaves nothing to score."""


class StudyError(WeakstilError):
    """A study's settings, readers or slides cannot be found or used."""


class TableError(WeakstilError):
    """Labels, folds, predictions or feature files cannot be used."""


class ModelError(WeakstilError):
    """A model cannot be loaded or run."""


class ClusterError(WeakstilError):
    """A dask cluster cannot be reached, or has failed."""


class StorageError(WeakstilError):
    """A result, the cache or sample data cannot be written or fetched."""
