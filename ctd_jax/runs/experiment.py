"""A whole run of any system: claim its folders, train the stages that they lack, score and write the results."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import inspect
import math
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

import ctd_jax
from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Interaction
from ctd_jax.progress import Progress, recording_warnings
from ctd_jax.runs import claims
from ctd_jax.runs.borrowing import borrow
from ctd_jax.runs.code import ONLY_OURS, code_of
from ctd_jax.runs.folder import RunFolder, differences
from ctd_jax.runs.population_scores import PopulationPlay
from ctd_jax.runs.store import FolderStore
from ctd_jax.runs.upgrade import FORMAT_VERSION, REVISION
from ctd_jax.settings import Json, Settings, listed
from ctd_jax.settings.keys import program_of
from ctd_jax.settings.registry import with_options
from ctd_jax.settings.schema import LANGUAGE_KEYS
from ctd_jax.training import binding, hosts
from ctd_jax.training.binding import Modules
from ctd_jax.training.curves import RESTARTS, as_columns
from ctd_jax.training.evaluation import EvaluationRounds
from ctd_jax.training.extension import EXTENSIONS, Extension, LanguageCurves
from ctd_jax.training.fit import fit, make_plans
from ctd_jax.training.handover import has_new_weights
from ctd_jax.training.hyperparameters import side_by_side
from ctd_jax.training.interruption import watching
from ctd_jax.training.program_cache import ProgramCache
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import CURRICULA, Stage, check_curriculum
from ctd_jax.training.state import AgentStates, concatenate, sizes_of, take
from ctd_jax.training.trainer import SeedGroup
from ctd_jax.training.transcripts import METRICS, Metric, apply_metrics, by_key

TEXT_COLUMNS = ("cell", "status", "error", "warning")  # Of a sweep's table.
ScoreTable = dict[str, list[float | None]]  # One value per seed for each key.
Scorer = Callable[[slice, Selected, RunFolder], ScoreTable]  # Given one run's rows, it writes their transcripts too.


class Task(NamedTuple):
    """What a stage plays, who plays it, and on what they train and are validated."""

    game: Game
    agents: Modules
    data: PyTree
    validation: EvaluationRounds


class Experiment:
    """Turns configs that share one program into the arguments of `fit`. A subclass says what to train and score.

    Attributes:
        data: what config.json says of the data, with its `fingerprint`.
        group: the seeds of all the runs, one run after another.
        plans: each stage by its name, in order.
        lent: the name of the stage whose checkpoint `compose.init_from` supplies.
        warnings: what the user was told while it was built, which its results repeat.
    """

    data: dict[str, Json]
    lent = "decompose"
    warnings: Sequence[str] = ()

    def __init__(self, *runs: Settings) -> None:
        self.runs, self.settings = runs, (settings := runs[0])
        for other in runs[1:]:
            if changes := differences(program_of(settings), program_of(other)):
                free = "nothing under a curriculum of your own" if other.curriculum else "the keys that are tunable"
                raise UserError(f"Runs that train together may differ only in {free}, but {changes}.")
        self._callbacks, self._metrics = _extensions(settings), _metrics(settings)
        self.group = SeedGroup.of(settings.seeds * len(runs), settings.training, max(settings.population.sizes))
        self.prepare()
        self._arguments, self._descriptions = self._fit_arguments()
        self.plans = {plan.stage.name: plan for plan in make_plans(*self._arguments, self.group, self._callbacks)}
        if len(set(hosts.from_all(repr((runs, self.data["fingerprint"]))))) > 1:
            raise UserError("The processes of this run differ in their config or data; start each with the same.")
        self._borrowed: Selected | None = None

    def prepare(self) -> None:
        """Loads the data and sets `data`. It compiles and writes nothing."""
        raise NotImplementedError

    def stages(self, settings: Settings) -> Sequence[Stage]:
        """Returns the system's own curriculum."""
        raise NotImplementedError

    def fitted(self, settings: Settings) -> Settings:
        """Returns `settings` without the regimes that the data do not allow."""
        return settings

    def completed(self, stage: Stage, settings: Settings) -> Stage:
        """Returns a stage with a run's keys for all that it leaves open."""
        return stage.completed(settings.training, settings.population)

    def task(self, stage: Stage) -> Task:
        """Refuses a stage that the system cannot train or score."""
        raise NotImplementedError

    def outline(self) -> str:
        """Says what the run trains on."""
        raise NotImplementedError

    def scorer(self, regime: str, selected: Selected) -> Scorer:
        """Plays a regime's scored rounds. Every process calls this, and only the first calls what it returns."""
        raise NotImplementedError

    def played(self, regime: str, pair: AgentStates, agents: Modules | None = None) -> Interaction:
        """Plays a regime's scored rounds with every seed's `pair`, as the regime's agents or as others."""
        raise NotImplementedError

    def agents_of(self, regime: str) -> Modules:
        """Returns the agents that a regime is scored with."""
        return self.plans[self.scored[regime].name].trainer.agents

    def counted(self, regime: str) -> np.ndarray | bool:
        """Marks the scored rounds that count for a regime's accuracy."""
        return True

    def candidates(self, rounds: str, numbers: np.ndarray) -> np.ndarray:
        """Returns what the receiver sees in these scored rounds, as `[rounds, candidates, ...]`, the target first."""
        raise NotImplementedError

    def agent_keys(self) -> Sequence[str]:
        """Returns the keys, or their beginnings, on which a borrowed checkpoint must agree with this run."""
        settings = self.settings
        parts = filter(settings.options_of, (settings.agents.kind, settings.agents.encoder, settings.channel.kind))
        return "world", "data.seed", "channel.kind", "channel.distance", *(f"{name}." for name in parts)

    def same_data(self, stored: Mapping[str, Json]) -> bool:
        """Tells whether a stored run, which says this of its data, had these data."""
        return stored["fingerprint"] == self.data["fingerprint"]

    @property
    def scored(self) -> dict[str, Stage]:
        """Each regime that the run scores, with the stage that it follows."""
        return {regime: plan.stage for plan in self.plans.values() for regime in plan.stage.regimes}

    @property
    def regimes(self) -> list[str]:
        return list(self.scored)

    def borrow(self, folders: Sequence[RunFolder]) -> None:
        """Reads and checks the checkpoint of `compose.init_from`, unless each of `folders` has its own copy by now."""
        if not self.settings.compose.init_from or self._borrowed:
            return
        if self.lent not in self.plans:
            raise UserError(f"compose.init_from is set, but this run has no stage {self.lent}; leave that key out.")
        if not hosts.from_leader(lambda: bool(folders) and all(f.checkpoint(self.lent).exists() for f in folders)):
            self._borrowed = self._read_lent()

    def run(self, folders: Sequence[RunFolder], progress: Progress) -> list[dict[str, Json]]:
        self.borrow(folders)
        with watching(math.inf) as watch:  # Several processes hold signals from their start, so as to stop together.
            watch.attend(lambda: None)
        with contextlib.ExitStack() as held:

            def claim() -> bool:
                for folder, settings in zip(folders, self.runs, strict=True):
                    description = self._description(settings) | {"code": code_of(settings)}
                    held.enter_context(claims.claim(folder, description, self.same_data))
                return all(folder.finished for folder in folders)

            with recording_warnings() as warnings:
                finished = hosts.from_leader(claim)
            self.warnings = list(dict.fromkeys([*self.warnings, *warnings]))
            progress.opened(folders[0].path, self.outline())
            if not finished:
                store = FolderStore(
                    folders, self.settings.num_seeds, self.settings.training.save_seconds, self._programs()
                )
                outcomes = self._train(store, progress)
                progress.scoring()
                self._score(store, outcomes)
            return hosts.from_leader(lambda: [folder.results() for folder in folders])

    def _read_lent(self) -> Selected:
        read = functools.partial(borrow, self.plans[self.lent], self.settings, self.same_data, self.agent_keys())
        return Selected.from_arrays(concatenate([hosts.from_leader(read)] * len(self.runs)))

    def _fit_arguments(self) -> tuple[tuple[Game, Modules, dict[str, PyTree], list[Stage]], list[dict[str, Json]]]:
        """Returns the game, the agents, the data and the stages, and what a run folder says of each stage."""
        name = self.settings.curriculum
        stages_of = with_options(CURRICULA.choose(name), self.settings.options_of(name)) if name else self.stages
        curricula = [stages_of(self.fitted(run)) for run in self.runs]
        check_curriculum(curricula[0])
        if not any(stage.regimes for stage in curricula[0]):
            raise UserError('No stage of the curriculum is scored; give one regimes, as in {"mine": "composite"}.')
        data: dict[str, PyTree] = {}
        stages = []
        for versions in zip(*curricula, strict=True):
            if name and (versions[0].game or versions[0].agents or versions[0].validation != "validation"):
                raise UserError(
                    f"The stage {versions[0].name} has its own game, agents or validation; that needs a setup."
                )
            task = self.task(versions[0])
            stage = side_by_side(list(map(self.completed, versions, self.runs)), self.settings.num_seeds)
            stages.append(dataclasses.replace(stage, game=task.game, agents=task.agents, validation=task.validation))
            data.setdefault(stage.rounds, task.data)
        return (task.game, task.agents, data, stages), [stage.description() for stage in curricula[0]]

    def _description(self, settings: Settings) -> dict[str, Json]:
        return {"config": settings.to_dict(), "data": self.data, "stages": self._descriptions}

    def _programs(self) -> ProgramCache | None:
        """Only where the package's own code alone has run do the config and the data decide the programs."""
        if not ONLY_OURS.get() or code_of(self.settings) or jax.process_count() > 1:
            return None
        return ProgramCache(repr(list(map(self._description, self.runs))))

    def _train(self, store: FolderStore, progress: Progress) -> dict[str, Selected]:
        """Returns the outcome of each stage, and trains those that the folders lack."""
        outcomes = {name: selected for name, plan in self.plans.items() if (selected := store.selected(plan))}
        if self.settings.compose.init_from and self.lent not in outcomes:
            store.save_selected(self.lent, outcomes.setdefault(self.lent, self._borrowed or self._read_lent()))
        options = {"callbacks": self._callbacks, "progress": progress, "finished": outcomes, "store": store}
        return fit(*self._arguments, seeds=self.group, **options).selected  # type: ignore[arg-type]

    def _full_scorer(self, regime: str, selected: Selected) -> Scorer:
        """Adds a population's scores and the user's metrics to the system's, which are the first pair's."""
        first_pair, population = self.scorer(regime, selected), None
        if sizes_of(selected.agents) != (1, 1) and np.any(counted := self.counted(regime)):
            play = functools.partial(self.played, regime)
            population = PopulationPlay(selected, self.agents_of(regime), play, counted)

        def score(rows: slice, outcome: Selected, folder: RunFolder) -> ScoreTable:
            table, seeds = first_pair(rows, outcome, folder), self.settings.seeds
            sound = {seeds[row]: rows.start + row for row in np.flatnonzero(~outcome.diverged).tolist()}
            if population:
                of_population = population.score(regime, sound, folder)
                table |= by_key([of_population.get(seed, {}) for seed in seeds], ("acc_pairs",))
            if clash := table.keys() & self._metrics.keys():
                raise UserError(f"The metric {min(clash)} has the name of another score; rename it.")
            transcripts = (folder.written_rounds(regime, seed) if seed in sound else None for seed in seeds)
            measured = (
                [apply_metrics(self._metrics, rounds, {}) if rounds else {} for rounds in transcripts]
                if self._metrics
                else []
            )
            return table | by_key(measured, list(self._metrics))

        return score

    def _restarts(self, folder: RunFolder) -> dict[str, list[int]]:
        """Returns how often each seed started a stage again, for the stages that may. A lender's count too."""
        counts = {}
        for name, plan in self.plans.items():
            lender = self.settings.compose.init_from if name == self.lent else ""
            trained_in = RunFolder.lending(lender, name) if lender else folder
            if plan.stage.restart and trained_in.has_curves(name):
                by_seed = {row["seed"]: row.get(RESTARTS) for row in trained_in.curves(name)}
                counts[name] = [int(by_seed[seed] or 0) for seed in self.settings.seeds]
        return counts

    def _score(self, store: FolderStore, outcomes: Mapping[str, Selected]) -> None:
        selected = {regime: outcomes[stage.name] for regime, stage in self.scored.items()}
        cold = [
            name
            for name, plan in self.plans.items()
            if (plan.stage.steps or plan.stage.regimes)
            and (not plan.stage.start or has_new_weights(plan, outcomes[plan.stage.start]))
        ]
        scorers = {regime: self._full_scorer(regime, outcome) for regime, outcome in selected.items()}

        def write(settings: Settings, folder: RunFolder, rows: slice) -> None:
            seeds = np.array(settings.seeds)
            results = {"format_version": FORMAT_VERSION, "revision": REVISION, **self._description(settings)}
            results |= {"seeds": settings.seeds, "environment": _environment(), "warnings": list(self.warnings)}
            of_run = {regime: take(outcome, rows) for regime, outcome in selected.items()}
            results["regimes"] = {regime: score(rows, of_run[regime], folder) for regime, score in scorers.items()}
            results |= {"metrics": _meanings(self._metrics)} if self._metrics else {}
            results["selected_step"] = {regime: outcome.step.tolist() for regime, outcome in of_run.items()}
            results["diverged"] = {regime: seeds[outcome.diverged].tolist() for regime, outcome in of_run.items()}
            results |= {"restarts": restarts} if (restarts := self._restarts(folder)) else {}
            untrained = {name: (outcomes[name].step == 0) & ~outcomes[name].diverged for name in cold}
            folder.finish(
                results | {"untrained": {name: seeds[kept[rows]].tolist() for name, kept in untrained.items()}}
            )

        for settings, (folder, rows) in zip(self.runs, store.slices.items(), strict=True):
            hosts.from_leader(functools.partial(write, settings, folder, rows))


def _extensions(settings: Settings) -> list[Extension]:
    names, curves = listed(settings.extensions), listed(settings.evaluation.curves)
    added = [with_options(EXTENSIONS.choose(name), settings.options_of(name))() for name in names]
    return [*added, *([LanguageCurves(curves)] if curves else [])]


def _metrics(settings: Settings) -> dict[str, Metric]:
    names = listed(settings.metrics)
    if taken := set(names) & {"acc", "regime", "seed", *LANGUAGE_KEYS, *TEXT_COLUMNS}:
        raise UserError(f"The metric {min(taken)} has the name of another score or column; rename it.")
    return as_columns((name, with_options(METRICS.choose(name), settings.options_of(name))) for name in names)


def _meanings(metrics: Mapping[str, Metric]) -> dict[str, str]:
    """Returns the first line of each metric's docstring, which the report shows."""
    return {
        name: (inspect.getdoc(getattr(metric, "func", metric)) or "").partition("\n")[0]
        for name, metric in metrics.items()
    }


def channel_scores(agents: Modules, selected: Selected, regime: str, folder: RunFolder) -> ScoreTable:
    """Saves the code words of the agents' `channel` if it has any, and returns its own results for each seed."""
    channel, variables = agents["channel"], binding.join(agents, selected.pair())
    if channel.has_codebook:
        folder.write_code_words(regime, variables["params"]["channel"]["words"])
    stats = variables.get("stats", {}).get("channel", {})
    return by_key([{} if lost else channel.summary(take(stats, row)) for row, lost in enumerate(selected.diverged)])


def _environment() -> dict[str, Json]:
    packages = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
    return {
        "ctd_jax": ctd_jax.__version__,
        "python": platform.python_version(),
        **{name: importlib.metadata.version(name) for name in packages},
        "system": f"{platform.system()} {platform.machine()}",
        "device": jax.local_devices()[0].device_kind,
        "cpu_count": os.cpu_count(),
        "processes": jax.process_count(),
    }
