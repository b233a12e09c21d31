"""One seed's training, as pure functions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax.traverse_util import flatten_dict
from jax import Array

from ctd_jax.channels import Message
from ctd_jax.channels.part import CODEBOOK, LOGS
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Outcome
from ctd_jax.settings import OWNERS, TUNABLE_IN_CHANNEL, TrainingSettings
from ctd_jax.training.curves import as_columns, named_values
from ctd_jax.training.extension import Extension, TrainingStep
from ctd_jax.training.optimisers import blend_at, cosine_factor, transformation
from ctd_jax.training.stage import Optimiser
from ctd_jax.training.state import Owner, Owners, State, join, lone_pair, split, with_members

Logs = dict[str, Array]
Terms = Callable[[Owners, Outcome, PyTree], list[tuple[str, PyTree]]]  # Named losses, given also the rounds.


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
    sampler: PyTree  # What rounds are drawn from.
    schedule: Schedule


class Moment(NamedTuple):
    """What holds for one step, whoever plays in it. Without `moves`, a rate of 0 has stopped the code words."""

    game: Game
    inputs: StepInputs
    key: Array
    progress: Array
    blend: Array
    rate: Array
    moves: Array
    rounds: PyTree = None  # Set where they are dealt and not drawn.


@dataclass(frozen=True)
class Learner:
    """A game with the message length and the kind of batch that it is trained on, and who learns from it how.

    `deal` takes the place of `draw` in training. From the stage's key, the step and the sampler it returns the rounds.
    """

    game: Game
    length: int
    draw: Callable[[Array, PyTree], tuple[Array, PyTree]]
    settings: TrainingSettings
    freeze: tuple[str, ...] = ()
    optimisers: Mapping[str, Optimiser] = field(default_factory=dict)
    extensions: tuple[Extension, ...] = ()
    deal: Callable[[Array, Array, PyTree], PyTree] | None = field(default=None, kw_only=True)

    def initial_variables(self, key: Array, inputs: StepInputs) -> PyTree:
        key = jax.random.wrap_key_data(key, impl="threefry2x32")
        rounds = self.draw(key, inputs.sampler)[1]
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
        owners, logs = self.learned(state.owners, self.moment(state, hyperparameters, inputs))
        return State(owners, state.step + 1, state.key), logs

    def moment(self, state: State, hyperparameters: Hyperparameters, inputs: StepInputs) -> Moment:
        agents = replace(self.game.agents, frozen=self.freeze, tuned=self.game.sees_only_encodings())
        game, schedule = hyperparameters.of(self.game).clone(agents=agents), inputs.schedule
        stage_key = jax.random.wrap_key_data(state.key, impl="threefry2x32")
        key = jax.random.fold_in(stage_key, state.step)
        rounds = self.deal(stage_key, state.step, inputs.sampler) if self.deal else None
        progress, rate = state.step / schedule.steps, hyperparameters.learning_rate
        if self.settings.schedule == "cosine":
            rate *= cosine_factor(state.step, schedule.steps)
        blend = blend_at(progress, schedule.continuous_share)
        return Moment(game, inputs, key, progress, blend, rate, hyperparameters.learning_rate > 0, rounds)

    def learned(self, pair: Owners, moment: Moment, further: Terms | None = None) -> tuple[Owners, Logs]:
        """Returns a pair after one batch of rounds."""
        gradients, pair, outcome, logs = self.gradients(pair, moment, further)
        stepped = {name: self.stepped(name, getattr(pair, name), own, moment.rate) for name, own in gradients.items()}
        return self.revised(pair._replace(**stepped), moment, outcome.latents, outcome.message), logs

    def gradients(
        self, pair: Owners, moment: Moment, further: Terms | None = None
    ) -> tuple[dict[str, PyTree], Owners, Outcome, Logs]:
        """Plays a batch. Returns the gradients of those who learn, and the pair with its new statistics."""
        round_key, send_key, _ = jax.random.split(moment.key, 3)
        rounds = moment.rounds if self.deal else self.draw(round_key, moment.inputs.sampler)[1]
        learning = {name: owner for name, owner in pair._asdict().items() if name not in self.freeze}

        def loss(params: dict[str, PyTree]) -> tuple[Array, tuple[Outcome, PyTree, Logs]]:
            owners = pair._replace(**{name: learning[name]._replace(params=params[name]) for name in params})
            shown, rngs = (moment.inputs.stimuli, rounds, self.length, moment.blend), {"channel": send_key}
            outcome, changed = moment.game.apply(join(owners), *shown, True, rngs=rngs, mutable=["stats", LOGS])
            terms, measured = self._extended(TrainingStep(outcome, owners, moment.progress, moment.key))
            terms += further(owners, outcome, rounds) if further else []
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
        pair = self._with_variables(pair, {"params": join(pair)["params"], "stats": stats})
        return self.clipped(gradients), pair, outcome, logs

    def scored(self, pair: Owners, moment: Moment, rounds: PyTree) -> Outcome:
        """Plays training rounds as scoring would, with the likeliest words."""
        shown = moment.inputs.stimuli, rounds, self.length, jnp.ones(())
        return moment.game.apply(join(pair), *shown, False, rngs={"channel": moment.key})  # type: ignore[return-value]

    def clipped(self, gradients: PyTree) -> PyTree:
        """The gradients of all who learn from a batch are clipped as one."""
        if not self.settings.clip_norm or not jax.tree.leaves(gradients):
            return gradients
        return optax.clip_by_global_norm(self.settings.clip_norm).update(gradients, optax.EmptyState())[0]

    def stepped(self, name: str, owner: Owner, gradient: PyTree, rate: Array) -> Owner:
        updates, optimiser = self._optimiser(name, rate).update(gradient, owner.optimiser, owner.params)
        return Owner(optax.apply_updates(owner.params, updates), owner.stats, optimiser)

    def revised(self, pair: Owners, moment: Moment, latents: Array, message: Message) -> Owners:
        """Returns a pair after what its game changes outside the optimiser."""
        rngs = {"channel": jax.random.split(moment.key, 3)[2]}
        _, variables = moment.game.apply(
            join(pair), latents, message, moment.progress, method="revise", rngs=rngs, mutable=True
        )
        revised = self._with_variables(pair, variables)
        if not callable(self.optimisers.get(CODEBOOK, optax.adam)):  # It does not follow the stage's rate.
            return revised
        words = jax.tree.map(
            lambda new, old: jnp.where(moment.moves, new, old), revised.codebook.params, pair.codebook.params
        )
        return revised._replace(codebook=revised.codebook._replace(params=words))

    def _extended(self, step: TrainingStep) -> tuple[list[tuple[str, PyTree]], list[tuple[str, PyTree]]]:
        """Returns the extensions' loss terms and their measurements. Each gets a key of its own."""
        terms: list[tuple[str, PyTree]] = []
        measured: list[tuple[str, PyTree]] = []
        for number, extension in enumerate(self.extensions, 3):
            own = step._replace(key=jax.random.fold_in(step.key, number))
            terms += named_values(extension.losses(own), extension, "losses")
            measured += named_values(extension.measure(own), extension, "measure")
        return terms, measured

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
