"""The kinds of file or text that agents may be given: pictures, sounds and texts."""

from typing import NamedTuple

from ctd_jax.errors import UserError
from ctd_jax.settings import DataSettings

NONE = "none"  # In a key that names a column, it says that no column has that role.
LOG_MEL = "log-mel"


class Medium(NamedTuple):
    """A kind of input.

    Attributes:
        noun: what one object is called.
        column: the usual name of its column in a table.
        suffixes: those by which a column of paths is recognised.
        backbone: what computes its features unless `data.backbone` is set. Without one, agents learn from scratch.
        input_kind: what a run calls those features.
    """

    noun: str
    column: str
    suffixes: tuple[str, ...]
    backbone: str
    input_kind: str

    @property
    def plural(self) -> str:
        return f"{self.noun}s"

    @property
    def key(self) -> str:
        """The key of `data` that names its column."""
        return f"{self.column}_column"

    def is_path(self, text: str) -> bool:
        return text.strip().lower().endswith(self.suffixes)


PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".ppm", ".pgm", ".avif")
SOUND_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf")
UNREADABLE_SOUNDS = (".m4a", ".aac", ".wma", ".amr")  # soundfile cannot decode these.

PICTURES = Medium("picture", "image", PICTURE_SUFFIXES, "", "photographs")
SOUNDS = Medium("sound", "audio", SOUND_SUFFIXES + UNREADABLE_SOUNDS, LOG_MEL, "sounds")
TEXTS = Medium("text", "text", (), "sentence-transformers/all-MiniLM-L6-v2", "texts")
MEDIA = (PICTURES, SOUNDS, TEXTS)  # Of several in one table, the first is the input.
BY_INPUT_KIND = {"pictures": PICTURES} | {medium.input_kind: medium for medium in MEDIA}


def medium_of_path(text: str) -> Medium | None:
    return next((medium for medium in MEDIA if medium.is_path(text)), None)


def chosen_medium(data: DataSettings) -> Medium | None:
    """Returns the medium whose column the config names, if it names one."""
    chosen = [medium for medium in MEDIA if getattr(data, medium.key).strip().lower() not in ("", NONE)]
    if len(chosen) > 1:
        raise UserError(f"data.{chosen[0].key} and data.{chosen[1].key} are both set; agents take only one input.")
    return chosen[0] if chosen else None
