"""One seed's training, as pure functions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax.traverse_util import flatten_dict
from jax import Array

from ctd_jax.channels.part import CODEBOOK, LOGS
from ctd_jax.engine.curves import as_columns, named_values
from ctd_jax.engine.extension import Extension, TrainingStep
from ctd_jax.engine.optimisers import blend_at, cosine_factor, transformation
from ctd_jax.engine.stage import Optimiser
from ctd_jax.engine.state import Owner, Owners, State, join, lone_pair, split, with_members
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Outcome
from ctd_jax.settings import OWNERS, TUNABLE_IN_CHANNEL, TrainingSettings

Logs = dict[str, Array]


class Schedule(NamedTuple):
    """A stage's length and its continuous start. They are arguments of the compiled program, not constants in it."""

    steps: PyTree
    continuous_share: PyTree


class Hyperparameters(NamedTuple):
    """The settings that leave shapes alone. Each seed has its own, so a sweep over them is one `vmap`."""

    learning_rate: PyTree
    beta1: PyTree
    beta2: PyTree
    temperature: PyTree
    entropy_bonus: PyTree

    def of(self, game: Game) -> Game:
        """Returns `game` with these values in its channel's settings."""
        settings = replace(game.channel.settings, **{key: getattr(self, key) for key in TUNABLE_IN_CHANNEL})
        return game.clone(channel=game.channel.clone(settings=settings))


class StepInputs(NamedTuple):
    """What all seeds share."""

    stimuli: PyTree  # What the game looks objects up in.
    deck: PyTree  # What rounds are drawn from.
    schedule: Schedule


@dataclass(frozen=True)
class Learner:
    """A game with the message length and the kind of batch that it is trained on, and who learns from it how."""

    game: Game
    length: int
    draw: Callable[[Array, PyTree], tuple[Array, PyTree]]
    settings: TrainingSettings
    freeze: tuple[str, ...] = ()
    optimisers: Mapping[str, Optimiser] = field(default_factory=dict)
    extensions: tuple[Extension, ...] = ()

    def initial_variables(self, key: Array, inputs: StepInputs) -> PyTree:
        key = jax.random.wrap_key_data(key, impl="threefry2x32")
        rounds = self.draw(key, inputs.deck)[1]
        variables = self.game.init(key, inputs.stimuli, rounds, self.length, jnp.ones(()), False)
        return {"params": {}, "stats": {}, **variables}

    def initial_optimisers(self, owners: Owners) -> tuple[PyTree, ...]:
        """Returns each owner's optimiser state at the start of a stage."""
        return tuple(
            () if name in self.freeze else self._optimiser(name, jnp.zeros(())).init(owner.params)
            for name, owner in zip(OWNERS, owners, strict=True)
        )

    def train(
        self, own: tuple[State, Hyperparameters], inputs: StepInputs, steps: int
    ) -> tuple[tuple[State, Hyperparameters], Logs]:
        state, hyperparameters = own
        state = state._replace(owners=lone_pair(state.owners, axis=0))
        state, logs = jax.lax.scan(lambda state, _: self.step(state, hyperparameters, inputs), state, length=steps)
        return (state._replace(owners=with_members(state.owners, axis=0)), hyperparameters), logs

    def step(self, state: State, hyperparameters: Hyperparameters, inputs: StepInputs) -> tuple[State, Logs]:
        """Takes one optimiser step, and returns the losses and the logged values before it."""
        stimuli, deck, schedule = inputs
        agents = replace(self.game.agents, frozen=self.freeze, tuned=self.game.sees_only_encodings())
        game = hyperparameters.of(self.game).clone(agents=agents)
        key = jax.random.fold_in(jax.random.wrap_key_data(state.key, impl="threefry2x32"), state.step)
        round_key, send_key, revise_key = jax.random.split(key, 3)
        rounds = self.draw(round_key, deck)[1]
        progress = state.step / schedule.steps
        blend = blend_at(progress, schedule.continuous_share)
        learning = {name: owner for name, owner in state.owners._asdict().items() if name not in self.freeze}

        def loss(params: dict[str, PyTree]) -> tuple[Array, tuple[Outcome, PyTree, Logs]]:
            owners = state.owners._replace(**{name: learning[name]._replace(params=params[name]) for name in params})
            rngs, mutable = {"channel": send_key}, ["stats", LOGS]
            outcome, changed = game.apply(
                join(owners), stimuli, rounds, self.length, blend, True, rngs=rngs, mutable=mutable
            )
            terms, measured = self._extended(TrainingStep(outcome, owners, progress, key))
            logged = [(path[-1], value) for path, value in flatten_dict(changed.get(LOGS, {})).items()]
            logs = [
                ("task_loss", outcome.task_loss),
                ("channel_loss", outcome.channel_loss),
                *terms,
                *measured,
                *logged,
            ]
            total = sum((jnp.mean(value) for _, value in terms), jnp.mean(outcome.task_loss + outcome.channel_loss))
            return total, (outcome, changed.get("stats", {}), _means(logs))

        gradients, (outcome, stats, logs) = jax.grad(loss, has_aux=True)({n: own.params for n, own in learning.items()})
        rate = hyperparameters.learning_rate
        if self.settings.schedule == "cosine":
            rate *= cosine_factor(state.step, schedule.steps)
        owners = self._with_variables(state.owners, {"params": join(state.owners)["params"], "stats": stats})
        owners = self._optimised(owners, gradients, rate)
        _, variables = game.apply(
            join(owners),
            outcome.latents,
            outcome.message,
            progress,
            method="revise",
            rngs={"channel": revise_key},
            mutable=True,
        )
        revised = self._with_variables(owners, variables)
        if callable(self.optimisers.get(CODEBOOK, optax.adam)):  # It follows the stage's rate, and so stops at 0.
            moves = hyperparameters.learning_rate > 0
            words = jax.tree.map(
                lambda new, old: jnp.where(moves, new, old), revised.codebook.params, owners.codebook.params
            )
            revised = revised._replace(codebook=revised.codebook._replace(params=words))
        return State(revised, state.step + 1, state.key), logs

    def _extended(self, step: TrainingStep) -> tuple[list[tuple[str, PyTree]], list[tuple[str, PyTree]]]:
        """Returns the extensions' loss terms and their measurements. Each gets a key of its own."""
        terms: list[tuple[str, PyTree]] = []
        measured: list[tuple[str, PyTree]] = []
        for number, extension in enumerate(self.extensions, 3):
            own = step._replace(key=jax.random.fold_in(step.key, number))
            terms += named_values(extension.losses(own), extension, "losses")
            measured += named_values(extension.measure(own), extension, "measure")
        return terms, measured

    def _optimised(self, owners: Owners, gradients: dict[str, PyTree], rate: Array) -> Owners:
        """The gradients of all who learn are clipped as one."""
        if self.settings.clip_norm and jax.tree.leaves(gradients):
            gradients = optax.clip_by_global_norm(self.settings.clip_norm).update(gradients, optax.EmptyState())[0]

        def stepped(name: str, owner: Owner) -> Owner:
            updates, optimiser = self._optimiser(name, rate).update(gradients[name], owner.optimiser, owner.params)
            return Owner(optax.apply_updates(owner.params, updates), owner.stats, optimiser)

        return owners._replace(**{name: stepped(name, getattr(owners, name)) for name in gradients})

    def _with_variables(self, owners: Owners, variables: PyTree) -> Owners:
        """Returns `owners` with their share of a game's variables, except for those that are frozen."""
        shares = zip(OWNERS, owners, split(variables, self.game.owner_of), strict=True)
        return Owners(
            *(old if name in self.freeze else new._replace(optimiser=old.optimiser) for name, old, new in shares)
        )

    def _optimiser(self, owner: str, rate: Array) -> optax.GradientTransformation:
        return transformation(self.optimisers.get(owner), rate, self.settings)


def _means(values: Iterable[tuple[str, PyTree]]) -> Logs:
    return {name: jnp.mean(jnp.asarray(value, float)) for name, value in as_columns(values).items()}
