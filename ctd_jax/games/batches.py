"""The batches of the standard games, and how training draws them from a world."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ctd_jax.functional import Rounds, RoundSampler, RoundSpec, View, draw_pooled_rounds, draw_private_rounds
from ctd_jax.functional.types import Inputs, Key
from ctd_jax.functional.vectors import PyTree
from ctd_jax.kernels import quick_key
from ctd_jax.worlds import Stimuli


class WorldData(NamedTuple):
    """What a standard game trains on: a world's stimuli, and the phrases and objects that rounds may use."""

    stimuli: Stimuli
    sampler: PyTree


class ShownRounds(NamedTuple):
    """A batch of a standard game: the inputs that each agent sees, and their part in each round."""

    sender_inputs: Inputs
    receiver_inputs: Inputs
    sender: View
    receiver: View
    extras: PyTree = None


def show(stimuli: Stimuli, rounds: Rounds, training: bool) -> ShownRounds:
    """Turns the objects of `rounds` into inputs."""
    sender_inputs, receiver_inputs = (stimuli.observe(view.observations, training) for view in rounds)
    return ShownRounds(sender_inputs, receiver_inputs, *rounds)


class Drawing(Protocol):
    """Chooses the objects of a batch of training rounds."""

    def __call__(self, key: Key, sampler: PyTree) -> Rounds: ...


@dataclass(frozen=True)
class RoundDrawing:
    """Draws so many `rounds`. With `pools` they share each agent's objects, and otherwise each has its own."""

    spec: RoundSpec
    rounds: int
    style_size: int
    pools: tuple[int, int] | None = None
    self_check: bool = False

    def __call__(self, key: Key, sampler: RoundSampler) -> Rounds:
        key, sizes = quick_key(key), (self.spec, self.rounds, self.style_size)
        if self.pools is None:
            return draw_private_rounds(key, sampler, *sizes)[1]
        return draw_pooled_rounds(key, sampler, *sizes, self.pools, self_check=self.self_check)[1]

    @property
    def inputs_per_step(self) -> int:
        return sum(self.pools) if self.pools else self.rounds * sum(self.spec[:4])
