"""Ease of teaching: how fast a new receiver learns a frozen sender's language, from word ids alone."""

from pathlib import Path
from typing import TypedDict

from ctd_jax.channels import Codebook, Gumbel
from ctd_jax.channels.relay import Relay
from ctd_jax.config.systems import system_of
from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible
from ctd_jax.runs.claims import other_data
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import rounds_of, stage_of
from ctd_jax.runs.store import read_selected
from ctd_jax.settings import ChannelSettings
from ctd_jax.settings.validation import of_stored
from ctd_jax.training import binding
from ctd_jax.training.binding import Modules
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.fit import fit
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage
from ctd_jax.zoo.ctd.system import SYSTEM
from ctd_jax.zoo.ctd.task import WorldTask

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

    Args:
        workdir: the run's folder, which is left as it is.
        regime: whose sender teaches; by default the most advanced.
        pupil: `bag` averages its own embeddings of the words, and `lstm` reads them in order.
        steps: how long the receiver trains.
        checks: how often it is validated.

    Returns:
        The `seeds` that did not diverge, the `steps` at which it checked, and each seed's validation `acc` there.
    """
    if min(steps, checks) < 1:
        raise UserError(f"steps is {steps} and checks is {checks}; both must be at least 1.")
    choose("pupil", pupil, PUPILS)
    folder = RunFolder(workdir)
    results, regime = folder.results(), regime or folder.main_regime()
    diverged = choose("The regime", regime, results["diverged"])
    config = folder.description()["config"]
    if (system := system_of(config["world"])) is not SYSTEM:
        cure = f"teach its language with ctd_jax.{system.teaching}" if system.teaching else "add a stage to teach in"
        raise UserError(f"{folder.path} holds a run of {config['world']}; {cure}.")
    settings = of_stored(config, training=config["training"] | {"schedule": "constant"}, population={})
    configure_jax()
    experiment, rounds = SYSTEM.experiment(settings), rounds_of(results, regime)
    if not experiment.same_data(results["data"]):
        raise other_data(folder)
    task = experiment.scored_task(rounds)
    agents = _with_pupil(task, pupil)
    trained = read_selected(folder.checkpoint(stage_of(results, regime)["name"]), task.agents)
    variables = {
        collection: modules | {"channel": {"teacher": modules.get("channel", {})}}
        for collection, modules in binding.join(task.agents, trained.pair()).items()
    }
    teacher = Selected.of(binding.split(agents, variables), trained.diverged)
    lesson = Stage(
        "lesson",
        steps=steps,
        learning_rate=settings.decompose.learning_rate,
        validations=checks,
        start="teacher",
        reset=("receiver",),
        freeze=("sender",),
        streams=(0, 4),
        validation=task.validation,
    ).completed(settings.training)
    taught = fit(
        task.game, agents, {"train": task.data}, [lesson], seeds=experiment.group, finished={"teacher": teacher}
    )
    accuracies = taught.curves.pivot(index="seed", columns="step", values="validation_acc").drop(index=diverged)
    return {"seeds": accuracies.index.tolist(), "steps": accuracies.columns.tolist(), "acc": accuracies.values.tolist()}


def _with_pupil(task: WorldTask, pupil: str) -> Modules:
    teacher, receiver, settings = task.channel, task.agents["receiver"], task.settings
    if not teacher.has_words:
        raise UserError(f"The channel {teacher.settings.kind} has no words to teach.")
    if not task.game.reads_meanings:
        raise UserError(
            f"The receiver of the game {settings.game.kind} reads the words itself, and so takes no pupil; see "
            "population.reset_every."
        )
    if pupil == "lstm" and hasattr(receiver, "logit_scale"):
        receiver = receiver.clone(logit_scale=settings.agents.lstm_logit_scale)
    kind, keys = PUPILS[pupil]
    relay = Relay.between(teacher, kind(teacher.vocabulary, teacher.latent, settings=keys))
    return {**task.agents, "receiver": receiver, "channel": relay}
