"""A whole run: check the config, train the stages that its regimes need, score them and write the results."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import logging
import os
import platform
from collections.abc import Mapping, Sequence
from typing import Any

import jax

import ctd_jax
from ctd_jax.errors import UserError, choose
from ctd_jax.folder import CHECKPOINT_OF, FORMAT_VERSION, RunFolder, differences
from ctd_jax.games import make_game
from ctd_jax.progress import Progress
from ctd_jax.settings import REGIMES, TUNABLE, Settings, program_of
from ctd_jax.training import checkpoints, hosts
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.interruption import watching
from ctd_jax.training.loop import Fit, Plan, Selected
from ctd_jax.training.scoring import play_regime, score_regime
from ctd_jax.training.stage import Stage
from ctd_jax.training.step import Schedule
from ctd_jax.training.store import Store, join, take
from ctd_jax.worlds import WORLDS, World
from ctd_jax.worlds.base import SPLITS

Results = dict[str, Any]


class Experiment:
    """Checked configs that share one program, with their world loaded, ready to run."""

    def __init__(self, *runs: Settings) -> None:
        self.runs, self.settings = runs, runs[0]
        for other in runs[1:]:
            if changes := differences(program_of(self.settings), program_of(other)):
                raise UserError(f"Runs that train together may differ only in {', '.join(TUNABLE)}, but {changes}.")
        load_world, game_for = choose("world", self.settings.world, WORLDS), make_game(self.settings)
        configure_jax()
        world = load_world(self.settings)
        game = game_for(len(world.concepts))

        self.data: dict[str, Any] = {
            "source": world.source,
            "fingerprint": world.fingerprint(),
            "concepts": list(world.concepts),
        }
        self.data |= {"phrase_length": world.phrase_length, "input_shape": list(world.input_shape)}
        self.data["input_kind"] = getattr(world.stimuli, "kind", "arrays")
        self.regimes = _regimes(self.settings, world)
        self.single = Stage(runs, world, game, composite=False)
        self.composite = self.single if self.regimes == ["D"] else Stage(runs, world, game, composite=True)
        self.shapes = self.single.variable_shapes
        identities = hosts.from_all(repr((runs, self.data["fingerprint"])))
        if len(set(identities)) > 1:
            raise UserError("The processes of this run differ in their config or data; start each with the same.")
        self._borrowed = None
        if self.settings.compose.init_from:
            borrow = functools.partial(checkpoints.borrow, self.settings, self.data["fingerprint"], self.shapes)
            self._borrowed = Selected(**join([hosts.from_leader(borrow)] * len(runs)))

    def run(self, folders: Sequence[RunFolder], progress: Progress) -> list[Results]:
        with contextlib.ExitStack() as claims:

            def claim() -> bool:
                for folder, settings in zip(folders, self.runs, strict=True):
                    claims.enter_context(folder.claim(dataclasses.asdict(settings), self.data))
                return all(folder.finished for folder in folders)

            finished = hosts.from_leader(claim)
            progress.opened(folders[0].path, self._outline())
            if not finished:
                store = Store(folders, self.settings.num_seeds)
                outcomes = self._train(store, progress)
                progress.scoring()
                self._score(store, outcomes)
            return hosts.from_leader(lambda: [folder.results() for folder in folders])

    def plans(self) -> dict[str, Plan]:
        """C/D has the steps and validations of both stages, and DECOMPOSE's schedule, which suits a cold start."""
        first, second = self.settings.decompose, self.settings.compose
        cold = Schedule(first.steps, self.settings.training.continuous_share)
        plans = {}
        if self.regimes != ["C/D"]:
            plans["decompose"] = Plan(self.single, cold, self.single.tuning, first.validations, stream=1)
        if "CtD" in self.regimes:
            warm = Schedule(second.steps, 0.0)
            plans["compose"] = Plan(self.composite, warm, self.composite.tuning, second.validations, stream=2)
        if "C/D" in self.regimes:
            both, validations = cold._replace(steps=first.steps + second.steps), first.validations + second.validations
            plans["scratch"] = Plan(self.composite, both, self.single.tuning, validations, stream=3)
        return plans

    def _outline(self) -> str:
        world, learner = self.composite.world, self.composite.learner
        sizes = (
            f"{len(world.concepts)} concepts, {learner.game.channel.vocabulary} words, message length {learner.length}"
        )
        lines = [f"{self.settings.world}: {world.source}", *world.notes, sizes]
        if self.regimes != ["D"]:
            lines.append("Phrases: " + ", ".join(f"{len(world.phrases[split]):,} {split}" for split in SPLITS))
        return "\n  ".join(lines)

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
                else:
                    fit = self._start(plan, outcomes["decompose"] if name == "compose" else None)
                while not fit.done:
                    watch.attend(functools.partial(_save, store, name, fit))
                    progress.advanced(fit.advance())
                store.save_curves(name, fit)
                store.save_selected(name, outcomes.setdefault(name, fit.best))
        return outcomes

    def _start(self, plan: Plan, decomposed: Selected | None) -> Fit:
        """COMPOSE starts from all of DECOMPOSE's variables, or from new agents around its codebook."""
        if decomposed is None:
            return Fit.start(plan, plan.stage.initial_variables())
        variables = decomposed.variables
        if self.settings.compose.load == "codebook":
            fresh = plan.stage.initial_variables()
            variables = {name: {**fresh[name], "channel": variables[name]["channel"]} for name in fresh}
        return Fit.start(plan, variables, decomposed.diverged)

    def _score(self, store: Store, outcomes: Mapping[str, Selected]) -> None:
        stages = {regime: self.single if regime == "D" else self.composite for regime in self.regimes}
        selected = {regime: outcomes[CHECKPOINT_OF[regime]] for regime in stages}
        played = {regime: play_regime(stage, selected[regime]) for regime, stage in stages.items()}

        def write(settings: Settings, folder: RunFolder, rows: slice) -> None:
            results = {"format_version": FORMAT_VERSION, "config": dataclasses.asdict(settings)}
            results |= {"seeds": settings.seeds, "data": self.data, "environment": _environment()}
            sections: Results = {"regimes": {}, "selected_step": {}, "diverged": {}}
            for regime, stage in stages.items():
                own = take(selected[regime], rows)
                sections["regimes"][regime] = score_regime(regime, stage, own, take(played[regime], rows), folder)
                sections["selected_step"][regime] = own.step.tolist()
                sections["diverged"][regime] = [settings.seeds[row] for row in own.diverged.nonzero()[0]]
            folder.finish(results | sections)

        for settings, (folder, rows) in zip(self.runs, store.slices.items(), strict=True):
            hosts.from_leader(functools.partial(write, settings, folder, rows))


def _regimes(settings: Settings, world: World) -> list[str]:
    regimes = [regime for regime in REGIMES if regime in settings.regime_names]
    if world.composes or regimes == ["D"]:
        return regimes
    cause = "has one attribute" if world.phrase_length == 1 else "has too few combinations to hold any out"
    if "D" not in regimes:
        raise UserError(f"This world {cause}, so only D applies; set regimes=D.")
    logging.getLogger(__name__).warning("warning: this world %s, so only D applies.", cause)
    return ["D"]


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
