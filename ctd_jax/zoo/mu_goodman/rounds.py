"""Draws rounds about formulas on the device. Each agent sees ten targets and ten distractors of its own.

The truth of a formula's features puts each object in one of eight cells. The targets come equally often from each cell
that fits the formula, and the distractors from each that does not. Those are Mu and Goodman's hard cases.
"""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ctd_jax.data.splits import SPLITS
from ctd_jax.errors import UserError
from ctd_jax.functional import Observations
from ctd_jax.functional.rounds import to_index
from ctd_jax.functional.types import Inputs, Key
from ctd_jax.functional.vectors import Data
from ctd_jax.games.sampling.samplers import withheld_from
from ctd_jax.worlds import Stimuli, World
from ctd_jax.zoo.mu_goodman.formulas import MAX_LITERALS, Formula

TARGETS = 10
IS_TARGET = np.arange(2 * TARGETS) < TARGETS
CELLS = (np.arange(2**MAX_LITERALS)[:, None] >> np.arange(MAX_LITERALS) & 1).astype(bool)
LONGEST = 3 * MAX_LITERALS - 1  # Tokens in a phrase.
MAX_OBJECTS = 5000  # Of a split, for each agent.
SCORED_AT_ONCE = 10  # Rounds.
ABSENT = -2  # In place of a feature. No object has it, since objects are padded with -1.


class Shown(NamedTuple):
    """What one agent sees: some `inputs`, and the `[rounds, 20]` rows of them in each round, targets first."""

    inputs: Inputs
    rows: Array


class FormulaRounds(NamedTuple):
    """A batch. No agent gets the `phrases`. A round is not `playable` if a pool has no target or no distractor."""

    sender: Shown
    receiver: Shown
    phrases: Array
    playable: Array


@struct.dataclass
class FormulaSet:
    """Some formulas, and the objects that rounds about them may show.

    Attributes:
        stimuli: the world's.
        objects: `[2, n]`, the ids of the sender's and of the receiver's.
        concepts: `[2, n, attributes]`, their features.
        features: `[formulas, 3]`, padded with `ABSENT`.
        fits: `[formulas, 8]`, whether each cell fits.
        phrases: `[formulas, 8]` tokens, padded with -1.
        bounds: `[formulas]`, the running sum of their chances.
        rounds: how many a batch has.
        pool: the rounds of a batch share so many inputs for each agent. At 0 each round has its own.
    """

    stimuli: Stimuli
    objects: Data
    concepts: Data
    features: Data
    fits: Data
    phrases: Data
    bounds: Data
    rounds: int = struct.field(pytree_node=False, default=SCORED_AT_ONCE)
    pool: int = struct.field(pytree_node=False, default=0)

    def draw(self, key: Key) -> FormulaRounds:
        formula_key, *keys = jax.random.split(key, 3)
        chosen = jnp.sum(jax.random.uniform(formula_key, (self.rounds, 1)) >= self.bounds[:-1], axis=1)
        (sender, first), (receiver, second) = (self._show(keys[side], side, chosen) for side in (0, 1))
        return FormulaRounds(sender, receiver, jnp.asarray(self.phrases)[chosen], first & second)

    def _show(self, key: Key, side: int, chosen: Array) -> tuple[Shown, Array]:
        pool_key, row_key, style_key = jax.random.split(key, 3)
        objects, concepts = jnp.asarray(self.objects[side]), jnp.asarray(self.concepts[side])
        if self.pool:  # The objects are sorted, so this spreads a pool evenly over their combinations.
            pool = to_index(
                (jnp.arange(self.pool) + jax.random.uniform(pool_key, (self.pool,))) / self.pool, len(objects)
            )
            objects, concepts = objects[pool], concepts[pool]
        features, fits = jnp.asarray(self.features)[chosen], jnp.asarray(self.fits)[chosen]
        draws = jax.random.uniform(row_key, (self.rounds, 2 * TARGETS + 1))
        rows, playable = jax.vmap(hard_cases, (0, 0, None, 0))(features, fits, concepts, draws)
        if not self.pool:
            objects, rows = objects[rows.ravel()], jnp.arange(rows.size).reshape(rows.shape)
        styles = jax.random.uniform(style_key, (len(objects), self.stimuli.style_size))
        inputs = self.stimuli.observe(Observations(objects, styles, jnp.zeros_like(objects)), bool(self.pool))
        return Shown(inputs, rows), playable


def hard_cases(features: Array, fits: Array, concepts: Array, draws: Array) -> tuple[Array, Array]:
    """Chooses the objects of one round.

    Args:
        features, fits: of its formula, as in `FormulaSet`.
        concepts: `[objects, attributes]`, the features of the objects to choose from.
        draws: 21 uniform numbers.

    Returns:
        The rows of ten targets and then of ten distractors, and whether there are any of both.
    """
    cells = (concepts[..., None] == features).any(axis=1) @ 2 ** np.arange(MAX_LITERALS)
    ranks = jnp.cumsum(cells == np.arange(len(CELLS))[:, None], axis=1)  # Of each object within each cell.
    usable = jnp.cumsum((ranks[:, -1] > 0) & (fits == IS_TARGET[:, None]), axis=1)
    counts = usable[:, -1].clip(1)
    turns = (np.arange(2 * TARGETS) + to_index(draws[-1], counts)) % counts
    ranks = ranks[jnp.argmax(usable > turns[:, None], axis=1)]
    return jnp.argmax(ranks > to_index(draws[:-1], ranks[:, -1])[:, None], axis=1), usable[:, -1].all()


def has_features(world: World, objects: np.ndarray) -> np.ndarray:
    """Returns `[objects, features]` booleans for these rows of concept ids."""
    has = np.zeros((len(objects), len(world.concepts) + 1), bool)
    has[np.arange(len(objects))[:, None], objects] = True
    return has[:, :-1]


def labelled(world: World) -> np.ndarray:
    """Marks the objects that have every label, so that any formula is true or false of them."""
    return np.full(len(world.objects), True) & world.in_compose


def formula_set(world: World, formulas: Sequence[Formula], split: str) -> FormulaSet:
    """Returns those formulas that a split's objects give rounds for. Each kind of formula is asked for equally often.

    A formula's kind is its operations and its features' attributes, such as "a colour or a shape".
    """
    objects = _objects(world, split)
    sides = [has_features(world, np.unique(world.objects[ids], axis=0)) for ids in objects]
    formulas = [one for one in formulas if all(0 < one.truth(has).sum() < len(has) for has in sides)]
    if not formulas:
        raise UserError(
            f"The {objects.size} objects of the {split} split give no round about a formula; add more data."
        )
    attribute_of = {concept: column.name for column in world.attributes for concept in column.concepts}
    kinds = [(one.operations, *sorted(attribute_of[feature] for feature in one.features)) for one in formulas]
    sizes = collections.Counter(kinds)
    return FormulaSet(
        world.stimuli,
        objects,
        world.objects[objects],
        _padded([one.features for one in formulas], MAX_LITERALS, ABSENT),
        np.array([one._replace(features=tuple(range(len(one.features)))).truth(CELLS) for one in formulas]),
        _padded([one.tokens(len(world.concepts)) for one in formulas], LONGEST, -1),
        np.cumsum([1 / (sizes[kind] * len(sizes)) for kind in kinds]).astype(np.float32),
    )


def _objects(world: World, split: str) -> np.ndarray:
    """Of fixed inputs such as photographs, each agent gets its own half. A generated object is always new."""
    if world.homes is None:
        return np.tile(np.arange(len(world.objects), dtype=np.int32), (2, 1))
    shown = labelled(world) & (world.homes == SPLITS.index(split))
    ids = np.flatnonzero(shown & ~withheld_from(split, world) if split != "test" and world.composes else shown)
    ids = ids[np.lexsort(world.objects[ids].T)]
    pairs = ids[: len(ids) // 2 * 2].reshape(-1, 2)
    count = min(len(pairs), MAX_OBJECTS)
    return pairs[np.arange(count) * len(pairs) // max(count, 1)].T.astype(np.int32)


def _padded(rows: Sequence[Sequence[int]], length: int, padding: int) -> np.ndarray:
    return np.array([[*row, *[padding] * (length - len(row))] for row in rows], np.int32)
