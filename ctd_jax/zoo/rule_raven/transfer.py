"""Transfer: whether a trained sender's messages help a new receiver with the same rules at another N."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from ctd_jax.channels import Turn
from ctd_jax.config.systems import system_of
from ctd_jax.errors import UserError
from ctd_jax.files import accessible
from ctd_jax.functional.types import WordIds
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import stage_of
from ctd_jax.runs.store import read_selected
from ctd_jax.settings import Settings
from ctd_jax.settings.validation import of_stored
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.fit import fit
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import AgentState, AgentStates, take
from ctd_jax.training.trainer import SeedGroup
from ctd_jax.zoo.rule_raven.build import agents_with, expo_level, joint_players, make_gru
from ctd_jax.zoo.rule_raven.experiment import RavenExperiment
from ctd_jax.zoo.rule_raven.games import ProblemSet, Reasoning
from ctd_jax.zoo.rule_raven.rules import JOINT
from ctd_jax.zoo.rule_raven.sets import ProblemRounds, index_sets
from ctd_jax.zoo.rule_raven.settings import raven_of
from ctd_jax.zoo.rule_raven.splits import make_splits
from ctd_jax.zoo.rule_raven.system import SYSTEM

SETS = ("train", "validation", "ID")
SOURCES = ("sender", "shuffled", "rules")
ROUNDS, LEARNING_RATE = 512, 5e-3  # The same for every sender, so that their languages compare.
SHUFFLE_STREAM, TRAINING_STREAM = 5, 4


class Transferred(TypedDict):
    seeds: list[int]
    steps: int
    acc: dict[str, list[float | None]]


class MessageTable(nn.Module):
    """Takes a sender's place. It looks each problem's message up in `[problems, length]` tokens."""

    problems: int
    length: int

    @nn.compact
    def __call__(self, numbers: Array) -> WordIds:
        return self.variable("stats", "tokens", jnp.zeros, (self.problems, self.length), jnp.int32).value[numbers]


@dataclass(frozen=True)
class Told(Reasoning):
    """The receiver hears the tokens of a `MessageTable`."""

    def say(self, agents: BoundAgents, batch: ProblemSet, training: bool) -> Turn:
        channel, tokens = agents["channel"], agents["sender"](batch.problems.numbers)
        message = channel.heard(tokens)
        return Turn(message, tokens, channel.read(channel.transmit(message)), "sender", "channel")


@accessible()
def transfer(workdir: str | Path, values: int, epochs: int = 10, num_seeds: int | None = None) -> Transferred:
    """Trains three new receivers for each seed of a finished rule-RAVEN run, on problems with N = `values`.

    One hears what the sender said about a problem with the same rules, one those messages shuffled, and one the true
    rules.

    Args:
        workdir: the run's folder, which is left as it is.
        values: N of the new problems.
        epochs: how long each receiver trains.
        num_seeds: takes only so many of the run's first seeds.

    Returns:
        The `seeds` that did not diverge, the `steps`, and under `acc` each kind's ID accuracy for each seed.
    """
    folder = RunFolder(workdir)
    results = folder.results()
    config = results["config"]
    if system_of(config["world"]) is not SYSTEM or config["channel"]["kind"] == "silent":
        raise UserError(f"{folder.path} holds no sender of rule-RAVEN; give the folder of such a run.")
    if epochs < 1:
        raise UserError(f"epochs is {epochs}; it must be at least 1.")
    count = config["num_seeds"] if num_seeds is None else min(num_seeds, config["num_seeds"])
    taught = of_stored(
        config, num_seeds=count, compose=config["compose"] | {"init_from": "", "rounds": ROUNDS}, population={}
    )
    settings = replace(taught, sections=of_stored(config, raven=config["raven"] | {"values": values}).sections)
    configure_jax()
    splits = make_splits(raven_of(settings), expo_level(settings), settings.data.seed).joint
    sets = {name: splits[name] for name in SETS}
    end = max(results["data"]["vocabulary"], len(JOINT))
    said = _said(taught, folder, end)
    rules = np.concatenate([problems.rules for problems in sets.values()])
    tokens = _side_by_side([said, _shuffled(said, settings.seeds), np.tile(rules, (len(said), 1, 1))], end)

    game, channel = Told(ROUNDS, raven_of(settings).passes), make_gru(settings, end + 1).clone(samples=1)
    agents = {**agents_with(settings, channel, tokens.shape[-1]), "sender": MessageTable(*tokens.shape[1:])}
    data, steps = index_sets(sets, values), epochs * max(1, len(sets["train"].rules) // ROUNDS)
    stage = Stage(
        "transfer",
        steps=steps,
        learning_rate=LEARNING_RATE,
        validations=epochs,
        start="told",
        freeze=("sender",),
        streams=(0, TRAINING_STREAM),
        validation=ProblemRounds(data["validation"], settings.evaluation.validation_rounds, whole_blocks=True),
    ).completed(settings.training)
    told = Selected.of(AgentStates(sender=AgentState({}, {"stats": {"tokens": tokens}})), np.zeros(len(tokens), bool))
    group = SeedGroup.of(settings.seeds * len(SOURCES), settings.training)
    best = fit(game, agents, data, [stage], seeds=group, finished={"told": told}).selected[stage.name]
    scored = ProblemRounds(data["ID"], settings.evaluation.rounds)
    correct = group.trainer(game, agents, data["train"]).play(scored, best.pair()).correct
    accuracies = np.where(best.diverged, np.array(None), correct.mean(axis=1)).reshape(len(SOURCES), -1)
    kept = ~np.isin(settings.seeds, results["diverged"][folder.main_regime()])
    by_source = dict(zip(SOURCES, accuracies[:, kept].tolist(), strict=True))
    return {"seeds": np.array(settings.seeds)[kept].tolist(), "steps": steps, "acc": by_source}


def _said(settings: Settings, folder: RunFolder, end: int) -> np.ndarray:
    """Returns each seed's message about each problem of `SETS`, filled up with `end`."""
    experiment = RavenExperiment(settings)
    if experiment.data["fingerprint"] != folder.results()["data"]["fingerprint"]:
        raise UserError(f"The problems drawn here are not those of {folder.path}; use that run's version of NumPy.")
    regime = folder.main_regime()
    trained = read_selected(folder.checkpoint(stage_of(folder.results(), regime)["name"]), joint_players(settings)[1])
    pair = take(trained.pair(), slice(settings.num_seeds))
    messages = [experiment.play_set(name, experiment.data["problems"][name], pair).message for name in SETS]
    return np.concatenate([np.where(message.mask, message.words, end) for message in messages], axis=1)


def _shuffled(said: np.ndarray, seeds: list[int]) -> np.ndarray:
    generators = [np.random.default_rng([seed, SHUFFLE_STREAM]) for seed in seeds]
    return np.array([rng.permutation(tokens) for rng, tokens in zip(generators, said, strict=True)])


def _side_by_side(sources: list[np.ndarray], end: int) -> np.ndarray:
    """Joins the sources along the seed axis, with the shorter messages filled up with `end`."""
    length = max(source.shape[-1] for source in sources)
    filled = [
        np.pad(source, ((0, 0), (0, 0), (0, length - source.shape[-1])), constant_values=end) for source in sources
    ]
    return np.concatenate(filled).astype(np.int32)
