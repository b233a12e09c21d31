"""What every world provides: objects, their concepts, phrase splits and a way to look at an object."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax import Array

from ctd_jax.errors import UserError
from ctd_jax.settings import Settings

SPLITS = ("train", "validation", "test")
NO_CONCEPT = -1

Data = Array | np.ndarray  # A world's arrays are made on the host and move to the device with their pytree.

# Handwriting is dealt into piles. Each held-out split has two, so a round's agents never share a digit.
FIRST_PILE = {"train": 0, "validation": 1, "test": 3}


class Sightings(NamedTuple):
    """Objects as an agent meets them: ids `[n]`, uniform draws `[n, style_size]` that fix their looks, piles `[n]`."""

    objects: Any
    styles: Any
    piles: Any


class Stimuli(Protocol):
    """A pytree of a world's arrays that turns sightings into agents' inputs on the device.

    An optional `kind` lets trained agents take more than arrays: `pictures` for images from 0 to 1, `concepts` for
    one-hot vectors, or `photographs` for ResNet-50 features.
    """

    @property
    def style_size(self) -> int: ...

    def observe(self, sightings: Sightings, training: bool) -> Array: ...


@dataclass(frozen=True)
class World:
    """A world on the host.

    Attributes:
        source: where the data came from, in words.
        concepts: the name of each concept id.
        objects: `[objects, attributes]` concept ids, padded with `NO_CONCEPT`.
        phrases: for each split, its composite phrases as `[phrases, length]` concept ids.
        stimuli: what agents see of an object.
        in_decompose, in_compose: which objects each stage may show; all by default.
        homes: for objects that are photographs, the index in `SPLITS` of the only split that may show each.
        notes: lines to print before training.
    """

    source: str
    concepts: tuple[str, ...]
    objects: np.ndarray
    phrases: dict[str, np.ndarray]
    stimuli: Stimuli
    in_decompose: np.ndarray | bool = True
    in_compose: np.ndarray | bool = True
    homes: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @property
    def composes(self) -> bool:
        """Whether there are composite phrases in every split. Without them only D applies."""
        return self.phrase_length > 1 and all(map(len, self.phrases.values()))

    @property
    def phrase_length(self) -> int:
        return self.phrases["train"].shape[1]

    @functools.cached_property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of what an agent sees of one object."""
        one = Sightings(np.zeros(1, np.int32), np.zeros((1, self.stimuli.style_size), "f"), np.zeros(1, np.int32))
        return jax.eval_shape(lambda stimuli, seen: stimuli.observe(seen, False), self.stimuli, one).shape[1:]

    def names(self, concepts: np.ndarray) -> list[str]:
        """Returns the names of a phrase's or an object's concepts."""
        return [self.concepts[concept] for concept in concepts if concept != NO_CONCEPT]

    def fingerprint(self) -> str:
        """Returns a digest of the data and its splits, which tells whether two runs saw the same world."""
        digest = hashlib.sha256()
        for array in jax.tree.leaves((self.objects, self.phrases, self.stimuli, self.homes)):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]


def refuse_source(settings: Settings) -> None:
    """Stops a generated world from seeming to have trained on someone's data."""
    if settings.data.source:
        raise UserError(f"The world {settings.world} is generated and takes no data.source; leave that key out.")


def all_combinations(sizes: tuple[int, ...]) -> np.ndarray:
    """Returns every object with one value per attribute. Concepts are numbered attribute by attribute."""
    values = np.indices(sizes).reshape(len(sizes), -1).T
    return (values + np.cumsum((0, *sizes[:-1]))).astype(np.int32)


def split_phrases(phrases: np.ndarray, sizes: tuple[int, int, int], seed: int) -> dict[str, np.ndarray]:
    """Deals disjoint random sets of phrases to training, validation and test."""
    shuffled = np.random.default_rng(seed).permutation(phrases)
    return dict(zip(SPLITS, np.split(shuffled, np.cumsum(sizes)), strict=False))


def deal_homes(
    kinds: list[tuple[int, ...]], phrases: dict[str, np.ndarray], deal: tuple[int, ...], seed: int
) -> np.ndarray:
    """Gives each picture one split: its phrase's if that is held out, or else the next in `deal`, kind by kind."""
    shuffled = np.random.default_rng(seed).permutation(len(kinds))
    homes = np.empty(len(kinds), np.int32)
    homes[sorted(shuffled, key=lambda index: (len(kinds[index]), kinds[index]))] = np.resize(deal, len(kinds))
    held_out = {tuple(phrase): home for home in (1, 2) for phrase in phrases[SPLITS[home]].tolist()}
    return np.array([held_out.get(kind, home) for kind, home in zip(kinds, homes, strict=True)], np.int32)
