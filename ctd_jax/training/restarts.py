"""Starts a stage again, from other random weights, in the seeds in which it failed."""

import dataclasses
from collections.abc import Callable

import numpy as np

from ctd_jax.runs.upgrade import RESTARTS
from ctd_jax.training.handover import starting_variables
from ctd_jax.training.loop import Fit, Plan
from ctd_jax.training.selection import where_seeds

STREAM_SHIFT = 128  # An attempt's number stands above those of a stream and of a population's member.


def restart_failures(plan: Plan, fit: Fit, attend: Callable[[], None]) -> None:
    """Gives each seed of a finished `fit` that failed the state and the curves of its last attempt.

    The curves gain a column that counts each seed's restarts. `attend` is called between bursts.
    """
    if plan.stage.start or not plan.stage.steps or not (rule := plan.stage.restart):
        return
    counts = np.zeros(len(plan.trainer.seeds))
    for attempt in range(1, rule.times + 1):
        if not (failed := rule.failed(fit.best, _selected_accuracy(fit)) & ~fit.best.diverged).any():
            break
        again = _attempt(plan, attempt)
        while not again.done:
            attend()
            again.advance()
        fit.best = where_seeds(failed, again.best, fit.best)
        fit.curves.columns = where_seeds(failed, again.curves.columns, fit.curves.columns)
        counts += failed
    fit.curves.columns[RESTARTS] = np.repeat(counts[:, None], len(fit.stops), axis=1)


def _attempt(plan: Plan, attempt: int) -> Fit:
    weights, rounds = (attempt << STREAM_SHIFT | one for one in (plan.stage.weight_stream, plan.stage.round_stream))
    plan = plan._replace(stage=dataclasses.replace(plan.stage, streams=(weights, rounds)))
    first, *others = (starting_variables(member, {}) for member in plan.members)
    return Fit.start(plan, first, others=others)


def _selected_accuracy(fit: Fit) -> np.ndarray:
    accuracies = fit.curves.columns["validation_acc"]
    return accuracies[np.arange(len(accuracies)), np.searchsorted(fit.stops, fit.best.step)]
