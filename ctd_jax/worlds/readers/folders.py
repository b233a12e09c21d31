"""Reads a folder of pictures as a table: from its metadata files if it has any, and otherwise from its paths."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ctd_jax.errors import UserError
from ctd_jax.table import Table, column_name, read_in_parts
from ctd_jax.worlds.readers.limits import MAX_ROWS, check_rows
from ctd_jax.worlds.splits import SPLIT_NAMES

METADATA = ("metadata.csv", "metadata.jsonl")
FILE_NAME, SPLIT = "file_name", "split"  # As Hugging Face's ImageFolder calls them.
UNREADABLE = (".heic", ".heif", ".dng", ".cr2", ".nef", ".arw", ".svg", ".dcm")  # Pictures that Pillow cannot open.
_NOT_PICTURES = (".h5", ".hdf", ".mpg", ".mpeg", ".ps", ".eps", ".bufr", ".grib")  # Pillow knows these too.
log = logging.getLogger(__name__)


class Listing(NamedTuple):
    """Paths within a folder, with forward slashes, in order."""

    pictures: list[str]
    metadata: list[str]


def list_folder(folder: Path) -> Listing:
    """Looks in all subfolders, linked ones too, but not in hidden ones."""
    readable = {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    found, unreadable, readable = Listing([], []), [], readable - set(_NOT_PICTURES)
    for path in _files(folder, "", ()):
        suffix = os.path.splitext(path)[1].lower()
        if suffix in readable:
            found.pictures.append(path)
        elif suffix in UNREADABLE:
            unreadable.append(path)
        elif os.path.basename(path).lower() in METADATA:
            found.metadata.append(path)
        check_rows(folder, len(found.pictures), 0)
    cure = "Convert them to JPEG or PNG."
    if not found.pictures:
        raise UserError(
            f"{folder} holds no pictures" + (f" but such as {unreadable[0]}. {cure}" if unreadable else ".")
        )
    if unreadable:
        log.warning("warning: %s pictures such as %s are left out. %s", f"{len(unreadable):,}", unreadable[0], cure)
    return found


def _files(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as entries:
        shown = sorted((one.name, one.is_dir()) for one in entries if not one.name.startswith((".", "__MACOSX")))
    for name, is_folder in shown:
        yield from _files(folder / name, f"{prefix}{name}/", (*above, real)) if is_folder else [prefix + name]


def read_folder(
    folder: Path, pattern: str, picture_column: str, only: Sequence[str], needs_labels: bool = True
) -> tuple[Table, bool]:
    """Returns a table whose `image` column, or `picture_column`, holds paths within `folder`.

    It also tells whether the top folders are splits, which the column `split` then holds.
    """
    listing = list_folder(folder)
    if listing.metadata and not pattern:
        table = _from_metadata(folder, listing, picture_column, only)
    elif picture_column:
        raise UserError(f"data.image_column names a table's column, but {folder} is read by its paths; leave it out.")
    else:
        table = _from_paths(folder, listing.pictures, pattern, needs_labels)
    tops = [str(path).partition("/")[0] for path in table.columns[picture_column or "image"]]
    is_split = SPLIT not in table.columns and _are_splits(set(tops))
    table.columns.update({SPLIT: tops} if is_split else {})
    return table, is_split


def _are_splits(names: set[str]) -> bool:
    return all(name.lower() in SPLIT_NAMES and not name.isdigit() for name in names) and (
        len({SPLIT_NAMES[name.lower()] for name in names}) > 1
    )


def _from_metadata(folder: Path, listing: Listing, picture_column: str, only: Sequence[str]) -> Table:
    places = [os.path.dirname(path) for path in listing.metadata]
    if len(set(places)) < len(places):
        raise UserError(f"{folder} holds both {' and '.join(METADATA)} in one place; keep one.")
    joined, listed = Table(folder / listing.metadata[0], {}, []), picture_column or "image"
    files: list[Path] = []
    for path, place in zip(listing.metadata, places, strict=True):
        *_, table = read_in_parts(folder / path, only=[*only, FILE_NAME] if only else (), max_rows=MAX_ROWS)
        name = picture_column or (FILE_NAME if FILE_NAME in table.columns else "image")
        if name not in table.columns:
            raise UserError(
                f"{table.path} has no column {picture_column or FILE_NAME}; name its own with data.image_column."
            )
        paths = (str(cell or "").strip().replace("\\", "/") for cell in table.columns.pop(name))
        table.columns[listed] = [own and Path(place, own).as_posix() for own in paths]
        if files and (odd := table.columns.keys() ^ joined.columns.keys()):
            raise UserError(
                f"Only one of {joined.path} and {table.path} has the column {min(odd)}; give both the same."
            )
        for name, cells in table.columns.items():
            joined.columns.setdefault(name, []).extend(cells)
        joined.lines.extend(table.lines)
        files += [table.path] * len(table.lines)
    if absent := sorted(set(map(_composed, listing.pictures)) - set(map(_composed, joined.columns[listed]))):
        log.warning(
            "warning: %s pictures are in no metadata file, and are left out, first %s.", f"{len(absent):,}", absent[0]
        )
    return joined._replace(files=files)


def _from_paths(folder: Path, pictures: list[str], pattern: str, needs_labels: bool) -> Table:
    skipped = int(_are_splits({path.partition("/")[0] for path in pictures}))
    if pattern:
        parts = Pattern(pattern)
        rows = [parts.read(folder, path) for path in pictures]
        columns = {name: [row[place] for row in rows] for place, name in enumerate(parts.names)}
    else:
        columns = {"label": ["/".join(path.split("/")[skipped:-1]) for path in pictures]}
        if not needs_labels and len(set(columns["label"])) == 1:
            columns = {}
        elif not any(columns["label"]):
            raise UserError(
                f"{folder} has pictures but no labels. Put each class in a folder of its own, add a metadata.csv, or "
                "name the parts of the files' names with data.pattern, as in {colour}_{shape}_*.jpg."
            )
    return Table(folder, columns | {"image": pictures}, [0] * len(pictures), [folder / path for path in pictures])


class Pattern:
    """Names the parts of a picture's last folders and, if it ends in a suffix, of its file's name too.

    >>> Pattern("{number}-{shape}[s]/{camera}_*.jpg").read(Path(), "cards/2-ovals/old_nikon_17.JPG")
    ('2', 'oval', 'old_nikon')
    """

    def __init__(self, text: str) -> None:
        self._text, text = text, _composed(text).replace("\\", "/").strip("/")
        pieces = re.split(r"(\{[^{}]*\}(?:\[[^][]+\])?|\*)", text)
        literals, fields = pieces[::2], [piece.lstrip("{").partition("}") for piece in pieces[1::2]]
        named = [(column_name(name), ending.strip("[]")) for name, _, ending in fields]
        self.names = [name for name, _ in named if name not in ("", "*")]
        self._endings = [ending for name, ending in named if name not in ("", "*")]
        if not self.names or len({*self.names, "image"}) <= len(self.names) or {"{", "}"} & set("".join(literals)):
            raise UserError(
                f"data.pattern is {self._text!r}; give each part a name of its own, as in {{colour}}-{{shape}}."
            )
        self._depth, self._has_file = text.count("/") + 1, bool(re.search(r"\.(\w+|\*)$", text))
        marks = re.escape("".join({own for own in "".join(literals) if not own.isalnum()} | {"/"}))

        def compiled(field: str, skipped: str) -> re.Pattern[str]:
            parts = [skipped if name in ("", "*") else field for name, _ in named]
            return re.compile(
                "".join(re.escape(own) + part for own, part in zip(literals, [*parts, ""], strict=True)), re.I
            )

        # A * first stands for text without the pattern's separators. Each reading is tried from both ends.
        self._readings = [
            [compiled(own, star) for own in ("([^/]*?)", "([^/]*)")] for star in (f"[^{marks}]*", "[^/]*")
        ]
        self._known: dict[str, tuple[str, ...]] = {}

    def read(self, folder: Path, path: str) -> tuple[str, ...]:
        text = "/".join(_composed(path).split("/")[: None if self._has_file else -1][-self._depth :])
        if text not in self._known:
            self._known[text] = self._parts(text, folder / path)
        return self._known[text]

    def _parts(self, text: str, path: Path) -> tuple[str, ...]:
        for reading in self._readings:
            if found := list(dict.fromkeys(match.groups() for own in reading if (match := own.fullmatch(text)))):
                if len(found) > 1:
                    raise UserError(
                        f"data.pattern {self._text} reads {text!r} of {path} both as {' + '.join(found[0])} and "
                        f"as {' + '.join(found[1])}; rename it, or list the labels in a metadata.csv."
                    )
                return tuple(part.removesuffix(ending) for part, ending in zip(found[0], self._endings, strict=True))
        advice = "" if self._has_file else " To read the files' names, end the pattern with their suffix, or with .*"
        raise UserError(
            f"data.pattern {self._text} does not fit {text!r} of {path}; change it, or move that picture.{advice}"
        )


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
