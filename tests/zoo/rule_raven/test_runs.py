import json
import shutil
import signal

import jax
import numpy as np
import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.config import SMOKE_RECIPE
from ctd_jax.progress import Progress
from ctd_jax.reports.cautions import cautions
from ctd_jax.reports.published import counterpart_of
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.store import read_selected
from ctd_jax.training.handover import begin
from ctd_jax.training.state import pair_of
from ctd_jax.zoo.rule_raven.agents import Perception
from ctd_jax.zoo.rule_raven.curriculum import curriculum
from ctd_jax.zoo.rule_raven.display import likeliest_words
from ctd_jax.zoo.rule_raven.experiment import RavenExperiment
from ctd_jax.zoo.rule_raven.order import _features, value_order
from ctd_jax.zoo.rule_raven.scoring import score_transcript
from helpers import RAVEN, of_seed, outputs, plans, same, settings, stored

LOSS = "validation_task_loss"


def run(workdir, overrides, progress=None):
    return ctd_jax.run(ctd_jax.load_config("raven:smoke", RAVEN | overrides), workdir, progress)


@pytest.mark.slow
def test_results_have_the_three_regimes_and_come_from_the_transcripts(raven_run):
    results = json.loads((raven_run / "results.json").read_text(), parse_constant=pytest.fail)
    assert list(results["regimes"]) == ["ID", "Inpo-ood", "Expo-ood-L2"]
    table = pair_of(stored(raven_run, "compose")).sender.params["f"]["table"]
    for regime, scores in of_seed(results, 1).items():
        transcript = RunFolder(raven_run).transcript(regime, 1)
        assert scores == score_transcript(transcript) | {"value_order": pytest.approx(value_order(table[1, 1:]))}
        assert {"varprogression_2" in str(row["phrase"]) for row in transcript} == {regime == "Expo-ood-L2"}
        assert all(len(row["message"]) <= 6 and set(row["message"]) <= set(range(14)) for row in transcript)


@pytest.mark.parametrize(
    ("features", "order"),
    [
        ([[0, 5], [-2, 5], [-4, 5], [-6, 5]], 1),
        ([[0], [1], [0]], -1),  # Odd and even.
        ([[0], [3], [1]], -(3**0.5) / 2),  # The pairs rank 3, 1 and 2, against 1.5, 3 and 1.5.
        ([[0], [0], [0]], None),
        ([[0], [1]], None),
        ([[0], [1], [np.nan]], None),
    ],
)
def test_value_order_compares_distances(features, order):
    assert value_order(np.array(features, float)) == pytest.approx(order)


def test_value_order_takes_its_products_at_the_highest_precision():
    raven = settings("raven:paper").raven
    params = jax.eval_shape(jax.vmap(Perception(raven).init), jax.random.split(jax.random.key(0), 2))["params"]
    products = [line for line in _features.lower(raven, params).as_text().splitlines() if "dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)


@pytest.mark.slow
def test_a_sender_without_the_order_of_the_values_is_named_once(raven_run):
    results = RunFolder(raven_run).results()
    for scores in results["regimes"].values():
        scores |= {"acc": [0.9, 0.9], "value_order": [None, 0.5]}
    assert cautions(results) == []
    for scores in results["regimes"].values():
        scores["value_order"] = [0.98, 0.25]
    (caution,) = cautions(results)
    assert (caution.seeds, caution.regimes) == ([1], list(results["regimes"])) and "seed 1:" in caution.text


@pytest.mark.slow
def test_pretraining_and_joint_training_both_learn(raven_run):
    for stage, least in (("decompose", 0.5), ("compose", 0.3)):  # Guessing gets 0.2 and 0.125.
        assert all(row["validation_acc"] > least for row in RunFolder(raven_run).curves(stage)[-2:])


@pytest.mark.slow
def test_only_the_papers_settings_stand_beside_its_figures(raven_run):
    results = RunFolder(raven_run).results()
    assert counterpart_of(results, "ID") == {}  # It is a smoke run.
    results["config"] = ctd_jax.load_config("raven").to_dict()
    assert [counterpart_of(results, regime) for regime in results["regimes"]] == [{"acc": 0.9539}, {"acc": 0.9528}, {}]
    results["config"]["raven"]["distractors"] = "i-raven"
    assert counterpart_of(results, "ID") == {}


@pytest.mark.parametrize(("load", "more"), [("all", {}), ("encoder", {"channel.num_words": 3})])
@pytest.mark.slow
def test_the_hand_over_keeps_f_and_g_with_or_without_h(raven_run, load, more):
    first, joint = plans("raven:smoke", RAVEN | {"compose.load": load} | more).values()
    before = read_selected(RunFolder(raven_run).checkpoint("decompose"), first.trainer.agents)
    source, start, fresh = before.pair(), begin(joint, before).best.pair(), joint.new_agents(joint.stage.weight_stream)
    assert all(same(start.sender.params[part], source.sender.params[part]) for part in "fg")
    assert same(start.sender.params["channel"], (source if load == "all" else fresh).sender.params["channel"])
    assert same(start.receiver, fresh.receiver)


@pytest.mark.slow
def test_under_the_published_recipe_seeds_share_their_pretraining_and_nothing_after_it(quick_compilation, tmp_path):
    small = RAVEN | {"raven.problems": 1, "num_seeds": 2, "first_seed": 3, "regimes": "ID", "evaluation.rounds": 50}
    small |= {f"{stage}.{key}": 1 for stage in ("decompose", "compose") for key in ("steps", "validations")}
    ctd_jax.run(ctd_jax.load_config("raven:paper", small | {"evaluation.validation_rounds": 1}), tmp_path)
    for stage, alike in (("decompose", True), ("compose", False)):
        first, second = RunFolder(tmp_path).curves(stage)[-2:]
        assert (first["seed"], second["seed"]) == (3, 4) and (first[LOSS] == second[LOSS]) == alike


@pytest.mark.slow
def test_a_run_that_is_stopped_in_joint_training_resumes_to_the_same_end(raven_run, tmp_path):
    class Stopping(Progress):
        def advanced(self, steps):
            signal.raise_signal(signal.SIGINT)

    workdir = shutil.copytree(raven_run, tmp_path / "copy")
    (workdir / "results.json").unlink()
    shutil.rmtree(workdir / "checkpoints" / "compose")
    with pytest.raises(KeyboardInterrupt):
        run(workdir, {}, Stopping())
    assert RunFolder(workdir).snapshot_steps("compose")
    run(workdir, {})
    assert outputs(workdir) == outputs(raven_run)


@pytest.mark.slow
def test_loaded_agents_repeat_their_transcript(raven_run):
    agents = ctd_jax.load(raven_run)[1]
    problems = RavenExperiment(settings("raven:smoke", RAVEN)).splits.joint["ID"]
    transcript = RunFolder(raven_run).transcript("ID", 1)[:20]
    for row, rows, completed in zip(transcript, problems.rows, problems.completed_rows, strict=False):
        assert agents.sender.describe(rows[:2]) == row["message"]
        assert agents.receiver.choose(row["message"], completed) == row["choice"]
    with pytest.raises(ctd_jax.UserError, match="holds 20; these agents know the whole numbers from 1 to 19"):
        agents.sender.describe(np.full((2, 3, 4), 20))


@pytest.mark.slow
def test_the_codebook_beats_any_receiver_that_has_no_message(tmp_path):
    """At this length ten seeds all get about 0.9. A shorter run ends as learning takes off, so rounding decides."""
    shorter = {"raven.problems": 1, "raven.experts": 2, "decompose.steps": 800, "compose.steps": 300}
    scored = {"regimes": "ID,Expo-ood-L1", "evaluation.rounds": 500}
    results = ctd_jax.run(ctd_jax.load_config("raven:codebook", SMOKE_RECIPE | shorter | scored), tmp_path)
    assert list(results["regimes"]) == ["ID", "Expo-ood-L1"]
    assert min(results["regimes"]["ID"]["acc"]) > 0.8  # Without a message, 0.65.


@pytest.mark.slow
def test_without_a_message_there_is_no_language_and_validation_shows_no_test_problem(quick_compilation, tmp_path):
    results = run(tmp_path, {"channel.kind": "silent", "compose.steps": 2, "evaluation.split": "validation"})
    assert list(results["regimes"]) == ["ID"] and not (tmp_path / "checkpoints" / "decompose").exists()
    assert {key for key, value in of_seed(results, 0)["ID"].items() if value is not None} == {"acc"}
    validation = RavenExperiment(settings("raven:smoke", RAVEN)).splits.joint["validation"]
    assert RunFolder(tmp_path).transcript("ID", 0)[0]["panels"] == validation.rows[0, :2].ravel().tolist()


@pytest.mark.slow
def test_in_transfer_the_true_rules_help_a_new_receiver_and_shuffled_messages_do_not(raven_run):
    found = ctd_jax.transfer(raven_run, values=12, epochs=40)
    assert found["seeds"] == [0, 1] and found["steps"] == 40 * (2101 // 512)
    assert min(found["acc"]["rules"]) > 0.1 + max(found["acc"]["shuffled"]) and len(found["acc"]["sender"]) == 2


@pytest.mark.parametrize(("name", "values", "steps"), [("raven", 10, 400), ("raven", 30, 900), ("raven:ramp", 40, 150)])
def test_agents_that_must_order_more_values_pretrain_longer(name, values, steps):
    config = settings(name, {"raven.values": values})
    assert [stage.steps for stage in curriculum(config)] == [steps, config.compose.steps]


def test_table_6_takes_the_commonest_word_at_each_place():
    said = [(["size:add", "colour:min"], [1, 2]), (["size:add", "colour:max"], [1]), (["size:add", "colour:max"], [3])]
    transcript = [{"phrase": phrase, "message": message} for phrase, message in [*said, said[1]]]
    table = likeliest_words(transcript, ["size:add", "size:min", "colour:min", "colour:max"])
    assert table == {"add": {"size": "1 –"}, "min": {"colour": "1 2"}, "max": {"colour": "1 –"}}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("raven.values=5", "no row of values below that fits progression_2"),
        ("raven.values=6", "too few different problems"),
        ("raven.values=1000", "between 2 and 128"),
        ("raven.distractors=raven", "choose one of rules, i-raven"),
        ("regimes=CtD", "list some of ID, Inpo-ood"),
        ("regimes=Expo-ood-L1,Expo-ood-L2", "run each alone"),
        ("regimes=Inpo-ood evaluation.split=validation", "score only ID"),
        ("channel.kind=gumbel", "choose one of reinforce, codebook, silent"),
        ("channel.num_words=1", "only the end token"),
        ("channel.num_words=5 compose.load=all", "compose.load=encoder"),
        ("channel.kind=codebook channel.message_length=29", "longer than the codebook"),
        ("raven.small_start=False", "no gradient to a blank table"),
        ("game.kind=diff", "no use for it"),
        ("world=thing regimes=D", "no use for it"),
    ],
)
def test_an_impossible_setting_exits_2_with_the_cause(tmp_path, capsys, flags, cause):
    overrides = [f"--config.{flag}" for flag in flags.split()]
    assert main(["run", "--config=raven:smoke", f"--workdir={tmp_path / 'run'}", *overrides]) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())
