"""The rules are restated here with plain counters, apart from the code under test."""

from collections import Counter

import jax
import numpy as np
import pytest

from ctd_jax.functional.rounds import draw_pooled_rounds, draw_private_rounds
from ctd_jax.games import GAMES
from ctd_jax.games.sampling.fixed_rounds import fixed_rounds
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.settings import DataSettings
from helpers import world

pytestmark = pytest.mark.usefixtures("quick_compilation")
MREF = GAMES["mref"].round_spec(20, 20)
every_world = pytest.mark.parametrize("name", ["thing", "mnist", "shape"])
both_stages = pytest.mark.parametrize("composite", [False, True])


def satisfies(phrase, concepts):
    return phrase[0] in concepts if len(phrase) == 1 else list(phrase) == list(concepts)


def lacks_a_concept(phrase, concepts):
    return bool(Counter(phrase.tolist()) - Counter(concepts.tolist()))


def draw(sampler, spec, pooled, seed=0):
    function, pools = (draw_pooled_rounds, [(160, 48)]) if pooled else (draw_private_rounds, [])
    phrases, rounds = jax.device_get(
        jax.jit(lambda k, d: function(k, d, spec, 12, 2, *pools))(jax.random.key(seed), sampler)
    )
    return sampler.phrases[phrases], rounds


@pytest.mark.parametrize(
    "name", [pytest.param("thing", marks=pytest.mark.slow), "mnist", pytest.param("shape", marks=pytest.mark.slow)]
)
@both_stages
@pytest.mark.parametrize("pooled", [False, True])
def test_training_targets_satisfy_their_phrase_and_distractors_do_not(name, composite, pooled):
    sampler = make_sampler(world(name), composite, "train", DataSettings())
    phrases, rounds = draw(sampler, GAMES["diff"].round_spec(5, 7), pooled)
    for view in rounds:
        assert set(view.observations.objects) <= set(sampler.visible) and not view.observations.piles.any()
        concepts = sampler.objects[view.observations.objects]
        for phrase, targets, distractors in zip(phrases, view.targets, view.distractors, strict=True):
            assert targets.any() and distractors.any()
            assert all(satisfies(phrase, row) for row in concepts[targets])
            assert all(lacks_a_concept(phrase, row) for row in concepts[distractors])
    assert (rounds.sender.targets.sum(axis=1) == 5).all() and (rounds.sender.distractors.sum(axis=1) == 7).all()


@pytest.mark.parametrize("pooled", [False, True])
def test_in_ref_the_receivers_target_is_the_senders_image(pooled):
    sender, receiver = draw(
        make_sampler(world("mnist"), False, "train", DataSettings()), GAMES["ref"].round_spec(20, 20), pooled
    )[1]
    assert (sender.targets.sum(axis=1) == 1).all() and (receiver.targets.sum(axis=1) == 1).all()
    for ours, theirs in zip(sender.observations, receiver.observations, strict=True):
        np.testing.assert_array_equal(ours[sender.targets.argmax(axis=1)], theirs[receiver.targets.argmax(axis=1)])


@every_world
@both_stages
def test_scored_rounds_follow_the_protocol(name, composite):
    sampler = make_sampler(world(name), composite, "test", DataSettings())
    easy, hard = (fixed_rounds(sampler, MREF, "test", 100, 6, seed=0, hard=hard) for hard in (False, True))
    assert (easy.sender.objects.shape, easy.receiver.objects.shape) == ((100, 20), (100, 21))
    assert np.ptp(list(Counter(map(tuple, easy.phrases)).values())) <= 1
    np.testing.assert_equal(hard.sender, easy.sender)
    for index, phrase in enumerate(easy.phrases):
        target, *near = sampler.objects[hard.receiver.objects[index]]
        assert all(satisfies(phrase, row) for row in (target, *sampler.objects[easy.sender.objects[index]]))
        assert all(lacks_a_concept(phrase, row) for row in (*near, *sampler.objects[easy.receiver.objects[index, 1:]]))
        distance = target.tolist().count(phrase[0]) if len(phrase) == 1 else 1  # Only 33 needs two changes to lose 3.
        assert {(Counter(target.tolist()) - Counter(row.tolist())).total() for row in near} == {distance}


@pytest.mark.slow
@every_world
def test_held_out_phrases_reach_neither_compose_nor_strict_decompose(name):
    def shown(composite, split, **data):
        sampler = make_sampler(world(name), composite, split, DataSettings(**data))
        assert set(sampler.members) <= set(sampler.visible)
        return set(map(tuple, sampler.objects[sampler.visible]))

    validation, test = (set(map(tuple, world(name).phrases[split])) for split in ("validation", "test"))
    for composite, data in ((True, {}), (True, {"mirror_distractors": True}), (False, {"strict_holdout": True})):
        assert not shown(composite, "train", **data) & (validation | test)
        assert not shown(composite, "validation", **data) & test
    assert shown(False, "train") >= validation | test


@pytest.mark.parametrize("mirrors", [False, True])
def test_test_distractors_are_uniform_over_what_fails_the_phrase(mirrors):
    sampler = make_sampler(world("mnist"), True, "test", DataSettings(mirror_distractors=mirrors))
    rounds = fixed_rounds(sampler, MREF, "test", 15_000, 0, seed=0)
    a, b = next(phrase for phrase in sampler.phrases if phrase[0] != phrase[1])
    counts = np.bincount(rounds.receiver.objects[(rounds.phrases == (a, b)).all(axis=1), 1:].ravel())
    assert set(np.flatnonzero(counts == 0)) == ({10 * a + b} if mirrors else {10 * a + b, 10 * b + a})
    assert counts[counts > 0].min() > 150 and counts.max() < 260


def test_an_accelerators_fixed_tries_find_the_distractors_that_a_cpu_does(monkeypatch):
    sampler = make_sampler(world("shape"), False, "train", DataSettings())
    assert sampler.tries == 19  # A third of the objects share a row or a column, and 3 ** 19 is over a billion.

    def drawn():
        spec = GAMES["mref"].round_spec(2, 30)
        return jax.jit(lambda sampler: draw_private_rounds(jax.random.key(0), sampler, spec, 20, 0))(sampler)

    on_cpu = drawn()
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *start, cpu, default: default(*start))
    jax.tree.map(np.testing.assert_array_equal, drawn(), on_cpu)
