"""What training changes: each agent's variables and optimiser state."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import jax
import numpy as np

from ctd_jax.channels.part import RECEIVER, SENDER
from ctd_jax.functional.vectors import PyTree

PAIRED = (SENDER, RECEIVER)  # The agents that a population multiplies. Any others are shared by all its pairs.


class AgentState(NamedTuple):
    """The state of an agent, or of what a channel shares between two.

    Attributes:
        params: what its optimiser trains. An agent's half of a channel is under that channel's name.
        collections: its other Flax collections by name, such as `batch_stats`.
        optimiser: its optax state, which is empty while it is frozen.
    """

    params: PyTree
    collections: dict[str, PyTree]
    optimiser: PyTree = ()

    @property
    def stats(self) -> PyTree:
        """The collection `stats`, in which the package's own layers and channels keep their running statistics."""
        return self.collections.get("stats", {})

    @property
    def variables(self) -> dict[str, PyTree]:
        """Its variables as Flax's `apply` takes them."""
        return {"params": self.params, **self.collections}

    @classmethod
    def of(cls, variables: Mapping[str, PyTree], optimiser: PyTree = ()) -> Self:
        """Returns the state that holds these Flax variables."""
        collections = {name: tree for name, tree in variables.items() if name != "params" and tree}
        return cls(variables.get("params", {}), collections, optimiser)


@jax.tree_util.register_pytree_with_keys_class
class AgentStates(dict[str, AgentState]):
    """Each agent's state by its name, which also works as an attribute: `states.codebook.params["words"]`.

    Between bursts and on disk, every array begins with a seed axis. Those of `sender` and `receiver` then have a member
    axis, of length 1 for a lone pair. Within a step, there is neither.
    """

    def __getattr__(self, name: str) -> AgentState:
        if name not in self:
            raise AttributeError(f"There is no agent {name!r}, only {', '.join(self)}.")
        return self[name]

    def _replace(self, **states: AgentState) -> "AgentStates":
        """Returns a copy with other states for some agents, as a named tuple's method does."""
        return AgentStates(self | states)

    def map(self, function: Callable[[str, AgentState], AgentState]) -> "AgentStates":
        """Returns `function(name, state)` for each agent."""
        return AgentStates({name: function(name, state) for name, state in self.items()})

    def tree_flatten_with_keys(self) -> tuple[list, tuple[str, ...]]:
        names = tuple(sorted(self))
        return [(jax.tree_util.DictKey(name), self[name]) for name in names], names

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], states: Sequence[AgentState]) -> Self:
        return cls(zip(names, states, strict=True))


class TrainState(NamedTuple):
    """One seed's agents, the steps that they have taken in this stage, and the stage's key as raw key data."""

    agents: AgentStates
    step: PyTree
    key: PyTree


def with_members(states: AgentStates, axis: int = 1) -> AgentStates:
    """Gives a lone pair its member axis."""
    return states.map(lambda name, state: take(state, (*[slice(None)] * axis, None)) if name in PAIRED else state)


def pair_of(states: AgentStates, sender: PyTree = 0, receiver: PyTree = 0, axis: int = 1) -> AgentStates:
    """Returns the sender and the receiver with these numbers, without the member axis, and all other agents."""
    members, before = {SENDER: sender, RECEIVER: receiver}, [slice(None)] * axis
    return states.map(lambda name, state: take(state, (*before, members[name])) if name in PAIRED else state)


def sizes_of(states: AgentStates) -> tuple[int, int]:
    """Returns the numbers of senders and of receivers, between bursts. An agent with no variables counts as one."""
    senders, receivers = (max((x.shape[1] for x in jax.tree.leaves(states.get(name))), default=1) for name in PAIRED)
    return senders, receivers


def stack_members(pairs: Sequence[AgentStates], sizes: tuple[int, int]) -> AgentStates:
    """Stacks so many senders and receivers of `pairs`, taken in turn. All other agents are the first pair's."""

    def stacked(name: str, state: AgentState) -> AgentState:
        if name not in PAIRED:
            return state
        members = [pairs[member % len(pairs)][name] for member in range(sizes[PAIRED.index(name)])]
        return jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *members)

    return pairs[0].map(stacked)


def without_optimisers(states: AgentStates) -> AgentStates:
    return states.map(lambda _, state: state._replace(optimiser=()))


def to_arrays(states: AgentStates) -> dict[str, PyTree]:
    """Returns plain dicts to store. An optimiser's state becomes its numbered leaves."""

    def stored(state: AgentState) -> PyTree:
        leaves = {str(number): leaf for number, leaf in enumerate(jax.tree.leaves(state.optimiser))}
        return {"stats": {}} | state.variables | ({"optimiser": leaves} if leaves else {})

    return {name: stored(state) for name, state in states.items()}


def from_arrays(arrays: Mapping[str, PyTree]) -> AgentStates:
    """Undoes `to_arrays`, except that an optimiser's state stays a tuple of leaves."""

    def restored(stored: dict[str, PyTree]) -> AgentState:
        leaves = stored.pop("optimiser", {})
        return AgentState.of(stored, tuple(leaves[str(number)] for number in range(len(leaves))))

    return AgentStates({name: restored(dict(stored)) for name, stored in arrays.items()})


def shape_difference(stored: PyTree, wanted: PyTree, places: tuple[str, str] = ("there", "here")) -> str:
    """Names the first array whose shape differs between two trees, if one does. Parameters come first."""
    first, second = (
        {jax.tree_util.keystr(path, simple=True, separator="/"): x.shape for path, x in jax.tree.leaves_with_path(tree)}
        for tree in (stored, wanted)
    )
    for name in sorted(first.keys() | second.keys(), key=lambda name: ("/params/" not in name, name)):
        if first.get(name) != second.get(name):
            return f"{name} is {first.get(name, 'absent')} {places[0]} and {second.get(name, 'absent')} {places[1]}"
    return ""


def take(tree: PyTree, rows: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: leaf[rows], tree)


def concatenate(trees: Sequence[PyTree], axis: int = 0) -> PyTree:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves, axis), *trees)


def stack(trees: Sequence[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def digest_of(tree: PyTree) -> bytes:
    """Returns bytes that are equal for trees of host arrays with equal values."""
    return hashlib.sha256(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(tree))).digest()
