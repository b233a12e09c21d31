"""Running a config: training, scoring and the report."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from ctd_jax.config import changed, load_config, to_settings
from ctd_jax.errors import UserError
from ctd_jax.files import accessible
from ctd_jax.folder import RunFolder
from ctd_jax.progress import Progress
from ctd_jax.reasoning.experiment import RavenExperiment
from ctd_jax.reports.cautions import cautions
from ctd_jax.reports.page import write_report
from ctd_jax.revisions import announce_kept
from ctd_jax.settings import RAVEN
from ctd_jax.training import hosts
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.experiment import Experiment
from ctd_jax.training.runner import Results, Runner

Config: TypeAlias = ConfigDict | Mapping[str, Any] | str
log = logging.getLogger(__name__)


@accessible()
def run(config: Config, workdir: str | Path | None = None, progress: Progress | None = None) -> Results:
    """Trains and scores every seed, and returns what it writes to `workdir`/results.json.

    `config` is a config or what `load_config` takes. Without a `workdir`, a fresh folder is made under `runs/`. A
    folder that holds the same run goes on from where it stopped. A user's mistake raises `UserError` before any write.
    """
    experiment = _experiment([config], [RunFolder(workdir)] if workdir else [])
    workdir = workdir or hosts.from_leader(lambda: str(RunFolder.fresh(experiment.settings.world).path))
    return _run(experiment, [RunFolder(workdir)], progress)[0]


@accessible()
def run_together(
    configs: Sequence[Config], workdirs: Sequence[str | Path], progress: Progress | None = None
) -> list[Results]:
    """Runs configs that differ only in the keys of `settings.TUNABLE`, under one `vmap` and one compilation.

    Each gets the folder and the results that `run` would give it.
    """
    folders = [RunFolder(workdir) for workdir in workdirs]
    if not 0 < len(configs) == len(folders) == len({folder.path for folder in folders}):
        raise UserError(f"There are {len(configs)} configs; give at least one, and a different workdir for each.")
    return _run(_experiment(configs, folders), folders, progress)


def _experiment(configs: Sequence[Config], folders: Sequence[RunFolder]) -> Runner:
    runs = [to_settings(load_config(config) if isinstance(config, str) else config) for config in configs]
    configure_jax()
    for index, folder in enumerate(folders):
        kept = hosts.from_leader(functools.partial(folder.kept_defaults, dataclasses.asdict(runs[index])))
        announce_kept(kept, f"the run in {folder.path}")
        runs[index] = changed(runs[index], kept)
    return RavenExperiment(*runs) if runs[0].world == RAVEN else Experiment(*runs)


def _run(experiment: Runner, folders: list[RunFolder], progress: Progress | None) -> list[Results]:
    results = experiment.run(folders, progress or Progress())
    for folder, own in zip(folders, results, strict=True) if hosts.leads() else ():
        for caution in cautions(own):
            log.warning("warning: %s%s", f"{folder.path.name}: " if len(folders) > 1 else "", caution.text)
        if not folder.report.exists():
            write_report([folder], folder.report)
    return results
