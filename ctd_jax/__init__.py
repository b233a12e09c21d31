"""Composition through Decomposition in JAX.

The names load on first use, so that `ctd_jax.metrics` can be imported without JAX.
"""

import importlib.util
from typing import TYPE_CHECKING

from ctd_jax.errors import UserError
from ctd_jax.progress import Progress

if TYPE_CHECKING:
    from ctd_jax import channels, functional, metrics
    from ctd_jax.api import resume, run, run_together, standard_curriculum
    from ctd_jax.config.loading import load_config
    from ctd_jax.games import Game, Interaction
    from ctd_jax.runs.crossplay import cross_play
    from ctd_jax.runs.elcc import export
    from ctd_jax.runs.naming import Description
    from ctd_jax.runs.results import Results, read_curves, read_transcript
    from ctd_jax.runs.setups import SETUPS, Setup
    from ctd_jax.runs.trained import TrainedRun, load
    from ctd_jax.runs.trained_agents import Agents, TrainedReceiver, TrainedSender
    from ctd_jax.settings import PopulationSettings, Settings
    from ctd_jax.settings.options import Options, PerSeed, is_on, one_of, tunable, within
    from ctd_jax.settings.reading import reads
    from ctd_jax.sweeps.comparing import compare
    from ctd_jax.sweeps.overview import read_results, report
    from ctd_jax.sweeps.sweeping import sweep
    from ctd_jax.training.extension import EXTENSIONS, Burst, Extension, TrainingStep, Validation
    from ctd_jax.training.fit import fit
    from ctd_jax.training.stage import CURRICULA, Stage
    from ctd_jax.training.state import AgentState, AgentStates, TrainState
    from ctd_jax.training.step import train_step
    from ctd_jax.training.trained import Trained
    from ctd_jax.training.transcripts import METRICS
    from ctd_jax.zoo.ctd.teaching import teach
    from ctd_jax.zoo.rule_raven.transfer import transfer

__version__ = "1.0.0"
__all__ = [
    "CURRICULA",
    "EXTENSIONS",
    "METRICS",
    "SETUPS",
    "AgentState",
    "AgentStates",
    "Agents",
    "Burst",
    "Description",
    "Extension",
    "Game",
    "Interaction",
    "Options",
    "PerSeed",
    "PopulationSettings",
    "Progress",
    "Results",
    "Settings",
    "Setup",
    "Stage",
    "TrainState",
    "Trained",
    "TrainedReceiver",
    "TrainedRun",
    "TrainedSender",
    "TrainingStep",
    "UserError",
    "Validation",
    "channels",
    "compare",
    "cross_play",
    "export",
    "fit",
    "functional",
    "is_on",
    "load",
    "load_config",
    "metrics",
    "one_of",
    "read_curves",
    "read_results",
    "read_transcript",
    "reads",
    "report",
    "resume",
    "run",
    "run_together",
    "standard_curriculum",
    "sweep",
    "teach",
    "train_step",
    "transfer",
    "tunable",
    "within",
]
_HOMES = {
    "api": ("resume", "run", "run_together", "standard_curriculum"),
    "config.loading": ("load_config",),
    "games": ("Game", "Interaction"),
    "runs.crossplay": ("cross_play",),
    "runs.elcc": ("export",),
    "runs.naming": ("Description",),
    "runs.results": ("Results", "read_curves", "read_transcript"),
    "runs.setups": ("SETUPS", "Setup"),
    "runs.trained": ("TrainedRun", "load"),
    "runs.trained_agents": ("Agents", "TrainedReceiver", "TrainedSender"),
    "settings": ("PopulationSettings", "Settings"),
    "settings.options": ("Options", "PerSeed", "is_on", "one_of", "tunable", "within"),
    "settings.reading": ("reads",),
    "sweeps.comparing": ("compare",),
    "sweeps.overview": ("read_results", "report"),
    "sweeps.sweeping": ("sweep",),
    "training.extension": ("EXTENSIONS", "Burst", "Extension", "TrainingStep", "Validation"),
    "training.fit": ("fit",),
    "training.stage": ("CURRICULA", "Stage"),
    "training.state": ("AgentState", "AgentStates", "TrainState"),
    "training.step": ("train_step",),
    "training.trained": ("Trained",),
    "training.transcripts": ("METRICS",),
    "zoo.ctd.teaching": ("teach",),
    "zoo.rule_raven.transfer": ("transfer",),
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.
    if not importlib.util.find_spec(f"{__name__}.zoo.rule_raven"):  # A paper's folder may be deleted.
        __all__.remove("transfer")

    def __getattr__(name: str) -> object:
        if name in ("channels", "functional", "metrics"):
            return importlib.import_module(f"ctd_jax.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"ctd_jax.{home}"), name)
        raise AttributeError(f"module 'ctd_jax' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
