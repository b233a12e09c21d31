import jax
import numpy as np
import pytest

import ctd_jax
from helpers import experiment


def test_the_world_holds_out_its_share_and_training_never_shows_it():
    made = experiment("values", {"data.values": "10, 5,4", "data.held_out": 0.3})
    phrases = {split: set(map(tuple, rows.tolist())) for split, rows in made.world.phrases.items()}
    assert list(map(len, phrases.values())) == [140, 30, 30] and len(set.union(*phrases.values())) == 200
    sampler = made.scored_task("composite").samplers["train"]
    assert set(map(tuple, sampler.objects[sampler.visible].tolist())) == phrases["train"]
    assert made.world.names(made.world.objects[-1]) == ["a1=9", "a2=4", "a3=3"]


@pytest.mark.usefixtures("quick_compilation")
@pytest.mark.parametrize("pooled", [False, True])
def test_training_draws_phrases_by_the_power_law_and_scoring_evenly(pooled):
    keys = {"data.values": "4", "game.distractors": 2, "training.pooled": pooled}
    task = experiment("values:zipf", keys).scored_task("composite")
    sample = jax.jit(jax.vmap(task.game.sample, (0, None)))
    sender = jax.device_get(sample(jax.random.split(jax.random.key(0), 20), task.data).sender)
    drawn = np.take_along_axis(sender.observations.objects, sender.targets.argmax(axis=-1), axis=1)
    np.testing.assert_allclose(np.bincount(drawn.ravel()) / drawn.size, np.array([12, 6, 4, 3]) / 25, atol=0.015)
    assert np.bincount(task.scored_rounds[0].phrases[:, 0]).tolist() == [75] * 4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data.values": "8x4"}, "as in 8,4"),
        ({"data.values": "8,1"}, "at least 2"),
        ({"data.values": "3000"}, "the limits are 64 and 2,000"),
        ({"channel.network": "transformer", "channel.hidden": 30}, "a multiple of 4"),
    ],
)
def test_what_cannot_be_played_is_refused(changes, cause):
    with pytest.raises(ctd_jax.UserError, match=cause):
        experiment("values", changes)


def test_no_stage_trains_on_a_pair_that_is_out_of_distribution():
    made = experiment("values:out-of-distribution")
    values = {split: set(map(tuple, (rows - (0, 100)).tolist())) for split, rows in made.world.phrases.items()}
    assert values["test"] == {pair for other in range(2, 100) for pair in ((0, other), (other, 0))}
    assert list(map(len, values.values())) == [8824, 980, 196] and {(0, 0), (0, 1), (1, 0)} < values["train"]
    for rounds in ("single", "composite"):
        sampler = made.scored_task(rounds).samplers["train"]
        assert set(map(tuple, (sampler.objects[sampler.visible] - (0, 100)).tolist())) == values["train"]
    with pytest.raises(ctd_jax.UserError, match="needs two attributes"):
        experiment("values:out-of-distribution", {"data.values": "5,5,5"})
