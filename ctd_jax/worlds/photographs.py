"""Lists COCO's photographs and their categories, from a folder or from tensorflow-datasets, without their pixels."""

import collections
import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from ctd_jax.errors import UserError
from ctd_jax.worlds.tfds import tfds_split

MAX_CATEGORIES = 3


class Photograph(NamedTuple):
    name: str
    size: int  # In bytes. With the name, it tells the feature cache whether a file has changed.
    categories: tuple[int, ...]


class Album(NamedTuple):
    """The photographs that show one to three distinct categories. `files(start)` yields theirs, from that index on."""

    origin: str
    categories: tuple[str, ...]
    photographs: list[Photograph]
    files: Callable[[int], Iterator[Path | IO[bytes]]]


def read_album(source: str) -> Album:
    if source == "tfds":
        return _from_tfds()
    folder = Path(source).expanduser()
    annotations = sorted((folder / "annotations").glob("instances_*.json"))
    if not source or not annotations:
        raise UserError(
            f"data.source is {source!r}; give tfds, or a COCO folder with annotations/instances_train2017.json "
            "and the photographs in train2017/."
        )
    return _from_folder(folder, annotations)


def _from_folder(folder: Path, annotation_files: list[Path]) -> Album:
    names: dict[int, str] = {}
    found: dict[str, tuple[Path, set[int]]] = {}  # By image id: the 2014 and 2017 releases share their photographs.
    for path in annotation_files:
        try:
            content = json.loads(path.read_bytes(), object_hook=_without_outlines)
            names |= {category["id"]: category["name"] for category in content["categories"]}
            shown = collections.defaultdict(set)
            for annotation in content["annotations"]:
                shown[annotation["image_id"]].add(annotation["category_id"])
            images = folder / path.stem.removeprefix("instances_")
            images = images if images.is_dir() else folder / "images" / images.name
            found |= {image["id"]: (images / image["file_name"], shown[image["id"]]) for image in content["images"]}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is not a COCO instances file ({error!r}); download it again.") from error
    concepts = {category: place for place, category in enumerate(sorted(names))}
    kept = [found[image] for image in sorted(found) if 1 <= len(found[image][1]) <= MAX_CATEGORIES]
    if missing := [path for path, _ in kept if not path.is_file()]:
        raise UserError(f"{len(missing):,} of {len(kept):,} annotated photographs are missing, first {missing[0]}.")
    if unlisted := {category for _, categories in kept for category in categories} - concepts.keys():
        raise UserError(f"The annotations in {folder} use category ids that they do not list: {sorted(unlisted)}.")
    photographs = [
        Photograph(path.name, path.stat().st_size, tuple(sorted(concepts[category] for category in categories)))
        for path, categories in kept
    ]
    listed = tuple(names[category] for category in concepts)
    return Album("a COCO folder", listed, photographs, lambda start: (path for path, _ in kept[start:]))


def _without_outlines(entry: dict[str, Any]) -> dict[str, Any]:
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
                    Photograph(example["image/filename"].decode(), len(example["image"]), categories),
                    example["image"],
                )

    def files(start: int) -> Iterator[IO[bytes]]:
        return (io.BytesIO(image) for place, (_, image) in enumerate(kept()) if place >= start)

    listed = tuple(features["objects"]["label"].names)
    return Album("tensorflow-datasets", listed, [photograph for photograph, _ in kept()], files)
