"""A whole run of any system: claim its folders, train the stages that they lack, score and write the results."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import math
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

import ctd_jax
from ctd_jax.errors import UserError
from ctd_jax.folder import CHECKPOINT_OF, FORMAT_VERSION, RunFolder, differences
from ctd_jax.progress import Progress
from ctd_jax.settings import TUNABLE, Settings, program_of
from ctd_jax.training import checkpoints, hosts
from ctd_jax.training.interruption import watching
from ctd_jax.training.loop import Fit, Plan, Selected
from ctd_jax.training.store import Store, join, take
from ctd_jax.unread import warn_of_unread

Results = dict[str, Any]
# Given one run's seeds and their outcome, writes their transcripts and returns one value per seed for each key.
Scorer = Callable[[slice, Selected, RunFolder], dict[str, list[Any]]]


class Runner:
    """Checked configs that share one program, with their data loaded. A subclass says what to train and to score."""

    data: dict[str, Any]  # What config.json says of the data, with its `fingerprint`.
    regimes: list[str]
    shapes: Any  # Of one seed's variables in the stage `decompose`.

    def __init__(self, *runs: Settings) -> None:
        self.runs, self.settings = runs, runs[0]
        for other in runs[1:]:
            if changes := differences(program_of(self.settings), program_of(other)):
                raise UserError(f"Runs that train together may differ only in {', '.join(TUNABLE)}, but {changes}.")
        self.prepare()
        if hosts.leads():
            warn_of_unread(runs, self.regimes, self.data.get("input_kind", ""))
        identities = hosts.from_all(repr((runs, self.data["fingerprint"])))
        if len(set(identities)) > 1:
            raise UserError("The processes of this run differ in their config or data; start each with the same.")
        self._borrowed = None
        if self.settings.compose.init_from:
            borrow = functools.partial(checkpoints.borrow, self.settings, self.same_data, self.shapes)
            self._borrowed = Selected(**join([hosts.from_leader(borrow)] * len(runs)))

    def prepare(self) -> None:
        """Loads the data, builds the stages and sets the three attributes. It compiles and writes nothing."""
        raise NotImplementedError

    def plans(self) -> dict[str, Plan]:
        """Returns the stages that the regimes need, in order."""
        raise NotImplementedError

    def outline(self) -> str:
        """Says what the run trains on."""
        raise NotImplementedError

    def handed_over(self, plan: Plan, decomposed: Any) -> Any:
        """Returns the variables that `compose` starts from, given those of `decompose`."""
        raise NotImplementedError

    def same_data(self, stored: Mapping[str, Any]) -> bool:
        """Tells whether a stored run, which says this of its data, had these data."""
        return stored["fingerprint"] == self.data["fingerprint"]

    def starts_cold(self, stage: str) -> bool:
        """Tells whether an agent begins a stage with random weights."""
        return stage != "compose" or self.settings.compose.load != "all"

    def play(self, regime: str, selected: Selected) -> Scorer:
        """Plays a regime's scored rounds. Every process calls this, and only the first calls what it returns."""
        raise NotImplementedError

    def run(self, folders: Sequence[RunFolder], progress: Progress) -> list[Results]:
        with watching(math.inf) as watch:  # Several processes hold signals from their start, so as to stop together.
            watch.attend(lambda: None)
        with contextlib.ExitStack() as claims:

            def claim() -> bool:
                for folder, settings in zip(folders, self.runs, strict=True):
                    claims.enter_context(folder.claim(dataclasses.asdict(settings), self.data, self.same_data))
                return all(folder.finished for folder in folders)

            finished = hosts.from_leader(claim)
            progress.opened(folders[0].path, self.outline())
            if not finished:
                store = Store(folders, self.settings.num_seeds)
                outcomes = self._train(store, progress)
                progress.scoring()
                self._score(store, outcomes)
            return hosts.from_leader(lambda: [folder.results() for folder in folders])

    def _train(self, store: Store, progress: Progress) -> dict[str, Selected]:
        """Returns the outcome of each stage that the regimes need, and trains those that the folders lack."""
        plans = self.plans()
        outcomes = {name: selected for name in plans if (selected := store.selected(name))}
        if self._borrowed and "decompose" not in outcomes:
            store.save_selected("decompose", outcomes.setdefault("decompose", self._borrowed))
        plans = {name: plan for name, plan in plans.items() if name not in outcomes}
        progress.planned({name: (plan.schedule.steps, plan.stage.images_per_step) for name, plan in plans.items()})
        with watching(self.settings.training.save_seconds) as watch:
            for name, plan in plans.items():
                progress.began(name)
                if snapshot := store.snapshot(name):
                    fit = Fit(plan, snapshot)
                    progress.resumed(fit.step)
                elif name == "compose" and (before := outcomes.get("decompose")):
                    fit = Fit.start(plan, self.handed_over(plan, before.variables), before.diverged)
                else:
                    fit = Fit.start(plan, plan.stage.initial_variables())
                while not fit.done:
                    watch.attend(functools.partial(_save, store, name, fit))
                    progress.advanced(fit.advance())
                store.save_curves(name, fit)
                store.save_selected(name, outcomes.setdefault(name, fit.best))
        return outcomes

    def _score(self, store: Store, outcomes: Mapping[str, Selected]) -> None:
        selected = {regime: outcomes[CHECKPOINT_OF[regime]] for regime in self.regimes}
        scored = {CHECKPOINT_OF[regime] for regime in self.regimes}
        meant_to_learn = [name for name, plan in self.plans().items() if plan.schedule.steps or name in scored]
        cold = {name: outcomes[name] for name in meant_to_learn if self.starts_cold(name)}
        scorers = {regime: self.play(regime, selected[regime]) for regime in self.regimes}

        def write(settings: Settings, folder: RunFolder, rows: slice) -> None:
            results = {"format_version": FORMAT_VERSION, "config": dataclasses.asdict(settings)}
            results |= {"seeds": settings.seeds, "data": self.data, "environment": _environment()}
            sections: Results = {"regimes": {}, "selected_step": {}, "diverged": {}}
            for regime, score in scorers.items():
                own = take(selected[regime], rows)
                sections["regimes"][regime] = score(rows, own, folder)
                sections["selected_step"][regime] = own.step.tolist()
                sections["diverged"][regime] = [settings.seeds[row] for row in own.diverged.nonzero()[0]]
            sections["untrained"] = {
                name: np.array(settings.seeds)[((outcome.step == 0) & ~outcome.diverged)[rows]].tolist()
                for name, outcome in cold.items()
            }
            folder.finish(results | sections)

        for settings, (folder, rows) in zip(self.runs, store.slices.items(), strict=True):
            hosts.from_leader(functools.partial(write, settings, folder, rows))


def _save(store: Store, stage: str, fit: Fit) -> None:
    store.save_snapshot(stage, fit)
    store.save_curves(stage, fit)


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
