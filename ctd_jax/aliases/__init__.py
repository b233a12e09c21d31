"""The import paths of earlier releases. Each old module is made on demand, and finds its names in their new homes."""

import functools
import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# Each old module, with the modules in which its names are looked up in turn.
MOVED = {
    "training": "",
    "training.runner": "aliases.runner engine.experiment runs.results",
    "training.trainer": "aliases.runner engine.trainer",
    "training.loop": "aliases.runner engine.loop runs.migrations engine.selection",
    "training.step": "engine.step engine.state engine.optimisers",
    "training.store": "engine.store",
    "training.evaluation": "systems.ctd.evaluation",
    "training.experiment": "systems.ctd.experiment",
    "training.gallery": "systems.ctd.gallery",
    "training.scoring": "systems.ctd.scoring",
    "training.stage": "systems.ctd.trainer",
    "training.teaching": "systems.ctd.teaching",
    "training.sweep": "studies.grid studies.jobs",
    **{
        f"training.{name}": f"engine.{name} engine.memory" for name in ("devices", "hosts", "interruption", "placement")
    },
    **{f"training.{name}": f"runs.{name}" for name in ("board", "checkpoints")},
    "reasoning": "",
    "reasoning.stage": "systems.raven.trainer",
    **{f"reasoning.{name}": f"systems.raven.{name}" for name in ("agents", "build", "channels", "experiment", "games")},
    **{f"reasoning.{name}": f"systems.raven.{name}" for name in ("problems", "rules", "scoring", "splits", "transfer")},
    "reports.studies": "studies.papers",
    "reports.problems": "systems.raven.display",
    "reports.cells": "studies.cells studies.records studies.notebook",
    **{
        f"reports.{name}": f"studies.{name}"
        for name in ("beyond", "figures", "notebook", "raven", "rows", "tables", "tidy")
    },
    "channels.lesson": "systems.ctd.lesson",
    "channels.open_codebook": "channels.codebook",
    **{f"channels.{name}": f"functional.{name}" for name in ("pursuit", "restarts", "vocabulary")},
    "games.rounds": "functional.rounds",
    **{f"worlds.{name}": f"worlds.readers.{name}" for name in ("dataset", "digits", "photographs", "pictures", "tfds")},
    **{f"worlds.{name}": f"worlds.backbones.{name}" for name in ("embedding", "resnet")},
    "cli.display": "reports.display",
    "folder": "runs.folder runs.stages",
}
# Single names that have another name or another home now, by the module in which they were.
RENAMED = {
    "training.step": {"Tuning": "engine.step.Hyperparameters", "Supplies": "engine.step.StepInputs"},
    "training.store": {"join": "engine.state.concatenate"},
    "training.evaluation": {"Examiner": "systems.ctd.evaluation.Evaluator"},
    "training.experiment": {"Experiment": "systems.ctd.experiment.CtdExperiment"},
    "training.gallery": {"WORDS": "engine.scoring.GALLERY_WORDS"},
    "training.stage": {"Stage": "systems.ctd.trainer.RoundTrainer"},
    "reasoning.stage": {"ProblemStage": "systems.raven.trainer.ProblemTrainer"},
    "channels.codebook": {"codebook_loss": "functional.codebook_loss"},
    "channels.open_codebook": {"OpenCodebook": "channels.Codebook"},
    "agents.sender": {"masked_mean": "functional.masked_mean"},
    "worlds.custom": {
        **{name: f"worlds.splits.{name}" for name in ("HELD_OUT_SHARE", "hold_out")},
        **{name: f"worlds.advice.{name}" for name in ("FEW_PHRASES", "LISTED", "RARE")},
    },
    "games.base": {"mean_where": "functional.mean_where"},
    "games.deck": {"holds": "functional.deck.holds"},
    "folder": {"CHECKPOINT_OF": "aliases.runner.CHECKPOINT_OF"},
    "reports.published": {
        "counterpart": "studies.papers.counterpart",
        "raven_counterpart": "studies.raven.counterpart",
    },
    "settings": {
        "REGIMES": "systems.ctd.system.REGIMES",
        "RAVEN": "systems.raven.system.WORLD",
        "RAVEN_REGIMES": "systems.raven.system.REGIMES",
    },
}


class _Finder(MetaPathFinder, Loader):
    """Makes the modules that are gone, and lets every module in `RENAMED` find the names that have left it."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, old = fullname.partition(".")
        if package != "ctd_jax" or not (old in MOVED or old in RENAMED):
            return None
        if old in MOVED:
            return ModuleSpec(fullname, self, is_package=not MOVED[old])
        if (spec := PathFinder.find_spec(fullname, path)) and type(spec.loader) is SourceFileLoader:
            spec.loader = _SourceLoader(fullname, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.partition(".")[2]
        for home in reversed(MOVED[old].split()):
            names = vars(importlib.import_module(f"ctd_jax.{home}"))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("__")})
        for name in RENAMED.get(old, ()):
            vars(module).pop(name, None)  # The new home may have something else of that name.
        vars(module)["__getattr__"] = functools.partial(_renamed, module.__name__)


class _SourceLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = functools.partial(_renamed, module.__name__)


def _renamed(module: str, name: str) -> object:
    if not (now := RENAMED.get(module.partition(".")[2], {}).get(name)):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, new = now.rpartition(".")
    return getattr(importlib.import_module(f"ctd_jax.{home}"), new)


def install() -> None:
    sys.meta_path.insert(0, _Finder())
