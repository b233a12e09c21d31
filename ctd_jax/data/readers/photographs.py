"""Lists COCO's photographs and their categories, from a folder or from tensorflow-datasets, and keeps no pixels."""

import collections
import json
import logging
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from ctd_jax.data.readers.pictures import BYTES, Range, Ranges, choose_ranges, depth_of, open_picture
from ctd_jax.data.readers.tfds import tfds_split
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.settings import Json

MAX_CATEGORIES = 3

CocoId: TypeAlias = int | str  # Some tools write ids as text.


class Photograph(NamedTuple):
    name: str
    checksum: int  # Of the file's bytes.
    categories: tuple[int, ...]


class Album(NamedTuple):
    """The photographs that show one to three distinct categories. `files(start)` yields their files from that index."""

    origin: str
    categories: tuple[str, ...]
    photographs: list[Photograph]
    files: Callable[[int], Iterator[Path | bytes]]
    ranges: Ranges = MappingProxyType({BYTES: (0.0, 255.0)})


class _Entry(NamedTuple):
    """A photograph as one annotation file lists it."""

    path: Path
    categories: frozenset[str]


def read_album(source: str) -> Album:
    """Lists COCO's photographs.

    Args:
        source: `tfds`, or a folder with annotations/instances_*.json and the photographs.

    Returns:
        The photographs that show one to three distinct categories, with the categories' names.
    """
    if source == "tfds":
        return _from_tfds()
    folder = user_path(source)
    listed = sorted((folder / "annotations").iterdir()) if (folder / "annotations").is_dir() else []
    annotations = [path for path in listed if path.match("instances_*.json")]
    if not source or not annotations:
        raise UserError(
            f"data.source is {source!r}; give tfds, or a COCO folder with annotations/instances_train2017.json "
            "and the photographs in train2017/."
        )
    return _from_folder(folder, annotations)


def _from_folder(folder: Path, annotation_files: list[Path]) -> Album:
    """Joins annotation files. Ids hold only within one, so categories match by name and photographs by content."""
    ids: dict[str, CocoId] = {}
    by_id = collections.defaultdict(list)
    for path in annotation_files:
        names, entries = _read_annotations(folder, path)
        ids = {name: number for number, name in names.items()} | ids
        for number, entry in entries.items():
            if 1 <= len(entry.categories) <= MAX_CATEGORIES:
                by_id[number].append(entry)
    concepts = {name: place for place, name in enumerate(sorted(ids, key=lambda name: _in_order(ids[name])))}
    listed = [(number, entry) for number in sorted(by_id, key=_in_order) for entry in by_id[number]]
    present = {(number, entry.categories) for number, entry in listed if entry.path.is_file()}
    gone = [(number, entry) for number, entry in listed if not entry.path.is_file()]
    # The 2014 and 2017 releases share their photographs under different names, and either copy will do.
    renamed = {
        number for number, entry in gone if entry.path.name.startswith("COCO_") and (number, entry[1]) in present
    }
    if missing := [entry.path for number, entry in gone if number not in renamed]:
        raise UserError(f"{len(missing):,} of {len(listed):,} annotated photographs are missing, first {missing[0]}.")

    kept: dict[tuple[CocoId, int], tuple[Path, Photograph]] = {}
    deep: list[tuple[str, Range]] = []
    for number, (path, categories) in listed:
        if number not in renamed or path.is_file():
            checksum = zlib.crc32(path.read_bytes())
            kept[number, checksum] = (
                path,
                Photograph(path.name, checksum, tuple(sorted(map(concepts.__getitem__, categories)))),
            )
            if depth_of(path) != BYTES:
                deep.append(((picture := open_picture(path)).depth, picture.extremes()))
    paths, photographs = [path for path, _ in kept.values()], [photograph for _, photograph in kept.values()]
    album = Album("a COCO folder", tuple(concepts), photographs, lambda start: iter(paths[start:]))
    return album._replace(ranges={**album.ranges, **choose_ranges(deep)})


def _read_annotations(folder: Path, path: Path) -> tuple[dict[CocoId, str], dict[CocoId, _Entry]]:
    """Returns one file's category names and its photographs, by their ids."""
    images = folder / path.stem.removeprefix("instances_")
    images = images if images.is_dir() else folder / "images" / images.name
    text = path.read_bytes()
    try:
        content = json.loads(text, object_hook=_without_outlines)
        names = {category["id"]: str(category["name"]) for category in content["categories"]}
        files = {image["id"]: images / image["file_name"] for image in content["images"]}
        shown = collections.defaultdict(set)
        for annotation in content["annotations"]:
            shown[annotation["image_id"]].add(annotation["category_id"])
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not a COCO instances file ({error!r}); download it again.") from error
    for kind, known in (("images", files), ("categories", names)):
        if len(known) < len(content[kind]):
            twice = collections.Counter(entry["id"] for entry in content[kind]).most_common(1)[0][0]
            raise UserError(f"{path} gives the id {twice!r} to several {kind}; give each its own.")
    if unlisted := set().union(*shown.values()) - names.keys():
        raise UserError(f"{path} uses category ids that it does not list: {sorted(unlisted, key=_in_order)}.")
    if unlisted := shown.keys() - files.keys():
        logging.getLogger(__name__).warning(
            "warning: %s annotates %d images that it does not list, such as id %r. They are left out.",
            *(path, len(unlisted), min(unlisted, key=_in_order)),
        )
    return names, {
        n: _Entry(file, frozenset(names[category_id] for category_id in shown[n])) for n, file in files.items()
    }


def _in_order(number: CocoId) -> tuple[bool, CocoId]:
    """A sort key that puts numbers before texts."""
    return isinstance(number, str), number


def _without_outlines(entry: dict[str, Json]) -> dict[str, Json]:
    """Outlines are most of an instances file, and would take gigabytes to hold."""
    entry.pop("segmentation", None)
    return entry


def _from_tfds() -> Album:
    examples, features = tfds_split("coco/2017", "train+validation", undecoded="image")

    def kept() -> Iterator[tuple[Photograph, bytes]]:
        for example in examples:
            categories = tuple(sorted(set(example["objects"]["label"].tolist())))
            if 1 <= len(categories) <= MAX_CATEGORIES:
                yield (
                    Photograph(example["image/filename"].decode(), zlib.crc32(example["image"]), categories),
                    example["image"],
                )

    def files(start: int) -> Iterator[bytes]:
        return (image for place, (_, image) in enumerate(kept()) if place >= start)

    listed = tuple(features["objects"]["label"].names)
    return Album("tensorflow-datasets", listed, [photograph for photograph, _ in kept()], files)
