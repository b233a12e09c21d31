"""The world that a run without an oracle trains on: the training objects, with the concepts that were found in them."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np
from flax import struct
from jax import Array

from ctd_jax.agents.blocks import strided_blocks, strided_features
from ctd_jax.concepts import NO_CONCEPT, TAGS, VALUE, Attribute
from ctd_jax.discovery import Finder, discover, discover_with
from ctd_jax.discovery.labels import reveal_cells, reveal_objects
from ctd_jax.engine.state import take
from ctd_jax.errors import UserError
from ctd_jax.games.deck import withheld_from
from ctd_jax.settings import AgentSettings, Settings
from ctd_jax.systems.ctd.gallery import inputs_of
from ctd_jax.worlds.base import SPLITS, Sightings, Stimuli, World, attributes_in_turn
from ctd_jax.worlds.kinds import first_of_each

PART = 256
LEAST_OBJECTS = 10


@struct.dataclass
class Chosen:
    """Object `i` is always `sightings[i]` of other stimuli. Only a look that serves to augment it is drawn afresh."""

    stimuli: Stimuli
    sightings: Sightings

    @property
    def styled_in_training_only(self) -> bool:
        return getattr(self.stimuli, "styled_in_training_only", False)

    @property
    def style_size(self) -> int:
        return self.stimuli.style_size * self.styled_in_training_only

    def observe(self, sightings: Sightings, training: bool) -> Array:
        own = Sightings(*(part[sightings.objects] for part in self.sightings))
        return self.stimuli.observe(own._replace(styles=sightings.styles) if self.style_size else own, training)


class Found(NamedTuple):
    """`concepts_of` gives any sightings of the given world their found concepts, unless nothing was spread."""

    world: World
    concepts_of: Callable[[Sightings], np.ndarray] | None
    note: str


class Untrained(nn.Module):
    """What the strided encoder makes of pictures before any training."""

    settings: AgentSettings

    @nn.compact
    def __call__(self, images: Array) -> Array:
        return strided_features(images, strided_blocks(self.settings), True, False)


def find(given: World, settings: Settings) -> Found:
    """Of `given`'s labels it reads only which objects are held out, and those that `discovery.labels` allows."""
    own, rng = settings.discovery, np.random.default_rng(settings.discovery.seed)
    seen = _training_sightings(given, own.objects, rng)
    labels = given.objects[seen.objects]
    if own.labels and not (given.attributes and all(kind == VALUE for _, kind, _ in given.attributes)):
        return _labelled_alone(given, seen, own.labels, rng)
    features = _features(given, settings)
    fitted = rng.spawn(1)[0].permutation(len(labels))
    if own.labels:
        known = revealed(given, settings)[1]
        fitted = fitted[np.argsort((known[fitted] < 0).all(axis=1), kind="stable")][: own.objects]
        sizes = [len(attribute.concepts) for attribute in given.attributes]
        finder = discover_with(features(take(seen, fitted)), known[fitted], sizes, own)
        concepts, attributes = given.concepts, given.attributes
        note = f"{(known >= 0).sum():,} labels spread to {len(labels):,} objects"
    else:
        finder = discover(features(take(seen, fitted[: own.objects])), settings.channel.message_length, own)
        concepts, attributes = _names(finder)
        sizes_told = f" ({' + '.join(map(str, finder.sizes))})" * bool(finder.sizes)
        note = f"{finder.total} concepts{sizes_told} found in {len(labels):,} objects, with no label"

    def concepts_of(sightings: Sightings) -> np.ndarray:
        parts = (
            take(sightings, np.s_[start : start + own.objects]) for start in range(0, len(sightings[0]), own.objects)
        )
        return np.concatenate([finder.concepts_of(features(part)) for part in parts]).astype(np.int32)

    objects = concepts_of(seen)
    if own.labels:
        objects = np.where(known >= 0, labels, objects)
    return Found(_taught(given, seen, concepts, objects, objects, attributes), concepts_of, note)


def revealed(given: World, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Returns the training objects and, for each of their attributes, the value's index if the run sees it, or -1."""
    rng = np.random.default_rng(settings.discovery.seed)
    rows = np.asarray(_training_sightings(given, settings.discovery.objects, rng).objects)
    return rows, reveal_cells(given.objects[rows], given.attributes, settings.discovery.labels, rng)


def every_object(world: World) -> Sightings:
    """Of a world whose objects always look the same when they are scored."""
    count = len(world.objects)
    styles = np.zeros((count, world.stimuli.style_size), np.float32)
    return Sightings(np.arange(count, dtype=np.int32), styles, np.zeros(count, np.int32))


def _training_sightings(world: World, count: int, rng: np.random.Generator) -> Sightings:
    """A user's training objects come once each. A world that makes its own makes `count` of them."""
    allowed = np.full(len(world.objects), world.homes == 0 if world.homes is not None else world.in_decompose)
    if world.holds_out and world.composes:
        allowed &= ~withheld_from("train", world)
    objects = np.flatnonzero(allowed).astype(np.int32)
    if world.homes is None:
        objects = np.resize(rng.permutation(objects), count)
    if len(objects) < LEAST_OBJECTS:
        raise UserError(f"Training has {len(objects)} objects, and finding concepts needs {LEAST_OBJECTS}; add data.")
    return Sightings(objects, rng.random((len(objects), world.stimuli.style_size), np.float32), np.zeros_like(objects))


def _features(world: World, settings: Settings) -> Callable[[Sightings], np.ndarray]:
    def encode(inputs: np.ndarray) -> np.ndarray | Array:
        return inputs.reshape(len(inputs), -1)

    if len(world.input_shape) == 3:
        network = Untrained(settings.agents)
        weights = network.init(jax.random.key(settings.discovery.seed), np.zeros((1, *world.input_shape), np.float32))
        encode = functools.partial(jax.jit(network.apply), weights)

    def features(seen: Sightings) -> np.ndarray:
        count = len(seen.objects)
        parts = (take(seen, np.minimum(start + np.arange(PART), count - 1)) for start in range(0, count, PART))
        return np.concatenate([encode(inputs_of(world.stimuli, part)) for part in parts])[:count]

    return features


def _names(finder: Finder) -> tuple[tuple[str, ...], tuple[Attribute, ...]]:
    if not finder.sizes:
        return tuple(f"unit={n + 1}" for n in range(finder.total)), (
            Attribute("unit", TAGS, list(range(finder.total))),
        )
    sizes = {f"attribute{n + 1}": size for n, size in enumerate(finder.sizes)}
    return tuple(f"{name}={n + 1}" for name, size in sizes.items() for n in range(size)), attributes_in_turn(sizes)


def _labelled_alone(given: World, seen: Sightings, labels: int, rng: np.random.Generator) -> Found:
    """Labels spread only along attributes with one value each. Other worlds train on their few labelled objects."""
    known = np.broadcast_to(given.unknown is None or ~given.unknown.cells.any(axis=1), len(given.objects))
    seen = take(seen, known[seen.objects])
    seen = take(seen, reveal_objects(given.objects[seen.objects], labels, rng))
    objects, length = given.objects[seen.objects], given.phrase_length
    phrases = objects[(objects[:, length:] == NO_CONCEPT).all(axis=1), :length]
    world = _taught(given, seen, given.concepts, objects, phrases, given.attributes)
    return Found(world, None, f"Only {len(objects):,} labelled objects are trained on")


def _taught(
    given: World,
    seen: Sightings,
    concepts: tuple[str, ...],
    objects: np.ndarray,
    phrases: np.ndarray,
    attributes: Sequence[Attribute],
) -> World:
    """Its validation rounds show the training objects too, so that no label picks a checkpoint."""
    splits = dict.fromkeys(SPLITS, phrases[first_of_each(phrases)])
    world = World(given.source, concepts, objects, splits, Chosen(given.stimuli, seen), holds_out=False)
    return dataclasses.replace(world, attributes=tuple(attributes))
