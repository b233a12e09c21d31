"""A whole run of any system: claim its folders, train the stages that they lack, score and write the results."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import logging
import math
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

import ctd_jax
from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.progress import Progress, recording_warnings
from ctd_jax.runs import claims
from ctd_jax.runs.code import code_of
from ctd_jax.runs.folder import RunFolder, differences
from ctd_jax.runs.store import Store
from ctd_jax.runs.upgrade import FORMAT_VERSION, RESTARTS, REVISION
from ctd_jax.settings import TUNABLE, Settings, listed, program_of
from ctd_jax.settings.registry import with_options
from ctd_jax.training import handover, hosts
from ctd_jax.training.curriculum import train_stages
from ctd_jax.training.extension import EXTENSIONS, Extension, LanguageCurves
from ctd_jax.training.interruption import watching
from ctd_jax.training.loop import Plan
from ctd_jax.training.mingling import mingle, score_population
from ctd_jax.training.played import Played
from ctd_jax.training.scoring import by_key
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import CURRICULA, Stage, check_curriculum
from ctd_jax.training.state import concatenate, sizes_of, split, take
from ctd_jax.training.trainer import Trainer

# Given one run's seeds and their outcome, writes their transcripts and returns one value per seed for each key.
Scorer = Callable[[slice, Selected, RunFolder], dict[str, list[Any]]]


class Experiment:
    """Checked configs that share one program, with their data loaded. A system's subclass says what to train and score.

    Attributes:
        data: what config.json says of the data, with its `fingerprint`.
        curriculum: the plan of each stage by its name, in order.
        regimes: the names of those that it scores.
        lent: the name of the stage whose checkpoint `compose.init_from` supplies.
        warnings: what the user was told while it was built, which its results repeat.
    """

    data: dict[str, Any]
    lent: str
    warnings: Sequence[str] = ()

    def __init__(self, *runs: Settings) -> None:
        self.runs, self.settings = runs, runs[0]
        for other in runs[1:]:
            if changes := differences(program_of(self.settings), program_of(other)):
                free = "nothing under a curriculum of your own" if other.curriculum else ", ".join(TUNABLE)
                raise UserError(f"Runs that train together may differ only in {free}, but {changes}.")
        extensions = _extensions(self.settings)
        self.prepare()
        self.curriculum = {plan.stage.name: _extended(plan, extensions) for plan in self.make_plans()}
        self.regimes = list(self.scored)
        identities = hosts.from_all(repr((runs, self.data["fingerprint"])))
        if len(set(identities)) > 1:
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

    def trainer(self, stage: Stage) -> Trainer:
        """Returns what draws a stage's rounds. It refuses a stage that the system cannot train or score."""
        raise NotImplementedError

    def outline(self) -> str:
        """Says what the run trains on."""
        raise NotImplementedError

    def play(self, regime: str, selected: Selected) -> Scorer:
        """Plays a regime's scored rounds. Every process calls this, and only the first calls what it returns."""
        raise NotImplementedError

    def played(self, regime: str, variables: PyTree) -> Played:
        """Plays a regime's scored rounds with one pair's Flax variables, which are on the host."""
        raise NotImplementedError

    def counted(self, regime: str) -> np.ndarray | bool:
        """Marks the scored rounds that count for a regime's accuracy."""
        return True

    def candidates(self, rounds: str, numbers: np.ndarray) -> np.ndarray:
        """Returns what the receiver sees in these scored rounds, as `[rounds, candidates, ...]`, the target first."""
        raise NotImplementedError

    def agent_keys(self) -> Sequence[str]:
        """Returns the keys, or their beginnings, on which a borrowed checkpoint must agree with this run."""
        own = filter(self.settings.options_of, (self.settings.agents.encoder, self.settings.channel.kind))
        return "world", "data.seed", "channel.kind", "channel.distance", *(f"{name}." for name in own)

    def same_data(self, stored: Mapping[str, Any]) -> bool:
        """Tells whether a stored run, which says this of its data, had these data."""
        return stored["fingerprint"] == self.data["fingerprint"]

    def hand_over(self, plan: Plan, before: PyTree) -> PyTree:
        """Returns the Flax variables that a stage starts from, given those of its `start`."""
        return handover.starting_variables(plan, before)

    @property
    def scored(self) -> dict[str, Stage]:
        """Each regime that the run scores, with the stage that it follows."""
        return {regime: plan.stage for plan in self.curriculum.values() for regime in plan.stage.regimes}

    def make_plans(self) -> list[Plan]:
        name = self.settings.curriculum
        stages_of = with_options(CURRICULA.choose(name), self.settings.options_of(name)) if name else self.stages
        curricula = [stages_of(self.fitted(run)) for run in self.runs]
        check_curriculum(curricula[0])
        plans = [Plan.of(self.trainer(stages[0]), *stages) for stages in zip(*curricula, strict=True)]
        _ = plans[0].trainer.variable_shapes  # Tracing the agents finds a mistake in them before anything is written.
        for plan in plans:
            _warn_of_absent_owners(plan)
        return plans

    def borrow(self, folders: Sequence[RunFolder]) -> None:
        """Reads and checks the checkpoint of `compose.init_from`, unless each of `folders` has its own copy by now."""
        if not self.settings.compose.init_from or self._borrowed:
            return
        if self.lent not in self.curriculum:
            raise UserError(f"compose.init_from is set, but this run has no stage {self.lent}; leave that key out.")
        if not hosts.from_leader(lambda: bool(folders) and all(one.checkpoint(self.lent).exists() for one in folders)):
            self._borrowed = self._read_lent()

    def run(self, folders: Sequence[RunFolder], progress: Progress) -> list[dict[str, Any]]:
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
                store = Store(folders, self.settings.num_seeds, self.settings.training.save_seconds)
                outcomes = self._train(store, progress)
                progress.scoring()
                self._score(store, outcomes)
            return hosts.from_leader(lambda: [folder.results() for folder in folders])

    def _read_lent(self) -> Selected:
        read = functools.partial(
            handover.borrow, self.curriculum[self.lent], self.settings, self.same_data, self.agent_keys()
        )
        return Selected.from_arrays(concatenate([hosts.from_leader(read)] * len(self.runs)))

    def _description(self, settings: Settings) -> dict[str, Any]:
        stages = [plan.stage.description() for plan in self.curriculum.values()]
        return {"config": settings.to_dict(), "data": self.data, "stages": stages}

    def _train(self, store: Store, progress: Progress) -> dict[str, Selected]:
        """Returns the outcome of each stage, and trains those that the folders lack."""
        outcomes = {name: selected for name, plan in self.curriculum.items() if (selected := store.selected(plan))}
        if self.settings.compose.init_from and self.lent not in outcomes:
            store.save_selected(self.lent, outcomes.setdefault(self.lent, self._borrowed or self._read_lent()))
        plans = [plan for name, plan in self.curriculum.items() if name not in outcomes]
        trained = train_stages(plans, outcomes, store, progress, self.hand_over)
        return outcomes | {name: own.best for name, own in trained.items()}

    def _scorer(self, regime: str, selected: Selected) -> Scorer:
        """A population has its first pair's scores, and some of its own."""
        first_pair = self.play(regime, selected)
        if sizes_of(selected.owners) == (1, 1):
            return first_pair
        if not np.any(counted := self.counted(regime)):
            return first_pair
        mingled = mingle(selected, functools.partial(self.played, regime), counted)
        channel = self.curriculum[self.scored[regime].name].trainer.learner.game.channel

        def score(rows: slice, own: Selected, folder: RunFolder) -> dict[str, list[Any]]:
            scores = score_population(regime, take(mingled, rows), channel, self.settings.seeds, own.diverged, folder)
            return first_pair(rows, own, folder) | by_key(scores, ("acc_pairs",))

        return score

    def _restarts(self, folder: RunFolder) -> dict[str, list[int]]:
        """Returns how often each seed started a stage again, for the stages that may. A lender's count too."""
        counts = {}
        for name, plan in self.curriculum.items():
            lender = self.settings.compose.init_from if name == self.lent else ""
            trained_in = RunFolder.lending(lender, name) if lender else folder
            if plan.stage.restart and trained_in.has_curves(name):
                by_seed = {row["seed"]: row.get(RESTARTS) for row in trained_in.curves(name)}
                counts[name] = [int(by_seed[seed] or 0) for seed in self.settings.seeds]
        return counts

    def _score(self, store: Store, outcomes: Mapping[str, Selected]) -> None:
        selected = {regime: outcomes[stage.name] for regime, stage in self.scored.items()}
        cold = [
            name
            for name, plan in self.curriculum.items()
            if (plan.stage.steps or plan.stage.regimes)
            and (not plan.stage.start or handover.has_new_weights(plan, outcomes[plan.stage.start].variables))
        ]
        scorers = {regime: self._scorer(regime, own) for regime, own in selected.items()}

        def write(settings: Settings, folder: RunFolder, rows: slice) -> None:
            seeds = np.array(settings.seeds)
            results = {"format_version": FORMAT_VERSION, "revision": REVISION, **self._description(settings)}
            results |= {"seeds": settings.seeds, "environment": _environment(), "warnings": list(self.warnings)}
            own = {regime: take(outcome, rows) for regime, outcome in selected.items()}
            results["regimes"] = {regime: score(rows, own[regime], folder) for regime, score in scorers.items()}
            results["selected_step"] = {regime: outcome.step.tolist() for regime, outcome in own.items()}
            results["diverged"] = {regime: seeds[outcome.diverged].tolist() for regime, outcome in own.items()}
            results |= {"restarts": restarts} if (restarts := self._restarts(folder)) else {}
            untrained = {name: (outcomes[name].step == 0) & ~outcomes[name].diverged for name in cold}
            folder.finish(results | {"untrained": {name: seeds[own[rows]].tolist() for name, own in untrained.items()}})

        for settings, (folder, rows) in zip(self.runs, store.slices.items(), strict=True):
            hosts.from_leader(functools.partial(write, settings, folder, rows))


def _extensions(settings: Settings) -> list[Extension]:
    names, curves = listed(settings.extensions), listed(settings.evaluation.curves)
    added = [with_options(EXTENSIONS.choose(name), settings.options_of(name))() for name in names]
    return [*added, *([LanguageCurves(curves)] if curves else [])]


def _extended(plan: Plan, extensions: Sequence[Extension]) -> Plan:
    own = tuple(one for one in (*plan.stage.extensions, *extensions) if one.applies_to(plan.stage.name))
    return plan._replace(stage=dataclasses.replace(plan.stage, extensions=own))


def _warn_of_absent_owners(plan: Plan) -> None:
    stage, trainer, _ = plan
    for name in (*stage.freeze, *stage.optimisers):
        if not jax.tree.leaves(getattr(split(trainer.variable_shapes, trainer.learner.game.owner_of), name)):
            key = f"{stage.name}.{'freeze' if name in stage.freeze else 'optimisers'}"
            logging.getLogger(__name__).warning("warning: %s names the %s, but that stage trains none.", key, name)


def _environment() -> dict[str, Any]:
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
