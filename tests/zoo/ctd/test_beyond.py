import pytest

import ctd_jax
from ctd_jax import UserError
from ctd_jax.zoo.ctd.scoring import score_transcript
from helpers import contents


@pytest.fixture(scope="module")
def open_run(tmp_path_factory):
    small = {"num_seeds": 2, "compose.steps": 10, "compose.rounds": 16, "decompose.validations": 1}
    small |= {"compose.validations": 1, "evaluation.rounds": 500, "evaluation.validation_rounds": 100}
    ctd_jax.run(ctd_jax.load_config("thing:open", small), workdir := tmp_path_factory.mktemp("open"))
    return workdir


@pytest.mark.slow
def test_all_four_additions_learn_thing_together(open_run):
    run = ctd_jax.load(open_run)
    scores = run.results["regimes"]["CtD-ZS"]
    assert scores["live_words"] == [50, 50] and min(scores["exact"]) > 0.95 and scores["posdis"] == [None, None]
    assert run.channel.num_words == 100 and run.length == 10
    sender, receiver, lexicon = run[0]
    thing, other = "star, red, tiny, new, wood", "oval, blue, huge, retro, glass"
    message = sender.describe([thing])
    assert sorted(lexicon[word] for word in message) == sorted(thing.split(", "))
    assert receiver.choose(message, [other, thing]) == 1


@pytest.mark.slow
def test_a_new_receiver_starts_at_chance_and_learns_the_frozen_language(open_run):
    before = contents(open_run)
    lesson = ctd_jax.teach(open_run, steps=40, checks=2)
    assert lesson["seeds"] == [0, 1] and lesson["steps"] == [0, 20, 40] and contents(open_run) == before
    assert all(own[0] < 0.2 and own[-1] > 0.9 for own in lesson["acc"])
    with pytest.raises(UserError, match="pupil"):
        ctd_jax.teach(open_run, pupil="parrot")


def test_exact_by_length_and_on_repeats():
    rounds = [([0], "a"), ([1], "b"), ([0, 1], "ab"), ([0, 1], "aa"), ([1, 1], "bb"), ([1], "ab")]
    scores = score_transcript([{"message": message, "phrase": list(phrase)} for message, phrase in rounds])
    assert (scores["exact_length_1"], scores["exact_length_2"], scores["exact_repeated"]) == (1, 0.5, 0.5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"channel.kind": "gumbel"}, "needs channel.kind=codebook"), ({"channel.split_cosine": 0.9}, "merge at once")],
)
def test_a_mistake_names_its_cause(changes, cause):
    with pytest.raises(UserError, match=cause):
        ctd_jax.load_config("thing:open", changes)
