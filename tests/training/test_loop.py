import jax
import numpy as np
import pytest

from ctd_jax import Interaction, Stage
from ctd_jax.games.sampling.fixed_rounds import FixedRounds
from ctd_jax.training.optimisers import blend_at, learning_rate_at
from ctd_jax.zoo.ctd.evaluation import WorldRounds
from helpers import experiment


def test_a_tie_is_wrong():
    scores = np.array([[2.0, 1.0, 0.0], [2.0, 0.0, 2.0], [np.nan, 0.0, 0.0]])
    assert Interaction(scores=scores).for_host().correct.tolist() == [True, False, False]


def test_schedules():
    assert blend_at(np.array([0, 0.2, 0.25, 0.3, 1]), 0.2).tolist() == pytest.approx([0, 0, 0.5, 1, 1], abs=1e-6)
    assert blend_at(0.0, 0.0) == 1
    rates = learning_rate_at(np.array([0, 500, 1000]), Stage("any", steps=1000, learning_rate=1.0, schedule="cosine"))
    assert rates.tolist() == pytest.approx([0.02, 0.5, 0], abs=1e-6)


@pytest.mark.parametrize("kind", ["codebook", "quantized"])
@pytest.mark.slow
def test_a_rounds_result_does_not_depend_on_its_batch(quick_compilation, kind):
    run = experiment("mnist:smoke", {"channel.kind": kind, "num_seeds": 1})
    plan, order = run.plans["compose"], np.random.default_rng(0).permutation(20)[:7]
    some = FixedRounds(*jax.tree.map(lambda array: array[order], tuple(plan.validation.rounds[0])))
    fewer, pair = WorldRounds([run.world], [some], run.scored_task("composite").spec), plan.new_agents(0)
    whole, part = plan.trainer.play(plan.validation, pair), plan.trainer.play(fewer, pair)
    np.testing.assert_array_equal(part.message.words, whole.message.words[:, order])
    np.testing.assert_allclose(part.scores, whole.scores[:, order], atol=1e-4)
