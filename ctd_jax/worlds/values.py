"""Objects with any number of attributes and values, seen as one-hot vectors: the field's usual toy world."""

import math

import numpy as np

from ctd_jax.data.kinds import first_of_each
from ctd_jax.data.splits import SPLITS, Phrases, hold_out
from ctd_jax.errors import UserError
from ctd_jax.settings import DataSettings, Settings
from ctd_jax.settings.reading import When, is_set, reads
from ctd_jax.worlds.base import PAPER_PROTOCOL, World, all_combinations, attributes_in_turn, refuse_source
from ctd_jax.worlds.stimuli import OneHots

MAX_OBJECTS = 10**6  # A world with more combinations has a random sample of them.
MAX_ATTRIBUTES, MAX_CONCEPTS = 64, 2000
SEVERAL = When("there are several attributes", lambda run: "," in run.settings.data.values)
AT_RANDOM = When("data.out_of_distribution is off", lambda run: not run.settings.data.out_of_distribution)


@reads(data="values out_of_distribution")
@reads(data="held_out", when=SEVERAL)
@reads(PAPER_PROTOCOL, when=(SEVERAL, is_set("data.held_out"), AT_RANDOM))
def load(settings: Settings) -> World:
    refuse_source(settings)
    data, sizes = settings.data, sizes_of(settings.data.values)
    objects = all_combinations(sizes) if math.prod(sizes) <= MAX_OBJECTS else _sample(sizes, data.seed)
    phrases, holds_out = dict.fromkeys(SPLITS, objects), data.held_out > 0 and len(sizes) > 1
    if data.out_of_distribution:
        phrases = _without_zeros(objects, sizes, data)
    elif holds_out:
        phrases = hold_out(objects, data.seed, count=max(2, round(data.held_out * len(objects))))
    attributes = {f"a{number}": size for number, size in enumerate(sizes, 1)}
    return World(
        source=f"{len(objects):,} generated objects, of {' × '.join(map(str, sizes))} values",
        concepts=tuple(f"{name}={value}" for name, size in attributes.items() for value in range(size)),
        objects=objects,
        phrases=phrases,
        stimuli=OneHots(objects, sum(sizes)),
        attributes=attributes_in_turn(attributes),
        notes=() if holds_out else ("Nothing is held out, so every split has all the phrases.",),
        holds_out=holds_out,
        paper_protocol=not data.out_of_distribution,
    )


def sizes_of(text: str) -> tuple[int, ...]:
    """Parses `data.values`, such as `8,4`, into the number of values of each attribute."""
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and len(part) < 10 and int(part) > 1 for part in parts):
        raise UserError(f"data.values is {text!r}; list how many values each attribute has, at least 2, as in 8,4.")
    sizes = tuple(map(int, parts))
    if len(sizes) > MAX_ATTRIBUTES or sum(sizes) > MAX_CONCEPTS:
        raise UserError(
            f"data.values has {len(sizes)} attributes with {sum(sizes):,} values in all; "
            f"the limits are {MAX_ATTRIBUTES} and {MAX_CONCEPTS:,}."
        )
    return sizes


def _without_zeros(objects: np.ndarray, sizes: tuple[int, ...], data: DataSettings) -> Phrases:
    """Auersperger and Pecina's split. Of the pairs that contain a 0, training has only (0, 0), (0, 1) and (1, 0)."""
    if len(sizes) != 2 or min(sizes) < 4 or not data.held_out:
        raise UserError(
            "data.out_of_distribution needs two attributes of at least 4 values, and data.held_out above 0."
        )
    values = objects - (0, sizes[0])
    has_zero = (values == 0).any(axis=1)
    others = hold_out(objects[~has_zero], data.seed, count=max(2, round(data.held_out * np.sum(~has_zero))))
    return {
        "train": np.concatenate([others["train"], objects[values.sum(axis=1) <= 1]]),
        "validation": np.concatenate([others["validation"], others["test"]]),
        "test": objects[has_zero & (values.sum(axis=1) > 1)],
    }


def _sample(sizes: tuple[int, ...], seed: int) -> np.ndarray:
    drawn = np.random.default_rng(seed).integers(sizes, size=(MAX_OBJECTS, len(sizes)), dtype=np.int32)
    return drawn[first_of_each(drawn)] + np.cumsum((0, *sizes[:-1]), dtype=np.int32)
