"""A study's settings, as a TOML file that people can read and edit."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any, Literal, Self

import tomlkit
from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from napari_weakstil.bed.class_names import class_key
from napari_weakstil.bed.outline import ClassChoice, Outline
from napari_weakstil.errors import StudyError
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.slide.pixel_size import MAX_MPP, MIN_MPP
from napari_weakstil.storage import write_text
from napari_weakstil.study.reading import Blinding

STUDY_FORMAT_VERSION = 1
MAX_READERS = 200
MODEL_AS_READER = "model"
"""Its name in a table of readings."""

_MAX_BYTES = 1_000_000
# Each is a folder's name on any system.
_READER_NAME = re.compile(r"[^\W_]([\w .'’-]{0,58}\w)?")  # noqa: RUF001


def reader_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


class StudySettings(BaseModel, frozen=True, extra="forbid"):
    """Paths are absolute, or relative to the file's folder. Descriptions become its comments."""

    format_version: int = STUDY_FORMAT_VERSION
    slides: tuple[str, ...] = Field(
        default=(),
        description="Where the slides may be. Add the path that each machine has for them.",
    )
    outlines: tuple[str, ...] = Field(
        default=(), description="The same for outlines, if they are not with the slides."
    )
    classes: tuple[tuple[str, ...], ...] = Field(
        default=(),
        description="The classes that make the bed. An outline takes the first list it has.",
    )
    exclude_classes: tuple[str, ...] = Field(
        default=(), description="Classes to leave out, besides those named like an exclusion."
    )
    ignore_classes: tuple[str, ...] = Field(
        default=(), description="Classes that change nothing, whatever their name."
    )
    mpp: float | None = Field(
        default=None,
        ge=MIN_MPP,
        le=MAX_MPP,
        description="The pixel size of slides that state none, in µm.",
    )
    model: str = Field(
        default=DEFAULT_MODEL, description="A model file, or a bundled model's name."
    )
    cutoff_percent: float = Field(
        default=DEFAULT_CUTOFF_PERCENT, ge=0, le=100, description="High is above this sTIL%."
    )
    blinding: Blinding = Field(
        default=Blinding.OPEN,
        description='When readers see the model: "open", "revealed" after each reading or "never".',
    )
    readers: tuple[str, ...] = Field(
        default=(), max_length=MAX_READERS, description="Add a name to add a reader."
    )
    lead: str = Field(
        default="", description="One of the readers, or someone else, who is then not blind."
    )
    beds: Literal["lead", "own"] = Field(
        default="lead",
        description='Whether readers use the beds of the "lead", or draw their "own".',
    )

    def choice(self, outline: Outline, given: ClassChoice) -> ClassChoice:
        """What is `given` comes first."""
        lists = [*filter(outline.has, self.classes), *self.classes, ()]
        left_out = set(map(class_key, given.left_out))
        return ClassChoice(
            given.bed or tuple(name for name in lists[0] if class_key(name) not in left_out),
            (*given.left_out, *self.exclude_classes),
            tuple(name for name in self.ignore_classes if class_key(name) not in left_out),
        )

    def classes_after(self, choice: ClassChoice) -> dict[str, Any]:
        """The settings that remember `choice`, in place of what was said of its classes before."""
        said = set(map(class_key, (*choice.bed, *choice.left_out, *choice.ignored)))
        bed = set(map(class_key, choice.bed))
        lists = [each for each in self.classes if not set(map(class_key, each)) <= said or not bed]
        left_out, ignored = (
            [name for name in names if class_key(name) not in said]
            for names in (self.exclude_classes, self.ignore_classes)
        )
        return {
            "classes": (*lists, *filter(None, [choice.bed])),
            "exclude_classes": (*left_out, *choice.left_out),
            "ignore_classes": (*ignored, *choice.ignored),
        }

    @field_validator(
        "slides", "outlines", "readers", "exclude_classes", "ignore_classes", mode="before"
    )
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("classes", mode="before")
    @classmethod
    def _one_choice_or_more(cls, value: Any) -> Any:
        value = [value] if isinstance(value, str) else value
        return [value] if isinstance(value, list) and value and isinstance(value[0], str) else value

    @field_validator("blinding", "beds", mode="before")
    @classmethod
    def _any_letter_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in [*self.readers, *filter(None, [self.lead])]:
            key = reader_key(name)
            if key == MODEL_AS_READER:
                raise ValueError(
                    f"'{name}' cannot be a reader's name: tables keep it for the model"
                )
            if not _READER_NAME.fullmatch(key):
                raise ValueError(f"'{name}' cannot be a reader's name. Use letters and digits")
        if len(set(map(reader_key, self.readers))) < len(self.readers):
            raise ValueError("two readers have one name")
        return self


def checked_settings(fields: dict[str, Any], where: str) -> StudySettings:
    try:
        return StudySettings.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            cause = f"there is no such setting. There are: {', '.join(StudySettings.model_fields)}"
        place = ", ".join([where, *map(str, first["loc"][:1])])
        raise StudyError(f"{place}: {cause}.") from error


def read_settings(path: Path) -> StudySettings:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is over 1 MB")
        fields = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise StudyError(f"Cannot open {path}: {error.strerror}. Ask for read access.") from error
    except (ValueError, RecursionError) as error:
        raise StudyError(
            f"{path} is not TOML in UTF-8: {error}. Put text in quotes, and Windows paths in "
            "single quotes."
        ) from error
    version = fields.get("format_version")
    if isinstance(version, int) and version > STUDY_FORMAT_VERSION:
        raise StudyError(f"{path} is from a later napari-weakstil. Upgrade to open it.")
    return checked_settings({key.lower(): value for key, value in fields.items()}, str(path))


def write_settings(path: Path, settings: StudySettings, only: set[str] | None = None) -> None:
    """With `only`, the rest of an existing file stays as it is, with its comments."""
    document = tomlkit.document()
    if only and path.exists():
        read_settings(path)
        document = tomlkit.parse(path.read_text("utf-8-sig"))
    for name, value in settings.model_dump(mode="json", include=only, exclude_none=True).items():
        if name not in document and (words := StudySettings.model_fields[name].description):
            document.add(tomlkit.nl()).add(tomlkit.comment(words))
        document[name] = value
    write_text(path, tomlkit.dumps(document))
