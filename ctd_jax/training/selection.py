"""Which of its validated states each seed keeps."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import jax
import numpy as np

from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Interaction
from ctd_jax.training.state import AgentStates, from_arrays, pair_of, sizes_of, to_arrays, with_members

STANDARD_ERRORS = 2  # Accuracies that are closer than this count as equal.


class Selected(NamedTuple):
    """Each seed's best state on validation, on the host, with its step, its loss and whether the seed diverged."""

    agents: AgentStates
    step: np.ndarray
    loss: np.ndarray
    diverged: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, PyTree]) -> Self:
        return cls(from_arrays(arrays["owners"]), arrays["step"], arrays["loss"], arrays["diverged"])

    @classmethod
    def of(cls, pair: AgentStates, diverged: np.ndarray) -> Self:
        """Returns every seed's lone pair as an outcome for a stage to start from."""
        return cls(with_members(pair), np.zeros(len(diverged), np.int32), np.zeros(len(diverged)), diverged)

    def to_arrays(self) -> dict[str, PyTree]:
        return {"owners": to_arrays(self.agents), "step": self.step, "loss": self.loss, "diverged": self.diverged}

    def pair(self, sender: int = 0, receiver: int = 0) -> AgentStates:
        """Returns one pair of every seed. Numbers past a population's last member start again from the first."""
        senders, receivers = sizes_of(self.agents)
        return pair_of(self.agents, sender % senders, receiver % receivers)


def selection_loss(played: Interaction, select_by: str | None) -> np.ndarray:
    return chosen_loss(played.task_loss.mean(axis=1), played.channel_loss.mean(axis=1), select_by)


def chosen_loss(task: np.ndarray, codebook: np.ndarray, select_by: str | None) -> np.ndarray:
    return {"task": task, "codebook": codebook}.get(select_by or "", task + codebook)


def rivals_the_best(accuracies: np.ndarray, rounds: int) -> np.ndarray:
    """Marks the `[seeds, validations]` accuracies, each over `rounds` rounds, that are within noise of a seed's best.

    The standard error is Agresti and Coull's, which does not vanish at an accuracy of 1.
    """
    best = accuracies.max(axis=1, keepdims=True)
    smoothed = (best * rounds + 2) / (rounds + 4)
    return accuracies >= best - STANDARD_ERRORS * np.sqrt(smoothed * (1 - smoothed) / (rounds + 4))


def keep_better(
    best: Selected,
    agents: AgentStates,
    step: int,
    loss: np.ndarray,
    old_qualifies: np.ndarray | bool = True,
    new_qualifies: np.ndarray | bool = True,
) -> Selected:
    """Replaces the state of each seed whose loss has fallen, and marks each seed whose numbers are not finite.

    A state that qualifies beats one that does not, whatever their losses.
    """
    finite = [np.isfinite(leaf).reshape(len(loss), -1).all(axis=1) for leaf in (loss, *jax.tree.leaves(agents))]
    diverged = best.diverged | ~np.all(finite, axis=0)
    better = (loss < np.where(old_qualifies, best.loss, np.inf)) & new_qualifies & ~diverged
    kept = where_seeds(better, (agents, step, loss), (best.agents, best.step, best.loss))
    return Selected(kept[0], kept[1], kept[2], diverged)


def where_seeds(chosen: np.ndarray, new: PyTree, old: PyTree) -> PyTree:
    """Takes the `chosen` seeds from `new`, and the others from `old`."""
    return jax.tree.map(lambda x, y: np.where(chosen.reshape(-1, *[1] * (y.ndim - 1)), x, y), new, old)
