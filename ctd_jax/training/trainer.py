"""A game, its agents and its data, compiled for every seed at once."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Self

import jax
import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.functional.types import Variables
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Interaction
from ctd_jax.kernels import quick_key
from ctd_jax.settings import TrainingSettings
from ctd_jax.training import binding
from ctd_jax.training.binding import Modules
from ctd_jax.training.devices import local_memory
from ctd_jax.training.evaluation import EvaluationRounds
from ctd_jax.training.footprint import activation_bytes, size_of
from ctd_jax.training.hyperparameters import Hyperparameters
from ctd_jax.training.placement import Placement
from ctd_jax.training.programs import CPU_FLAGS, ONCE, Flags
from ctd_jax.training.state import AgentStates, stack, take

MEMORY_SHARE = 0.5  # Of the devices' memory, what the seeds in training may take.
STATE_COPIES = 6  # Variables, their gradients and Adam's two moments, and room to update them.

Program = Callable[[PyTree, PyTree], PyTree]  # Takes each seed's values, and those that all seeds share.
PlayBlock = Callable[[Game, Modules, Variables, PyTree, PyTree], Interaction]  # Also takes the data and the block.


@dataclass(frozen=True)
class SeedGroup:
    """Seeds that train together: how they are laid on the devices, and the programs that were compiled for them.

    Attributes:
        seeds: the seed of each row. A seed may come again, with other hyperparameters.
        batching: how a device runs its seeds: `vectorised`, `sequential` or `auto`.
        at_once: how many a process trains at a time; 0 takes as many as fit in memory.
        deterministic: makes a GPU repeat its results bit for bit.
        members: the most senders or receivers that a seed has, for the estimate of its memory.
    """

    seeds: Sequence[int]
    batching: str = "auto"
    at_once: int = 0
    deterministic: bool = False
    members: int = 1
    _trainers: dict[tuple[int, ...], "Trainer"] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, seeds: Sequence[int], training: TrainingSettings, members: int = 1) -> Self:
        """Lays the seeds out as the section `training` of a config says."""
        return cls(seeds, training.seed_batching, training.seeds_at_once, training.deterministic, members)

    def trainer(self, game: Game, agents: Modules, data: PyTree) -> "Trainer":
        """Returns the same trainer whenever it is given the same three objects."""
        if (key := (id(game), id(agents), id(data))) not in self._trainers:
            self._trainers[key] = Trainer(game, agents, data, self)
        return self._trainers[key]


class Trainer:
    """Initialises and plays agents. Its programs compile on first use."""

    def __init__(self, game: Game, agents: Modules, data: PyTree, group: SeedGroup) -> None:
        binding.check_agents(agents)
        self.game, self.agents, self.data, self.seeds, self._group = game, agents, data, list(group.seeds), group
        self._hyperparameters = Hyperparameters.of((game, agents), len(self.seeds))
        self.validations: list[EvaluationRounds] = []  # Of the stages that it trains, for the estimate of its memory.
        self._programs: dict[Hashable, Program] = {}
        self._on_device: dict[int, tuple[PyTree, PyTree]] = {}

    @property
    def shapes(self) -> AgentStates:
        """One seed's variables as shapes. Tracing them finds a mistake in the game or the agents."""
        return self._forward_pass[1]

    @functools.cached_property
    def step_bytes(self) -> int:
        """Estimates the memory that one seed needs for a training step."""
        return max(1, self.activation_bytes + STATE_COPIES * self._group.members * size_of([self.shapes]))

    @functools.cached_property
    def activation_bytes(self) -> int:
        """The part of `step_bytes` that grows with the batch."""
        return activation_bytes(self._forward_pass[0].jaxpr)

    @property
    def seed_bytes(self) -> int:
        """Estimates the most memory that one seed needs at a time. Its state stays in place while it is validated."""
        evaluating = [rounds.activation_bytes(self) for rounds in self.validations]
        return self.step_bytes - self.activation_bytes + max([self.activation_bytes, *evaluating])

    @functools.cached_property
    def placement(self) -> Placement:
        group, flags = self._group, CPU_FLAGS[getattr(self.game, "compilation", "plain")]
        at_once = group.at_once or max(1, int(MEMORY_SHARE * local_memory() / self.seed_bytes))
        return Placement(len(self.seeds), group.batching, at_once, flags, group.deterministic)

    def new_agents(self, keys: np.ndarray) -> AgentStates:
        """Returns every seed's untrained agents on the host, given each one's key data."""
        program = self.program("initialise", self._initialise, flags=ONCE)
        per_seed = self.placement.scatter((keys, self._hyperparameters))
        return self.placement.gather(program(per_seed, self.on_device(self.data)))

    def blank_agents(self) -> AgentStates:
        """Returns zeros in the shape of every seed's agents, on the host."""
        return jax.tree.map(lambda leaf: np.zeros((len(self.seeds), *leaf.shape), leaf.dtype), self.shapes)

    def play(self, rounds: EvaluationRounds, pair: AgentStates) -> Interaction:
        """Plays fixed rounds with every seed's agents, which are on the host and have no member axis."""
        interaction = rounds.play(self, self.placement.scatter(binding.join(self.agents, pair)))
        self._check_words(interaction)
        return interaction

    def evaluate(self, play_block: PlayBlock, variables: Variables, block: PyTree) -> Interaction:
        """Compiles a function that plays one seed on a block of rounds, and returns all seeds' results on the host.

        All seeds play the same `block`, unless that is a list with one for each.
        """

        def one_seed(per_seed: PyTree, shared: PyTree) -> Interaction:
            (variables, hyperparameters, seeds_block), (data, block) = per_seed, shared
            game, agents = hyperparameters.applied_to((self.game, self.agents))
            return play_block(game, agents, variables, data, seeds_block if block is None else block)

        apart = self.placement.scatter(stack(block)) if isinstance(block, list) else None
        per_seed = variables, self.placement.scatter(self._hyperparameters), apart
        shared = self.on_device(self.data), block if apart is None else None
        return self.placement.gather(self.program(play_block, one_seed)(per_seed, shared))

    def program(self, key: Hashable, function: Program, donate: bool = False, flags: Flags | None = None) -> Program:
        """Returns `function` of one seed as a program over all seeds. Functions with the same `key` share one."""
        if key not in self._programs:
            self._programs[key] = self.placement.over_seeds(function, donate, flags)
        return self._programs[key]

    def on_device(self, data: PyTree) -> PyTree:
        """Returns data that all seeds share, which are copied to the devices once."""
        if id(data) not in self._on_device:
            self._on_device[id(data)] = data, self.placement.share(data)
        return self._on_device[id(data)][1]

    def _initialise(self, per_seed: tuple[PyTree, Hyperparameters], data: PyTree) -> AgentStates:
        key_data, hyperparameters = per_seed
        game, agents = hyperparameters.applied_to((self.game, self.agents))
        key = jax.random.wrap_key_data(key_data, impl="threefry2x32")
        batch = game.sample(key, data)
        try:
            return binding.split(agents, binding.initial_variables(game, agents, batch, quick_key(key)))
        except NotImplementedError:  # `jax.random.poisson` takes only a standard key, which gives the same weights.
            return binding.split(agents, binding.initial_variables(game, agents, batch, key))

    @functools.cached_property
    def _forward_pass(self) -> tuple[PyTree, AgentStates]:
        first_seed = np.zeros(2, np.uint32), take(self._hyperparameters, 0)
        return jax.make_jaxpr(self._initialise, return_shape=True)(first_seed, self.data)

    def _check_words(self, interaction: Interaction) -> None:
        for turn in interaction.turns:
            channel, sent = self.agents[turn.channel], turn.message.words[turn.message.mask]
            if channel.has_words and len(stray := sent[(sent < 0) | (sent >= channel.vocabulary)]):
                raise UserError(
                    f"The channel {type(channel).__name__} sent the word {stray[0]}, but its vocabulary has the words "
                    f"0 to {channel.vocabulary - 1}. Give it a property `vocabulary` that states their number."
                )
