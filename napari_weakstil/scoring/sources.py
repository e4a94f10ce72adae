"""Where a score's bed and pixel size came from."""

from dataclasses import dataclass, field

from napari_weakstil.bed.outline import ClassUse, Origin

GIVEN = "given"


@dataclass(frozen=True)
class Sources:
    bed: str = GIVEN
    """An outline's path, or words such as "saved work"."""
    origin: Origin | None = None
    notes: tuple[str, ...] = ()
    """About other beds and classes that were passed over."""
    pixel_size: str = GIVEN
    classes: ClassUse = field(default_factory=ClassUse)
    """Of the outline, when it was read."""
