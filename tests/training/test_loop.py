import jax
import numpy as np
import pytest

from ctd_jax.games.sampling.fixed_rounds import FixedRounds
from ctd_jax.training.optimisers import blend_at, cosine_factor
from ctd_jax.training.played import Played
from ctd_jax.training.selection import Selected, keep_better, selection_loss
from ctd_jax.zoo.ctd.experiment import CtdExperiment
from helpers import settings


def test_each_seed_keeps_its_own_best_state():
    best = Selected({"w": np.zeros((4, 2))}, np.zeros(4, int), np.ones(4), np.zeros(4, bool))
    weights = np.array([[1, 1], [2, 2], [3, 3], [4, np.inf]])
    best = keep_better(best, {"w": weights}, 7, np.array([0.5, 2.0, np.nan, 0.1]))
    assert best.owners["w"][:, 0].tolist() == [1, 0, 0, 0] and best.step.tolist() == [7, 0, 0, 0]
    assert best.diverged.tolist() == [False, False, True, True]


def test_selection_losses():
    played = Played(None, None, None, np.array([[1.0, 3.0]]), np.array([[10.0, 30.0]]))
    assert [selection_loss(played, by).item() for by in ("combined", "task", "codebook")] == [22, 2, 20]


def test_a_tie_is_wrong():
    scores = np.array([[2.0, 1.0, 0.0], [2.0, 0.0, 2.0], [np.nan, 0.0, 0.0]])
    assert Played(None, None, scores, None, None).correct.tolist() == [True, False, False]


def test_schedules():
    assert blend_at(np.array([0, 0.2, 0.25, 0.3, 1]), 0.2).tolist() == pytest.approx([0, 0, 0.5, 1, 1], abs=1e-6)
    assert blend_at(0.0, 0.0) == 1
    assert cosine_factor(np.array([0, 500, 1000]), 1000).tolist() == pytest.approx([0.02, 0.5, 0], abs=1e-6)


@pytest.mark.parametrize("kind", ["codebook", "quantized"])
def test_a_rounds_result_does_not_depend_on_its_batch(quick_compilation, kind):
    stage = CtdExperiment(settings("mnist:smoke", {"channel.kind": kind, "num_seeds": 1})).composite
    variables, rounds = stage.placement.scatter(stage.initial_variables()), stage.validation_rounds
    order = np.random.default_rng(0).permutation(20)[:7]
    whole = stage.play(variables, rounds)
    part = stage.play(variables, FixedRounds(*jax.tree.map(lambda array: array[order], tuple(rounds))))
    np.testing.assert_array_equal(part.words, whole.words[:, order])
    np.testing.assert_allclose(part.scores, whole.scores[:, order], atol=1e-4)
