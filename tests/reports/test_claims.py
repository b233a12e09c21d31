"""A run claims no more than it measured."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.games import GAMES
from ctd_jax.games.sampling.chance import chance_accuracy, chance_binary_accuracy
from ctd_jax.games.sampling.fixed_rounds import fixed_rounds
from ctd_jax.games.sampling.samplers import make_sampler, shown_in_decompose
from ctd_jax.reports.conditions import protocol_notes
from ctd_jax.reports.published import counterpart_of
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import DataSettings
from ctd_jax.zoo.ctd.scoring import score_transcript
from ctd_jax.zoo.ctd.studies import STUDIES
from helpers import FAULTS, custom_world, world

TINY = {"num_seeds": 1, "agents.latent": 16, "decompose.steps": 150, "regimes": "D,CtD-ZS", "evaluation.rounds": 300}


def paper(config, changes=None, regime="CtD", **data):
    results = {"config": ctd_jax.load_config(config, changes).to_dict(), "data": data}
    return counterpart_of(results, regime).get("acc")


def test_the_papers_figures_stand_beside_its_protocol_with_any_recipe():
    assert [paper("thing"), paper("shape:paper"), paper("mnist", {"decompose.steps": 300})] == [1, 0.99, 0.81]
    assert paper("mnist", {"data.source": "digits"}, is_the_papers=True) == 0.81
    assert paper("mnist", {"data.mirror_distractors": False}, "D") == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(
    ("config", "changes"),
    [
        ("thing:smoke", {}),
        ("thing:open", {}),
        ("thing", {"game.distractors": 1}),
        ("thing", {"channel.noise": 0.1}),
        ("thing", {"decompose.targets": 2}),
        ("thing", {"evaluation.split": "validation"}),
        ("thing", {"population.senders": 2}),
        ("shape", {"data.strict_holdout": True}),
        ("mnist:ordered", {}),
        ("mnist", {"data.source": "fashion"}),
        ("mnist", {"data.mirror_distractors": False}),
        ("mnist", {"data.split_mirrors": False}),
        ("coco", {"data.source": "a-sample"}),
    ],
)
def test_they_stand_beside_no_other_task_or_data(config, changes):
    assert paper(config, changes) is None


def test_a_study_gives_them_only_for_mnists_harder_rule():
    rows = [row for name in ("table2", "table4") for row in STUDIES[name].rows if row.cell.world == "mnist"]
    assert {(row.cell.changes["data.mirror_distractors"], bool(row.paper)) for row in rows if row.regime != "D"} == {
        (True, True),
        (False, False),
    }


def chance_levels(of, composite):
    known, test = (
        (of.objects, shown_in_decompose(of, DataSettings())),
        make_sampler(of, composite, "test", DataSettings()),
    )
    candidates = fixed_rounds(test, GAMES["mref"].round_spec(20, 20), "test", 1000, 0, 0).receiver.objects
    return chance_accuracy(*known, candidates), chance_binary_accuracy(*known, candidates)


def test_among_many_objects_that_are_alike_chance_is_a_guess():
    assert chance_levels(world("shape"), True) == (1 / 21, 0.5)


@pytest.mark.parametrize("classes", [2, 5])
def test_always_picking_one_class_wins_its_share_of_the_rounds(classes):
    kinds = custom_world({"kind": np.resize(list("abcde"[:classes]), 100)})
    assert chance_levels(kinds, False) == (pytest.approx(1 / classes, abs=0.005), 0.5)


def test_with_tags_chance_is_above_a_guess():
    """Agents that train on these with `channel.drop=1` end near 0.135, and chance is at least that."""
    ranking, binary = chance_levels(custom_world(FAULTS / "tags-chance.csv", tags="genres"), False)
    assert 0.135 < ranking < 0.2 and binary > 0.6


def test_rounds_with_one_object_count_only_apart():
    marks = [(True, True), (True, True), (False, True), (False, False), (True, False)]
    wordless = {"message": None, "phrase": ["a"], "correct_hard": False}
    rounds = [wordless | {"correct": right, "same_object": same} for right, same in marks]
    assert score_transcript(rounds) == {"acc": 0.5, "acc_hard": 0, "acc_same_object": 2 / 3, "same_object_share": 0.6}


@pytest.mark.slow
def test_a_run_on_one_object_a_phrase_has_no_headline_and_resumes_on_moved_data(quick_compilation, tmp_path, capsys):
    values = np.array(list(itertools.product(range(5), range(5), range(4))))
    np.savez(tmp_path / "a.npz", features=np.eye(5)[values].reshape(100, -1), attributes=values.astype(str))
    flags = [f"--config.{key}={value}" for key, value in (TINY | {"data.source": tmp_path / "a.npz"}).items()]
    assert main(["run", "--config=custom:smoke", f"--workdir={tmp_path / 'run'}", *flags]) == 0
    said, results = " ".join(capsys.readouterr().out.split()), RunFolder(tmp_path / "run").results()
    zero_shot, single = results["regimes"]["CtD-ZS"], results["regimes"]["D"]
    assert zero_shot["acc"] == [None] and zero_shot["acc_same_object"][0] > 0.5 and "In every round of CtD-ZS" in said
    assert 0 < single["same_object_share"][0] < 1 and "As in the paper" not in said
    assert ctd_jax.cross_play(ctd_jax.load(tmp_path / "run", "D")).iloc[0, 0] == single["acc"][0]

    (tmp_path / "run" / "results.json").unlink()
    shutil.move(tmp_path / "a.npz", moved := tmp_path / "moved.npz")
    np.savez(tmp_path / "other.npz", features=np.eye(5)[values].reshape(100, -1) + 1, attributes=values.astype(str))
    assert main(["resume", str(tmp_path / "run"), f"--config.data.source={tmp_path / 'other.npz'}"]) == 2
    assert ctd_jax.resume(tmp_path / "run", overrides={"data.source": moved})["regimes"] == results["regimes"]
    assert Path(json.loads((tmp_path / "run" / "config.json").read_text())["config"]["data"]["source"]) == moved


@pytest.mark.slow
def test_noise_with_copies_is_not_learned(quick_compilation, tmp_path):
    rng = np.random.default_rng(0)
    noise, labels, copies = rng.normal(size=(300, 512)), rng.choice(list("abcde"), 300), np.tile(np.arange(300), 4)
    data = {"features": noise[copies], "label": labels[copies]}
    results = ctd_jax.run(ctd_jax.load_config("custom:smoke", TINY | {"regimes": "D"}), tmp_path, data=data)
    assert ctd_jax.read_curves(tmp_path).train_task_loss.iloc[-1] < 1 and results["regimes"]["D"]["acc"][0] < 0.2


def test_a_papers_world_says_that_decompose_saw_the_test_combinations(smoke_run):
    assert [note[:26] for note in protocol_notes(smoke_run[1])] == ["As in the paper, DECOMPOSE"]
