"""The rules are restated here with plain counters, apart from the code under test."""

from collections import Counter

import jax
import numpy as np
import pytest

from ctd_jax.functional.rounds import draw_pooled_rounds, draw_private_rounds
from ctd_jax.games import GAMES
from ctd_jax.games.deck import make_deck
from ctd_jax.games.protocol import fixed_rounds
from ctd_jax.settings import DataSettings
from helpers import world

MREF = GAMES["mref"].cast(20, 20)
every_world = pytest.mark.parametrize("name", ["thing", "mnist", "shape"])
both_stages = pytest.mark.parametrize("composite", [False, True])


def satisfies(phrase, concepts):
    return phrase[0] in concepts if len(phrase) == 1 else list(phrase) == list(concepts)


def lacks_a_concept(phrase, concepts):
    return bool(Counter(phrase.tolist()) - Counter(concepts.tolist()))


def draw(deck, cast, pooled, seed=0):
    function, pools = (draw_pooled_rounds, [(160, 48)]) if pooled else (draw_private_rounds, [])
    phrases, rounds = jax.device_get(
        jax.jit(lambda k, d: function(k, d, cast, 12, 2, *pools))(jax.random.key(seed), deck)
    )
    return deck.phrases[phrases], rounds


@every_world
@both_stages
@pytest.mark.parametrize("pooled", [False, True])
def test_training_targets_satisfy_their_phrase_and_distractors_do_not(name, composite, pooled):
    deck = make_deck(world(name), composite, "train", DataSettings())
    phrases, rounds = draw(deck, GAMES["diff"].cast(5, 7), pooled)
    for view in rounds:
        assert set(view.sightings.objects) <= set(deck.visible) and not view.sightings.piles.any()
        concepts = deck.objects[view.sightings.objects]
        for phrase, targets, distractors in zip(phrases, view.targets, view.distractors, strict=True):
            assert targets.any() and distractors.any()
            assert all(satisfies(phrase, row) for row in concepts[targets])
            assert all(lacks_a_concept(phrase, row) for row in concepts[distractors])
    assert (rounds.sender.targets.sum(axis=1) == 5).all() and (rounds.sender.distractors.sum(axis=1) == 7).all()


@pytest.mark.parametrize("pooled", [False, True])
def test_in_ref_the_receivers_target_is_the_senders_image(pooled):
    sender, receiver = draw(
        make_deck(world("mnist"), False, "train", DataSettings()), GAMES["ref"].cast(20, 20), pooled
    )[1]
    assert (sender.targets.sum(axis=1) == 1).all() and (receiver.targets.sum(axis=1) == 1).all()
    for ours, theirs in zip(sender.sightings, receiver.sightings, strict=True):
        np.testing.assert_array_equal(ours[sender.targets.argmax(axis=1)], theirs[receiver.targets.argmax(axis=1)])


@every_world
@both_stages
def test_scored_rounds_follow_the_protocol(name, composite):
    deck = make_deck(world(name), composite, "test", DataSettings())
    easy, hard = (fixed_rounds(deck, MREF, "test", 100, 6, seed=0, hard=hard) for hard in (False, True))
    assert (easy.sender.objects.shape, easy.receiver.objects.shape) == ((100, 20), (100, 21))
    assert np.ptp(list(Counter(map(tuple, easy.phrases)).values())) <= 1
    np.testing.assert_equal(hard.sender, easy.sender)
    for index, phrase in enumerate(easy.phrases):
        target, *near = deck.objects[hard.receiver.objects[index]]
        assert all(satisfies(phrase, row) for row in (target, *deck.objects[easy.sender.objects[index]]))
        assert all(lacks_a_concept(phrase, row) for row in (*near, *deck.objects[easy.receiver.objects[index, 1:]]))
        distance = target.tolist().count(phrase[0]) if len(phrase) == 1 else 1  # Only 33 needs two changes to lose 3.
        assert {(Counter(target.tolist()) - Counter(row.tolist())).total() for row in near} == {distance}


@every_world
def test_held_out_phrases_reach_neither_compose_nor_strict_decompose(name):
    def shown(composite, split, **data):
        deck = make_deck(world(name), composite, split, DataSettings(**data))
        assert set(deck.members) <= set(deck.visible)
        return set(map(tuple, deck.objects[deck.visible]))

    validation, test = (set(map(tuple, world(name).phrases[split])) for split in ("validation", "test"))
    for composite, data in ((True, {}), (True, {"mirror_distractors": True}), (False, {"strict_holdout": True})):
        assert not shown(composite, "train", **data) & (validation | test)
        assert not shown(composite, "validation", **data) & test
    assert shown(False, "train") >= validation | test


@pytest.mark.parametrize("mirrors", [False, True])
def test_test_distractors_are_uniform_over_what_fails_the_phrase(mirrors):
    deck = make_deck(world("mnist"), True, "test", DataSettings(mirror_distractors=mirrors))
    rounds = fixed_rounds(deck, MREF, "test", 15_000, 0, seed=0)
    a, b = next(phrase for phrase in deck.phrases if phrase[0] != phrase[1])
    counts = np.bincount(rounds.receiver.objects[(rounds.phrases == (a, b)).all(axis=1), 1:].ravel())
    assert set(np.flatnonzero(counts == 0)) == ({10 * a + b} if mirrors else {10 * a + b, 10 * b + a})
    assert counts[counts > 0].min() > 150 and counts.max() < 260
