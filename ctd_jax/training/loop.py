"""The training loop: chunks of steps for all seeds, validation between them, and each seed's best state."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from ctd_jax.training.evaluation import Played
from ctd_jax.training.stage import Stage
from ctd_jax.training.step import Schedule, initial_state

MAX_CHUNK = 50


class Selected(NamedTuple):
    """Each seed's best state on validation, on the host."""

    variables: Any
    step: np.ndarray
    loss: np.ndarray
    diverged: np.ndarray


def selection_loss(played: Played, select_by: str) -> np.ndarray:
    task, codebook = played.task_loss.mean(axis=1), played.channel_loss.mean(axis=1)
    return {"combined": task + codebook, "task": task, "codebook": codebook}[select_by]


def keep_better(best: Selected, variables: Any, step: int, loss: np.ndarray) -> Selected:
    """Replaces the state of each seed whose loss has fallen, and marks each seed whose numbers are not finite."""
    finite = [np.isfinite(leaf).reshape(len(loss), -1).all(axis=1) for leaf in (loss, *jax.tree.leaves(variables))]
    diverged = best.diverged | ~np.all(finite, axis=0)
    better = (loss < best.loss) & ~diverged

    def pick(new: Any, old: np.ndarray) -> np.ndarray:
        return np.where(better.reshape(-1, *[1] * (old.ndim - 1)), new, old)

    return Selected(
        jax.tree.map(pick, variables, best.variables), pick(step, best.step), pick(loss, best.loss), diverged
    )


def fit(
    stage: Stage, variables: Any, schedule: Schedule, validations: int, stream: int, advance: Callable[[int], None]
) -> tuple[Selected, list[dict[str, Any]]]:
    """Trains all seeds from `variables`, which are themselves a candidate. Returns the best states and the curves.

    `stream` sets this stage's random numbers apart from the others', and `advance` is told of steps as they are done.
    """
    placement, seeds, steps = stage.placement, stage.settings.seeds, schedule.steps
    chunk = max(size for size in range(1, MAX_CHUNK + 1) if steps % size == 0 and size <= max(steps // validations, 1))
    stops = sorted({chunk * math.ceil(steps // chunk * done / validations) for done in range(validations + 1)})
    state = placement.scatter(initial_state(variables, seeds, stream))
    count = len(seeds)
    best = Selected(variables, np.zeros(count, np.int32), np.full(count, np.inf, np.float32), np.zeros(count, bool))
    curves = []
    for start, stop in zip([0, *stops], stops, strict=False):
        losses = []
        for _ in range(start, stop, chunk):
            state, chunk_losses = stage.train(state, schedule, chunk)
            losses.append(chunk_losses)
            advance(chunk)
        with np.errstate(invalid="ignore", over="ignore"):  # A diverged seed is reported, not warned about.
            played = stage.play(state.variables, stage.validation_rounds)
            loss = selection_loss(played, stage.settings.training.select_by)
            best = keep_better(best, placement.gather(state.variables), stop, loss)
            curves += _curve_rows(seeds, stop, losses, played)
        if best.diverged.all():
            advance(steps - stop)
            break
    return best, curves


def _curve_rows(seeds: list[int], step: int, losses: list[np.ndarray], played: Played) -> list[dict[str, Any]]:
    train = np.concatenate(losses, axis=1).mean(axis=1) if losses else np.full((len(seeds), 2), np.nan)
    columns = {
        "train_task_loss": train[:, 0],
        "train_channel_loss": train[:, 1],
        "validation_task_loss": played.task_loss.mean(axis=1),
        "validation_channel_loss": played.channel_loss.mean(axis=1),
        "validation_acc": played.correct.mean(axis=1),
    }
    return [
        {"seed": seed, "step": step}
        | {name: f"{values[index]:.6g}" if np.isfinite(values[index]) else "" for name, values in columns.items()}
        for index, seed in enumerate(seeds)
    ]
