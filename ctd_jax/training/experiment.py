"""A whole run: check the config, train the stages that its regimes need, score them and write the results."""

import dataclasses
import importlib.metadata
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

import ctd_jax
from ctd_jax.agents import ENCODERS
from ctd_jax.channels import CHANNELS
from ctd_jax.channels.recurrent import Recurrent
from ctd_jax.config import load_config, to_settings
from ctd_jax.errors import choose
from ctd_jax.folder import FORMAT_VERSION, RunFolder
from ctd_jax.games import GAMES
from ctd_jax.progress import Progress
from ctd_jax.settings import REGIMES, Settings
from ctd_jax.training import checkpoints
from ctd_jax.training.loop import Selected, fit
from ctd_jax.training.placement import Placement, configure_jax
from ctd_jax.training.scoring import score_regime
from ctd_jax.training.stage import Stage
from ctd_jax.training.step import Schedule
from ctd_jax.worlds import WORLDS

# The checkpoint that each regime scores.
CHECKPOINT_OF = {"D": "decompose", "CtD-ZS": "decompose", "CtD": "compose", "C/D": "scratch"}
_STREAMS = {"decompose": 1, "compose": 2, "scratch": 3}


def run(
    config: ConfigDict | Mapping[str, Any] | str, workdir: str | Path | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """Trains and scores every seed, and returns what it writes to `workdir`/results.json.

    `config` is a config or what `load_config` takes. Without a `workdir`, a fresh folder is made under `runs/`. A
    folder that holds the same run keeps its finished stages. A user's mistake raises `UserError` before any is written.
    """
    experiment = Experiment(to_settings(load_config(config) if isinstance(config, str) else config))
    folder = RunFolder(workdir) if workdir else RunFolder.fresh(experiment.settings.world)
    return experiment.run(folder, progress or Progress())


class Experiment:
    """A checked config with its world loaded, ready to run."""

    def __init__(self, settings: Settings) -> None:
        load_world = choose("world", settings.world, WORLDS)
        make_game = choose("game.kind", settings.game.kind, GAMES)
        make_channel = choose("channel.kind", settings.channel.kind, CHANNELS)
        choose("agents.encoder", settings.agents.encoder, ENCODERS)
        configure_jax()
        world = load_world(settings)
        num_words = settings.channel.num_words or len(world.concepts)
        agents = settings.agents
        if issubclass(make_channel, Recurrent):
            agents = dataclasses.replace(agents, logit_scale=agents.lstm_logit_scale)
        game = make_game(agents, make_channel(settings.channel, num_words, agents.latent))
        placement = Placement(settings.num_seeds, settings.training.seed_batching)

        self.settings = settings
        self.data = {"source": world.source, "fingerprint": world.fingerprint(), "concepts": list(world.concepts)}
        self.regimes = [regime for regime in REGIMES if regime in settings.regime_names]
        self.single = Stage(settings, world, game, placement, composite=False)
        self.composite = self.single if self.regimes == ["D"] else Stage(settings, world, game, placement, True)
        self.shapes = self.single.variable_shapes()
        self.borrowed = None
        if settings.compose.init_from:
            self.borrowed = checkpoints.borrow(settings, str(self.data["fingerprint"]), self.shapes)

    def run(self, folder: RunFolder, progress: Progress) -> dict[str, Any]:
        config = dataclasses.asdict(self.settings)
        with folder.claim(config, self.data):
            progress.opened(folder.path, f"{self.settings.world}: {self.data['source']}")
            if folder.finished:
                return folder.results()
            self._train(folder, progress)
            progress.scoring()
            results: dict[str, Any] = {"format_version": FORMAT_VERSION, "config": config, "seeds": self.settings.seeds}
            results |= {"data": self.data, "environment": _environment()}
            results |= {"regimes": {}, "selected_step": {}, "diverged": {}}
            for regime in self.regimes:
                selected = checkpoints.restore(folder.checkpoint(CHECKPOINT_OF[regime]), self.shapes)
                stage = self.single if regime == "D" else self.composite
                results["regimes"][regime] = score_regime(regime, stage, selected, folder)
                results["selected_step"][regime] = selected.step.tolist()
                results["diverged"][regime] = [results["seeds"][row] for row in selected.diverged.nonzero()[0]]
            folder.write_results(results)
            return results

    def _train(self, folder: RunFolder, progress: Progress) -> None:
        """Writes the checkpoints that the regimes need and the folder lacks."""
        if self.borrowed and not folder.checkpoint("decompose").exists():
            checkpoints.save(folder.checkpoint("decompose"), self.borrowed)
        plans = {name: plan for name, plan in self._plans().items() if not folder.checkpoint(name).exists()}
        progress.planned({name: (plan[1].steps, plan[0].images_per_step) for name, plan in plans.items()})
        for name, (stage, schedule, validations) in plans.items():
            progress.began(name)
            earlier = checkpoints.restore(folder.checkpoint("decompose"), self.shapes) if name == "compose" else None
            variables = self._handed_over(earlier) if earlier else stage.initial_variables()
            selected, curves = fit(stage, variables, schedule, validations, _STREAMS[name], progress.advanced)
            if earlier:
                selected = selected._replace(diverged=selected.diverged | earlier.diverged)
            folder.write_curves(name, curves)
            checkpoints.save(folder.checkpoint(name), selected)

    def _plans(self) -> dict[str, tuple[Stage, Schedule, int]]:
        """C/D has the steps and validations of both stages, and DECOMPOSE's schedule, which suits a cold start."""
        first, second = self.settings.decompose, self.settings.compose
        cold = Schedule(first.steps, first.learning_rate, self.settings.training.continuous_share)
        plans = {}
        if self.regimes != ["C/D"]:
            plans["decompose"] = (self.single, cold, first.validations)
        if "CtD" in self.regimes:
            plans["compose"] = (self.composite, Schedule(second.steps, second.learning_rate, 0.0), second.validations)
        if "C/D" in self.regimes:
            both = cold._replace(steps=first.steps + second.steps)
            plans["scratch"] = (self.composite, both, first.validations + second.validations)
        return plans

    def _handed_over(self, decomposed: Selected) -> Any:
        """Returns the variables that COMPOSE starts from: all of DECOMPOSE's, or new agents around its codebook."""
        if self.settings.compose.load == "all":
            return decomposed.variables
        return {
            collection: {**fresh, "channel": decomposed.variables[collection]["channel"]}
            for collection, fresh in self.composite.initial_variables().items()
        }


def _environment() -> dict[str, Any]:
    packages = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
    return {
        "ctd_jax": ctd_jax.__version__,
        "python": platform.python_version(),
        **{name: importlib.metadata.version(name) for name in packages},
        "system": f"{platform.system()} {platform.machine()}",
        "device": jax.devices()[0].device_kind,
        "cpu_count": os.cpu_count(),
    }
