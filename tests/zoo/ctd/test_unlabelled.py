import collections
import csv

import numpy as np
import pytest
from PIL import Image

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.config.systems import system_of
from ctd_jax.games.sampling.fixed_rounds import rounds_of_one_object
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.zoo.ctd.studies.first_stage import hidden_thing
from helpers import DRINKS, settings

SMALL = {"channel.message_length": 3, "num_seeds": 2, "decompose.steps": 200, "decompose.validations": 2}
SMALL |= {"regimes": "D,CtD-ZS", "evaluation.rounds": 300, "evaluation.validation_rounds": 50}
COLUMNS = hidden_thing(900, 3, 4)


def config(changes=None):
    return ctd_jax.load_config("custom:unlabelled", SMALL | (changes or {}))


def words(workdir):
    with (workdir / "words.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_labels_score_a_run_that_never_trained_on_them(tmp_path):
    np.savez(tmp_path / "hidden.npz", **COLUMNS)
    results = ctd_jax.run(config(), tmp_path / "run", data=tmp_path / "hidden.npz")
    assert results["regimes"]["CtD-ZS"]["exact"] == results["regimes"]["D"]["cbm"] == [1, 1]
    assert [len(found["concepts"]) for found in results["data"]["found"]["seeds"].values()] == [12, 12]
    assert "found with no label" in (tmp_path / "run" / "report.html").read_text("utf-8")
    named = ctd_jax.load(tmp_path / "run")[1].sender.label(COLUMNS["features"][:50], decline=0)
    assert named["a2"].tolist() == list(map(str, COLUMNS["a2"][:50]))
    assert ctd_jax.resume(tmp_path / "run")["regimes"] == results["regimes"]
    assert ctd_jax.cross_play(ctd_jax.load(tmp_path / "run")).iloc[0, 0] == results["regimes"]["CtD-ZS"]["acc"][0]


@pytest.mark.slow
def test_features_without_labels_get_words_and_an_accuracy_but_no_language_score(tmp_path):
    scores = ctd_jax.run(config(), tmp_path, data={"features": COLUMNS["features"]})["regimes"]["CtD-ZS"]
    assert scores["cbm"] == scores["exact"] == scores["single_acc"] == [None, None]
    # Each of 20 distractors is of the target's kind once in 64 times, and then noise decides.
    assert all(0.75 < acc < 0.95 for acc in scores["acc"])
    kinds = zip(COLUMNS["a1"], COLUMNS["a2"], COLUMNS["a3"], strict=True)
    pairs = {(kind, row["seed 1"]) for kind, row in zip(kinds, words(tmp_path), strict=True)}
    assert len(pairs) == len({message for _, message in pairs}) == 64
    assert collections.Counter(row["split"] for row in words(tmp_path)) == {"train": 720, "validation": 90, "test": 90}
    run = ctd_jax.load(tmp_path, "D")
    assert run.lexicon(0) != run.lexicon(1) and (ctd_jax.cross_play(run, translate=True) > 0.95).all(axis=None)


@pytest.mark.slow
def test_a_flat_folder_of_pictures_gets_a_picture_dictionary(tmp_path, capsys):
    (folder := tmp_path / "pictures").mkdir()
    rng = np.random.default_rng(0)
    for number in range(120):
        pixels = rng.integers(30, size=(16, 16, 3), dtype=np.uint8)
        pixels[:8, :, number % 3] = pixels[8:, :, number // 3 % 2] = 220
        Image.fromarray(pixels).save(folder / f"={number}.png")
    small = {"channel.message_length": 2, "num_seeds": 1, "data.image_size": 16, "agents.layers": "4/4/16"}
    ctd_jax.run(config(small | {"decompose.steps": 50}), tmp_path / "run", data=folder)
    assert [row["object"] for row in words(tmp_path / "run")[:2]] == ["'=0.png", "'=1.png"]
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "What each word means" in page and "data:image/" in page and "The data have no labels" in page
    assert main(["describe", str(tmp_path / "run"), str(folder / "=7.png")]) == 0
    assert "attribute" in capsys.readouterr().out
    assert main(["inspect", str(folder), "--config=custom:unlabelled"]) == 0
    assert "96 train, 12 validation, 12 test" in capsys.readouterr().out


def test_telling_objects_apart_shows_both_agents_one_object_and_never_that_as_a_distractor():
    keys = {"data.source": {"features": COLUMNS["features"]}, "num_seeds": 1, "discovery.concepts": 12}
    chosen = settings("custom:unlabelled", SMALL | keys)
    experiment = system_of("custom").experiment(chosen)
    sampler = make_sampler(experiment.world, True, "test", chosen.data)
    for rounds in rounds_of_one_object(sampler, experiment.scored_task("composite").spec, 200, 0):
        target, distractors = np.split(rounds.receiver.objects, [1], axis=1)
        assert (rounds.sender.objects == target).all() and (distractors != target).all()
        assert (experiment.world.homes[rounds.receiver.objects] == 2).all() and len(np.unique(target)) == 90


@pytest.mark.parametrize(
    ("changes", "data", "message"),
    [
        ({"channel.message_length": 0}, COLUMNS, "how many concepts an object has"),
        ({"discovery.concepts": 5}, COLUMNS, "3 attributes have at least 6"),
        ({"discovery.concepts": 5, "discovery.labels": 2}, COLUMNS, "the data's 3 attributes have at least 6"),
        ({"data.mixed_lengths": True}, COLUMNS, "every phrase has one length"),
        ({"discovery.labels": 2}, {"features": COLUMNS["features"]}, "the data have no attribute"),
        ({"decompose.oracle": True}, {"features": COLUMNS["features"]}, "custom:unlabelled"),
        ({}, {"features": COLUMNS["features"][:9]}, "add data"),
        ({}, {"features": np.ones((50, 3))}, "1 distinct object"),
        ({"data.attributes": "nothing"}, DRINKS, "data.attributes names"),
    ],
)
def test_what_cannot_be_found_is_refused_before_anything_is_written(tmp_path, changes, data, message):
    with pytest.raises(ctd_jax.UserError, match=message):
        ctd_jax.run(config(changes), tmp_path / "run", data=data)
    assert not (tmp_path / "run").exists()
