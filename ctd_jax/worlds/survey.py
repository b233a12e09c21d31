"""What a user's data come to before any training: concepts, objects and splits. Imports no JAX.

Each value of each attribute is a concept, and so is each tag. Each combination that occurs is a phrase.
"""

import collections
import hashlib
import itertools
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ctd_jax.concepts import FLAG, NO_CONCEPT, TAGS, VALUE, Attribute
from ctd_jax.errors import UserError
from ctd_jax.settings import DataSettings
from ctd_jax.worlds import advice, scarcity
from ctd_jax.worlds.advice import listing
from ctd_jax.worlds.readers.collection import Pictures
from ctd_jax.worlds.readers.dataset import Dataset, read_dataset
from ctd_jax.worlds.readers.limits import MAX_ATTRIBUTES, MAX_CONCEPTS
from ctd_jax.worlds.readers.pictures import USUAL_WHITES
from ctd_jax.worlds.readers.tags import Tags
from ctd_jax.worlds.splits import SPLITS, Dealt, deal_by_object, deal_by_phrase, deal_without_labels

Counts = dict[str, dict[str, int]]  # For each attribute, its values in order, with how many objects have each.


@dataclass(frozen=True)
class Survey:
    """A user's data as numbers.

    Attributes:
        objects: `[objects, width]` concept ids: a column for each attribute with one value, and then the tags.
        unknown: `[objects, attributes]`, true for an empty cell.
        whole: marks the objects that are phrases: nothing of them is unknown, and they have some concept.
        notes: what to print of it.
    """

    dataset: Dataset
    attributes: tuple[Attribute, ...]
    concepts: tuple[str, ...]
    objects: np.ndarray
    unknown: np.ndarray
    whole: np.ndarray
    dealt: Dealt
    notes: tuple[str, ...]


def take_survey(data: DataSettings) -> Survey:
    """Logs the warnings that the labels call for."""
    dataset = read_dataset(data)
    if not (dataset.attributes or dataset.tags):
        return _without_labels(dataset, data.seed)
    counts = _counts(dataset)
    attributes, concepts = _numbered(counts, dataset.tags)
    objects, unknown = _encoded(dataset, counts, attributes)
    whole = ~unknown.any(axis=1) & (objects != NO_CONCEPT).any(axis=1)
    if dataset.groups is None and dataset.splits is None:
        # Measurements and tags are skewed. Other tables keep the splits that their stored runs have.
        skewed = bool(dataset.bins or dataset.measured or dataset.tags)
        dealt = deal_by_phrase(objects, whole, bool(dataset.inputs), data.seed, skewed)
    else:
        dealt = deal_by_object(objects, whole, dataset.groups, dataset.splits, data.seed)
    for warning in (
        *advice.odd_values(
            {name: own for name, own in counts.items() if name not in dataset.bins}, dataset, len(objects)
        ),
        *scarcity.scarcities(concepts, objects, unknown, dealt),
    ):
        logging.getLogger(__name__).warning("warning: %s", warning)
    notes = (*_attribute_notes(dataset, counts, unknown), *_split_notes(dataset, dealt))
    return Survey(dataset, attributes, concepts, objects, unknown, whole, dealt, notes)


def read_pictures(survey: Survey, pictures: Pictures, pretrained: bool) -> np.ndarray:
    """Chooses the pictures' ranges and warns of duplicates. Unless a network is to read them, returns them scaled."""
    if pretrained:
        pictures.choose_ranges()
    pixels = np.zeros(0) if pretrained else pictures()
    if survey.dealt.homes is not None:
        contents = pictures.digests if pretrained else (hashlib.sha256(own.tobytes()).digest() for own in pixels)
        scarcity.warn_of_duplicates(contents, survey.dealt.homes, pictures.names)
    return pixels


def range_notes(pictures: Pictures) -> Iterator[str]:
    for depth, (black, white) in pictures.ranges.items():
        if black or white not in USUAL_WHITES[depth]:
            yield f"Pictures ({depth}): {black:g} is black and {white:g} is white"


def _without_labels(dataset: Dataset, seed: int) -> Survey:
    dealt = deal_without_labels(dataset.size, dataset.groups, dataset.splits, seed)
    nothing = np.zeros((dataset.size, 0), np.int32)
    notes = (*_attribute_notes(dataset, {}, nothing), *_split_notes(dataset, dealt))
    return Survey(dataset, (), (), nothing, nothing.astype(bool), np.full(dataset.size, True), dealt, notes)


def _counts(dataset: Dataset) -> Counts:
    """Leaves out what every object has, and what none has."""
    counts: Counts = {}
    for name, column in dataset.attributes.items():
        seen = collections.Counter(column)
        order = dataset.bins[name].names if name in dataset.bins else sorted(seen)
        counts[name] = {value: seen[value] for value in order if value and value in seen}
    constant = [name for name, own in counts.items() if len(own) < 2]
    for name, tags in dataset.tags.items():
        known = [cell for cell in tags.cells if cell is not None]
        seen = collections.Counter(itertools.chain.from_iterable(known))
        counts[name] = {tag: count for tag, count in sorted(seen.items()) if count < len(known)}
        constant += [f"{name}={tag}" for tag in seen.keys() - counts[name].keys()] if counts[name] else [name]
    if not counts.keys() - constant:
        raise UserError(f"Every object has the same {listing(counts)}, so there is nothing to say; add data.")
    if constant:
        logging.getLogger(__name__).warning(
            "warning: left out, since every object has the same value: %s.", listing(sorted(constant))
        )
    return {name: own for name, own in counts.items() if name not in constant}


def _numbered(counts: Counts, tags: Mapping[str, Tags]) -> tuple[tuple[Attribute, ...], tuple[str, ...]]:
    attributes, concepts = [], list[str]()
    for name, own in counts.items():
        kind = VALUE if name not in tags else FLAG if tags[name].is_flag else TAGS
        attributes.append(Attribute(name, kind, list(range(len(concepts), len(concepts) + len(own)))))
        concepts += [name] if kind == FLAG else [f"{name}={value}" for value in own]
    if len(concepts) > MAX_CONCEPTS:
        largest = max(counts, key=lambda name: len(counts[name]))
        raise UserError(
            f"The data make {len(concepts):,} concepts, and the limit is {MAX_CONCEPTS:,}. {largest} alone has "
            f"{len(counts[largest]):,}; remove the rare ones, or leave it out of data.tags and data.attributes."
        )
    return tuple(attributes), tuple(concepts)


def _encoded(dataset: Dataset, counts: Counts, attributes: tuple[Attribute, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Empties the data set's attributes as it goes, to keep memory low."""
    size = len(next(iter(dataset.attributes.values()), None) or next(iter(dataset.tags.values())).cells)
    valued = sum(attribute.kind == VALUE for attribute in attributes)
    objects, unknown = np.empty((size, valued), np.int32), np.empty((size, len(attributes)), bool)
    tagged: list[np.ndarray] = []  # The rows that have each tag, whose concepts follow those of the values.
    for place, (name, kind, concepts) in enumerate(attributes):
        numbers = dict(zip(counts[name], concepts, strict=True))
        if kind == VALUE:
            objects[:, place] = np.fromiter(
                map((numbers | {"": NO_CONCEPT}).__getitem__, dataset.attributes.pop(name)), np.int32
            )
            unknown[:, place] = objects[:, place] == NO_CONCEPT
        else:
            cells, rows = dataset.tags[name].cells, collections.defaultdict(list)
            unknown[:, place] = [cell is None for cell in cells]
            for row, cell in enumerate(cells):
                for tag in cell or ():
                    rows[tag].append(row)
            tagged += [np.array(rows[tag]) for tag in numbers]
    lengths = valued + np.bincount(np.concatenate(tagged or [np.zeros(0, int)]), minlength=size)
    if lengths.max() > MAX_ATTRIBUTES:
        raise UserError(
            f"{dataset.name(int(lengths.argmax()))} has {lengths.max()} concepts, and the limit is {MAX_ATTRIBUTES}; "
            "name fewer columns in data.tags, data.bins or data.attributes."
        )
    if tagged:
        objects = np.pad(objects, ((0, 0), (0, lengths.max() - valued)), constant_values=NO_CONCEPT)
        places = np.full(size, valued)
        for concept, holders in enumerate(tagged, attributes[valued].concepts[0]):
            objects[holders, places[holders]] = concept
            places[holders] += 1
    return objects, unknown


def _attribute_notes(dataset: Dataset, counts: Counts, unknown: np.ndarray) -> Iterator[str]:
    yield from dataset.notes
    flags = [name for name in counts if name in dataset.tags and dataset.tags[name].is_flag]
    for (name, own), blanks in zip(counts.items(), unknown.sum(axis=0).tolist(), strict=True):
        if name not in flags:
            values = dataset.bins.get(name) or "any of " * (name in dataset.tags) + listing(own)
            yield f"{name}: {values}" + f" (unknown for {blanks:,} objects)" * bool(blanks)
    if flags:
        yield f"Present or absent: {listing(flags)}"
    if dataset.measured:
        yield f"Input, standardised on the training split: {listing(dataset.measured)}"


def _split_notes(dataset: Dataset, dealt: Dealt) -> Iterator[str]:
    if (homes := dealt.homes) is None:
        return
    yield "Objects: " + ", ".join(f"{(homes == n).sum():,} {split}" for n, split in enumerate(SPLITS))
    if dataset.groups is not None:
        sizes = (len(np.unique(dataset.groups[homes == n])) for n in range(len(SPLITS)))
        yield "Groups: " + ", ".join(f"{size:,} {split}" for size, split in zip(sizes, SPLITS, strict=True))
    if dataset.splits is not None and (moved := sorted(set(homes[homes != dataset.splits].tolist()))):
        yield f"No row is marked {' or '.join(SPLITS[home] for home in moved)}, so some training rows are."
    if withheld := int((~dealt.shown & (homes == 0)).sum()):
        yield f"{withheld:,} of the training objects have a held-out phrase, and no stage trains on them."
