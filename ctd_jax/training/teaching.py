"""Ease of teaching: how fast a new receiver learns a frozen sender's language, from word ids alone."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from ctd_jax.channels.gumbel import Gumbel
from ctd_jax.channels.lesson import Lesson
from ctd_jax.channels.open_codebook import OpenCodebook
from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible
from ctd_jax.folder import CHECKPOINT_OF, RunFolder
from ctd_jax.games import Game
from ctd_jax.settings import RAVEN, ChannelSettings, validate
from ctd_jax.training import checkpoints
from ctd_jax.training.experiment import Experiment
from ctd_jax.training.loop import CURVES, Fit, Plan
from ctd_jax.training.stage import Stage
from ctd_jax.training.step import Schedule

# A pupil has its own embeddings, and averages them or reads them in order.
PUPILS = {"bag": (OpenCodebook, ChannelSettings(send_indices=True)), "lstm": (Gumbel, ChannelSettings())}


@accessible()
def teach(
    workdir: str | Path, regime: str | None = None, pupil: str = "bag", steps: int = 200, checks: int = 20
) -> dict[str, Any]:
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
    config = results["config"]
    if config["world"] == RAVEN:
        raise UserError(f"{folder.path} holds a run of rule-RAVEN; teach its language with ctd_jax.transfer.")
    settings = validate(
        config
        | {"compose": config["compose"] | {"init_from": ""}, "training": config["training"] | {"schedule": "constant"}}
    )
    experiment = Experiment(settings)
    if not experiment.same_data(results["data"]):
        raise UserError(f"The data have changed since the run in {folder.path}; restore them.")
    game = _with_pupil(experiment.single.learner.game, pupil)
    stage = Stage([settings], experiment.single.world, game, composite=regime != "D")

    variables = stage.initial_variables()
    for collection, trained in checkpoints.restore(folder.checkpoint(CHECKPOINT_OF[regime]))["variables"].items():
        if "sender" in trained:
            variables[collection]["sender"] = trained["sender"]
        if "channel" in trained:
            variables[collection]["channel"]["teacher"] = trained["channel"]
    fit = Fit.start(Plan(stage, Schedule(steps, 0.0), experiment.single.tuning, checks, stream=4), variables)
    while not fit.done:
        fit.advance()
    kept = ~np.isin(settings.seeds, diverged)
    accuracies = fit.snapshot()["curves"][kept, :, CURVES.index("validation_acc")]
    return {"seeds": np.array(settings.seeds)[kept].tolist(), "steps": fit.stops, "acc": accuracies.tolist()}


def _with_pupil(game: Game, pupil: str) -> Game:
    teacher = game.channel
    if not teacher.has_words:
        raise UserError(f"The channel {teacher.settings.kind} has no words to teach.")
    kind, settings = PUPILS[pupil]
    agents = (
        dataclasses.replace(game.agents, logit_scale=game.agents.lstm_logit_scale) if pupil == "lstm" else game.agents
    )
    listener = kind(settings, teacher.vocabulary, teacher.latent)
    lesson = Lesson(teacher.settings, teacher.vocabulary, teacher.latent, teacher, listener)
    return game.clone(agents=agents, channel=lesson)
