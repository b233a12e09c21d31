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
from ctd_jax.agents.encoders import ON_PICTURES
from ctd_jax.data.concepts import NO_CONCEPT, TAGS, VALUE, Attribute
from ctd_jax.data.kinds import first_of_each
from ctd_jax.discovery import discover, discover_with
from ctd_jax.discovery.labels import reveal_cells, reveal_objects
from ctd_jax.errors import UserError
from ctd_jax.games.sampling.samplers import withheld_from
from ctd_jax.settings import AgentSettings, DiscoverySettings, Settings
from ctd_jax.settings.reading import reads
from ctd_jax.training.state import take
from ctd_jax.worlds.base import SPLITS, Observations, Stimuli, World, attributes_in_turn
from ctd_jax.zoo.ctd.gallery import inputs_of

PART = 256
LEAST_OBJECTS = 10


@struct.dataclass
class Chosen:
    """Object `i` is always `observations[i]` of other stimuli. Only its augmentation is drawn afresh."""

    stimuli: Stimuli
    observations: Observations

    @property
    def styled_in_training_only(self) -> bool:
        return getattr(self.stimuli, "styled_in_training_only", False)

    @property
    def style_size(self) -> int:
        return self.stimuli.style_size * self.styled_in_training_only

    def observe(self, observations: Observations, training: bool) -> Array:
        own = Observations(*(part[observations.objects] for part in self.observations))
        return self.stimuli.observe(own._replace(styles=observations.styles) if self.style_size else own, training)


class Found(NamedTuple):
    """`concepts_of` gives any observations of the given world their found concepts, unless nothing was spread."""

    world: World
    concepts_of: Callable[[Observations], np.ndarray] | None
    note: str


@reads(agents="layers convolution", when=ON_PICTURES)
class Untrained(nn.Module):
    """What the strided encoder makes of pictures before any training."""

    settings: AgentSettings

    @nn.compact
    def __call__(self, images: Array) -> Array:
        return strided_features(images, strided_blocks(self.settings), True, False)


def find(given: World, settings: Settings, seed: int) -> Found:
    """Returns a seed's first stage. All seeds have the same training objects, and each searches them in its own way.

    Of `given`'s labels it reads only which objects are held out, and those that `discovery.labels` allows.
    """
    discovery, seen = _of_seed(settings.discovery, seed), _training_observations(given, settings.discovery)
    labels, rng = given.objects[seen.objects], np.random.default_rng(discovery.seed)
    if discovery.labels and not (given.attributes and all(kind == VALUE for _, kind, _ in given.attributes)):
        return _labelled_alone(given, seen, discovery.labels, rng)
    features, most = _features(given, settings.agents, discovery.seed), discovery.objects
    fitted = rng.spawn(1)[0].permutation(len(labels))
    if discovery.labels:
        known = revealed(given, settings, seed)[1]
        fitted = fitted[np.argsort((known[fitted] < 0).all(axis=1), kind="stable")][:most]
        sizes = [len(attribute.concepts) for attribute in given.attributes]
        finder = discover_with(features(take(seen, fitted)), known[fitted], sizes, discovery)
        concepts, attributes = given.concepts, given.attributes
        note = f"{(known >= 0).sum():,} labels spread to {len(labels):,} objects"
    else:
        finder = discover(features(take(seen, fitted[:most])), settings.channel.message_length, discovery)
        concepts, attributes = names_of_values(finder.sizes) if finder.sizes else names_of_units(finder.total)
        sizes_told = f" ({' + '.join(map(str, finder.sizes))})" if finder.sizes else ""
        note = f"{finder.total} concepts{sizes_told} found in {len(labels):,} objects, with no label"

    def concepts_of(observations: Observations) -> np.ndarray:
        parts = (take(observations, np.s_[start : start + most]) for start in range(0, len(observations.objects), most))
        return np.concatenate([finder.concepts_of(features(part)) for part in parts]).astype(np.int32)

    objects = concepts_of(seen)
    if discovery.labels:
        objects = np.where(known >= 0, labels, objects)
    return Found(_taught(given, seen, concepts, objects, objects, attributes), concepts_of, note)


def revealed(given: World, settings: Settings, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the training objects and, for each of their attributes, the value's index if the seed sees it, or -1."""
    rng = np.random.default_rng(_of_seed(settings.discovery, seed).seed)
    rows = np.asarray(_training_observations(given, settings.discovery).objects)
    return rows, reveal_cells(given.objects[rows], given.attributes, settings.discovery.labels, rng)


def names_of_values(sizes: Sequence[int]) -> tuple[tuple[str, ...], tuple[Attribute, ...]]:
    """Returns the concepts and the attributes, where found attributes have so many values."""
    by_name = {f"attribute{n + 1}": size for n, size in enumerate(sizes)}
    return tuple(f"{name}={n + 1}" for name, size in by_name.items() for n in range(size)), attributes_in_turn(by_name)


def _of_seed(discovery: DiscoverySettings, seed: int) -> DiscoverySettings:
    """Mixes a run's seed into `discovery.seed`."""
    return dataclasses.replace(discovery, seed=int(np.random.default_rng([discovery.seed, seed, 1]).integers(2**31)))


def _training_observations(world: World, discovery: DiscoverySettings) -> Observations:
    """A user's training objects come once each. A world that makes its own makes `discovery.objects` of them."""
    rng = np.random.default_rng(discovery.seed)
    allowed = np.full(len(world.objects), world.homes == 0 if world.homes is not None else world.in_decompose)
    if world.holds_out and world.composes:
        allowed &= ~withheld_from("train", world)
    objects = np.flatnonzero(allowed).astype(np.int32)
    if world.homes is None:
        objects = np.resize(rng.permutation(objects), discovery.objects)
    if len(objects) < LEAST_OBJECTS:
        raise UserError(f"Training has {len(objects)} objects, and finding concepts needs {LEAST_OBJECTS}; add data.")
    return Observations(
        objects, rng.random((len(objects), world.stimuli.style_size), np.float32), np.zeros_like(objects)
    )


def _features(world: World, agents: AgentSettings, seed: int) -> Callable[[Observations], np.ndarray]:
    def encode(inputs: np.ndarray) -> np.ndarray | Array:
        return inputs.reshape(len(inputs), -1)

    if len(world.input_shape) == 3:
        network = Untrained(agents)
        weights = network.init(jax.random.key(seed), np.zeros((1, *world.input_shape), np.float32))
        encode = functools.partial(jax.jit(network.apply), weights)

    def features(seen: Observations) -> np.ndarray:
        count = len(seen.objects)
        parts = (take(seen, np.minimum(start + np.arange(PART), count - 1)) for start in range(0, count, PART))
        with jax.default_matmul_precision("highest"):
            return np.concatenate([encode(inputs_of(world.stimuli, part)) for part in parts])[:count]

    return features


def names_of_units(total: int) -> tuple[tuple[str, ...], tuple[Attribute, ...]]:
    return tuple(f"unit={n + 1}" for n in range(total)), (Attribute("unit", TAGS, list(range(total))),)


def _labelled_alone(given: World, seen: Observations, labels: int, rng: np.random.Generator) -> Found:
    """Labels spread only along attributes with one value each. Other worlds train on their few labelled objects."""
    known = np.broadcast_to(given.unknown is None or ~given.unknown.cells.any(axis=1), len(given.objects))
    seen, length = take(seen, known[seen.objects]), given.phrase_length
    shown = np.zeros(len(seen.objects), bool)
    shown[reveal_objects(given.objects[seen.objects], labels, rng)] = True
    objects = np.where(shown[:, None], given.objects[seen.objects], NO_CONCEPT)
    phrases = objects[shown & (objects[:, length:] == NO_CONCEPT).all(axis=1), :length]
    world = _taught(given, seen, given.concepts, objects, phrases, given.attributes)
    note = f"only {shown.sum():,} labelled objects are trained on"
    return Found(dataclasses.replace(world, in_decompose=shown, in_compose=shown), None, note)


def _taught(
    given: World,
    seen: Observations,
    concepts: tuple[str, ...],
    objects: np.ndarray,
    phrases: np.ndarray,
    attributes: Sequence[Attribute],
) -> World:
    """Its validation rounds show the training objects too, so that no label picks a checkpoint."""
    splits = dict.fromkeys(SPLITS, phrases[first_of_each(phrases)])
    world = World(given.source, concepts, objects, splits, Chosen(given.stimuli, seen), holds_out=False)
    return dataclasses.replace(world, attributes=tuple(attributes))
