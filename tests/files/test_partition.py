"""What holds for the splits of any data: no leak, no concept or row left out, and no say for the order of a table."""

import itertools
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from ctd_jax import UserError
from ctd_jax.data.splits import LEFT_OUT, SPLITS
from ctd_jax.data.survey import take_survey
from ctd_jax.games.sampling.balance import balanced
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.settings import DataSettings
from helpers import DRINKS, FAULTS
from helpers import custom_world as load

QUICKLY = settings(max_examples=60, derandomize=True, deadline=None, database=None)
ATTRIBUTES = ["a", "b", "c"]


@st.composite
def tables(draw, splits=("none", "group", "given"), inputs=(True, False)):
    """Returns a table with skewed labels, copies and empty cells, and the keys that read it."""
    rng, rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(60, 200))
    sizes, skew = draw(st.lists(st.integers(2, 9), min_size=1, max_size=3)), draw(st.sampled_from([0, 1.5]))
    frame = pd.DataFrame(index=range(rows))
    for name, size in zip(ATTRIBUTES, sizes, strict=False):
        chances = np.arange(1.0, size + 1) ** -skew
        frame[name] = np.char.add("value ", rng.choice(size, rows, p=chances / chances.sum()).astype(str))
    frame = frame.mask(rng.random(frame.shape) < draw(st.sampled_from([0, 0.05])))
    keys = {"attributes": ",".join(frame), "seed": draw(st.integers(0, 9))}
    if draw(st.sampled_from(inputs)):
        contents = rng.integers(rows, size=rows) if draw(st.booleans()) else np.arange(rows)
        frame["x"], frame["y"], keys["features"] = contents // 10, contents % 10, "x,y"
    match draw(st.sampled_from(splits)):
        case "group":
            frame["site"], keys["group"] = rng.integers(rows, size=rows), "site"
        case "given":
            frame["part"], keys["split"] = rng.choice(["train", "test"], rows, p=[0.8, 0.2]), "part"
    return frame, keys


def world_of(frame, keys):
    try:
        return load(frame, **keys)
    except UserError as error:
        assume("too few to spare" not in str(error))
        raise


def training_rows(world):
    samplers = [make_sampler(world, composite, "train", DataSettings()) for composite in (False, world.composes)]
    return np.union1d(samplers[0].visible, samplers[1].visible)


@QUICKLY
@given(tables(inputs=[True]))
def test_no_input_and_no_group_is_in_two_splits(table):
    frame, keys = table
    frame = frame.assign(home=world_of(frame, keys).homes).query(f"home != {LEFT_OUT}")
    assert set(frame.home) == {0, 1, 2}
    for columns in (["x", "y"], *([["site"]] if "site" in frame else [])):
        assert frame.groupby(columns).home.nunique().max() == 1


@QUICKLY
@given(tables())
def test_no_training_row_could_be_a_held_out_phrase(table):
    world = world_of(*table)
    assume(world.composes)
    held_out = [set(phrase) for split in SPLITS[1:] for phrase in world.phrases[split].tolist()]
    trained = [set(row) - {-1} for row in world.objects[training_rows(world)].tolist()]
    assert not any(row <= phrase for row in trained for phrase in held_out)


@QUICKLY
@given(tables(splits=["none", "group"]))
def test_every_concept_trains(table):
    world = world_of(*table)
    assert set(world.objects[training_rows(world)].ravel()) - {-1} == set(range(len(world.concepts)))


@settings(QUICKLY, max_examples=12)
@given(tables(splits=["none"], inputs=[True]))
def test_every_labelled_training_row_can_be_drawn(table):
    frame, keys = table
    world = world_of(frame, keys)
    tour = balanced(make_sampler(world, False, "train", DataSettings())).balanced_order
    stops = set(zip(tour.starts.tolist(), tour.counts.tolist(), strict=True))
    drawable = {row for start, count in stops for row in tour.objects[start : start + count].tolist()}
    of_training_phrases = {tuple(phrase) for phrase in world.phrases["train"].tolist()}
    wanted = {row for row in np.flatnonzero(world.homes == 0) if tuple(world.objects[row]) in of_training_phrases}
    assert wanted and wanted <= drawable == set(np.flatnonzero((world.homes == 0) & world.in_decompose))


@pytest.mark.slow
@QUICKLY
@given(tables(), st.randoms())
def test_the_order_of_rows_and_columns_does_not_matter(table, random):
    def outcome(frame, keys):
        world = world_of(frame, keys)
        phrases = [sorted(sorted(world.names(phrase)) for phrase in world.phrases[split]) for split in SPLITS]
        columns = sorted(set(frame) - {"site"})
        rows = frame[columns].assign(home=world.homes, single=world.in_decompose, composite=world.in_compose)
        return phrases, sorted(map(repr, rows.to_numpy().tolist()))

    frame, keys = table
    shuffled = frame.sample(frac=1, random_state=random.randrange(99)).iloc[:, ::-1].reset_index(drop=True)
    turned = {key: ",".join(keys[key].split(",")[::-1]) for key in keys.keys() & {"attributes", "features"}}
    assert outcome(frame, keys) == outcome(shuffled, keys | turned)


def training_counts(survey):
    return np.bincount(survey.labels.objects[survey.splits.homes == 0].ravel())


@pytest.mark.parametrize("seed", range(3))
def test_each_digit_and_each_speaker_keeps_four_fifths_for_training(seed):
    source = str(FAULTS / "split-loses-a-concept.csv")
    counts = training_counts(take_survey(DataSettings(source, seed, features="x,y")))
    assert np.abs(counts[:20] - 8).max() <= 1 and np.abs(counts[20:] - 16).max() <= 2


def test_each_skin_tone_of_the_emoji_keeps_four_fifths_for_training(shared_data, tmp_path):
    zipfile.ZipFile(shared_data / "emoji.zip").extractall(tmp_path)
    counts = training_counts(take_survey(DataSettings(str(tmp_path / "emoji.csv"), image_size=16)))
    assert np.abs(counts[-5:] - 0.8 * 127).max() < 5


def test_another_seed_gives_another_split():
    first, second = (load(FAULTS / "split-loses-a-concept.csv", features="x,y", seed=seed).homes for seed in (0, 1))
    assert ((first == 2) & (second == 2)).sum() < 10 < (first == 2).sum()


def test_a_table_of_attributes_is_held_out_from_decompose_too():
    world = load(DRINKS)
    trained = set(map(tuple, world.objects[make_sampler(world, False, "train", DataSettings()).visible].tolist()))
    assert trained == set(map(tuple, world.phrases["train"].tolist())) and len(trained) == 59


def test_a_concept_whose_rows_are_few_among_many_is_in_every_split():
    rng = np.random.default_rng(0)
    labels = np.where(np.arange(30_000) < 10, "rare", rng.choice(["one", "two"], 30_000))
    homes = load({"features": rng.random((30_000, 2)), "kind": labels}).homes
    assert np.bincount(homes[:10]).tolist() == [8, 1, 1] and np.bincount(homes).tolist() == pytest.approx(
        [24_000, 3000, 3000], abs=3
    )


def test_the_training_copy_of_a_test_input_is_left_out_and_the_run_says_so():
    features = np.arange(100.0)[:, None]
    features[:3] = [[99.0], [98.0], [89.0]]
    parts = np.repeat(SPLITS, [80, 10, 10])
    world = load({"features": features, "kind": np.resize(["a", "b"], 100), "part": parts}, split="part")
    assert world.homes.tolist() == [LEFT_OUT] * 3 + [0] * 77 + [1] * 10 + [2] * 10
    assert "3 objects, such as row 0, have a copy in a later split" in " ".join(world.notes)


@pytest.mark.parametrize("backbone", ["", "a backbone, which is not fetched"])
def test_a_picture_that_was_saved_in_two_formats_is_one_input(tmp_path, backbone):
    for number, suffix in itertools.product(range(40), ("png", "bmp")):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        pixels = np.random.default_rng(number).integers(256, size=(16, 16, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.{suffix}")
    splits = take_survey(DataSettings(str(tmp_path), backbone=backbone, image_size=16)).splits
    assert (splits.homes[::2] == splits.homes[1::2]).all() and np.bincount(splits.homes).tolist() == [64, 8, 8]
    assert splits.repeats.sum() == 8


def test_an_object_is_not_withheld_for_a_phrase_whose_tag_it_is_known_to_lack():
    rows = [(*row, n) for n, row in enumerate([*itertools.product("abcd", (0, 1), (0, 1))] * 10)]
    frame = pd.DataFrame([*rows, *((None, 0, 0, n) for n in range(160, 164))], columns=["kind", "hat", "cane", "x"])
    frame.loc[160:, "hat"] = 1
    for seed in range(4):
        world = load(frame, tags="hat,cane", features="x", seed=seed)
        held_out = [world.names(phrase)[1:] for split in SPLITS[1:] for phrase in world.phrases[split]]
        assert world.in_decompose[160:][world.homes[160:] == 0].all() == (["hat"] not in held_out)


@pytest.mark.parametrize("counts", [(3, 3), (57, 3), (40, 3, 1)])
def test_validation_and_test_have_two_classes_to_tell_apart(counts):
    labels = np.repeat(list("abc"[: len(counts)]), counts)
    homes = load({"features": np.arange(len(labels), dtype=float)[:, None], "kind": labels}).homes
    assert [len(set(labels[homes == home])) for home in range(3)] == [len(counts), 2, 2]


def test_of_six_combinations_four_train():
    world = load(pd.DataFrame(itertools.product("abc", "xy"), columns=["first", "second"]))
    assert [len(phrases) for phrases in world.phrases.values()] == [4, 1, 1]
