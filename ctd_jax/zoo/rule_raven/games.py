"""The reasoning game, and the two first stages that lead to it."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.channels import Turn
from ctd_jax.functional import masked_mean, referential_loss, unit
from ctd_jax.functional.shuffling import shuffled
from ctd_jax.functional.types import Inputs, Key, Losses, Mask
from ctd_jax.functional.vectors import Data
from ctd_jax.games import Game, Interaction
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.kernels import quick_key
from ctd_jax.settings.options import tunable
from ctd_jax.zoo.rule_raven.problems import CANDIDATES
from ctd_jax.zoo.rule_raven.rules import ATTRIBUTES, PRETRAINING


class IndexedProblems(NamedTuple):
    """Problems as the games take them. A row is, for each attribute, an index into a table of distinct triples."""

    numbers: Data  # [problems], unique across a stage's sets.
    rules: Data  # [problems, attributes]
    context: Data  # [problems, 2, attributes], the sender's rows.
    completed: Data  # [problems, 8, attributes], the last row under each candidate, the answer's first.


class ProblemSet(NamedTuple):
    """Both a set of data and a batch: the `[triples, 3]` table, and problems that index it."""

    triples: Data
    problems: IndexedProblems

    def rows(self, chosen: Data) -> "ProblemSet":
        return ProblemSet(self.triples, jax.tree.map(lambda part: part[chosen], self.problems))


@dataclass(frozen=True)
class Reasoning(Game):
    """The sender sees two rows. The receiver scores the third as each candidate would complete it.

    Attributes:
        batch_size: problems a step.
        passes: training goes through the problems in shuffled passes.
        logit_scale: multiplies the cosines by which a codebook's receiver scores.
    """

    batch_size: int
    passes: bool = False
    logit_scale: float = tunable(10.0, 0)

    compilation: ClassVar[str] = "light"

    def sample(self, key: Key, data: ProblemSet) -> ProblemSet:
        return data.rows(jax.random.randint(quick_key(key), (self.batch_size,), 0, len(data.problems.numbers)))

    def epoch_batch(self, key: Key, step: Array, data: ProblemSet) -> ProblemSet | None:
        """Each pass is shuffled anew, and leaves out the problems that fill no last batch."""
        if not self.passes:
            return None
        count = len(data.problems.numbers)
        number, batch = jnp.divmod(step, max(1, count // self.batch_size))
        places = (batch * self.batch_size + jnp.arange(self.batch_size)) % count
        return data.rows(
            shuffled(jax.random.fold_in(quick_key(key), ~number), places, count)
        )  # Steps fold in 0, 1, ...

    def play(self, agents: BoundAgents, batch: ProblemSet, key: Key, *, training: bool) -> tuple[Losses, Interaction]:
        turn = self.say(agents, batch, training)
        meanings, weights = turn.reading
        encodings = agents["receiver"](batch.triples, batch.problems.completed, training)
        meanings = meanings.reshape(len(meanings), len(encodings), -1, meanings.shape[-1])  # A round's messages.
        scores = self.match(agents, "srmd,rcd->srmc", meanings, encodings).reshape(*weights.shape, -1)
        loss = -jnp.sum(weights * nn.log_softmax(scores)[..., 0], axis=0)
        return loss, Interaction([turn], scores=jnp.sum(weights[..., None] * scores, axis=0))

    def say(self, agents: BoundAgents, batch: ProblemSet, training: bool) -> Turn:
        latents = agents["sender"](batch.triples, batch.problems.context, training).mean(axis=1)
        return agents["channel"](latents, training)

    def match(self, agents: BoundAgents, pattern: str, meanings: Array, encodings: Array) -> Array:
        if agents["channel"].has_codebook:
            meanings, encodings = self.logit_scale * unit(meanings), unit(encodings)
        return jnp.einsum(pattern, meanings, encodings)

    def batch_of(self, inputs: Inputs, targets: Mask, distractors: Mask, candidates: Inputs) -> ProblemSet:
        """Returns one problem of given `[rows, 3 panels, attributes]` arrays, for loaded agents."""
        rows = jnp.concatenate([inputs, candidates])
        triples = rows.swapaxes(1, 2).reshape(-1, 3)
        context, completed = jnp.split(jnp.arange(len(triples)).reshape(1, len(rows), -1), [len(inputs)], axis=1)
        return ProblemSet(triples, IndexedProblems(jnp.zeros(1, int), context[:, 0] * 0, context, completed))

    @property
    def inputs_per_step(self) -> int:
        return self.batch_size * (2 + CANDIDATES)


@dataclass(frozen=True)
class Pretraining(Reasoning):
    """The sender alone learns to name attribute i's rule at place i. Each place is scored as a round of its own."""

    sampled_feedback: bool = False

    def play(self, agents: BoundAgents, batch: ProblemSet, key: Key, *, training: bool) -> tuple[Losses, Interaction]:
        channel, size = agents["channel"], agents["channel"].token_size
        latents = agents["sender"](batch.triples, batch.problems.context, training).mean(axis=1)
        logits = channel.logits(latents, len(ATTRIBUTES), training and self.sampled_feedback)
        order = (batch.problems.rules[..., None] - PRETRAINING.start + jnp.arange(size)) % size
        scores = jnp.take_along_axis(nn.log_softmax(logits), order, axis=-1).reshape(-1, size)
        message = channel.heard(logits.argmax(axis=-1))._replace(penalty=jnp.zeros(len(scores)), ends=None)
        return -scores[:, 0], Interaction([Turn(message, latents, None, "sender", "channel")], scores=scores)  # type: ignore[arg-type]

    @property
    def inputs_per_step(self) -> int:
        return self.batch_size * 2


@dataclass(frozen=True)
class Decomposing(Reasoning):
    """CtD's DECOMPOSE, with a round for each concept: its rows share one attribute's rule and differ in the others.

    Half of a batch's problems lend their rows to the sender, and half to the receiver.
    """

    concepts: tuple[tuple[int, int], ...] = ()  # Attribute and rule.
    targets: int = 1

    def play(self, agents: BoundAgents, batch: ProblemSet, key: Key, *, training: bool) -> tuple[Losses, Interaction]:
        (triples, problems), (attributes, rules) = batch, np.array(self.concepts).T
        halves = [len(problems.rules) // 2]
        shown, offered = jnp.split(problems.context[:, 0], halves)
        targets, fitting = jnp.split((problems.rules[:, attributes] == rules).T, halves, axis=1)
        targets &= targets.cumsum(axis=1) <= self.targets
        turn = agents["channel"](masked_mean(targets, agents["sender"](triples, shown, training)), training)
        encodings = agents["receiver"](triples, offered, training)
        scores = self.match(agents, "rd,cd->rc", turn.reading.meanings[0], encodings)
        lineup = jnp.hstack([jax.lax.top_k(1 * fitting, 1)[1], jax.lax.top_k(1 * ~fitting, CANDIDATES - 1)[1]])
        interaction = Interaction([turn], scores=jnp.take_along_axis(scores, lineup, axis=1))
        return referential_loss(scores, fitting, ~fitting), interaction

    @property
    def inputs_per_step(self) -> int:
        return self.batch_size
