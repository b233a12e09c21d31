"""Reads a folder of pictures or sounds as a table: from its metadata files, or else from its paths."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ctd_jax.data.media import (
    MEDIA,
    NONE,
    PICTURES,
    SOUND_SUFFIXES,
    SOUNDS,
    TEXTS,
    UNREADABLE_SOUNDS,
    Medium,
    chosen_medium,
    medium_of_path,
)
from ctd_jax.data.readers import columns
from ctd_jax.data.readers.limits import check_rows
from ctd_jax.data.readers.paths import find_excluded, template_fields, with_paths
from ctd_jax.data.readers.patterns import Pattern, composed
from ctd_jax.data.readers.split_names import (
    SPLIT,
    Folders,
    SplitFolder,
    are_paired,
    find_split_folders,
    shared_depth,
    split_of,
)
from ctd_jax.data.spelling import column_name, folded
from ctd_jax.data.splits import TRAIN
from ctd_jax.data.table import Cell, Selection, Table, read_in_parts
from ctd_jax.errors import UserError
from ctd_jax.settings import DataSettings

METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
FILE_NAME = "file_name"  # As Hugging Face's ImageFolder calls it.
UNREADABLE = {
    PICTURES: {".heic", ".heif", ".dng", ".cr2", ".nef", ".arw", ".svg", ".dcm"},  # Pillow cannot open these.
    SOUNDS: set(UNREADABLE_SOUNDS),
}
CONVERT = {PICTURES: "Convert them to JPEG or PNG.", SOUNDS: "Convert them to WAV, FLAC, MP3 or Ogg."}
_NOT_PICTURES = (".h5", ".hdf", ".mpg", ".mpeg", ".ps", ".eps", ".bufr", ".grib")  # Pillow knows these too.
_NO_CLASS = {"", "images", "imgs", "audio", "wavs", "data", "all", "unknown", "unlabeled", "unlabelled"}


class Listing(NamedTuple):
    """Paths within a folder, sorted and with forward slashes.

    Attributes:
        medium, files: whether the folder is one of pictures or of sounds, and those files.
        unreadable: the files of that medium that cannot be decoded, and that have no readable version.
        notes: what to tell the user of it.
    """

    medium: Medium
    files: list[str]
    metadata: list[str]
    unreadable: list[str]
    notes: list[str]


def list_folder(folder: Path, medium: Medium | None = None) -> Listing:
    """Lists the files in a folder and its subfolders. It follows links, and skips hidden ones.

    Args:
        folder: where to look.
        medium: pictures or sounds; by default whichever the folder has more of.
    """
    opened = {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    readable = {PICTURES: opened - set(_NOT_PICTURES), SOUNDS: set(SOUND_SUFFIXES)}
    media = {
        suffix: kind for kind in ([medium] if medium else readable) for suffix in readable[kind] | UNREADABLE[kind]
    }
    found, metadata = {kind: list[str]() for kind in readable}, []
    for path in _files(folder, "", ()):
        if kind := media.get(_suffix(path)):
            found[kind].append(path)
            check_rows(folder, len(found[kind]), 0)
        elif os.path.basename(path).lower() in METADATA:
            metadata.append(path)
    wanted, medium = medium.plural if medium else "pictures or sounds", max(found, key=lambda kind: len(found[kind]))
    listed = found.pop(medium)
    files = [path for path in listed if _suffix(path) in readable[medium]]
    if not files:
        only = f"{medium.plural} but such as {listed[0]}. {CONVERT[medium]}" if listed else f"{wanted}."
        raise UserError(f"{folder} holds no {only}")
    stems = {os.path.splitext(path)[0] for path in files} if len(files) < len(listed) else None
    unreadable = [path for path in listed if os.path.splitext(path)[0] not in stems] if stems else []
    notes = [
        f"The folder has mostly {medium.plural}, so its {len(paths):,} {other.plural} are left out, first {paths[0]}."
        for other, paths in found.items()
        if paths
    ]
    return Listing(medium, files, metadata, unreadable, notes)


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _files(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as entries:
        shown = sorted(
            (entry.name, entry.is_dir()) for entry in entries if not entry.name.startswith((".", "__MACOSX"))
        )
    for name, is_folder in shown:
        yield from _files(folder / name, f"{prefix}{name}/", (*above, real)) if is_folder else [prefix + name]


def folders_of(path: str) -> Folders:
    return tuple(path.split("/")[:-1])


def read_folder(folder: Path, data: DataSettings, selection: Selection) -> Table:
    """Reads a folder of pictures or sounds as a table.

    Args:
        folder: the data set's folder.
        data: the config's `data` section.
        selection: the columns to read from metadata files.

    Returns:
        A table whose column `image` or `audio`, or the one that the config names, holds paths within `folder`.
    """
    if (chosen := chosen_medium(data)) == TEXTS:
        raise UserError(f"data.text_column names a table's column, but {folder} is a folder; give the table itself.")
    listing = list_folder(folder, chosen or medium_of_path(data.pattern))
    medium = listing.medium
    if listing.metadata and not data.pattern:
        return _from_metadata(folder, listing, getattr(data, medium.key), selection)
    if keys := [other.key for other in MEDIA if getattr(data, other.key)]:
        raise UserError(f"data.{keys[0]} names a table's column, but {folder} is read by its paths; leave it out.")
    listed = [*listing.files, *listing.unreadable]
    excluded, notes = find_excluded(data.exclude, [f"{folder}/{path}" for path in listed] if data.exclude else [])
    left_out = {listed[place] for place in excluded}
    files = [path for path in listing.files if path not in left_out]
    tops = {folders_of(path)[:1] for path in files}
    if lost := [path for path in listing.unreadable if path not in left_out and ("/" in path or () in tops)]:
        raise UserError(
            f"{len(lost):,} {medium.plural} of {folder} are in a format that cannot be read, first {lost[0]}. "
            f"{CONVERT[medium]} If they are no part of the data, move them or name them in data.exclude."
        )
    return _from_paths(folder, listing._replace(files=files, notes=listing.notes + notes), data)


def _from_metadata(folder: Path, listing: Listing, file_column: str, selection: Selection) -> Table:
    medium = listing.medium
    by_folder: dict[str, str] = {}
    for path in listing.metadata:
        if (first := by_folder.setdefault(os.path.dirname(path), path)) != path:
            raise UserError(f"{folder} holds both {first} and {path}; keep one.")
    tables = [_read_metadata(folder, path, medium, file_column, selection) for path in listing.metadata]
    fullest = max(tables, key=lambda table: len(table.columns))
    joined: dict[str, list[Cell]] = {name: [] for name in fullest.columns}
    for table in tables:
        is_labelled = len(table.columns) > 1
        if is_labelled and (odd := table.columns.keys() ^ joined.keys()):
            raise UserError(
                f"Only one of {fullest.path} and {table.path} has the column {min(odd)}; give both the same."
            )
        for name, cells in joined.items():
            if fullest.columns[name]:
                cells += table.columns.get(name) or [None] * len(table.lines)
    notes = list(listing.notes)
    listed = set(map(composed, joined[column_name(file_column) or medium.column]))
    if absent := sorted(set(map(composed, listing.files)) - listed):
        notes.append(
            f"{len(absent):,} {medium.plural} are in no metadata file, so they are left out, first {absent[0]}."
        )
    lines = [line for table in tables for line in table.lines]
    files = [table.path for table in tables for _ in table.lines]
    return Table(tables[0].path, joined, lines, files, fullest.classes, notes)


def _read_metadata(folder: Path, path: str, medium: Medium, file_column: str, selection: Selection) -> Table:
    """Makes the files' paths relative to `folder`."""
    if selection.only:
        selection = selection._replace(only=[*selection.only, FILE_NAME])
    chosen = column_name(file_column)
    if path.lower().endswith(".parquet"):
        parts = columns.from_parquet(folder / path, chosen, selection.only)
    else:
        parts = read_in_parts(folder / path, selection)
    *_, table = with_paths(parts, file_column, medium.key) if template_fields(file_column) else parts
    names = [chosen] if chosen else _file_columns(list(table.columns), medium)
    if len(names) > 1:
        raise UserError(f"{table.path} has files in {' and '.join(names)}; name one in data.{medium.key}.")
    if not names or names[0] not in table.columns:
        raise UserError(
            f"{table.path} has no column {chosen or FILE_NAME}; name that of its {medium.plural} in data.{medium.key}."
        )
    files = (str(cell or "").strip().replace("\\", "/") for cell in table.columns.pop(names[0]))
    place = os.path.dirname(path)
    table.columns[chosen or medium.column] = [file and Path(place, file).as_posix() for file in files]
    return table


def _file_columns(names: list[str], medium: Medium) -> list[str]:
    if FILE_NAME in names:
        return [FILE_NAME]
    suffixed = [name for name in names if name.endswith(f"_{FILE_NAME}")]
    return suffixed or [name for name in names if name == medium.column]


def _from_paths(folder: Path, listing: Listing, data: DataSettings) -> Table:
    medium, paths, notes = listing.medium, listing.files, list(listing.notes)
    pattern = Pattern(data.pattern, medium.column) if data.pattern else None
    folders = set(map(folders_of, paths))
    places = _places(folder, folders, pattern, data.split)
    if places and (outside := [path for path in paths if folders_of(path) not in places]):
        notes.append(
            f"{len(outside):,} {medium.plural} are in no split or class, so they are left out, first {outside[0]}."
        )
        paths = [path for path in paths if folders_of(path) in places]
    labels: dict[str, list[Cell]]
    if pattern:
        labels = _read_by_pattern(folder, paths, pattern, places)
    else:
        classes = _classes_in_splits(folder, places) if places else _classes(folders)
        labels = {"label": [classes[folders_of(path)] for path in paths]}
        if data.labels_optional and len(set(labels["label"])) == 1:
            labels = {}
        elif not any(labels["label"]):
            raise UserError(
                f"{folder} has {medium.plural} but no labels. Put each class in a folder, add a metadata.csv, give a "
                "table as the source, or name the parts of the paths with data.pattern, as in "
                f"{{first}}_{{second}}_*{_suffix(paths[0])}."
            )
    if data.split != NONE and len({place.split for place in places.values()}) > 1:
        labels.setdefault(SPLIT, [places[folders_of(path)].name for path in paths])
    files = [folder / path for path in paths]
    return Table(folder, labels | {medium.column: paths}, [0] * len(paths), files, notes=notes)


def _places(folder: Path, folders: set[Folders], pattern: Pattern | None, split_key: str) -> dict[Folders, SplitFolder]:
    """Finds the split folders. If they are ambiguous, `data.split` or a pattern makes them ordinary folders."""
    by_pattern = pattern if not are_paired({name for path in folders for name in path}) else None
    try:
        places = find_split_folders(folder, folders, are_labels=True)
    except UserError:
        if split_key or by_pattern:
            return {}
        raise
    if by_pattern and all(by_pattern.names_folder(len(place.below)) for place in places.values()):
        return {}
    return places


def _classes(folders: set[Folders]) -> dict[Folders, str]:
    """Names each class by its path, without the outer folders that all files share."""
    start = shared_depth(folders)
    return {path: "/".join(path[start:]) for path in folders}


def _classes_in_splits(folder: Path, places: Mapping[Folders, SplitFolder]) -> dict[Folders, str]:
    """Names the class of each folder. Training shows whether classes lie above or below the splits, and how deep."""
    first = min(place.split for place in places.values())
    training = [place for place in places.values() if place.split == first]
    above, below = {place.above for place in training}, {place.below for place in training}
    if len(above) > 1 and len(below) > 1:
        example = "/".join(max(places))
        raise UserError(
            f"{folder} has several folders both above and below its splits, as in {example}. Name those that are "
            "labels with data.pattern, as in {label} or {kind}/*/{label}."
        )
    paths = {path: place.above if len(above) > 1 else place.below for path, place in places.items()}
    known = above if len(above) > 1 else below
    if len(known) > 1 and (inner := shared_depth([path[::-1] for path in known])):  # As in train/cat/images.
        ending = min(known)[-inner:]
        known = {path[:-inner] for path in known}
        paths = {path: parts[:-inner] if parts[-inner:] == ending else parts for path, parts in paths.items()}
    start = shared_depth(known) if len(known) > 1 else max(0, shared_depth(known) - 1)
    depths = {len(path) - start for path in known}
    if len(depths) == 1 and (depth := depths.pop()):
        classes = {path: "/".join(parts[-depth:]) for path, parts in paths.items()}
    else:
        classes = {path: "/".join(parts[start:]) for path, parts in paths.items()}
    unlabelled = _unlabelled_splits(places, classes)
    return {path: "" if places[path].split in unlabelled else name for path, name in classes.items()}


def _unlabelled_splits(places: Mapping[Folders, SplitFolder], classes: Mapping[Folders, str]) -> set[int]:
    """Returns the splits whose files lie in no class folder, but at most in one such as test/images."""
    names: dict[int, set[str]] = {}
    for path, place in places.items():
        names.setdefault(place.split, set()).add(folded(classes[path]))
    trained = names.pop(TRAIN, set()) - {""}
    return {
        split
        for split, found in names.items()
        if trained and not found & trained and all(name in _NO_CLASS or split_of(name) == split for name in found)
    }


def _read_by_pattern(
    folder: Path, paths: Sequence[str], pattern: Pattern, places: Mapping[Folders, SplitFolder]
) -> dict[str, list[str]]:
    """A split has no labels if it lacks training's class folders, or if the pattern fits none of its files' names."""
    splits = {path: places[folders_of(path)].split if places else TRAIN for path in paths}
    rows, errors = {}, {}
    for path in paths:
        try:
            rows[path] = pattern.read(folder, path)
        except UserError as error:
            if splits[path] == TRAIN:
                raise
            errors[path] = error
    if pattern.has_file:
        unlabelled = set(splits.values()) - {splits[path] for path in rows}
    else:
        below = {path: path[-1] if len(path) > len(place.above) + 1 else "" for path, place in places.items()}
        unlabelled = _unlabelled_splits(places, below)
    for path, refusal in errors.items():
        if splits[path] not in unlabelled:
            raise refusal
    return {
        name: ["" if splits[path] in unlabelled else rows[path][place] for path in paths]
        for place, name in enumerate(pattern.names)
    }
