"""Trains a list of stages in turn. Every system, and teaching and transfer, come through here."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

from ctd_jax.functional.vectors import PyTree
from ctd_jax.progress import Progress
from ctd_jax.runs.store import Store
from ctd_jax.training.handover import starting_variables
from ctd_jax.training.interruption import watching
from ctd_jax.training.loop import Fit, Plan, Trained
from ctd_jax.training.programs import compiling_ahead
from ctd_jax.training.restarts import restart_failures
from ctd_jax.training.selection import Selected


def train_stages(
    plans: Sequence[Plan],
    given: Mapping[str, Selected],
    store: Store | None = None,
    progress: Progress | None = None,
    hand_over: Callable[[Plan, PyTree], PyTree] = starting_variables,
) -> dict[str, Trained]:
    """Returns what each stage came to. A stage may start from an earlier one, or from an outcome in `given`.

    With a `store`, it goes on from a snapshot if there is one, and saves snapshots, curves and checkpoints.
    """
    outcomes, fits, progress = dict(given), {}, progress or Progress()
    progress.planned({plan.stage.name: (plan.stage.steps, plan.trainer.images_per_step) for plan in plans})
    with watching(store.save_seconds if store else math.inf) as watch, compiling_ahead() as rehearse:
        for plan in plans:
            plan.compile_ahead(rehearse)
        for plan in plans:
            progress.began(name := plan.stage.name)
            if snapshot := store and store.snapshot(plan):
                fit = Fit.resume(plan, snapshot)
                progress.resumed(fit.step)
            elif plan.stage.start:
                before = outcomes[plan.stage.start]
                first, *others = (hand_over(own, before.variables_of(n, n)) for n, own in enumerate(plan.members))
                fit = Fit.start(plan, first, before.diverged, others)
            else:
                first, *others = (starting_variables(own, {}) for own in plan.members)
                fit = Fit.start(plan, first, others=others)
            while not fit.done:
                watch.attend(functools.partial(store.save_snapshot, name, fit) if store else lambda: None)
                progress.advanced(fit.advance())
            restart_failures(plan, fit, functools.partial(watch.attend, lambda: None))
            if store:
                store.save_curves(name, fit)
                store.save_selected(name, fit.best)
            outcomes[name] = fit.best
            fits[name] = fit.finished()
    return fits
