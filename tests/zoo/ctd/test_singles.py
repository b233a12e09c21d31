"""From a user's data to a sender that names what it sees."""

import itertools
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.runs.folder import RunFolder
from ctd_jax.zoo.ctd.studies.classifier import classify
from helpers import DRINKS, RELEASE, TINTS, custom_world, settings, write_patches
from marks import BACKBONES

QUICK = {"num_seeds": 1, "decompose.steps": 400, "decompose.validations": 2, "regimes": "CtD-ZS"}


def truth(table):
    return pd.read_csv(table).set_index("image").sort_index()


@pytest.mark.slow
def test_a_folder_is_labelled_and_the_runs_score_is_what_the_labels_give(patches_run, tmp_path, capsys):
    table, workdir = patches_run
    folder = shutil.copytree(table.parent, tmp_path / "pictures")
    (folder / "day0" / "broken.png").write_text("no picture")
    assert (
        main(["describe", str(workdir), str(folder), "--each", "--decline=0", "--csv", str(tmp_path / "labels.csv")])
        == 0
    )
    assert "broken.png cannot be read" in capsys.readouterr().err
    said, given = pd.read_csv(tmp_path / "labels.csv").set_index("image").sort_index(), truth(table)
    names = ["tint", "place", "mark"]
    assert list(said) == [*names, *(f"{name}_confidence" for name in names), "familiarity"]
    assert list(said.index) == list(given.index)
    assert set(said.mark) == {"'=bar", "dot"}  # A spreadsheet would take the first for a formula.
    right = ((said[names].replace("'=bar", "=bar") == given[names]) | given[names].isna()).all(axis=1)
    world = custom_world(table, group="day", image_size=16)
    tested = [world.name_of(row) for row in np.flatnonzero(world.homes == 2)]
    assert ctd_jax.load(workdir).results["regimes"]["CtD-ZS"]["single_acc"][0] == pytest.approx(right[tested].mean())
    assert right.mean() > 0.95 and said.tint_confidence.median() > 0.8


@pytest.mark.slow
def test_a_wrong_label_is_the_most_disputed(patches_run):
    disputed = RunFolder(patches_run[1]).singles("CtD-ZS")["disputed"][0]
    assert (disputed["object"]["name"], disputed["label"], disputed["said"]) == ("day17/3.png", "tint=blue", "tint=red")


@pytest.mark.slow
def test_one_picture_gets_its_words_with_their_confidences(patches_run, capsys):
    table, workdir = patches_run
    picture, sender = table.parent / "day1/0.png", ctd_jax.load(workdir)[0].sender
    (free,), (each,) = (sender.describe_each([picture], by_attribute) for by_attribute in (False, True))
    assert free.words == sender.describe([picture]) and sorted(free.words) == sorted(each.words)
    assert each.concepts == ["tint=red", "place=left", "mark==bar"] and min(each.confidences) > 0.6
    assert main(["describe", str(workdir), str(picture), "--by-attribute"]) == 0
    assert f"\ttint=red ({each.confidences[0]:.2f}), place=left (" in capsys.readouterr().out


@pytest.mark.slow
def test_a_phrase_that_no_stage_trained_on_finds_its_pictures(patches_run, capsys):
    table, workdir = patches_run
    world, given = custom_world(table, group="day", image_size=16), truth(table)
    unseen = [name.partition("=")[2] for name in world.names(world.phrases["test"][0])]
    for phrase, count in ((unseen, 18), (["green", "dot"], 57)):
        assert main(["find", str(workdir), str(table.parent), " ".join(phrase), f"--top={count}"]) == 0
        found = [line.split("\t")[0].removeprefix(f"{table.parent}/") for line in capsys.readouterr().out.splitlines()]
        rows = given.loc[found, ["tint", "place", "mark"]].dropna()
        assert len(found) == count and rows.isin(phrase).sum(axis=1).eq(len(phrase)).mean() > 0.9


@pytest.mark.slow
def test_a_formula_finds_its_pictures(patches_run, capsys):
    table, workdir = patches_run
    fits = truth(table).eval("tint == 'red' and not (place == 'left' or place == 'right')")
    assert main(["find", str(workdir), str(table.parent), "red and not (left or right)", f"--top={fits.sum()}"]) == 0
    found = [line.split("\t")[0].removeprefix(f"{table.parent}/") for line in capsys.readouterr().out.splitlines()]
    assert fits[found].mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--csv", "new.csv"], "add --each"),
        (["--each", "--by-attribute", "--length=2"], "--length has no use with --by-attribute"),
        (["--each", "--csv", "mine.csv"], "holds something other than labels"),
    ],
)
def test_a_mistake_names_its_cause_and_loses_nothing(patches_run, tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("image,tint\n")
    assert main(["describe", str(patches_run[1]), str(patches_run[0].parent / "day0"), *flags]) == 2
    assert cause in capsys.readouterr().err and (tmp_path / "mine.csv").read_text() == "image,tint\n"


@pytest.mark.slow
@BACKBONES
def test_agents_on_a_backbone_apply_it_by_themselves(tmp_path):
    table = write_patches(tmp_path / "pictures", days=3)
    config = ctd_jax.load_config("custom", QUICK | {"data.backbone": "facebook/dinov2-small", "data.group": "day"})
    results = ctd_jax.run(config, tmp_path / "run", data=table)
    assert (
        results["data"]["input_shape"] == [384]
        and "png" in RunFolder(tmp_path / "run").gallery("CtD-ZS")["rounds"][0]["target"]
    )
    new = [Image.open(table.parent / f"day1/{n}.png").rotate(180) for n in (0, 7, 14)]
    assert ctd_jax.load(tmp_path / "run")[0].sender.label(new).tint.tolist() == list(TINTS)


@pytest.mark.slow
def test_messages_about_tagged_measurements_name_what_is_present(tmp_path, capsys):
    rng, tags = np.random.default_rng(0), list("abcdef")
    present = rng.random((3000, 6)) < 0.35
    measured = 50 + 10 * (present + 0.05 * rng.normal(size=present.shape)) @ rng.normal(size=(6, 12))
    frame = pd.DataFrame(present.astype(int), columns=tags).join(pd.DataFrame(measured).add_prefix("m"))
    config = ctd_jax.load_config("custom", QUICK | {"data.tags": ",".join(tags), "data.features": "m*"})
    scores = ctd_jax.run(config, tmp_path / "run", data=frame)["regimes"]["CtD-ZS"]
    assert scores["exact"][0] > 0.9 and scores["single_acc"][0] > 0.95
    sender, some = ctd_jax.load(tmp_path / "run")[0].sender, present[:200].any(axis=1)
    said = [sorted(own.concepts) for own in sender.describe_each(frame[:200][some])]
    assert (
        np.mean(
            [own == list(itertools.compress(tags, row)) for own, row in zip(said, present[:200][some], strict=True)]
        )
        > 0.9
    )
    frame[:200].iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    assert (
        main(["describe", str(tmp_path / "run"), str(tmp_path / "new.csv"), "--each", f"--csv={tmp_path / 'out.csv'}"])
        == 0
    )
    assert (pd.read_csv(tmp_path / "out.csv")[tags] == present[:200]).all(axis=1).mean() > 0.95


@pytest.mark.slow
def test_with_nine_cells_in_ten_empty_a_sender_names_every_attribute(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.integers(3, size=(2000, 4))
    features = np.eye(3)[values].reshape(-1, 12) @ rng.normal(size=(12, 24)) + 0.1 * rng.normal(size=(2000, 24))
    labels = pd.DataFrame(values, columns=list("abcd")).astype(str)
    data = {**labels.mask(rng.random(values.shape) < 0.9), "features": features}
    results = ctd_jax.run(ctd_jax.load_config("custom", QUICK | {"regimes": "D,CtD"}), tmp_path, data=data)
    assert list(results["regimes"]) == ["D"] and "too few fully labelled" in " ".join(results["warnings"])
    sender, _, lexicon = ctd_jax.load(tmp_path)[0]
    assert (sender.label(features)[list(labels)] == labels).all(axis=1).mean() > 0.98
    assert sorted(map(lexicon.get, sender.describe(features[:1]))) == [f"{name}={labels[name][0]}" for name in labels]


def test_a_run_of_the_first_release_labels_pictures_and_stays_without_a_backbone(caplog):
    run = ctd_jax.load(RELEASE / "pictures")
    stored = json.loads((RELEASE / "pictures" / "results.json").read_text())
    assert stored["config"]["data"]["backbone"] and not run.settings.data.backbone
    assert not ctd_jax.Settings().data.backbone and ctd_jax.load_config("coco", {"data.backbone": ""}).data.backbone
    picture = [np.random.default_rng(0).random(run.results["data"]["input_shape"], "f")]
    sender, _, lexicon = run[0]
    (described,), words = sender.describe_each(picture), sender.describe(picture)
    assert (described.words, described.concepts) == (words, [lexicon.get(word, "?") for word in words])
    assert "did not calibrate" in caplog.text


def test_a_plain_classifier_learns_from_the_runs_training_labels_alone():
    frame = pd.DataFrame({"x": np.arange(40) % 2 + np.arange(40) / 1000, "kind": list("ab") * 18 + list("ba") * 2})
    frame["part"] = ["train"] * 26 + ["val"] * 4 + ["test"] * 10
    assert classify(custom_world(frame, features="x", split="part"), settings("custom")) == [0.6]


@pytest.mark.slow
def test_a_plain_classifier_learns_pictures(patches_run):
    config = settings("custom", {"num_seeds": 1, "agents.layers": "4/2/16,1/1/32", "decompose.steps": 200})
    assert classify(custom_world(patches_run[0], group="day", image_size=16), config)[0] > 0.9


@pytest.mark.slow
def test_the_example_learns_set_cards(shared_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(shared_data / "set-cards.zip", "cards")
    monkeypatch.setattr(ctd_jax, "load_config", lambda name, keys, load=ctd_jax.load_config: load(name, keys | QUICK))
    runpy.run_path(str(DRINKS.with_name("set_cards.py")))["main"](Path("cards"))
    assert all("-red-striped-" in line for line in capsys.readouterr().out.splitlines()[-3:])
    assert ctd_jax.load("runs/set").results["regimes"]["CtD-ZS"]["single_acc"][0] > 0.8
