import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

from ctd_jax.functional import labelling_loss, referential_loss
from ctd_jax.functional.rounds import View
from ctd_jax.games.recon import Recon
from ctd_jax.settings import AgentSettings

SCORES = jnp.log(jnp.array([[4.0, 1.0, 2.0, 3.0, 100.0]]))
TARGETS = jnp.array([[True, True, False, False, False]])
DISTRACTORS = jnp.array([[False, False, True, True, False]])


def test_equation_2_plays_each_target_against_the_distractors_alone():
    assert referential_loss(SCORES, TARGETS, DISTRACTORS)[0] == pytest.approx(-(np.log(4 / 9) + np.log(1 / 6)) / 2)


def test_a_round_without_distractors_costs_nothing():
    assert referential_loss(SCORES, TARGETS, DISTRACTORS & False)[0] == 0


def test_equation_4():
    assert labelling_loss(SCORES, TARGETS, DISTRACTORS)[0] == pytest.approx(
        -np.log([4 / 5, 1 / 2, 1 / 3, 1 / 4]).mean()
    )


def test_equation_3():
    layer = {"kernel": jnp.eye(2), "bias": jnp.zeros(2)}
    view = View(None, jnp.array([[True, False]]), jnp.array([[False, True]]))

    class Judge(Recon):
        @nn.compact
        def __call__(self):
            return self.judge(jnp.array([[[1.0, 2.0]]]), jnp.array([[0.0, 0.0], [1.0, 3.0]]), view, False)

    scores, loss = Judge(AgentSettings(hidden=2), None).apply(
        {"params": {"decoder_hidden": layer, "decoder_output": layer}}
    )
    assert (scores.tolist(), loss.tolist()) == ([[[-5, -1]]], [[5]])
