"""Composition through Decomposition in JAX.

The names load on first use, so that `ctd_jax.metrics` can be imported without JAX.
"""

import importlib
from typing import TYPE_CHECKING

from ctd_jax.errors import UserError
from ctd_jax.progress import Progress
from ctd_jax.settings.options import Options, one_of, within

if TYPE_CHECKING:
    from ctd_jax import functional, metrics
    from ctd_jax.api import resume, run, run_together, standard_curriculum
    from ctd_jax.config import load_config
    from ctd_jax.runs.crossplay import cross_play
    from ctd_jax.runs.elcc import export
    from ctd_jax.runs.naming import Description
    from ctd_jax.runs.results import Results, read_curves, read_transcript
    from ctd_jax.runs.trained import Agents, TrainedReceiver, TrainedRun, TrainedSender, load
    from ctd_jax.settings import PopulationSettings, Settings
    from ctd_jax.sweeps.overview import read_results, report
    from ctd_jax.sweeps.sweeping import sweep
    from ctd_jax.training.extension import EXTENSIONS, Burst, Extension, TrainingStep, Validation
    from ctd_jax.training.stage import CURRICULA, Stage
    from ctd_jax.training.state import Owner, Owners
    from ctd_jax.zoo.ctd.teaching import teach
    from ctd_jax.zoo.rule_raven.transfer import transfer

__version__ = "0.1.0"
__all__ = [
    "CURRICULA",
    "EXTENSIONS",
    "Agents",
    "Burst",
    "Description",
    "Extension",
    "Options",
    "Owner",
    "Owners",
    "PopulationSettings",
    "Progress",
    "Results",
    "Settings",
    "Stage",
    "TrainedReceiver",
    "TrainedRun",
    "TrainedSender",
    "TrainingStep",
    "UserError",
    "Validation",
    "cross_play",
    "export",
    "functional",
    "load",
    "load_config",
    "metrics",
    "one_of",
    "read_curves",
    "read_results",
    "read_transcript",
    "report",
    "resume",
    "run",
    "run_together",
    "standard_curriculum",
    "sweep",
    "teach",
    "transfer",
    "within",
]

_HOMES = {
    "api": ("resume", "run", "run_together", "standard_curriculum"),
    "config": ("load_config",),
    "runs.crossplay": ("cross_play",),
    "training.extension": ("EXTENSIONS", "Burst", "Extension", "TrainingStep", "Validation"),
    "training.stage": ("CURRICULA", "Stage"),
    "training.state": ("Owner", "Owners"),
    "runs.naming": ("Description",),
    "runs.elcc": ("export",),
    "runs.results": ("Results", "read_curves", "read_transcript"),
    "settings": ("PopulationSettings", "Settings"),
    "sweeps.overview": ("read_results", "report"),
    "sweeps.sweeping": ("sweep",),
    "zoo.ctd.teaching": ("teach",),
    "zoo.rule_raven.transfer": ("transfer",),
    "runs.trained": ("Agents", "TrainedReceiver", "TrainedRun", "TrainedSender", "load"),
}


if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name in ("functional", "metrics"):
            return importlib.import_module(f"ctd_jax.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"ctd_jax.{home}"), name)
        raise AttributeError(f"module 'ctd_jax' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
