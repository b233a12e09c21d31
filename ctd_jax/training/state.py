"""What training changes: a sender, a receiver and a codebook, each with its own variables and optimiser state."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ctd_jax.channels.part import CODEBOOK
from ctd_jax.functional.vectors import PyTree
from ctd_jax.settings import OWNERS

COLLECTIONS = ("params", "stats")
OwnerOf = Callable[[tuple[str, ...]], str]


class Owner(NamedTuple):
    """An agent, or the codebook.

    Attributes:
        params: what its optimiser trains. An agent's half of the channel is under `channel`.
        stats: running statistics and counts.
        optimiser: its optax state, which is empty while it is frozen.
    """

    params: PyTree
    stats: PyTree
    optimiser: PyTree = ()


class Owners(NamedTuple):
    """All that a seed learns. The codebook holds what both agents read, such as `codebook.params["words"]`.

    Between bursts and on disk, every array begins with a seed axis. An agent's then has a member axis, of length 1 for
    a lone pair. Within a step, there is neither.
    """

    sender: Owner
    receiver: Owner
    codebook: Owner


class State(NamedTuple):
    """`key` is raw key data."""

    owners: Owners
    step: PyTree
    key: PyTree


def split(variables: PyTree, owner_of: OwnerOf) -> Owners:
    """Deals a game's Flax variables to their owners."""
    dealt: dict[str, dict[str, dict]] = {name: {collection: {} for collection in COLLECTIONS} for name in OWNERS}
    for collection in COLLECTIONS:
        for path, leaf in flatten_dict(variables.get(collection, {})).items():
            dealt[name := owner_of(path)][collection][path[1:] if name == CODEBOOK else path] = leaf
    return Owners(*(Owner(*map(unflatten_dict, own.values())) for own in dealt.values()))


def join(owners: Owners) -> PyTree:
    """Returns the Flax variables that `split` dealt."""

    def joined(collection: str) -> PyTree:
        sender, receiver, codebook = (getattr(owner, collection) for owner in owners)
        return unflatten_dict(flatten_dict(sender) | flatten_dict(receiver) | flatten_dict({"channel": codebook}))

    return {collection: joined(collection) for collection in COLLECTIONS}


def with_members(owners: Owners, axis: int = 1) -> Owners:
    """Gives a lone pair of agents their member axis."""
    return _of_agents(lambda leaf: leaf[(slice(None),) * axis + (None,)], owners)


def lone_pair(owners: Owners, axis: int = 1) -> Owners:
    """Takes the member axis away. Of a population, that leaves the first sender and the first receiver."""
    return pair_of(owners, 0, 0, axis)


def pair_of(owners: Owners, sender: PyTree, receiver: PyTree, axis: int = 1) -> Owners:
    """Returns the sender and the receiver with these numbers, without the member axis."""
    before = (slice(None),) * axis
    return Owners(take(owners.sender, (*before, sender)), take(owners.receiver, (*before, receiver)), owners.codebook)


def sizes_of(owners: Owners) -> tuple[int, int]:
    """Returns the numbers of senders and of receivers, between bursts. An agent with no variables counts as one."""
    senders, receivers = (max((leaf.shape[1] for leaf in jax.tree.leaves(own)), default=1) for own in owners[:2])
    return senders, receivers


def stack_members(pairs: list[Owners], sizes: tuple[int, int]) -> Owners:
    """Stacks so many senders and receivers of `pairs`, taken in turn. The codebook is the first pair's."""
    senders, receivers = (
        jax.tree.map(lambda *own: np.stack(own, axis=1), *(pairs[member % len(pairs)][role] for member in range(size)))
        for role, size in enumerate(sizes)
    )
    return Owners(senders, receivers, pairs[0].codebook)


def without_optimisers(owners: Owners) -> Owners:
    return Owners(*(Owner(owner.params, owner.stats) for owner in owners))


def to_arrays(owners: Owners) -> dict[str, PyTree]:
    """Returns plain dicts to store. An optimiser's state becomes its numbered leaves."""

    def stored(owner: Owner) -> PyTree:
        leaves = {str(number): leaf for number, leaf in enumerate(jax.tree.leaves(owner.optimiser))}
        return {"params": owner.params, "stats": owner.stats} | ({"optimiser": leaves} if leaves else {})

    return dict(zip(OWNERS, map(stored, owners), strict=True))


def from_arrays(arrays: Mapping[str, PyTree]) -> Owners:
    """Undoes `to_arrays`, except that an optimiser's state stays a tuple of leaves."""

    def restored(own: PyTree) -> Owner:
        leaves = own.get("optimiser", {})
        return Owner(own["params"], own["stats"], tuple(leaves[str(number)] for number in range(len(leaves))))

    return Owners(*(restored(arrays[name]) for name in OWNERS))


def stored_by(owner_of: OwnerOf) -> Callable[[PyTree], dict[str, PyTree]]:
    """Returns what turns all seeds' Flax variables into the arrays of a checkpoint."""
    return lambda variables: to_arrays(with_members(split(variables, owner_of)))


def seed_keys(seeds: list[int], stream: int) -> np.ndarray:
    """Returns key data that depends on nothing but each seed and `stream`."""
    return np.array([np.random.SeedSequence([seed, stream]).generate_state(2) for seed in seeds])


def take(tree: PyTree, rows: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: leaf[rows], tree)


def concatenate(trees: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *trees)


def _of_agents(function: Callable[[PyTree], PyTree], owners: Owners) -> Owners:
    return Owners(jax.tree.map(function, owners.sender), jax.tree.map(function, owners.receiver), owners.codebook)
