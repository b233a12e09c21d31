"""Transfer: whether a trained sender's messages help a new receiver with the same rules at another N."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from ctd_jax.channels import Message
from ctd_jax.errors import UserError
from ctd_jax.files import accessible
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import stage_of
from ctd_jax.runs.store import read_selected
from ctd_jax.settings import Settings, of_stored
from ctd_jax.systems import system_of
from ctd_jax.training.curriculum import train_stages
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.loop import Plan
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import take
from ctd_jax.zoo.rule_raven.build import expo_level, make_gru
from ctd_jax.zoo.rule_raven.experiment import RavenExperiment
from ctd_jax.zoo.rule_raven.games import Batch, Reasoning
from ctd_jax.zoo.rule_raven.rules import JOINT
from ctd_jax.zoo.rule_raven.splits import make_splits
from ctd_jax.zoo.rule_raven.system import SYSTEM
from ctd_jax.zoo.rule_raven.trainer import ProblemTrainer

SETS = ("train", "validation", "ID")
SOURCES = ("sender", "shuffled", "rules")
ROUNDS, LEARNING_RATE = 512, 5e-3  # The same for every sender, so that their languages compare.
SHUFFLE_STREAM, TRAINING_STREAM = 5, 4


class Transferred(TypedDict):
    seeds: list[int]
    steps: int
    acc: dict[str, list[float | None]]


class Told(Reasoning):
    """Has no sender. Each problem's message is looked up in `[problems, length]` tokens that are not trained."""

    problems: int

    @nn.nowrap
    def _say(self, triples: Array, rounds: Batch, length: int, blend: Array, training: bool) -> tuple[Array, Message]:
        channel: Any = self.channel
        tokens = self.variable("stats", "sender_tokens", jnp.zeros, (self.problems, length), jnp.int32)
        return jnp.zeros(len(rounds.numbers)), channel.heard(tokens.value[rounds.numbers])


@accessible()
def transfer(workdir: str | Path, values: int, epochs: int = 10, num_seeds: int | None = None) -> Transferred:
    """Trains three new receivers for each seed of a finished rule-RAVEN run, on problems with N = `values`.

    One hears what the sender said about a problem with the same rules, one those messages shuffled, and one the true
    rules. Returns the `seeds` that did not diverge, the `steps`, and under `acc` each kind's ID accuracy per seed.
    `num_seeds` takes only the run's first seeds.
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
    settings = replace(taught, raven=of_stored(config, raven=config["raven"] | {"values": values}).raven)
    configure_jax()
    splits = make_splits(settings.raven, expo_level(settings), settings.data.seed).joint
    sets = {name: splits[name] for name in SETS}
    end = max(results["data"]["vocabulary"], len(JOINT))
    said = _said(taught, folder, end)
    rules = np.concatenate([problems.rules for problems in sets.values()])
    tokens = _side_by_side([said, _shuffled(said, settings.seeds), np.tile(rules, (len(said), 1, 1))], end)

    game = Told(settings.agents, make_gru(settings, end + 1).clone(samples=1), settings.raven, len(rules))
    trainer = ProblemTrainer([settings] * len(SOURCES), True, game, tokens.shape[-1], sets)
    steps = epochs * max(1, len(sets["train"].rules) // ROUNDS)
    stage = Stage(
        "transfer", "joint", steps, LEARNING_RATE, epochs, "told", freeze=("sender",), streams=(0, TRAINING_STREAM)
    )
    told = Selected.of({"stats": {"sender_tokens": tokens}}, game.owner_of, np.zeros(len(tokens), bool))
    best = train_stages([Plan.of(trainer, stage)], {"told": told})[stage.name].best
    correct = trainer.play(trainer.placement.scatter(best.variables), "ID", settings.evaluation.rounds).correct
    accuracies = np.where(best.diverged, np.array(None), correct.mean(axis=1)).reshape(len(SOURCES), -1)
    kept = ~np.isin(settings.seeds, results["diverged"][folder.main_regime()])
    by_source = dict(zip(SOURCES, accuracies[:, kept].tolist(), strict=True))
    return {"seeds": np.array(settings.seeds)[kept].tolist(), "steps": steps, "acc": by_source}


def _said(settings: Settings, folder: RunFolder, end: int) -> np.ndarray:
    """Returns each seed's message about each problem of `SETS`, filled up with `end`."""
    experiment = RavenExperiment(settings)
    if experiment.data["fingerprint"] != folder.results()["data"]["fingerprint"]:
        raise UserError(f"The problems drawn here are not those of {folder.path}; use that run's version of NumPy.")
    trainer, name = experiment.joint, stage_of(folder.results(), folder.main_regime())["name"]
    trained = read_selected(folder.checkpoint(name), trainer.learner.game).variables
    variables = trainer.placement.scatter(take(trained, slice(settings.num_seeds)))
    played = [trainer.play(variables, name, experiment.data["problems"][name]) for name in SETS]
    return np.concatenate([np.where(own.mask, own.words, end) for own in played], axis=1)


def _shuffled(said: np.ndarray, seeds: list[int]) -> np.ndarray:
    generators = [np.random.default_rng([seed, SHUFFLE_STREAM]) for seed in seeds]
    return np.array([rng.permutation(own) for rng, own in zip(generators, said, strict=True)])


def _side_by_side(sources: list[np.ndarray], end: int) -> np.ndarray:
    """Joins the sources along the seed axis, with the shorter messages filled up with `end`."""
    length = max(own.shape[-1] for own in sources)
    filled = [np.pad(own, ((0, 0), (0, 0), (0, length - own.shape[-1])), constant_values=end) for own in sources]
    return np.concatenate(filled).astype(np.int32)
