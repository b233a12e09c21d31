"""Groups, a user's own splits, and cells that nobody filled in."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest

from ctd_jax import UserError
from ctd_jax.data.splits import SPLITS
from ctd_jax.functional.rounds import RoundSpec, draw_pooled_rounds, draw_private_rounds
from ctd_jax.games.sampling.fixed_rounds import fixed_rounds
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.settings import DataSettings
from helpers import custom_world as load


def cards(photographs=30):
    """As in SET, a photograph shows every card of one number."""
    rows = [(n, n % 3, *kind) for n in range(photographs) for kind in itertools.product("abc", "xyz")]
    frame = pd.DataFrame(rows, columns=["photograph", "number", "colour", "shape"])
    return frame.assign(features=list(np.arange(len(frame))[:, None]))


def shown(world, split):
    return {n for composite in (False, True) for n in make_sampler(world, composite, split, DataSettings()).visible}


def kinds(rows):
    return set(map(tuple, rows.tolist()))


@pytest.mark.parametrize("seed", range(5))
def test_a_group_stays_in_one_split_and_no_stage_trains_on_a_held_out_phrase(seed):
    frame = cards()
    world = load(frame, group="photograph", seed=seed)
    assert [len(set(frame.photograph[list(shown(world, split))])) for split in SPLITS] == [24, 3, 3]
    assert frame.groupby(world.homes).number.nunique().tolist() == [3, 3, 3]
    assert (pd.Series(world.homes).groupby(frame.photograph).nunique() == 1).all()
    train, validation, test = map(kinds, world.phrases.values())
    assert (len(train), len(validation), len(test), len(train | validation | test)) == (21, 3, 3, 27)
    assert kinds(world.objects[list(shown(world, "train"))]) == train
    assert not kinds(world.objects[list(shown(world, "validation"))]) & test


def test_a_users_splits_are_kept_with_the_combinations_that_they_hold_out():
    frame = cards().drop(columns="photograph")
    unseen = {"Test": (frame.number == 0) & (frame.colour == "a"), "val": (frame.number == 1) & (frame.colour == "b")}
    world = load(frame.assign(part=np.select(list(unseen.values()), list(unseen), "train")), split="part")
    np.testing.assert_array_equal(world.homes, 2 * unseen["Test"] + unseen["val"])
    assert [world.names(phrase)[:2] for phrase in world.phrases["test"]] == [["number=0", "colour=a"]] * 3
    assert len(shown(world, "train")) == (world.homes == 0).sum() == 210


def test_a_missing_validation_split_is_taken_from_training_by_group():
    frame = cards()
    world = load(frame.assign(part=np.where(frame.photograph < 3, "test", "train")), split="part", group="photograph")
    assert frame.photograph.groupby(world.homes).nunique().tolist() == [24, 3, 3]
    assert set(frame.photograph[world.homes == 2]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("column", "keys", "cause"),
    [
        (["train", "later"], {"split": "part"}, "row 1: part is 'later'"),
        (["test", "val"], {"split": "part"}, "is train in no row"),
        (["train", None], {"split": "part"}, "row 1: part is empty"),
        (["train", "test"], {"split": "part", "group": "photograph"}, "row 1: its photograph is in another split"),
        (["one", "two"], {"group": "part"}, "2 groups of objects, too few"),
    ],
)
def test_a_mistake_names_its_cause(column, keys, cause):
    with pytest.raises(UserError, match=cause):
        load(cards().assign(part=column * 135), **keys)


@pytest.mark.slow
@pytest.mark.parametrize("blank", [0.3, 0.9])
def test_an_unknown_cell_makes_neither_a_target_nor_a_distractor(blank):
    frame, names = cards(300).drop(columns="photograph").astype({"number": str}), ["number", "colour", "shape"]
    frame[names] = frame[names].mask(np.random.default_rng(0).random((len(frame), 3)) < blank)
    world, spec = load(frame), RoundSpec(3, 3, 1, 5)
    assert len(world.concepts) == 9 and world.composes == (blank < 0.5)

    def check(concepts, objects, are_targets):
        pairs = [world.concepts[concept].split("=") for concept in concepts]
        cells = [(frame[name][row], value) for (name, value), row in zip(pairs, objects, strict=True)]
        assert cells and all(isinstance(cell, str) and (cell == value) == are_targets for cell, value in cells)

    sampler = make_sampler(world, False, "train", DataSettings())
    partial = frame[names].isna().any(axis=1) & frame.colour.notna() & (world.homes == 0) & world.in_decompose
    assert partial.sum() > 100 and set(np.flatnonzero(partial)) <= set(sampler.members)
    for draw, sizes in ((draw_private_rounds, ()), (draw_pooled_rounds, ((48, 48),))):
        phrases, rounds = jax.jit(draw, static_argnums=(2, 3, 4, 5)[: 3 + len(sizes)])(
            jax.random.key(0), sampler, spec, 24, 0, *sizes
        )
        for view, (mask, are_targets) in itertools.product(rounds, (("targets", True), ("distractors", False))):
            numbers, places = np.nonzero(getattr(view, mask))
            check(sampler.phrases[phrases][numbers, 0], np.asarray(view.observations.objects)[places], are_targets)
    for hard in (False, True):
        scored = fixed_rounds(make_sampler(world, False, "test", DataSettings()), spec, "test", 50, 0, 0, hard)
        check(scored.phrases[:, 0], scored.receiver.objects[:, 0], True)
        check(scored.phrases.repeat(5), scored.receiver.objects[:, 1:].ravel(), False)
    if world.composes:
        assert frame.iloc[make_sampler(world, True, "train", DataSettings()).visible].notna().all(axis=None)


def test_a_concept_that_no_object_is_known_to_lack_is_not_asked_for():
    frame = cards().assign(part=lambda rows: np.where(rows.photograph < 3, "test", "train")).drop(columns="photograph")
    frame["colour"] = frame.colour.mask((frame.part == "test") & (frame.colour != "a"))
    world = load(frame, split="part")
    asked = world.names(make_sampler(world, False, "test", DataSettings()).phrases[:, 0])
    assert len(asked) == 6 and not any(name.startswith("colour") for name in asked)


def test_a_title_above_a_table_of_mostly_empty_cells_is_passed_over(tmp_path):
    rows = [f"{'xy'[n % 2]},{'ab'[n // 10] if n % 10 == 0 else ''}" for n in range(20)]
    (tmp_path / "a.csv").write_text("\n".join(["My cards,", "first,second", *rows]))
    assert load(tmp_path / "a.csv").concepts == ("first=x", "first=y", "second=a", "second=b")
