"""A population's training step. Its members lie along an array axis, and each step draws who plays whom."""

import functools
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Outcome
from ctd_jax.settings import PopulationSettings
from ctd_jax.training.state import Owner, Owners, State, join, pair_of, take
from ctd_jax.training.step import Hyperparameters, Learner, Logs, Moment, StepInputs, Terms

PAIRING = 2**31 - 1  # Folded into a step's key, beyond the extensions' numbers.


def draw_pairs(key: Array, senders: int, receivers: int, pairs: int) -> tuple[Array, Array]:
    """Returns the sender and the receiver of each of so many different pairs, in a random order."""
    return jnp.divmod(jax.random.choice(key, senders * receivers, (pairs,), replace=pairs == 1), receivers)


@dataclass(frozen=True)
class PopulationLearner(Learner):
    """Only those who play in a step change in it. Each has its own optimiser, and all share the codebook."""

    population: PopulationSettings = field(default_factory=PopulationSettings)

    def train(
        self, own: tuple[State, Hyperparameters], inputs: StepInputs, steps: int
    ) -> tuple[tuple[State, Hyperparameters], Logs]:
        state, hyperparameters = own
        if self.population.pairs_per_step == 1:
            state, logs = self._pair_by_pair(state, hyperparameters, inputs, steps)
        else:
            state, logs = jax.lax.scan(lambda state, _: self.step(state, hyperparameters, inputs), state, length=steps)
        return (state, hyperparameters), logs

    def step(self, state: State, hyperparameters: Hyperparameters, inputs: StepInputs) -> tuple[State, Logs]:
        """Takes owners with their member axis."""
        if self.population.pairs_per_step == 1:
            state, logs = self._pair_by_pair(state, hyperparameters, inputs, 1)
            return state, take(logs, 0)
        moment = self.moment(state, hyperparameters, inputs)
        owners, logs = self._many_pairs(state.owners, moment, self._drawn(moment))
        return State(owners, state.step + 1, state.key), logs

    def _drawn(self, moment: Moment) -> tuple[Array, Array, Array]:
        """Returns each pair's sender and receiver, and another sender whom that one may imitate."""
        population = self.population
        pair_key, rival_key = jax.random.split(jax.random.fold_in(moment.key, PAIRING))
        senders, receivers = draw_pairs(pair_key, *population.sizes, population.pairs_per_step)
        others = 1 + jax.random.randint(rival_key, senders.shape, 0, max(population.senders - 1, 1))
        return senders, receivers, (senders + others) % population.senders

    def _pair_by_pair(
        self, state: State, hyperparameters: Hyperparameters, inputs: StepInputs, steps: int
    ) -> tuple[State, Logs]:
        """Touches no other member, so that a step's cost does not grow with the population.

        A pair is put back at the start of the next step. At the end of its own, XLA would copy all the members first.
        """

        def step(carry: tuple[State, PyTree], _: None) -> tuple[tuple[State, PyTree], Logs]:
            state, away = carry
            members, moment = _with_pair(state.owners, *away), self.moment(state, hyperparameters, inputs)
            sender, receiver, rival = take(self._drawn(moment), 0)
            pair = pair_of(members, sender, receiver, axis=0)
            pair, logs = self.learned(pair, moment, self._imitation(members, rival, moment))
            return (State(members, state.step + 1, state.key), (sender, receiver, pair)), logs

        first = jnp.zeros((), int), jnp.zeros((), int), pair_of(state.owners, 0, 0, axis=0)
        (state, away), logs = jax.lax.scan(step, (state, first), length=steps)
        return state._replace(owners=_with_pair(state.owners, *away)), logs

    def _many_pairs(self, owners: Owners, moment: Moment, drawn: tuple[Array, Array, Array]) -> tuple[Owners, Logs]:
        """Each pair has rounds of its own. A member takes one step, along the mean gradient of its pairs."""
        senders, receivers, _ = drawn
        learning = {name: owner for name, owner in owners._asdict().items() if name not in self.freeze}

        def play(carry: tuple[PyTree, PyTree], pairing: tuple[Array, ...]) -> tuple[tuple[PyTree, PyTree], PyTree]:
            (stats, sums), (number, sender, receiver, rival) = carry, pairing
            members = {"sender": sender, "receiver": receiver, "codebook": ...}
            current = Owners(*(Owner(owner.params, own) for owner, own in zip(owners, stats, strict=True)))
            own = moment._replace(key=jax.random.fold_in(moment.key, PAIRING - 1 - number))
            pair = pair_of(current, sender, receiver, axis=0)
            gradients, pair, outcome, logs = self.gradients(pair, own, self._imitation(current, rival, own))
            stats = tuple(map(_with_member, stats, members.values(), (owner.stats for owner in pair)))
            sums = {
                name: jax.tree.map(lambda total, new, member=members[name]: total.at[member].add(new), sums[name], own)
                for name, own in gradients.items()
            }
            return (stats, sums), (outcome.latents, outcome.message, logs)

        zeros = {name: jax.tree.map(jnp.zeros_like, owner.params) for name, owner in learning.items()}
        start = tuple(owner.stats for owner in owners), zeros
        (stats, sums), (latents, messages, logs) = jax.lax.scan(play, start, (jnp.arange(len(senders)), *drawn))
        owners = Owners(*(owner._replace(stats=own) for owner, own in zip(owners, stats, strict=True)))
        played = {"sender": senders, "receiver": receivers}
        for name, size in zip(played, self.population.sizes, strict=True):
            if name in sums and jax.tree.leaves(sums[name]):
                step = jax.vmap(functools.partial(self._mean_step, name, moment.rate))
                counts = jnp.bincount(played[name], length=size)
                owners = owners._replace(**{name: step(getattr(owners, name), sums[name], counts)})
        if "codebook" in sums:
            count = jnp.asarray(len(senders))
            owners = owners._replace(
                codebook=self._mean_step("codebook", moment.rate, owners.codebook, sums["codebook"], count)
            )
        last = pair_of(owners, senders[-1], receivers[-1], axis=0)
        codebook = self.revised(last, moment, *take((latents, messages), -1)).codebook
        return owners._replace(codebook=codebook), jax.tree.map(jnp.mean, logs)

    def _mean_step(self, name: str, rate: Array, owner: Owner, total: PyTree, count: Array) -> Owner:
        stepped = self.stepped(name, owner, jax.tree.map(lambda own: own / jnp.maximum(count, 1), total), rate)
        return jax.tree.map(functools.partial(jnp.where, count > 0), stepped, owner)

    def _imitation(self, members: Owners, rival: Array, moment: Moment) -> Terms | None:
        """A sender learns another's messages wherever those serve the receiver better than its own, over a batch."""
        if not self.population.imitation or self.population.senders == 1:
            return None

        def terms(pair: Owners, outcome: Outcome, rounds: PyTree) -> list[tuple[str, PyTree]]:
            fixed = jax.lax.stop_gradient(pair)
            teacher = fixed._replace(sender=take(Owner(members.sender.params, members.sender.stats), rival))
            own, other = (self.scored(owners, moment, rounds) for owners in (fixed, teacher))
            losses = moment.game.apply(
                join(pair), outcome.latents, other.message, method="imitation_loss", rngs={"channel": moment.key}
            )
            better = other.task_loss.mean() < own.task_loss.mean()
            return [("imitation", self.population.imitation * moment.blend * better * losses)]

        return terms


def _with_pair(members: Owners, sender: Array, receiver: Array, pair: Owners) -> Owners:
    senders, receivers = map(_with_member, members[:2], (sender, receiver), pair[:2])
    return Owners(senders, receivers, pair.codebook)


def _with_member(members: PyTree, member: PyTree, own: PyTree) -> PyTree:
    """The codebook, which has no member axis, is the member `...`."""
    if member is ...:
        return own
    return jax.tree.map(lambda rows, one: jax.lax.dynamic_update_index_in_dim(rows, one, member, 0), members, own)
