"""Two-digit MNIST: the objects are the numbers 00 to 99, in fresh handwriting at each observation."""

import dataclasses
import itertools
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ctd_jax.data.concepts import NO_CONCEPT
from ctd_jax.data.readers.digits import SIDE, Digits, DigitSource, read_digits
from ctd_jax.data.splits import SPLITS, Phrases
from ctd_jax.errors import UserError
from ctd_jax.functional.rounds import Observations
from ctd_jax.functional.vectors import Data
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import reads
from ctd_jax.worlds.base import PAPER_PROTOCOL, World, attributes_in_turn

SPLIT_SIZES = (70, 15, 15)
HELD_OUT_PAIRS = 7
PLACES = ("left", "right")


@struct.dataclass
class Handwriting:
    """Renders a number as a row of handwritten digits.

    Attributes:
        objects: `[objects, digits]`, with `NO_CONCEPT` for a blank.
        images: digit images, sorted by subset and then by class. They are padded for shifting, and the last is blank.
        starts, counts: `[subsets, 11]`, where each class lies in `images`. `NO_CONCEPT` indexes the last, the blank.
    """

    objects: Data
    images: Data
    starts: Data
    counts: Data
    kind = "pictures"

    @property
    def style_size(self) -> int:
        return 3 * self.objects.shape[1]

    def observe(self, observations: Observations, training: bool) -> Array:
        digits = self.objects[observations.objects]
        subsets = observations.piles[:, None]
        styles = observations.styles.reshape(*digits.shape, 3)
        counts = self.counts[subsets, digits]
        rows = self.starts[subsets, digits] + jnp.minimum((styles[..., 0] * counts).astype(jnp.int32), counts - 1)
        margin = (self.images.shape[-1] - SIDE) // 2
        corners = jnp.asarray(styles[..., 1:] * (2 * margin + 1)).astype(jnp.int32)
        if not training:
            corners = jnp.full_like(corners, margin)

        def crop(place: tuple[Array, Array]) -> Array:
            return jax.lax.dynamic_slice(self.images, (place[0], place[1][0], place[1][1]), (1, SIDE, SIDE))[0]

        batch_size = None if jax.default_backend() == "cpu" else rows.size  # On a CPU, a loop of copies beats a gather.
        crops = jax.lax.map(crop, (rows.ravel(), corners.reshape(-1, 2)), batch_size=batch_size)
        in_a_row = crops.reshape(*digits.shape, SIDE, SIDE).swapaxes(1, 2)
        return in_a_row.reshape(len(digits), SIDE, -1, 1).astype(jnp.float32) / 255


@reads(PAPER_PROTOCOL, evaluation="reuse")
@reads(data="source shift blank_digit concept_per_place split_mirrors mirror_distractors")
def load(settings: Settings) -> World:
    """Reads the digits in `data.source`. The objects are the 100 numbers, and each digit beside a blank."""
    data = settings.data
    source = read_digits(data.source)
    numbers = list(itertools.product(range(10), repeat=2))
    singles = [pair for digit in range(10) for pair in ((digit, NO_CONCEPT), (NO_CONCEPT, digit))]
    objects = np.array(numbers + singles, np.int32)
    is_number = np.arange(len(objects)) < len(numbers)
    world = World(
        source=source.description,
        concepts=tuple("0123456789"),
        objects=objects,
        phrases=split_numbers(data.seed) if data.split_mirrors else split_with_mirrors(data.seed),
        stimuli=_handwriting(objects, split_into_subsets(source, data.seed), data.shift),
        in_decompose=~is_number if data.blank_digit else is_number,
        in_compose=is_number,
        reading={"is_the_papers": True} if source.is_full_mnist else {},
        roles=2,
        paper_protocol=True,
    )
    return _with_a_concept_per_place(world) if data.concept_per_place else world


def longer_numbers(world: World, digits: int) -> World:
    """Returns all numbers of so many digits, in the handwriting of a two-digit world. None is held out."""
    objects = np.array(list(itertools.product(range(10), repeat=digits)), np.int32)
    stimuli = dataclasses.replace(cast(Handwriting, world.stimuli), objects=objects)
    return World(
        world.source, world.concepts, objects, dict.fromkeys(SPLITS, objects), stimuli, holds_out=False, roles=digits
    )


def _with_a_concept_per_place(world: World) -> World:
    def placed(rows: np.ndarray) -> np.ndarray:
        return np.where(rows == NO_CONCEPT, rows, rows + np.array([0, 10], np.int32))

    return dataclasses.replace(
        world,
        concepts=tuple(f"{place}={digit}" for place in PLACES for digit in world.concepts),
        objects=placed(world.objects),
        phrases={split: placed(phrases) for split, phrases in world.phrases.items()},
        attributes=attributes_in_turn(dict.fromkeys(PLACES, 10)),
        roles=1,
    )


def split_numbers(seed: int) -> Phrases:
    """Splits the numbers at random, 70, 15 and 15 as in Table 1, and again until every split has all ten digits."""
    rng, numbers = np.random.default_rng(seed), np.array(list(itertools.product(range(10), repeat=2)), np.int32)
    while True:
        splits = np.split(rng.permutation(numbers), np.cumsum(SPLIT_SIZES[:-1]))
        if all(len(np.unique(split)) == 10 for split in splits):
            return dict(zip(SPLITS, splits, strict=True))


def split_with_mirrors(seed: int) -> Phrases:
    """Keeps a number in the split of its mirror, as 37 with 73. Validation and test get 7 such pairs and a double."""
    rng = np.random.default_rng(seed)
    pairs = np.split(rng.permutation(list(itertools.combinations(range(10), 2))), [HELD_OUT_PAIRS, 2 * HELD_OUT_PAIRS])
    doubles = np.split(rng.permutation([(digit, digit) for digit in range(10)]), [1, 2])
    return {
        split: np.concatenate([pair, pair[:, ::-1], double]).astype(np.int32)
        for split, pair, double in zip(("test", "validation", "train"), pairs, doubles, strict=True)
    }


def split_into_subsets(source: DigitSource, seed: int) -> list[list[np.ndarray]]:
    """Returns the images of each class in five subsets: one for training, two for validation and two for test.

    Validation takes a tenth of each class. Test takes the source's test set, or else another tenth.
    """
    rng = np.random.default_rng(seed)

    def shuffled(digits: Digits, digit: int, least: int, name: str) -> np.ndarray:
        images = digits.images[digits.labels == digit]
        if len(images) < least:
            raise UserError(f"data.source has {len(images)} {name} images of the digit {digit}; it needs {least}.")
        return images[rng.permutation(len(images))]

    by_class = []
    for digit in range(10):
        images = shuffled(source.train, digit, 5, "training")
        tenth = max(2, len(images) // 10)
        validation, train = np.split(images, [tenth])
        test, train = (shuffled(source.test, digit, 2, "test"), train) if source.test else np.split(train, [tenth])
        by_class.append([train, *np.array_split(validation, 2), *np.array_split(test, 2)])
    return [list(subset) for subset in zip(*by_class, strict=True)]


def _handwriting(objects: np.ndarray, subsets: list[list[np.ndarray]], margin: int) -> Handwriting:
    groups = [images for subset in subsets for images in subset]
    counts = np.array([len(images) for images in groups], np.int32).reshape(len(subsets), 10)
    starts = counts.cumsum(dtype=np.int32).reshape(counts.shape) - counts
    return Handwriting(
        objects=objects,
        images=np.pad(np.concatenate(groups), ((0, 1), (margin, margin), (margin, margin))),
        starts=np.pad(starts, ((0, 0), (0, 1)), constant_values=counts.sum()),
        counts=np.pad(counts, ((0, 0), (0, 1)), constant_values=1),
    )
