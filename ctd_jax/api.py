"""Running a config: training, scoring and the report."""

import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from ctd_jax.config.loading import Config, changed, load_config, overridden_keys
from ctd_jax.config.overrides import to_settings, with_data_held
from ctd_jax.config.systems import system_of
from ctd_jax.config.unread import warn_of_unread
from ctd_jax.data import in_memory
from ctd_jax.errors import UserError
from ctd_jax.files import accessible
from ctd_jax.progress import Progress, recording_warnings
from ctd_jax.reports.cautions import cautions
from ctd_jax.reports.display import default_progress
from ctd_jax.reports.page import write_report
from ctd_jax.runs.code import require_parts, warn_of_changed_code
from ctd_jax.runs.experiment import Experiment
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.kept import kept_values, warn_of_kept
from ctd_jax.runs.results import Results
from ctd_jax.settings import Settings, flatten
from ctd_jax.settings.keys import INCIDENTAL, LOCATIONS
from ctd_jax.training import hosts
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.stage import Stage

log = logging.getLogger(__name__)


@accessible()
def run(
    config: Config, workdir: str | Path | None = None, progress: Progress | None = None, *, data: object = None
) -> Results:
    """Trains and scores every seed, and returns what it writes to `workdir`/results.json.

    It turns on JAX's compilation cache and splits the CPU into devices, unless you have settled either.

    Args:
        config: a config, or what `load_config` takes.
        workdir: the run's folder, by default a fresh one under `runs/`. One that holds the same run goes on from where
            it stopped.
        progress: is told how far the run is. By default a notebook shows that, and a script does not.
        data: takes the place of `data.source`: a DataFrame, a dict of columns or arrays, or a path.

    Raises:
        UserError: for a user's mistake, before anything is written.
    """
    changes = {}
    if data is not None:
        changes["data.source"] = data if isinstance(data, str | Path) else in_memory.register_dataset(data)
    experiment = _experiment([config], [RunFolder(workdir)] if workdir else [], changes)
    workdir = workdir or hosts.from_leader(lambda: str(RunFolder.fresh(experiment.settings.world).path))
    return _run(experiment, [RunFolder(workdir)], progress)[0]


@accessible()
def run_together(
    configs: Sequence[Config], workdirs: Sequence[str | Path], progress: Progress | None = None
) -> list[Results]:
    """Runs configs under one `vmap` and one compilation. Each gets the folder and the results that `run` would give it.

    They may differ only in the keys that are tunable, which are nearly all the floats outside `data` and `discovery`.

    Args:
        configs: configs, or what `load_config` takes.
        workdirs: a different folder for each.
        progress: as for `run`.
    """
    folders = [RunFolder(workdir) for workdir in workdirs]
    if not 0 < len(configs) == len(folders) == len({folder.path for folder in folders}):
        raise UserError(f"There are {len(configs)} configs; give at least one, and a different workdir for each.")
    return _run(_experiment(configs, folders, {}), folders, progress)


@accessible()
def resume(
    workdir: str | Path, progress: Progress | None = None, overrides: Mapping[str, object] | None = None
) -> Results:
    """Goes on with the run in `workdir` under the config that it began with, whatever the defaults are today.

    A finished run returns its results, and needs no data. Parts that you added must be registered first, as by
    `load_config` of their file.

    Args:
        workdir: the run's folder.
        progress: as for `run`.
        overrides: may change `training.seeds_at_once`, `training.save_seconds` and `training.allow_changed_code`. If
            the data have moved, `data.source` and `data.backbone` say where to.
    """
    folder, overrides = RunFolder(workdir), with_data_held(overrides or {})
    if fixed := flatten(overrides).keys() - {*INCIDENTAL, *LOCATIONS}:
        free = ", ".join((*INCIDENTAL, *LOCATIONS))
        raise UserError(f"{min(fixed)} cannot change when a run resumes; only these can: {free}.")
    configure_jax()
    description = hosts.from_leader(folder.description)
    if hosts.from_leader(lambda: folder.finished) and flatten(overrides).keys().isdisjoint(LOCATIONS):
        warn_of_changed_code(folder.path, description)
        return _reported([folder], [hosts.from_leader(folder.results)], progress)[0]
    require_parts(folder.path, description)
    return run(changed(to_settings(description["config"]), overrides).to_dict(), workdir, progress)


def standard_curriculum(settings: Settings) -> list[Stage]:
    """Returns the stages that a config has without the key `curriculum`, for yours to change or add to.

    >>> from ctd_jax import Settings
    >>> [(stage.name, stage.start, *stage.regimes) for stage in standard_curriculum(Settings())]
    [('decompose', None, 'D', 'CtD-ZS'), ('compose', 'decompose', 'CtD')]
    """
    return system_of(settings.world).curriculum(settings)


def _experiment(configs: Sequence[Config], folders: Sequence[RunFolder], changes: Mapping[str, object]) -> Experiment:
    configs = [load_config(config) if isinstance(config, str | Path) else config for config in configs]
    runs = [changed(to_settings(config), changes) for config in configs]
    configure_jax()
    for index, folder in enumerate(folders):
        kept = hosts.from_leader(functools.partial(kept_values, folder, runs[index], overridden_keys(configs[index])))
        warn_of_kept(kept, f"the run in {folder.path}")
        runs[index] = changed(runs[index], kept)
    with recording_warnings() as warnings:
        experiment = system_of(runs[0].world).experiment(*runs)
        if hosts.leads():
            warn_of_unread(runs, experiment.data, [plan.stage for plan in experiment.plans.values()])
        experiment.borrow(folders)
    experiment.warnings = list(dict.fromkeys(warnings))
    return experiment


def _run(experiment: Experiment, folders: list[RunFolder], progress: Progress | None) -> list[Results]:
    return _reported(folders, experiment.run(folders, progress or default_progress()), progress)


def _reported(folders: list[RunFolder], results: list[dict], progress: Progress | None) -> list[Results]:
    for folder, run_results in zip(folders, results, strict=True) if hosts.leads() else ():
        for caution in () if progress and progress.summarises else cautions(run_results):
            log.warning("warning: %s%s", f"{folder.path.name}: " if len(folders) > 1 else "", caution.text)
        if not folder.report.exists():
            write_report([folder], folder.report)
    return list(map(Results, results))
