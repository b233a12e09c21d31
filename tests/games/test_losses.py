import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ctd_jax
from ctd_jax.agents.receiver import Reconstructor
from ctd_jax.channels import Reading
from ctd_jax.functional import labelling_loss, referential_loss
from ctd_jax.functional.rounds import View
from ctd_jax.games.recon import Recon
from ctd_jax.games.self_check import SelfCheck
from helpers import experiment

pytestmark = pytest.mark.usefixtures("quick_compilation")
SCORES = jnp.log(jnp.array([[4.0, 1.0, 2.0, 3.0, 100.0]]))
TARGETS = jnp.array([[True, True, False, False, False]])
DISTRACTORS = jnp.array([[False, False, True, True, False]])


def test_equation_2_plays_each_target_against_the_distractors_alone():
    assert jax.jit(referential_loss)(SCORES, TARGETS, DISTRACTORS)[0] == pytest.approx(
        -(np.log(4 / 9) + np.log(1 / 6)) / 2
    )


def test_a_round_without_distractors_costs_nothing():
    assert jax.jit(referential_loss)(SCORES, TARGETS, DISTRACTORS & False)[0] == 0


def test_equation_4():
    assert jax.jit(labelling_loss)(SCORES, TARGETS, DISTRACTORS)[0] == pytest.approx(
        -np.log([4 / 5, 1 / 2, 1 / 3, 1 / 4]).mean()
    )


def test_equation_3():
    layer = {"kernel": jnp.eye(2), "bias": jnp.zeros(2)}
    view = View(None, jnp.array([[True, False]]), jnp.array([[False, True]]))
    receiver = Reconstructor(2).bind({"params": {"decoder_hidden": layer, "decoder_output": layer}})
    meanings, inputs = jnp.array([[[1.0, 2.0]]]), jnp.array([[0.0, 0.0], [1.0, 3.0]])
    scores, loss = jax.jit(lambda: Recon(receiver=receiver.__call__).judge(meanings, inputs, view, False))()
    assert (scores.tolist(), loss.tolist()) == ([[[-5, -1]]], [[5]])


def test_the_self_check_is_equation_2_over_the_senders_own_pool():
    encodings, marks = jnp.array([[2.0, 0], [0, 1], [-3, 0]]), jnp.array([[True, False, False], [False, True, False]])
    reading, view = Reading(jnp.array([[[1.0, 0]]]), jnp.ones((1, 1))), View(None, marks[:1], marks[1:])
    loss = jax.jit(SelfCheck(weight=0.5, logit_scale=2.0))(reading, encodings, view)
    assert loss.tolist() == pytest.approx([0.5 * np.log(1 + np.exp(-2))])


def test_rebuilding_is_cross_entropy_by_attribute_and_needs_every_one_right():
    keys = {"agents.similarity": "dot", "agents.logit_scale": 1.0, "agents.latent": 5}
    task = experiment("values", {"data.values": "3,2", "game.kind": "attributes"} | keys).scored_task("composite")
    receiver = task.agents["receiver"].bind({"params": {"decoder": {"kernel": jnp.eye(5), "bias": jnp.zeros(5)}}})
    game, meanings = task.game.clone(receiver=receiver.__call__), np.log([[[0.5, 0.25, 0.25, 0.8, 0.2]] * 2])
    inputs, view = jnp.array([[1.0, 0, 0, 1, 0], [1, 0, 0, 0, 1]]), View(None, jnp.eye(2, dtype=bool), None)
    (scores, losses), marks = jax.device_get(
        jax.jit(lambda x: (game.judge(x, inputs, view, True), game.marks(x, inputs, view)))(meanings)
    )
    np.testing.assert_allclose(np.exp(scores[0, 0]), [0.4, 0.1], rtol=1e-3)
    np.testing.assert_allclose(losses[0], -np.log([0.4, 0.1]) / 2, rtol=1e-5)
    assert marks["rebuilt"].tolist() == [[True, False]]


def test_rebuilding_is_refused_for_pictures():
    with pytest.raises(ctd_jax.UserError, match="needs objects that are one-hot vectors"):
        experiment("mnist", {"game.kind": "attributes"})
