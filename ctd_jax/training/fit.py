"""`fit` trains a list of stages in turn, for all seeds at once. Every run, from a script or a config, comes here."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Protocol

from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game
from ctd_jax.progress import Progress
from ctd_jax.training.binding import Modules
from ctd_jax.training.checks import check_setup, set_of
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.evaluation import EvaluationRounds, SampledRounds
from ctd_jax.training.extension import Extension
from ctd_jax.training.handover import begin
from ctd_jax.training.interruption import watching
from ctd_jax.training.loop import StageLoop
from ctd_jax.training.plan import Plan
from ctd_jax.training.program_cache import ProgramCache
from ctd_jax.training.programs import compiling_ahead
from ctd_jax.training.restarts import restart_failures
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage, check_curriculum
from ctd_jax.training.trained import Trained, with_default_regime
from ctd_jax.training.trainer import SeedGroup
from ctd_jax.training.transcripts import Metric


class Store(Protocol):
    """Keeps stages as they train, so that a stopped `fit` can go on."""

    save_seconds: float
    programs: ProgramCache | None

    def snapshot(self, plan: Plan) -> Mapping[str, PyTree] | None: ...

    def save_snapshot(self, loop: StageLoop) -> None: ...

    def save_outcome(self, loop: StageLoop) -> None: ...


def fit(
    game: Game,
    agents: Modules,
    data: Mapping[str, PyTree],
    stages: Sequence[Stage],
    *,
    seeds: int | Sequence[int] | SeedGroup = 5,
    callbacks: Sequence[Extension] = (),
    metrics: Mapping[str, Metric] | None = None,
    progress: Progress | None = None,
    finished: Mapping[str, Selected] | None = None,
    store: Store | None = None,
) -> Trained:
    """Trains agents on a game. Each seed keeps the state of each stage that did best on validation.

    It turns on JAX's compilation cache and splits the CPU into devices, unless you have settled either.

    Args:
        game: says what a batch is and how it is played.
        agents: Flax modules by name, with the channels among them.
        data: the sets `train` and `validation`, and any to score on, such as `test`. Each is a pytree of arrays.
        stages: what to train, in order. If none names a regime, the last is scored on `test`, or else `validation`.
        seeds: their number, or a list of them.
        callbacks: loss terms, logged values and callbacks for every stage.
        metrics: further scores by name, each a function of one seed's transcript as a DataFrame.
        progress: is told how far training is.
        finished: the outcomes of stages that need no training, such as another fit's `selected`.
        store: saves snapshots and checkpoints. `ctd_jax.run` gives one that writes a run folder.

    Returns:
        The trained agents, with their scores and their curves.

    Raises:
        UserError: for a mistake in the arguments, before any training.
    """
    configure_jax()
    outcomes, loops, progress = dict(finished or {}), {}, progress or Progress()
    check_curriculum(stages, finished=outcomes)
    stages = with_default_regime(stages, data)
    if not isinstance(seeds, SeedGroup):  # A config's run brings its own group, and has warned of such keys.
        check_setup(agents, data, stages)
    plans = make_plans(game, agents, data, stages, _grouped(seeds, stages), callbacks)
    pending = [plan for plan in plans if plan.stage.name not in outcomes]
    progress.planned({p.stage.name: (p.stage.steps, getattr(p.trainer.game, "inputs_per_step", 1)) for p in pending})

    save_seconds, programs = (store.save_seconds, store.programs) if store else (math.inf, None)
    with watching(save_seconds) as watch, compiling_ahead(programs) as rehearse:
        for plan in pending:
            plan.compile_ahead(rehearse)
        for plan in pending:
            progress.began(name := plan.stage.name)
            if 0 < plan.stage.patience < plan.stage.steps:
                progress.may_stop_early()
            if snapshot := store and store.snapshot(plan):
                loop = StageLoop.resume(plan, snapshot)
                progress.resumed(loop.step)
            else:
                loop = begin(plan, outcomes[plan.stage.start] if plan.stage.start else None)
            while not loop.done:
                watch.attend(functools.partial(store.save_snapshot, loop) if store else lambda: None)
                progress.advanced(loop.advance())
            restart_failures(loop, functools.partial(watch.attend, lambda: None))
            if store:
                store.save_outcome(loop)
            outcomes[name], loops[name] = (
                loop.best,
                (loop.stops[: loop.stops.index(loop.step) + 1], loop.curves.columns),
            )
    return Trained(plans, data, outcomes, loops, metrics or {})


def make_plans(
    game: Game,
    agents: Modules,
    data: Mapping[str, PyTree],
    stages: Sequence[Stage],
    group: SeedGroup,
    callbacks: Sequence[Extension] = (),
) -> list[Plan]:
    """Takes the arguments of `fit`, and checks them by tracing each stage's game. It compiles nothing."""
    plans = []
    for stage in stages:
        extensions = tuple(added for added in (*stage.extensions, *callbacks) if added.applies_to(stage.name))
        stage = dataclasses.replace(stage.completed(), extensions=extensions)
        trainer = group.trainer(stage.game or game, stage.agents or agents, set_of(data, stage.rounds))
        for name in stage.regimes.values() if isinstance(stage.validation, str) else ():
            set_of(data, name)
        validation = stage.validation
        if not isinstance(validation, EvaluationRounds):
            validation = SampledRounds(trainer.game, validation, set_of(data, validation))
        trainer.validations.append(validation)
        plans.append(Plan(stage, trainer, validation))
        plans[-1].check()
    return plans


def _grouped(seeds: int | Sequence[int] | SeedGroup, stages: Sequence[Stage]) -> SeedGroup:
    if isinstance(seeds, SeedGroup):
        return seeds
    listed = list(range(seeds) if isinstance(seeds, int) else seeds)
    if not listed or min(listed) < 0:
        raise UserError(f"seeds is {seeds!r}; give their number, or a list of whole numbers from 0 up.")
    return SeedGroup(listed, members=max(size for stage in stages for size in stage.members.sizes))
