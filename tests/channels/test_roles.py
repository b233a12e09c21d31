import itertools
import json

import jax
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import ctd_jax
from ctd_jax.agents.slots import role_shares
from ctd_jax.channels.roles import RoleCodebook
from ctd_jax.games import GAMES
from ctd_jax.games.sampling.fixed_rounds import fixed_rounds
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.metrics.roles import exact_ordered, role_order
from ctd_jax.runs.folder import RunFolder
from ctd_jax.worlds import Observations, mnist, shape
from ctd_jax.zoo.ctd.studies.numbers import further_numbers
from helpers import observe, settings, world, write_idx

AXES = np.eye(4, dtype=np.float32)


def channel(roles):
    """Word i is axis i."""
    own = RoleCodebook(4, 4, roles=roles)
    return own.bind({"params": {"words": AXES}, "stats": {"usage": np.zeros(4, "f"), "strengths": np.ones(4, "f")}})


def said(whole, *parts, length):
    latents = AXES[[whole, *parts]].reshape(1, -1)
    return jax.jit(lambda latents: channel(len(parts)).send(latents, length, 1.0, False))(latents)


def test_each_place_of_a_message_is_its_roles_word_and_a_lone_word_is_the_wholes():
    assert said(0, 2, 1, length=2).words.tolist() == [[2, 1]]
    assert said(0, 1, 2, length=2).words.tolist() == [[1, 2]]
    assert said(0, 3, 3, 1, length=3).words.tolist() == [[3, 3, 1]]
    assert said(0, 2, 1, length=1).words.tolist() == [[0]]


def test_a_meaning_has_each_word_in_its_roles_block():
    def meaning(message):
        return np.asarray(jax.jit(lambda: channel(2).read(message).meanings[0, 0])()).reshape(3, 4).tolist()

    assert meaning(said(0, 2, 1, length=2)) == [[0, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0]]
    assert meaning(said(3, 2, 1, length=1)) == [[0, 0, 0, 1], [0, 0, 0, 0], [0, 0, 0, 0]]


def test_roles_stand_about_what_is_salient_wherever_that_is():
    shares_of = jax.jit(role_shares, static_argnums=2)
    for first in (0, 5):
        salience = np.full((1, 9), -30.0)
        salience[0, first : first + 3] = 0
        shares = np.asarray(shares_of(salience, np.array([0.0, 20.0]), 3))
        np.testing.assert_allclose(shares[:, 0, first : first + 3], np.eye(3), atol=1e-4)
    np.testing.assert_allclose(shares_of(salience, np.array([0.0, 1e-7]), 3), 1 / 3, atol=1e-4)


def test_exact_ordered_wants_one_order_of_roles_and_none_within_a_role():
    phrases = [c + s + d + t for c, d in itertools.permutations("rgb", 2) for s, t in itertools.permutations("xyz", 2)]
    backwards = [[one[3], one[2], *one[:2]] for one in phrases]
    assert exact_ordered(backwards, phrases, 2) == 1 and role_order(backwards, phrases, 2) == [1, 0]
    assert phrases[0] == "rxgy"
    for wrong in ("gxry", "rxgy", "gy", "gyrxx"):  # A swapped binding, the other order, and two wrong lengths.
        assert exact_ordered([list(wrong), *backwards[1:]], phrases, 2) == 35 / 36


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("mnist:ordered", {"channel.kind": "gumbel"}, "needs channel.kind=codebook"),
        ("mnist:ordered", {"agents.encoder": "conv4"}, "needs agents.encoder=strided"),
        ("mnist:ordered", {"channel.message_length": 3}, "cannot be shared among 2 roles"),
        ("mnist:ordered", {"game.kind": "diff"}, "sees only targets"),
        ("mnist:ordered", {"data.concept_per_place": True}, "whose phrases have roles"),
        ("shape", {"channel.roles": True}, "whose phrases have roles"),
    ],
)
def test_what_roles_cannot_do_is_refused_before_anything_is_written(tmp_path, name, changes, message):
    with pytest.raises(ctd_jax.UserError, match=message):
        ctd_jax.run(ctd_jax.load_config(name, changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_twenty_words_name_a_digit_in_a_place_and_keep_the_held_out_numbers():
    plain, placed = world("mnist"), mnist.load(settings("mnist", {"data.concept_per_place": True}))
    assert placed.names(placed.objects[29]) == ["left=2", "right=9"]
    assert (placed.phrases["test"] % 10 == plain.phrases["test"]).all()


def test_a_longer_number_is_its_digits_side_by_side():
    styles, pile = np.random.default_rng(0).random((1, 9), np.float32), np.array([3], np.int32)
    three = observe(mnist.longer_numbers(world("mnist"), 3), Observations(np.array([297]), styles, pile))
    assert three.shape == (1, 28, 84, 1)
    assert (three[:, :, :56] == observe(world("mnist"), Observations(np.array([29]), styles[:, :6], pile))).all()
    assert (three[:, :, 28:] == observe(world("mnist"), Observations(np.array([97]), styles[:, 3:], pile))).all()


def test_a_relations_first_colour_is_on_the_left():
    own, count = world("relations"), 40
    rng = np.random.default_rng(0)
    numbers = rng.integers(len(own.objects), size=count)
    pictures = observe(own, Observations(numbers, rng.random((count, 12), np.float32), np.zeros(count, np.int32)))
    paints = np.array(list(shape.COLORS.values()))
    for picture, concepts in zip(pictures, own.objects[numbers], strict=True):
        columns = picture.sum(axis=0)[picture.sum(axis=(0, 2)) > 0]
        ends, wanted = columns[[0, -1]], paints[concepts[::2]]
        np.testing.assert_allclose(*(own / own.sum(axis=1, keepdims=True) for own in (ends, wanted)), atol=1e-5)


def test_no_stage_sees_a_held_out_binding_and_hard_distractors_are_swaps():
    own, chosen = world("relations"), settings("relations")

    def bindings(objects):
        return set(map(tuple, objects.reshape(-1, 2).tolist()))

    assert len(held := bindings(own.objects) - bindings(own.phrases["train"])) == 4
    for composite in (False, True):
        assert not held & bindings(own.objects[make_sampler(own, composite, "train", chosen.data).visible])
    spec = GAMES[chosen.game.kind].round_spec(chosen.compose.targets, chosen.game.distractors)
    rounds = fixed_rounds(make_sampler(own, True, "test", chosen.data), spec, "test", 50, 12, 0, hard=True)
    for phrase, candidates in zip(rounds.phrases, own.objects[rounds.receiver.objects], strict=True):
        assert held & bindings(phrase)
        assert (np.sort(candidates) == np.sort(phrase)).all()
        assert (candidates == phrase).all(axis=1).tolist() == [True] + [False] * 20


@pytest.mark.slow
def test_the_ordered_recipe_learns_other_idx_files_and_reads_three_digits(tmp_path):
    """The optical digits of the UCI repository (Alpaydin and Kaynak), scaled from 8 pixels to 20."""
    digits = load_digits()
    scaled = [Image.fromarray((15 * own).astype("u1")).resize((20, 20)) for own in digits.images]
    images = np.pad(np.array(scaled), ((0, 0), (4, 4), (4, 4)))
    write_idx(tmp_path, "train", images[:1400], digits.target[:1400])
    write_idx(tmp_path, "t10k", images[1400:], digits.target[1400:])
    few = {"num_seeds": 1, "evaluation.rounds": 300}
    scores = ctd_jax.run(ctd_jax.load_config("mnist:ordered", few), tmp_path / "run", data=tmp_path)["regimes"]["CtD"]
    assert scores["acc"][0] >= 0.9 and scores["exact_ordered"][0] >= 0.97

    further = further_numbers(RunFolder(tmp_path / "run"), "CtD")
    assert further["posdis_100"][0] > 0.9 and further["exact_ordered_1000"][0] > 0.9, json.dumps(further)
    sender, receiver, lexicon = ctd_jax.load(tmp_path / "run")[0]
    two, nine = (images[digits.target == digit][:10, :, :, None] / np.float32(255) for digit in (2, 9))
    numbers = np.concatenate([two, nine], axis=2), np.concatenate([nine, two], axis=2)
    first, second = ([lexicon[word] for word in sender.describe(own)] for own in numbers)
    assert sorted(first) == ["2", "9"] and first == second[::-1]
    assert [receiver.find(phrase, [own[0] for own in numbers])[0][0] for phrase in ("2 9", "9 2")] == [0, 1]
    with pytest.raises(ctd_jax.UserError, match="all 2 in order"):
        receiver.find("2 9 2", numbers[0])
