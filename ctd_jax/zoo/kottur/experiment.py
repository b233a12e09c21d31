"""A run of Task and Talk: its stages, and its score for a compositional dialogue."""

import collections
import statistics
from dataclasses import replace
from typing import Any

import flax.linen as nn
import optax
from jax import Array

from ctd_jax import Settings, Setup, Stage, metrics
from ctd_jax.channels import Channel, Codebook
from ctd_jax.runs.setups import SetupExperiment
from ctd_jax.settings import StageSettings
from ctd_jax.training.transcripts import Scores, Transcript
from ctd_jax.zoo.kottur.agents import EMBEDDING, Answerer, Questioner
from ctd_jax.zoo.kottur.game import Decomposing, OneWord, TaskAndTalk
from ctd_jax.zoo.kottur.settings import dialogue_of
from ctd_jax.zoo.kottur.world import episodes

CLAMP = 5 / (100 * 1000)  # Theirs is 5, on a sum over 1,000 rounds of 100 times the reward.


def clamped_adam(rate: Array) -> optax.GradientTransformation:
    """Their limit on each gradient is so low that it leaves little but the sign."""
    return optax.chain(optax.clip(CLAMP), optax.adam(rate))


def task_and_talk(settings: Settings) -> Setup:
    """Their protocol has no validation set, so each stage keeps the state that does best on the training objects."""
    keys, first, second, wanted = dialogue_of(settings), settings.decompose, settings.compose, settings.regime_names
    optimisers = {} if settings.channel.kind == "codebook" else dict.fromkeys(("sender", "receiver"), clamped_adam)

    def stage(name: str, regime: str, batch: StageSettings) -> Stage:
        regimes = {name: rounds for name, rounds in ((regime, "test"), (f"{regime}-seen", "train")) if name in wanted}
        schedule = batch.steps, batch.learning_rate, batch.validations
        return Stage(name, "train", *schedule, regimes=regimes, validation="train", optimisers=optimisers)

    cold, decomposing = settings.training.continuous_share, Decomposing(keys.memory, first.rounds, first.targets)
    both = replace(first, steps=first.steps + second.steps, validations=first.validations + second.validations)
    decompose = replace(stage("decompose", "CtD-ZS", first), game=decomposing, continuous_share=cold)
    compose = replace(stage("compose", "CtD", second), start="decompose")
    scratch = replace(stage("scratch", "C/D", both), continuous_share=cold)
    stages = [one for one in (decompose, compose, scratch) if one.regimes or (one is decompose and compose.regimes)]
    used = {name for one in stages for name in ("train", *one.regimes.values())}
    data = {name: rows for name, rows in episodes(settings.data.seed).items() if name in used}
    return Setup(TaskAndTalk(keys.memory, second.rounds), _agents(settings), data, stages)


def _agents(settings: Settings) -> dict[str, nn.Module]:
    keys, has_codebook = dialogue_of(settings), settings.channel.kind == "codebook"
    questions, answers = keys.question_words, keys.answer_words

    def channel(words: int, **ends: Any) -> Channel:
        return (
            Codebook(words, EMBEDDING, settings=settings.channel, **ends)
            if has_codebook
            else OneWord(words, words, **ends)
        )

    return {
        "sender": Answerer(answers, questions, has_codebook),
        "receiver": Questioner(questions, answers, has_codebook),
        "question": channel(questions, speaker="receiver", listener="sender"),
        "answer": channel(answers),
    }


def grounded(transcript: Transcript) -> float:
    """Returns the share of conversations in which each answer names one of the two wanted values.

    Each task has its own lexicon, which matches a first or a second answer with one value, as CBM does.
    """
    by_task = collections.defaultdict(list)
    for row in transcript:
        by_task[tuple(row["task"])].append(([(1, *row["turn_2"]), (2, *row["turn_4"])], row["phrase"]))
    exact = [metrics.score(*zip(*rows, strict=True), shared_concepts=True)["exact"] or 0 for rows in by_task.values()]
    return statistics.fmean(exact, list(map(len, by_task.values())))


class DialogueExperiment(SetupExperiment):
    def rewritten(self, transcript: Transcript) -> Transcript:
        """The message is the two answers. A question names no value, so it has no place in the lexicon."""
        return [row | {"message": row["turn_2"] + row["turn_4"]} for row in transcript]

    def further_scores(self, regime: str, transcript: Transcript) -> Scores:
        """The 13 unseen objects are too few to fit a lexicon on."""
        is_seen = self.scored[regime].regimes[regime] == "train"
        return {"grounded": grounded(transcript) if is_seen else None}

    def agent_keys(self) -> list[str]:
        return ["world", "data.seed", "task_and_talk.", "channel."]
