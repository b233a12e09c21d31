"""Ease of teaching: how fast a new receiver learns a frozen sender's language, from word ids alone."""

import dataclasses
from pathlib import Path
from typing import TypedDict

import numpy as np

from ctd_jax.channels.codebook import Codebook
from ctd_jax.channels.gumbel import Gumbel
from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible
from ctd_jax.games import Game, LiBowling
from ctd_jax.runs.claims import other_data
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import rounds_of, stage_of
from ctd_jax.runs.store import read_selected
from ctd_jax.settings import ChannelSettings, of_stored
from ctd_jax.systems import system_of
from ctd_jax.training.curriculum import train_stages
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.loop import Plan
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage
from ctd_jax.zoo.ctd.lesson import Lesson
from ctd_jax.zoo.ctd.system import SYSTEM

# A pupil has its own embeddings, and averages them or reads them in order.
PUPILS = {"bag": (Codebook, ChannelSettings(send_indices=True)), "lstm": (Gumbel, ChannelSettings())}


class Taught(TypedDict):
    seeds: list[int]
    steps: list[int]
    acc: list[list[float]]


@accessible()
def teach(
    workdir: str | Path, regime: str | None = None, pupil: str = "bag", steps: int = 200, checks: int = 20
) -> Taught:
    """Trains a new receiver for each seed of a finished run, at DECOMPOSE's learning rate. Needs the run's data.

    Returns the `seeds` that did not diverge, the `steps` at which it checked, and each seed's `acc` there on the
    validation rounds. The run folder is left as it is.
    """
    if min(steps, checks) < 1:
        raise UserError(f"steps is {steps} and checks is {checks}; both must be at least 1.")
    choose("pupil", pupil, PUPILS)
    folder = RunFolder(workdir)
    results, regime = folder.results(), regime or folder.main_regime()
    diverged = choose("The regime", regime, results["diverged"])
    config = folder.description()["config"]
    if (system := system_of(config["world"])) is not SYSTEM:
        raise UserError(
            f"{folder.path} holds a run of {config['world']}; teach its language with ctd_jax.{system.teaching}."
        )
    settings = of_stored(config, training=config["training"] | {"schedule": "constant"}, population={})
    configure_jax()
    experiment, rounds = SYSTEM.experiment(settings), rounds_of(results, regime)
    if not experiment.same_data(results["data"]):
        raise other_data(folder)
    game = _with_pupil(experiment.game, pupil)
    trainer = experiment.trainer_of(game, rounds)
    trained = read_selected(folder.checkpoint(stage_of(results, regime)["name"]), experiment.game)
    variables = {
        name: own | {"channel": {"teacher": own.get("channel", {})}} for name, own in trained.variables.items()
    }

    lesson = Stage(
        "lesson",
        rounds,
        steps,
        settings.decompose.learning_rate,
        checks,
        start="teacher",
        reset=("receiver",),
        freeze=("sender",),
        streams=(0, 4),
    )
    teacher = Selected.of(variables, game.owner_of, trained.diverged)
    _, stops, curves = train_stages([Plan.of(trainer, lesson)], {"teacher": teacher})[lesson.name]
    kept = ~np.isin(settings.seeds, diverged)
    return {
        "seeds": np.array(settings.seeds)[kept].tolist(),
        "steps": stops,
        "acc": curves["validation_acc"][kept].tolist(),
    }


def _with_pupil(game: Game, pupil: str) -> Game:
    teacher = game.channel
    if not teacher.has_words:
        raise UserError(f"The channel {teacher.settings.kind} has no words to teach.")
    if isinstance(game, LiBowling):
        raise UserError("The game li-bowling has its paper's receiver, and takes no pupil; see population.reset_every.")
    kind, settings = PUPILS[pupil]
    agents = (
        dataclasses.replace(game.agents, logit_scale=game.agents.lstm_logit_scale) if pupil == "lstm" else game.agents
    )
    listener = kind(settings, teacher.vocabulary, teacher.latent)
    lesson = Lesson(teacher.settings, teacher.vocabulary, teacher.latent, teacher, listener)
    return game.clone(agents=agents, channel=lesson)
