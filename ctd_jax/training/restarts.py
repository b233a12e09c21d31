"""Starts a stage again, from other random weights, in the seeds in which it failed."""

import dataclasses
from collections.abc import Callable

import numpy as np

from ctd_jax.training.curves import RESTARTS
from ctd_jax.training.handover import begin
from ctd_jax.training.loop import StageLoop
from ctd_jax.training.selection import where_seeds

STREAM_SHIFT = 128  # An attempt's number stands above those of a stream and of a population's member.


def restart_failures(loop: StageLoop, attend: Callable[[], None]) -> None:
    """Gives each seed of a finished `loop` that failed the state and the curves of its last attempt.

    `attend` is called between bursts.
    """
    plan, stage = loop.plan, loop.plan.stage
    if stage.start or not stage.steps or not (rule := stage.restart):
        return
    counts = np.zeros(len(plan.trainer.seeds))
    for attempt in range(1, rule.times + 1):
        if not (failed := rule.failed(loop.best, _selected_accuracy(loop)) & ~loop.best.diverged).any():
            break
        weights, rounds = (attempt << STREAM_SHIFT | stream for stream in (stage.weight_stream, stage.round_stream))
        again = begin(dataclasses.replace(plan, stage=dataclasses.replace(stage, streams=(weights, rounds))))
        while not again.done:
            attend()
            again.advance()
        loop.best = where_seeds(failed, again.best, loop.best)
        loop.curves.columns = where_seeds(failed, again.curves.columns, loop.curves.columns)
        counts += failed
    loop.curves.columns[RESTARTS] = np.repeat(counts[:, None], len(loop.stops), axis=1)


def _selected_accuracy(loop: StageLoop) -> np.ndarray:
    accuracies = loop.curves.columns["validation_acc"]
    return accuracies[np.arange(len(accuracies)), np.searchsorted(loop.stops, loop.best.step)]
