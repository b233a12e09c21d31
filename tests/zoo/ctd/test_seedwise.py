import csv

import jax
import numpy as np
import pytest

import ctd_jax
from ctd_jax.config.systems import system_of
from ctd_jax.training.state import take
from ctd_jax.zoo.ctd.studies.problems import Problem
from helpers import settings

# Each seed searches in a few of these objects, so it is luck which of the rare values it finds.
SKEWED = {"features": Problem(0, (6, 6), 300, skew=1, depth=1, gain=1, features=12, noise=0.1).columns()["features"]}
SMALL = {"channel.message_length": 2, "discovery.concepts": 12, "discovery.objects": 50, "num_seeds": 3}
SMALL |= {"decompose.steps": 20, "decompose.validations": 1, "regimes": "D,CtD-ZS"}
SMALL |= {"evaluation.rounds": 60, "evaluation.validation_rounds": 20}


def config(changes=None):
    return ctd_jax.load_config("custom:unlabelled", SMALL | (changes or {}))


def experiment(changes=None):
    return system_of("custom").experiment(
        settings("custom:unlabelled", SMALL | {"data.source": SKEWED} | (changes or {}))
    )


def column(workdir, seed):
    with (workdir / "words.csv").open(encoding="utf-8") as file:
        return [row[f"seed {seed}"] for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("three")
    return workdir, ctd_jax.run(config(), workdir, data=SKEWED)


@pytest.mark.usefixtures("quick_compilation")
def test_each_seed_draws_and_validates_rounds_of_its_own_concepts():
    made = experiment()
    plan, worlds = made.plans["decompose"], [found.world for found in made.found.values()]
    assert len({len(world.concepts) for world in worlds}) > 1

    @jax.jit
    def sample(hyperparameters, data):
        game, *_ = hyperparameters.applied_to(tuple(plan.parts.values()))
        return game.sample(jax.random.key(0), data)

    for row, world in enumerate(worlds):
        batch = jax.device_get(sample(take(plan.hyperparameters, row), plan.trainer.data))
        sent, seen = (world.objects[view.observations.objects] for view in (batch.sender, batch.receiver))
        for shown, targets in zip(batch.sender.targets, batch.receiver.targets, strict=True):
            shared = set.intersection(*map(set, sent[shown].tolist()))
            assert any((targets == (seen == concept).any(axis=-1)).all() for concept in shared)
        assert {name for (name,) in plan.validation.phrases(None, row)} == set(world.concepts)


def test_a_channel_that_cannot_leave_words_out_has_one_size_whichever_seeds_run():
    runs = [experiment({"channel.kind": "gumbel", "num_seeds": 1, "first_seed": seed}) for seed in (0, 1)]
    first, second = (len(run.found[seed].world.concepts) for seed, run in enumerate(runs))
    assert first != second and {run.agents_of("D")["channel"].num_words for run in runs} == {first}


@pytest.mark.slow
def test_each_seed_has_a_word_for_each_concept_that_it_found(three):
    workdir, results = three
    found, run = results["data"]["found"]["seeds"], ctd_jax.load(workdir, "D")
    counts = [len(found[str(seed)]["concepts"]) for seed in range(3)]
    assert results["regimes"]["D"]["live_words"] == counts and len(set(counts)) > 1
    for seed, count in enumerate(counts):
        assert max(int(word[1:]) for message in column(workdir, seed) for word in message.split()) < count
        assert {row["phrase"][0] for row in run.folder.transcript("D", seed)} <= set(found[str(seed)]["concepts"])
        assert list(run.namer(seed).concepts) == found[str(seed)]["concepts"]
        assert len(run.namer(seed).glossary.words) == count and run.folder.code_words("D", seed).shape[0] == 12
    assert run.folder.gallery("D")["seed"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("borrows", [False, True])
def test_a_seed_gives_the_same_alone_as_among_others(three, tmp_path, borrows):
    workdir, together = three
    lender = {"compose.init_from": str(workdir)} if borrows else {}
    alone = ctd_jax.run(config({"first_seed": 2, "num_seeds": 1} | lender), tmp_path, data=SKEWED)
    for regime, scores in together["regimes"].items():
        lacking = {key: [None] for key in scores}  # Such as a score that only the other seeds have.
        assert lacking | alone["regimes"][regime] == {key: values[2:] for key, values in scores.items()}
    assert column(tmp_path, 2) == column(workdir, 2)


@pytest.mark.slow
def test_each_seed_meets_its_own_rounds_in_cross_play_and_as_a_teacher(three):
    workdir, results = three
    assert np.diag(ctd_jax.cross_play(ctd_jax.load(workdir, "D"))).tolist() == results["regimes"]["D"]["acc"]
    assert ctd_jax.teach(workdir, "D", steps=2, checks=1)["seeds"] == [0, 1, 2]


@pytest.mark.slow
def test_populations_that_train_together_give_each_seed_its_own_concepts(tmp_path):
    keys = {"regimes": "D", "population.senders": 2, "evaluation.curves": "cbm", "data.source": SKEWED}
    configs = [config(keys | {"decompose.learning_rate": rate}) for rate in (1e-2, 1e-3)]
    for results in ctd_jax.run_together(configs, [tmp_path / "fast", tmp_path / "slow"]):
        counts = [len(found["concepts"]) for found in results["data"]["found"]["seeds"].values()]
        assert results["regimes"]["D"]["live_words"] == counts and None not in results["regimes"]["D"]["acc_pairs"]
    assert "cbm" in (tmp_path / "slow" / "curves" / "decompose.csv").read_text("utf-8")
