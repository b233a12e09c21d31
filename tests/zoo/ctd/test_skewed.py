"""The default recipe on skewed, correlated concepts, beside its baselines."""

import numpy as np
import pandas as pd
import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.reports.baselines import comparisons, defeats
from ctd_jax.runs.folder import RunFolder
from ctd_jax.zoo.ctd import labels
from ctd_jax.zoo.ctd.baselines import Baselines
from helpers import Steps, custom_world, of_seed, outputs, settings

SMALL = {"num_seeds": 2, "evaluation.rounds": 200, "channel.num_words": 30}


def skewed(count=2000):
    """Three attributes of 3, 5 and 7 values, which follow power laws and often share their draw."""
    rng = np.random.default_rng(0)
    shared, data, features = rng.random(count), {}, rng.normal(size=(count, 24))
    for name, size in {"a": 3, "b": 5, "c": 7}.items():
        shares = np.cumsum(np.arange(1.0, size + 1) ** -1.5)
        values = np.searchsorted(shares / shares[-1], np.where(rng.random(count) < 0.3, shared, rng.random(count)))
        data[name], features = np.char.add(name, values.astype(str)), features + rng.normal(0, 0.55, (size, 24))[values]
    return data | {"features": features.astype("f")}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("skewed")
    return workdir, ctd_jax.run(ctd_jax.load_config("custom", SMALL), workdir, data=skewed())


@pytest.mark.slow
def test_the_agents_match_the_classifier_in_their_own_words_with_twice_too_many(run):
    workdir, results = run
    scores, first = results["regimes"]["CtD"], results["regimes"]["D"]
    classifier = scores["single_acc_classifier"][0]
    assert scores["single_acc_commonest"][0] + 0.3 < classifier < 0.9
    assert min(scores["single_acc"]) > classifier - 0.03 and min(scores["single_exact"]) > 0.95 * classifier - 0.03
    assert scores["single_acc"] == first["single_acc"] and scores["live_words"] == [15, 15] and min(first["cbm"]) > 0.9
    assert max(row["step"] for row in RunFolder(workdir).curves("decompose")) < 3000
    assert f"Logistic regression gets {classifier:.2f}" in (workdir / "report.html").read_text()
    lexicons = [agents.lexicon for agents in ctd_jax.load(workdir).values()]
    assert lexicons[0] != lexicons[1]


@pytest.mark.slow
def test_a_seed_stops_by_itself_and_resumes_to_the_same_end(run, tmp_path):
    config = ctd_jax.load_config("custom", SMALL)
    with pytest.raises(KeyboardInterrupt):
        ctd_jax.run(config, tmp_path / "stopped", Steps(350), data=skewed())
    ctd_jax.run(config, tmp_path / "stopped", data=skewed())
    assert outputs(tmp_path / "stopped") == outputs(run[0])
    alone = ctd_jax.load_config("custom", SMALL | {"num_seeds": 1, "first_seed": 1, "regimes": "D"})
    assert of_seed(ctd_jax.run(alone, tmp_path / "alone", data=skewed()), 0)["D"] == of_seed(run[1], 1)["D"]


@pytest.mark.slow
def test_a_sender_says_that_it_does_not_know_an_object_from_elsewhere(run, tmp_path, capsys):
    sender, usual = ctd_jax.load(run[0])[0].sender, skewed()["features"]
    objects = np.vstack([usual[:1], np.full((1, 24), 9.0)])
    assert [len(said.words) for said in sender.describe_each(objects)] == [3, 0]
    assert [len(said.words) for said in sender.describe_each(objects, decline=0)] == [3, 3]
    assert sender.declines(usual).mean() < 0.02 < sender.declines(usual, 0.2).mean()
    np.save(tmp_path / "new.npy", objects)
    command = ["describe", str(run[0]), str(tmp_path / "new.npy"), "--each"]
    assert main(command) == 0 and main([*command, "--csv", str(tmp_path / "labels.csv")]) == 0
    lines, table = capsys.readouterr().out.splitlines(), pd.read_csv(tmp_path / "labels.csv")
    assert ["I don't know" in line for line in lines[:2]] == [False, True] and "Left 1 blank" in lines[3]
    assert table.a.isna().tolist() == [False, True] and table.loc[1, ["a_confidence", "familiarity"]].tolist() == [0, 0]
    assert main([*command, "--decline=5"]) == 2 and "from 0 to below 1" in capsys.readouterr().err


@pytest.mark.slow
def test_tags_beside_a_value_get_messages_of_their_own_length(tmp_path):
    rng = np.random.default_rng(0)
    tags, size = rng.random((600, 4)) < [0.6, 0.3, 0.2, 0.1], rng.integers(3, size=600)
    features = np.hstack([tags, np.eye(3)[size]]) + rng.normal(0, 0.1, (600, 7))
    data = {"features": features, "size": np.take(["s", "m", "l"], size)} | dict(zip("wxyz", tags.T * 1, strict=True))
    config = ctd_jax.load_config("custom", {"num_seeds": 1, "data.tags": "w,x,y,z", "regimes": "CtD-ZS"})
    scores = ctd_jax.run(config, tmp_path, data=data)["regimes"]["CtD-ZS"]
    assert min(scores["single_exact"] + scores["single_acc_classifier"] + scores["exact"]) > 0.95
    table = ctd_jax.load(tmp_path)[0].sender.label([[1, 0, 0, 1, 0, 1, 0], [50] * 7])
    assert table.loc[0, ["size", *"wxyz"]].tolist() == ["m", 1, 0, 0, 1] and table.loc[1, [*"wxyz"]].isna().all()


def test_the_baselines_name_values_and_tags_and_learn_nothing_from_unknown_cells():
    x = np.arange(100.0)
    frame = pd.DataFrame({"x": x, "size": np.where(x < 70, "small", "big"), "rare": (x < 20) * 1})
    frame["part"] = np.resize(["train", "train", "train", "validation", "test"], 100)
    frame.loc[(frame.part == "train") & (x > 20) & (x < 60), "size"] = None
    world = custom_world(frame, features="x", split="part", tags="rare", attributes="size")
    baselines, tested = Baselines(world, settings("custom")), np.array([4, 44, 94])

    def names(named):
        return [sorted(world.names(np.flatnonzero(row))) for row in named]

    assert names(baselines.classified(tested)) == [["rare", "size=small"], ["size=small"], ["size=big"]]
    assert names(baselines.commonest(tested)) == [["size=small"]] * 3


def test_no_object_with_a_test_combination_steers_training():
    world = custom_world(skewed() | {"day": np.arange(2000) % 40}, group="day")
    held_out = set(map(tuple, world.phrases["test"].tolist()))

    def count(objects):
        return sum(tuple(row) in held_out for row in world.objects[objects].tolist())

    tuning = labels.tuning_objects(world, settings("custom")).objects
    assert count(tuning) == 0 < count(world.labelled_in("validation")) and (world.homes[tuning] == 1).all()


def test_a_sample_of_training_objects_keeps_every_concept(monkeypatch):
    monkeypatch.setattr(labels, "MAX_OBJECTS", 5)
    world = custom_world(skewed())
    objects = labels.single_objects(world, settings("custom"), "train").objects
    assert len(objects) < 200 and np.bincount(world.objects[objects].ravel()).min() >= 10


def test_a_run_says_plainly_when_it_lost():
    scores = {"single_acc": [0.4, 0.6], "single_acc_classifier": [0.7] * 2, "single_acc_commonest": [0.502] * 2}
    scores |= {"single_new": [0.1, None], "single_new_classifier": [0.05] * 2, "single_new_commonest": [0.2] * 2}
    results = {"regimes": {"D": scores | {"single_acc": [1, 1]}, "CtD": scores}, "stages": [], "seeds": [0, 1]}
    results |= {"data": {"input_shape": [8]}, "config": {"world": "custom", "decompose": {"oracle": True}}}
    assert [caution.text for caution in defeats(results)] == [
        "The agents lost to logistic regression on single objects: 0.50 against 0.70.",
        "The agents lost to always naming the commonest value on new combinations: 0.10 against 0.20.",
    ]
    assert next(comparisons(results)).endswith("Logistic regression gets 0.70, and the commonest value 0.50.")
