"""Cross-play: any trained sender with any trained receiver, over the rounds that score a run."""

import collections
import functools
import math
from collections.abc import Sequence
from typing import TypeVar

import jax
import numpy as np
from jax import Array
from pandas import DataFrame, Index

from ctd_jax import metrics
from ctd_jax.channels.relay import Relay
from ctd_jax.data.concepts import seeds_differ_in_concepts
from ctd_jax.errors import UserError
from ctd_jax.files import accessible
from ctd_jax.functional.types import Variables
from ctd_jax.functional.vectors import Data
from ctd_jax.games.interaction import wins
from ctd_jax.runs.experiment import Experiment
from ctd_jax.runs.talking import Talker
from ctd_jax.runs.trained import TrainedRun
from ctd_jax.runs.trained_agents import TrainedReceiver, TrainedSender
from ctd_jax.training import binding
from ctd_jax.training.state import take

BLOCK_VALUES = 2_000_000  # Of the candidates that a receiver sees in one call.
Agent = TypeVar("Agent", TrainedSender, TrainedReceiver)
Messages = list[list[int]]


class Experiments:
    """Loads the data of each run once or, where its seeds differ in their concepts, once for each seed."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[int, int | None], Experiment] = {}

    def of(self, agent: TrainedSender | TrainedReceiver) -> Experiment:
        run = agent.run
        seed = agent.seed if seeds_differ_in_concepts(run.results["data"]) else None
        if (id(run), seed) not in self._loaded:
            self._loaded[id(run), seed] = run.experiment(seed)
        return self._loaded[id(run), seed]


@accessible()
def cross_play(
    senders: TrainedRun | TrainedSender | Sequence[TrainedSender],
    receivers: TrainedRun | TrainedReceiver | Sequence[TrainedReceiver] | None = None,
    *,
    translate: bool = False,
) -> DataFrame:
    """Returns the accuracy of each sender, in the rows, with each receiver, in the columns. Needs the runs' data.

    A sender plays the scored rounds of its own run and regime, so with its own receiver it gets that run's `acc`. Only
    word ids pass between the two. The agents may come from any runs on the same data, with any channels.

    In a setup, and in any game of several turns, they must come from one run. A row then supplies the agent `sender`,
    or else the first one, and a column all the others.

    Args:
        senders: a loaded run for all its seeds, one sender, or several.
        receivers: the same for receivers. By default, the senders' own.
        translate: replaces each word by the receiver's word for the same concept, and drops one that has none. Seeds
            number their words differently, so without this two of them seldom do better than chance. The lexicons
            come from the labels of the scored rounds, which makes this a comparison of languages and no test score.
    """
    rows = _listed(senders, TrainedSender, "sender")
    columns = _listed(
        [agent.run[agent.seed].receiver for agent in rows] if receivers is None else receivers,
        TrainedReceiver,
        "receiver",
    )
    run = rows[0].run
    if run.system.is_setup or "speakers" in run.folder.transcript(run.regime, rows[0].seed)[0]:
        accuracies = _play_together(rows, columns, translate)
    else:
        accuracies = _replay_messages(rows, columns, translate)
    return DataFrame(accuracies, _labels(rows, "sender"), _labels(columns, "receiver"))


def _play_together(rows: list[TrainedSender], columns: list[TrainedReceiver], translate: bool) -> np.ndarray:
    """Plays whole rounds, with each channel replaced by a relay between the two seeds' own."""
    run, seeds = rows[0].run, rows[0].run.settings.seeds
    channels = binding.channels_of(agents := binding.without_noise(run.agents))
    if translate or any(
        (agent.run.folder.path, agent.run.regime) != (run.folder.path, run.regime) for agent in (*rows, *columns)
    ):
        raise UserError("This game's agents cross-play only within one run and regime, and without translation.")
    if not all(channel.has_words for channel in channels.values()):
        raise UserError("Cross-play passes word ids, and a channel of this game has none.")
    first = "sender" if "sender" in agents else next(name for name in agents if name not in channels)
    relayed = {**agents, **{name: Relay.between(channel, channel) for name, channel in channels.items()}}
    experiment, every_seed = run.experiment(), binding.join(agents, run.selected.pair())

    def with_column(seed: int) -> Variables:
        """Returns every seed's first agent with the other agents of this seed."""
        others = take(every_seed, np.full(len(seeds), seeds.index(seed)))

        def variables_of(agent: str, collection: str, module: str) -> Variables:
            return (every_seed if agent == first else others)[collection][module]

        return {
            collection: {
                name: {
                    "teacher": variables_of(channels[name].speaker, collection, name),
                    "pupil": variables_of(channels[name].listener, collection, name),
                }
                if name in channels
                else variables_of(name, collection, name)
                for name in modules
            }
            for collection, modules in every_seed.items()
        }

    accuracies = []
    for receiver in columns:
        correct = experiment.played(run.regime, binding.split(relayed, with_column(receiver.seed)), relayed).correct
        if correct is None:
            raise UserError("The game does not say which rounds are won; give its Interaction `correct` or `scores`.")
        accuracies.append(correct.mean(axis=1, where=experiment.counted(run.regime)))
    return np.transpose(accuracies)[[seeds.index(sender.seed) for sender in rows]]


def _replay_messages(rows: list[TrainedSender], columns: list[TrainedReceiver], translate: bool) -> np.ndarray:
    """Has each receiver hear the messages of each sender's transcript."""
    accuracies = np.empty((len(rows), len(columns)))
    experiments = Experiments()
    groups = collections.defaultdict(list)  # Senders that play the same rounds.
    for row, sender in enumerate(rows):
        groups[experiments.of(sender)].append(row)
    for experiment, members in groups.items():
        run = rows[members[0]].run
        transcripts = [run.folder.transcript(run.regime, rows[n].seed) for n in members]
        said = [[row["message"] for row in transcript] for transcript in transcripts]
        counted = np.array([[not row.get("same_object") for row in transcript] for transcript in transcripts])
        if not counted.any():
            raise UserError(f"Both agents see the same object in every round of {run.regime}; load the regime D.")
        for column, receiver in enumerate(columns):
            if not experiment.same_data(receiver.run.results["data"]):
                raise UserError(
                    f"{receiver} was trained on other data than {rows[members[0]]}; pair runs of the same data."
                )
            dictionaries = [_dictionary(rows[n], receiver, experiments) if translate else None for n in members]
            heard = [
                _heard(*parts, receiver) for parts in zip(said, dictionaries, (rows[n] for n in members), strict=True)
            ]
            accuracies[members, column] = _wins(receiver, heard, experiment, run.rounds).mean(axis=1, where=counted)
    return accuracies


def _listed(agents: object, kind: type[Agent], name: str) -> list[Agent]:
    if isinstance(agents, TrainedRun):
        agents = [getattr(pair, name) for pair in agents.values()]
    given = agents if isinstance(agents, Sequence) else [agents]
    if not (listed := [agent for agent in given if isinstance(agent, kind)]) or len(listed) < len(given):
        raise UserError(f"The {name}s are {agents!r}; give ctd_jax.load(DIR), one seed's {name}, or a list of such.")
    return listed


def _labels(agents: Sequence[TrainedSender | TrainedReceiver], name: str) -> Index:
    """Agents of one run are told apart by their seeds."""
    alike = len({(agent.run.folder.path, agent.run.regime) for agent in agents}) == 1
    return Index(
        [agent.seed if alike else f"{agent.run.folder.path.name} {agent.run.regime} {agent.seed}" for agent in agents],
        name=name,
    )


def _dictionary(sender: TrainedSender, receiver: TrainedReceiver, experiments: Experiments) -> dict[int, int]:
    """Returns the receiver's word for each of the sender's. Found concepts are matched by their objects."""
    word_of = {concept: word for word, concept in receiver.run.lexicon(receiver.seed).items()}
    if seeds_differ_in_concepts(sender.run.results["data"]):
        worlds = [experiments.of(agent).world for agent in (sender, receiver)]  # type: ignore[attr-defined]
        matched = metrics.lexicon(*([world.names(concepts) for concepts in world.objects] for world in worlds))
        word_of = {str(concept): word_of[partner] for concept, partner in matched.items() if partner in word_of}
    return {word: word_of[concept] for word, concept in sender.run.lexicon(sender.seed).items() if concept in word_of}


def _heard(
    messages: Messages, dictionary: dict[int, int] | None, sender: TrainedSender, receiver: TrainedReceiver
) -> Messages:
    if dictionary is not None:
        return [[dictionary[word] for word in message if word in dictionary] for message in messages]
    highest, known = max(max(message, default=0) for message in messages), receiver.run.channel.vocabulary
    if highest >= known:
        raise UserError(f"{sender} says the word {highest}, and {receiver} knows {known} words; try translate=True.")
    return messages


def _wins(receiver: TrainedReceiver, heard: list[Messages], experiment: Experiment, rounds: str) -> np.ndarray:
    """Returns `[senders, rounds]` wins. A receiver that knows no empty message loses a round that has agent."""
    run, lengths = receiver.run, np.array([list(map(len, messages)) for messages in heard])
    words, count = np.zeros((*lengths.shape, lengths.max()), np.int32), lengths.shape[1]
    words[np.arange(words.shape[-1]) < lengths[..., None]] = [
        word for messages in heard for said in messages for word in said
    ]
    block = min(count, 1 + BLOCK_VALUES // math.prod(experiment.candidates(rounds, np.arange(1)).shape))
    won = np.zeros(lengths.shape, bool)
    for start in range(0, count, block):
        numbers = np.minimum(start + np.arange(block), count - 1)
        candidates = experiment.candidates(rounds, numbers)
        for length in np.unique(lengths[:, numbers]).tolist():
            if length or run.channel.can_end:
                scores = _scores(
                    run.talker, run.has_ended(length), receiver.variables, words[:, numbers, :length], candidates
                )
                won[:, numbers] |= wins(np.asarray(scores)) & (lengths[:, numbers] == length)
    return won


@functools.partial(jax.jit, static_argnums=(0, 1))
def _scores(talker: Talker, ended: bool, variables: Variables, words: np.ndarray, candidates: np.ndarray) -> Array:
    """Scores `[senders, rounds, length]` words. Each round's candidates are encoded once, for all senders."""

    def listen(words: Data, candidates: Data) -> Array:
        return talker.scores(variables, words, ended, candidates)  # type: ignore[arg-type]

    return jax.vmap(jax.vmap(listen), (0, None))(words, candidates)
