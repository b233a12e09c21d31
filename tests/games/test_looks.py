import functools

import jax
import numpy as np
import pytest

from ctd_jax.games import GAMES
from ctd_jax.games.mref import Mref
from ctd_jax.games.sampling.augmentations import distinct, reusing
from ctd_jax.worlds import Observations
from ctd_jax.zoo.ctd.evaluation import Evaluator
from ctd_jax.zoo.ctd.experiment import CtdExperiment
from helpers import same, settings


def test_an_objects_first_looks_come_again_in_turn():
    objects = np.array([[7, 7], [7, 3], [7, 7], [7, 7], [3, 7]])
    seen = Observations(objects, np.arange(10.0).reshape(5, 2, 1), np.array([[1, 1]] * 4 + [[2, 1]]))
    assert reusing(seen, 3).styles[..., 0].tolist() == [[0, 1], [2, 3], [0, 1], [2, 0], [8, 1]]
    assert reusing(seen, 100).styles[..., 0].tolist() == [[0, 1], [0, 3], [1, 0], [1, 0], [8, 1]]


@pytest.mark.parametrize("name", ["mnist", "shape"])
def test_reuse_keeps_objects_piles_and_targets_and_shows_a_picture_once_in_a_round(name):
    fresh, pooled = (
        CtdExperiment(settings(name, {"evaluation.reuse": reuse, "regimes": "CtD-ZS"})).composite.scored_rounds
        for reuse in (1, 8)
    )
    for before, after in zip(fresh, pooled, strict=True):
        assert same([side[::2] for side in before[1:]], [side[::2] for side in after[1:]])
        assert same(before.receiver.styles[:, 0], after.receiver.styles[:, 0])
        for side in after[1:]:
            pictures, index = distinct(side)
            assert same(jax.tree.map(lambda part, index=index: part[index], pictures), side)
            assert np.bincount(index.ravel()).max() <= 8 and len(pictures.objects) < index.size / 4
            assert np.diff(np.sort(index)).min() > 0
    assert same(pooled[0].sender, pooled[1].sender)


@pytest.mark.usefixtures("quick_compilation")
@pytest.mark.parametrize(("name", "game"), [("mnist:smoke", "mref"), ("thing:smoke", "diff")])
def test_looking_encodings_up_plays_as_encoding_every_observation_does(monkeypatch, name, game):
    monkeypatch.setattr("ctd_jax.zoo.ctd.indexed.TABLE_VALUES", 64 * 61 * 20)  # So that there are several calls.
    overrides = {"game.kind": game, "regimes": "CtD-ZS", "evaluation.rounds": 33}
    trainer = CtdExperiment(settings(name, overrides)).composite
    rng = np.random.default_rng(0)
    variables = jax.tree.map(lambda leaf: rng.normal(0, 0.2, leaf.shape).astype("f"), trainer.blank_variables())
    variables = trainer.placement.scatter(variables | {"stats": jax.tree.map(np.abs, variables["stats"])})
    plain = Evaluator(trainer.learner.game, trainer.learner.length, trainer.spec.sender_targets, 5, trainer.placement)
    play = functools.partial(plain.play, (variables, trainer.placement.scatter(trainer.hyperparameters)))
    assert not isinstance(trainer._evaluator, Evaluator)
    for ours, rounds in zip(trainer.play_scored(variables), trainer.scored_rounds, strict=True):
        for one, other in zip(*map(jax.tree.leaves, (ours, play(trainer.stimuli, rounds))), strict=True):
            np.testing.assert_allclose(one, other, atol=1e-3)


def test_a_game_with_a_judge_of_its_own_sees_the_inputs_themselves():
    class Own(Mref):
        def judge(self, meanings, inputs, view, training):
            return super().judge(meanings, inputs / 2, view, training)

    looked_up = {name: game(None, None).sees_only_encodings() for name, game in {**GAMES, "own": Own}.items()}
    assert {name for name in looked_up if looked_up[name]} == {"ref", "mref", "diff"}
