"""Which of its validated states each seed keeps."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

import ctd_jax
from ctd_jax import Interaction, Stage
from ctd_jax.training.selection import Selected, keep_better, selection_loss
from ctd_jax.zoo.ctd.evaluation import binary_accuracy

ROUNDS = 1000


class Script(nn.Module):
    @nn.compact
    def __call__(self):
        return self.param("line", nn.initializers.zeros, 4)


class Scripted(ctd_jax.Game):
    """Its agent holds the accuracy, the task loss, the channel's loss, and a shift that is added to all scores."""

    batch_size = ROUNDS

    def __init__(self, labels_candidates):
        self.labels_candidates = labels_candidates

    def play(self, agents, batch, key, *, training):
        accuracy, task_loss, channel_loss, shift = agents["script"]()
        scores = jnp.column_stack([jnp.arange(ROUNDS) + 0.5 < accuracy * ROUNDS, jnp.full(ROUNDS, 0.5)]) + shift
        values = {"acc_binary": binary_accuracy(scores)} if self.labels_candidates else {}
        played = Interaction(scores=scores, values=values, channel_loss=jnp.full(ROUNDS, channel_loss))
        return jnp.full(ROUNDS, task_loss), played


def selected_steps(rules, histories, labels_candidates=False):
    """Returns the steps that each rule selects. Each seed's validations follow one of the histories."""
    lines = np.array(histories)

    class Prompter(ctd_jax.Extension):
        def between_bursts(self, states, burst):
            line = lines[:, 0 if burst.stage == "opening" else burst.step]
            return states._replace(script=states.script._replace(params={"line": line}))

    steps, data = lines.shape[1] - 1, dict.fromkeys(("train", "validation"), np.zeros(1))
    stages = [Stage(rule, steps=steps, validations=steps, start="opening", select_by=rule) for rule in rules]
    stages = [Stage("opening", steps=1, select_by="last"), *stages]
    game, agents = Scripted(labels_candidates), {"script": Script()}
    trained = ctd_jax.fit(game, agents, data, stages, seeds=len(lines), callbacks=[Prompter()])
    return [trained.selected[rule].step.tolist() for rule in rules]


def test_accuracy_decides_and_the_loss_settles_near_ties():
    histories = [
        [(0.2, 3.0, 0.2), (0.83, 3.5, 0.0), (0.83, 4.0, 0.0), (0.83, 4.0, 0.0)],  # A few confident errors.
        [(0.04, 3.0, 0.1), (0.9, 0.3, 75), (0.992, 0.02, 14.1), (0.99, 0.03, 13.9)],  # A large codebook loss.
        [(0.9, 0.3, 1), (0.99, 0.1, 5), (0.7, 0.2, 0.1), (0.7, 0.2, 0.1)],  # A collapse with a low loss.
        [(0.95, 0.2, 0.1), *[(0.955, 0.3, 0.1)] * 3],  # A gain within the noise.
    ]
    unshifted = np.pad(histories, ((0, 0), (0, 0), (0, 1)))
    assert selected_steps(("accuracy", "combined", "last"), unshifted) == [[1, 3, 1, 0], [0, 0, 2, 0], [3, 3, 3, 3]]


def test_a_game_that_labels_its_candidates_selects_on_the_binary_accuracy_that_it_reports():
    history = [(1.0, 0.9, 0.1, 0), (0.8, 1.0, 0.1, -0.75)]  # At first every candidate is called a target.
    assert selected_steps(("accuracy", "ranking"), [history], labels_candidates=True) == [[1], [0]]


def test_each_seed_keeps_its_own_best_state():
    best = Selected({"w": np.zeros((4, 2))}, np.zeros(4, int), np.ones(4), np.zeros(4, bool))
    weights = np.array([[1, 1], [2, 2], [3, 3], [4, np.inf]])
    best = keep_better(best, {"w": weights}, 7, np.array([0.5, 2.0, np.nan, 0.1]))
    assert best.agents["w"][:, 0].tolist() == [1, 0, 0, 0] and best.step.tolist() == [7, 0, 0, 0]
    assert best.diverged.tolist() == [False, False, True, True]


def test_selection_losses():
    played = Interaction(task_loss=np.array([[1.0, 3.0]]), channel_loss=np.array([[10.0, 30.0]]))
    assert [selection_loss(played, by).item() for by in ("combined", "task", "codebook")] == [22, 2, 20]
