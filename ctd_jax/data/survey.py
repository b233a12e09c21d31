"""Turns a user's data into concepts, objects and splits, ready for training. Imports no JAX.

Each value of each attribute is a concept, and so is each tag. Each combination that occurs is a phrase.
"""

import collections
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ctd_jax.data import advice, scarcity
from ctd_jax.data.advice import listing
from ctd_jax.data.concepts import FLAG, NO_CONCEPT, TAGS, VALUE, Attribute
from ctd_jax.data.copies import joined, number_contents, number_vectors
from ctd_jax.data.partition import Labels, Partition, partition
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.dataset import Dataset, read_dataset
from ctd_jax.data.readers.input_columns import Media
from ctd_jax.data.readers.limits import MAX_ATTRIBUTES, MAX_CONCEPTS
from ctd_jax.data.readers.pictures import USUAL_WHITES
from ctd_jax.data.readers.sounds import Sounds
from ctd_jax.data.readers.tags import Tags
from ctd_jax.data.splits import LEAST_PHRASES, LEFT_OUT, SPLITS, SplitIds
from ctd_jax.errors import UserError
from ctd_jax.settings import DataSettings

Counts = dict[str, dict[str, int]]  # For each attribute, its values in order, with how many objects have each.


@dataclass(frozen=True)
class Survey:
    """A user's data as numbers.

    Attributes:
        inputs: the scaled pictures or the features. It is None where the attributes or a backbone give the input.
        source_notes, value_notes, split_notes: how the source was read, each attribute's values, and the splits.
    """

    dataset: Dataset
    labels: Labels
    inputs: np.ndarray | None
    splits: Partition
    source_notes: Sequence[str]
    value_notes: Sequence[str]
    split_notes: Sequence[str]

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.source_notes, *self.value_notes, *self.split_notes)


def take_survey(data: DataSettings) -> Survey:
    """Reads, numbers and splits a user's data, and logs warnings about its labels. It fetches no backbone.

    Args:
        data: the config's `data` section.

    Returns:
        The labels, inputs and splits, with notes for the user.
    """
    dataset = read_dataset(data)
    counts = _counts(dataset) if dataset.attributes or dataset.tags else {}
    attributes, concepts = _numbered(counts, dataset.tags)
    labels = Labels(attributes, concepts, *_encoded(dataset, counts, attributes))
    as_given = {name: values for name, values in counts.items() if name not in dataset.bins}
    _warn(advice.value_warnings(as_given, dataset))
    inputs, contents = _read_inputs(dataset, pretrained=bool(data.backbone))
    splits = partition(labels, contents, dataset.groups, dataset.splits, data.seed)
    if concepts:
        _warn(scarcity.scarcity_warnings(concepts, labels.objects, splits))
    else:
        _check_sizes(np.asarray(splits.homes)[~splits.repeats])
    return Survey(
        dataset,
        labels,
        inputs,
        splits,
        source_notes=[*dataset.notes, *_input_notes(dataset)],
        value_notes=list(_value_notes(dataset, counts, labels.unknown)),
        split_notes=list(_split_notes(dataset, labels, contents, splits)),
    )


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        logging.getLogger(__name__).warning("warning: %s", warning)


def _read_inputs(dataset: Dataset, pretrained: bool) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Returns what the agents see, unless a network is yet to read it, and one number for all copies of an input."""
    if dataset.inputs is None:
        return None, None
    if not isinstance(objects := dataset.inputs, Media):
        rows = objects()
        return rows, number_vectors(rows[:, np.argsort(list(dataset.measured))] if dataset.measured else rows)
    if isinstance(objects, Pictures):
        if not pretrained:
            pixels = objects()
            return pixels, joined(number_contents(objects.contents()), number_vectors(pixels))
        objects.choose_ranges()
    return None, number_contents(objects.contents())


def _input_notes(dataset: Dataset) -> Iterator[str]:
    if dataset.measured:
        yield f"Input, standardised on the training split: {listing(dataset.measured)}"
    if isinstance(dataset.inputs, Pictures):
        for depth, (black, white) in dataset.inputs.ranges.items():
            if black or white not in USUAL_WHITES[depth]:
                yield f"Pictures ({depth}): {black:g} is black and {white:g} is white"
    if isinstance(dataset.inputs, Sounds):
        _, rates, seconds = zip(*dataset.inputs.summaries, strict=True)
        kilohertz = listing(f"{rate / 1000:g}" for rate in sorted(set(rates)))
        yield f"Sounds: {min(seconds):.2f} to {max(seconds):.2f} seconds long, at {kilohertz} kHz"


def _check_sizes(split_ids: SplitIds) -> None:
    sizes = [int((split_ids == split).sum()) for split in range(len(SPLITS))]
    if min(sizes) < LEAST_PHRASES:
        raise UserError(
            f"The {SPLITS[np.argmin(sizes)]} split gets {min(sizes)} of the {len(split_ids):,} objects, and telling "
            f"objects apart needs {LEAST_PHRASES}; add data."
        )


def _counts(dataset: Dataset) -> Counts:
    """Counts each attribute's values. It leaves out those that every object has, or that none has."""
    counts: Counts = {}
    for name, column in dataset.attributes.items():
        occurrences = collections.Counter(column)
        order = dataset.bins[name].names if name in dataset.bins else sorted(occurrences)
        counts[name] = {value: occurrences[value] for value in order if value and value in occurrences}
    constant = [name for name, values in counts.items() if len(values) < 2]
    for name, tags in dataset.tags.items():
        known = [cell for cell in tags.cells if cell is not None]
        occurrences = collections.Counter(itertools.chain.from_iterable(known))
        counts[name] = {tag: count for tag, count in sorted(occurrences.items()) if count < len(known)}
        constant += [f"{name}={tag}" for tag in occurrences.keys() - counts[name].keys()] if counts[name] else [name]
    if not counts.keys() - constant:
        raise UserError(f"Every object has the same {listing(counts)}, so there is nothing to say; add data.")
    if constant:
        logging.getLogger(__name__).warning(
            "warning: left out, since every object has the same value: %s.", listing(sorted(constant))
        )
    return {name: values for name, values in counts.items() if name not in constant}


def _numbered(counts: Counts, tags: Mapping[str, Tags]) -> tuple[tuple[Attribute, ...], tuple[str, ...]]:
    attributes, concepts = [], list[str]()
    for name, values in counts.items():
        kind = VALUE if name not in tags else FLAG if tags[name].is_flag else TAGS
        attributes.append(Attribute(name, kind, list(range(len(concepts), len(concepts) + len(values)))))
        concepts += [name] if kind == FLAG else [f"{name}={value}" for value in values]
    if len(concepts) > MAX_CONCEPTS:
        largest = max(counts, key=lambda name: len(counts[name]))
        raise UserError(
            f"The data make {len(concepts):,} concepts, and the limit is {MAX_CONCEPTS:,}. {largest} alone has "
            f"{len(counts[largest]):,}; leave out its rare values with data.min_count, or pick other attributes."
        )
    return tuple(attributes), tuple(concepts)


def _encoded(dataset: Dataset, counts: Counts, attributes: tuple[Attribute, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `objects` and `unknown` of `Labels`. It empties `dataset.attributes`, to keep memory low."""
    size = dataset.size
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
        for concept, with_tag in enumerate(tagged, attributes[valued].concepts[0]):
            objects[with_tag, places[with_tag]] = concept
            places[with_tag] += 1
    return objects, unknown


def _value_notes(dataset: Dataset, counts: Counts, unknown: np.ndarray) -> Iterator[str]:
    flags = [name for name in counts if name in dataset.tags and dataset.tags[name].is_flag]
    for (name, value_counts), blanks in zip(counts.items(), unknown.sum(axis=0).tolist(), strict=True):
        if name not in flags:
            values = dataset.bins.get(name) or "any of " * (name in dataset.tags) + listing(value_counts)
            yield f"{name}: {values}" + f" (unknown for {blanks:,} objects)" * bool(blanks)
    if flags:
        yield f"Present or absent: {listing(flags)}"


def _split_notes(dataset: Dataset, labels: Labels, contents: np.ndarray | None, splits: Partition) -> Iterator[str]:
    split_ids = splits.homes
    if split_ids is not None:
        yield "Objects: " + ", ".join(f"{(split_ids == n).sum():,} {split}" for n, split in enumerate(SPLITS))
        if dataset.groups is not None:
            sizes = (len(np.unique(dataset.groups[split_ids == n])) for n in range(len(SPLITS)))
            yield "Groups: " + ", ".join(f"{size:,} {split}" for size, split in zip(sizes, SPLITS, strict=True))
        if dataset.splits is not None and (taken := sorted(set(split_ids[split_ids > dataset.splits].tolist()))):
            yield f"No row is marked {' or '.join(SPLITS[split_id] for split_id in taken)}, so some training rows are."
        if len(left_out := np.flatnonzero(split_ids == LEFT_OUT)):
            yield (
                f"{len(left_out):,} objects, such as {dataset.name(int(left_out[0]))}, have a copy in a later split. "
                "They are left out, and the later copies stay."
            )
        elif contents is not None and (copies := len(contents) - len(np.unique(contents))):
            yield f"{copies:,} objects are copies of another's input. Copies share a split."
    withheld = ~splits.shown & (~labels.whole if split_ids is None else split_ids == 0)
    if count := int((withheld & labels.whole).sum()):
        yield f"{count:,} of the training objects have a held-out phrase, and no stage trains on them."
    if count := int((withheld & ~labels.whole).sum()):
        yield f"{count:,} training objects with empty cells might have a held-out phrase, and no stage trains on them."
