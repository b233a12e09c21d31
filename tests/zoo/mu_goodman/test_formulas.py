import collections
import colorsys

import jax
import numpy as np
import pytest

from ctd_jax.zoo.mu_goodman import shapeworld
from ctd_jax.zoo.mu_goodman.formulas import OPERATIONS, Formula, all_formulas, equivalent_share, parse
from ctd_jax.zoo.mu_goodman.rounds import formula_set, hard_cases, has_features
from helpers import custom_world, write_patches

WORLD = shapeworld.shapeworld()
HAS = has_features(WORLD, WORLD.objects)
NAMES = [*WORLD.concepts, *OPERATIONS]
SPLIT = all_formulas(HAS, seed=0)
EVERY = SPLIT["train"] + SPLIT["validation"] + SPLIT["unseen"]


def formula(text):
    return parse([NAMES.index(word) for word in text.split()], 11)


def test_shapeworld_has_their_312_concepts_of_which_63_are_unseen_and_no_feature_is():
    shapes_named = collections.Counter((len(one.features), sum(n >= 6 for n in one.features)) for one in EVERY)
    assert shapes_named == {(1, 0): 12, (1, 1): 10, (2, 0): 30, (2, 1): 240, (2, 2): 20}
    assert [len(SPLIT[name]) for name in ("features", "train", "validation", "unseen")] == [11, 218, 31, 63]
    assert set(SPLIT["features"]) < set(SPLIT["train"])
    truths = {one.truth(HAS).tobytes() for one in EVERY + SPLIT["triples"]}
    assert len(truths) == 312 + len(SPLIT["triples"]) > 700


def test_a_formula_is_read_from_left_to_right_and_back_from_its_tokens():
    assert formula("red or blue and not circle").truth(HAS).sum() == 2 * 4
    assert all(parse(one.tokens(11), 11) == one for one in EVERY + SPLIT["triples"])
    assert [formula(text) for text in ("", "not", "and red", "red and", "red not", "red blue", "red or or blue")] == [
        None
    ] * 7


def test_equivalence_needs_one_lexicon_and_the_same_objects():
    phrases = [[NAMES[token] for token in one.tokens(11)] for one in EVERY]
    rounds = [{"phrase": phrase, "message": [13 - NAMES.index(word) for word in phrase]} for phrase in phrases]
    assert equivalent_share(rounds, NAMES, HAS) == 1
    for meant, said, counts in (
        ("red and not circle", "not circle and red", True),
        ("red", "red and not blue", True),
        ("red and not circle", "not red and circle", False),
        ("red and not circle", "and not red circle", False),
    ):
        extra = {"phrase": meant.split(), "message": [13 - NAMES.index(word) for word in said.split()]}
        assert equivalent_share([*rounds, extra], NAMES, HAS) == (312 + counts) / 313


@pytest.mark.parametrize(
    ("text", "targets", "distractors"),
    [("red and circle", [10], [3, 3, 4]), ("red or not circle", [3, 3, 4], [10]), ("red or blue", [5, 5], [10])],
)
def test_each_hard_case_comes_equally_often(text, targets, distractors):
    one, draws = formula(text), np.random.default_rng(0).random((50, 21), "f")
    made = formula_set(WORLD, [one], "test")
    rows, playable = jax.vmap(hard_cases, (None, None, None, 0))(made.features[0], made.fits[0], WORLD.objects, draws)
    assert playable.all() and (one.truth(HAS)[rows] == (np.arange(20) < 10)).all()
    for cells in (HAS[:, one.features] @ (1, 2))[rows]:
        assert [sorted(collections.Counter(half).values()) for half in np.split(cells, 2)] == [targets, distractors]
    assert len(np.unique(rows)) == 30


def test_the_eight_kinds_are_asked_for_equally_often():
    chances = np.diff(formula_set(WORLD, EVERY, "train").bounds, prepend=0)
    kinds = collections.Counter()
    for one, chance in zip(EVERY, chances, strict=True):
        kinds[one.operations, *(feature >= 6 for feature in one.features)] += chance
    assert list(kinds.values()) == pytest.approx([1 / 8] * 8, abs=1e-4)


def test_a_round_that_a_pool_has_no_target_for_is_not_playable():
    made = formula_set(WORLD, [Formula((0,), (False,))], "train")
    assert not hard_cases(made.features[0], made.fits[0], WORLD.objects[5:], np.zeros(21))[1]


def test_a_users_objects_stay_in_their_split_and_the_agents_share_none(tmp_path):
    world = custom_world(write_patches(tmp_path), group="day")
    formulas = all_formulas(has_features(world, np.unique(world.objects[world.in_compose], axis=0)), 0)
    for number, split in enumerate(("train", "validation", "test")):
        sender, receiver = formula_set(world, formulas["train"], split).objects
        assert set(sender).isdisjoint(receiver) and set(world.homes[np.append(sender, receiver)]) == {number}
        shown = set(map(tuple, world.objects[np.append(sender, receiver)].tolist()))
        assert split == "test" or shown.isdisjoint(map(tuple, world.phrases["test"].tolist()))


@pytest.mark.parametrize(
    ("shape", "size", "area"),
    [("circle", 0.99, 49 * np.pi), ("square", 0.99, 81), ("square", 0, 16), ("triangle", 0.99, 81 * 3**0.5 / 4)],
)
def test_a_shape_has_its_area_its_place_and_its_colour(shape, size, area):
    style = np.array([size, 0, 0, 0.3, 0.75, 0.25, 0.5, 0, 0.99], "f")
    picture = np.asarray(shapeworld.render(2, list(shapeworld.SHAPES).index(shape), style))
    paint = colorsys.hsv_to_rgb(1 / 3 + 0.01, 0.8, 0.9)
    assert picture.max(axis=(0, 1)) == pytest.approx(paint, abs=1e-5)
    covered = picture[..., 1] / paint[1]
    assert covered.sum() == pytest.approx(area, rel=0.04)
    assert [np.average(np.arange(64) + 0.5, weights=covered.sum(axis)) for axis in (1, 0)] == pytest.approx(
        [8, 47], abs=0.1
    )
