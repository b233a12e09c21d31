import itertools

import jax
import numpy as np
import pytest

from ctd_jax.functional.rounds import RoundSpec, draw_pooled_rounds
from ctd_jax.games.sampling.fixed_rounds import fixed_rounds
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.settings import DataSettings
from ctd_jax.worlds.base import SPLITS
from helpers import world

pytestmark = pytest.mark.usefixtures("quick_compilation")
MIXED = DataSettings(mixed_lengths=True)


def bag(concepts):
    return {int(concept) for concept in concepts if concept >= 0}


@pytest.mark.parametrize("name", [pytest.param("thing", marks=pytest.mark.slow), "shape"])
def test_lengths_are_equally_common_and_only_single_concepts_are_in_two_splits(name):
    samplers = {split: make_sampler(world(name), True, split, MIXED) for split in SPLITS}
    for sampler in samplers.values():
        counts = np.bincount((sampler.phrases >= 0).sum(axis=1))[1:]
        assert len(counts) == world(name).phrase_length and len(set(counts)) == 1
    asked = [set(map(tuple, sampler.phrases[sampler.phrases[:, 1] >= 0].tolist())) for sampler in samplers.values()]
    assert not any(one & other for one, other in itertools.combinations(asked, 2))
    shown = set(map(tuple, world(name).objects[samplers["train"].members].tolist()))
    assert not shown & (asked[1] | asked[2])


@pytest.mark.parametrize("hard", [False, True])
def test_scored_targets_hold_their_phrase_and_distractors_do_not(hard):
    shape = world("shape")
    rounds = fixed_rounds(make_sampler(shape, True, "test", MIXED), RoundSpec(20, 0, 1, 20), "test", 136, 0, 0, hard)
    for phrase, seen, candidates in zip(rounds.phrases, rounds.sender.objects, rounds.receiver.objects, strict=True):
        assert set.intersection(*map(bag, shape.objects[seen])) >= bag(phrase)
        assert [bag(phrase) <= bag(one) for one in shape.objects[candidates]] == [True] + [False] * 20


def test_in_training_a_sender_sees_only_its_own_targets():
    shape = world("shape")
    sampler = jax.device_put(make_sampler(shape, True, "train", MIXED))
    phrases, rounds = jax.jit(draw_pooled_rounds, static_argnums=(2, 3, 4, 5))(
        jax.random.key(0), sampler, RoundSpec(20, 0, 1, 20), 16, 0, (320, 32)
    )
    phrases, rounds, sampler = jax.device_get((phrases, rounds, sampler))
    asked = [bag(phrase) for phrase in np.asarray(sampler.phrases[phrases])]
    sent, heard = (
        np.array([[p <= bag(o) for o in shape.objects[v.observations.objects]] for p in asked]) for v in rounds
    )
    assert rounds.sender.targets.sum(axis=1).tolist() == [20] * 16 and sent[rounds.sender.targets].all()
    assert (rounds.receiver.targets == heard).all() and (rounds.receiver.distractors == ~heard).all()


def test_all_phrases_never_reaches_past_its_split():
    samplers = [make_sampler(world("mnist"), True, split, DataSettings(), all_phrases=True) for split in SPLITS]
    assert [len(sampler.phrases) for sampler in samplers] == [70, 85, 100]
