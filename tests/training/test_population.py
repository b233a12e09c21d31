import dataclasses

import jax
import numpy as np
import pytest

import ctd_jax
import tiny
from ctd_jax import PopulationSettings
from ctd_jax.runs.population_scores import elected
from ctd_jax.training import resets
from ctd_jax.training.fit import make_plans
from ctd_jax.training.population import PAIRING, draw_pairs
from ctd_jax.training.state import pair_of, take
from ctd_jax.training.step import compute_gradients, step_context
from helpers import Steps, outputs, plans, same, settings, stored

SMALL = {"data.values": "4,3", "agents.hidden": 0, "agents.latent": 16, "game.distractors": 4}
SMALL |= {f"decompose.{key}": 32 for key in ("rounds", "sender_pool", "receiver_pool")} | {"regimes": "D"}
BUSY = SMALL | {"decompose.steps": 300, "decompose.learning_rate": 0.02, "training.schedule": "constant"}
BUSY |= {"decompose.validations": 6, "training.select_by": "last", "channel.noise": 0.1, "regimes": "D,CtD-ZS"}
BUSY |= {"population": {"senders": 2, "receivers": 3, "imitation": 0.5, "reset_every": 200, "reset": "senders"}}
BUSY["population"] |= {"staggered": True, "lesson_steps": 30, "lesson_rounds": 50}


def begun(**keys):
    """Returns a stage of the tiny game with this population, and its state at step 0."""
    stage = tiny.stage(schedule="constant", population=PopulationSettings(**keys))
    (plan,) = make_plans(tiny.GAME, tiny.AGENTS, tiny.DATA, [stage], tiny.SEEDS)
    return plan, plan.initial_state(*map(plan.new_agents, range(max(stage.members.sizes))))


def changed(before, after):
    """Returns the members of one seed whose parameters differ."""
    leaves = zip(jax.tree.leaves(before.params), jax.tree.leaves(after.params), strict=True)
    return np.flatnonzero(
        np.any([(old != new).reshape(len(old), -1).any(axis=1) for old, new in leaves], axis=0)
    ).tolist()


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("population")
    return workdir, ctd_jax.run(ctd_jax.load_config("values:smoke", BUSY), workdir)


@pytest.mark.parametrize("pairs", [1, 4])
def test_pairs_differ_and_are_equally_likely(pairs):
    senders, receivers = jax.vmap(lambda key: draw_pairs(key, 2, 3, pairs))(jax.random.split(jax.random.key(0), 3000))
    numbers = np.asarray(3 * senders + receivers)
    assert (np.diff(np.sort(numbers)) > 0).all()
    np.testing.assert_allclose(np.bincount(numbers.ravel()) / numbers.size, [1 / 6] * 6, atol=0.02)


@pytest.mark.slow
@pytest.mark.usefixtures("full_precision")
@pytest.mark.parametrize("pairs", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_who_plays_takes_one_step_along_its_mean_gradient_and_nobody_else_moves(pairs):
    plan, start = begun(senders=2, receivers=4, pairs=pairs)
    placement = plan.trainer.placement
    after = take(placement.gather(plan.train(placement.scatter(start), 1)[0].agents), 0)
    state, hyperparameters = take((start, plan.hyperparameters), 0)
    context = step_context(state, hyperparameters, jax.device_put(plan.trainer.data), **plan.parts)
    key = context.key
    senders, receivers = draw_pairs(jax.random.split(jax.random.fold_in(key, PAIRING))[0], 2, 4, pairs)
    assert changed(state.agents.sender, after.sender) == sorted(set(senders.tolist()))
    assert changed(state.agents.receiver, after.receiver) == sorted(set(receivers.tolist()))
    assert after.receiver.optimiser[0].count.tolist() == [int(member in receivers.tolist()) for member in range(4)]

    @jax.jit
    def gradient(number):
        pair_key = key if pairs == 1 else jax.random.fold_in(key, PAIRING - 1 - number)
        pair = pair_of(jax.device_put(state.agents), senders[number], receivers[number], axis=0)
        return compute_gradients(pair, context._replace(key=pair_key))[0]["sender"]

    busiest = np.bincount(senders).argmax()
    mean = jax.tree.map(lambda *own: np.mean(own, axis=0), *map(gradient, np.flatnonzero(senders == busiest)))
    first_moment = take(after.sender.optimiser[0].mu, busiest)
    jax.tree.map(lambda mu, own: np.testing.assert_allclose(mu, 0.1 * own, atol=1e-6), first_moment, mean)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, {60: {"receiver": [0, 1, 2]}}),
        ({"reset": "senders", "staggered": True}, {30: {"sender": [0]}, 60: {"sender": [1]}}),
        (
            {"reset": "both", "staggered": True},
            {20: {"receiver": [0]}, 30: {"sender": [0]}, 40: {"receiver": [1]}, 60: {"sender": [1], "receiver": [2]}},
        ),
    ],
)
def test_when_members_are_replaced(keys, expected):
    population = PopulationSettings(2, 3, reset_every=60, **keys)
    assert {step: own for step in range(80) if (own := resets.due(population, (), step))} == expected
    assert resets.due(population, ("sender", "receiver"), 60) == {}


@pytest.mark.parametrize("everyone", [False, True])
def test_a_reset_renews_just_its_members_and_the_optimisers_that_were_asked_for(everyone):
    plan, state = begun(receivers=2, reset_every=20, reset_optimisers=everyone)
    state = state._replace(agents=jax.tree.map(lambda leaf: leaf + 1, state.agents), step=state.step + 20)
    after = resets.renewed(plan, state, {"receiver": [1]})
    assert changed(*take((state.agents.receiver, after.receiver), 0)) == [1]
    assert same(after.sender.params, state.agents.sender.params) and same(
        after.codebook.params, state.agents.codebook.params
    )
    assert after.receiver.optimiser[0].count[0].tolist() == [1 - everyone, 0]
    assert after.sender.optimiser[0].count[0].tolist() == [1 - everyone]


@pytest.mark.slow
def test_a_population_learns_one_language_and_scores_every_pair(busy):
    workdir, results = busy
    scores, matrices = results["regimes"]["D"], ctd_jax.load(workdir, "D").population(1)
    assert matrices["cross_play"].shape == (2, 3) and matrices["cross_play"][0, 0] == scores["acc"][1]
    assert (
        matrices["cross_play"].mean() == scores["acc_pairs"][1]
        and matrices["alikeness"][0, 1] == scores["alikeness"][1]
    )
    assert all(0.8 < own < 0.97 for own in scores["acc_pairs"] + scores["acc_vote"])  # A tenth of the words is wrong.
    assert min(scores["alikeness"]) > 0.95 and min(scores["exact"]) > 0.95
    assert results["selected_step"]["D"] == [300, 300]
    page = (workdir / "report.html").read_text("utf-8")
    assert "2 senders and 3 receivers, with imitation." in page and "sender 1, receiver 2: 0." in page
    kernels = stored(workdir, "decompose").receiver.params["encoder"]["latent"]["kernel"]
    assert kernels.shape == (2, 3, 7, 16) and not np.allclose(kernels[:, 0], kernels[:, 2])
    own = ctd_jax.load(workdir).owners(1, receiver=2).receiver.params["encoder"]["latent"]["kernel"]
    np.testing.assert_array_equal(own, kernels[1, 2])
    with pytest.raises(ctd_jax.UserError, match="no sender 2; this run has 2"):
        ctd_jax.load(workdir).owners(1, sender=2)


@pytest.mark.slow
def test_a_run_that_stops_just_before_a_reset_ends_as_an_unbroken_one(busy, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        ctd_jax.run(ctd_jax.load_config("values:smoke", BUSY), tmp_path, Steps(limit=100))
    ctd_jax.resume(tmp_path)
    assert outputs(tmp_path) == outputs(busy[0])


@pytest.mark.slow
def test_a_lesson_hands_the_language_on_as_far_as_its_sample_goes(busy):
    plan, members = plans("values:smoke", BUSY)["decompose"], stored(busy[0], "decompose")
    state = plan.initial_state(*(pair_of(members, n % 2, n) for n in range(3)))

    def agreement(**keys):
        stage = dataclasses.replace(plan.stage, population=dataclasses.replace(plan.stage.members, **keys))
        after = resets.renewed(dataclasses.replace(plan, stage=stage), state, {"sender": [0]})
        said = [plan.trainer.play(plan.validation, pair_of(agents)).message.words for agents in (members, after)]
        return np.mean(np.equal(*said))

    assert agreement(lesson_steps=0) < 0.4 and agreement(lesson_rounds=1) < 0.7 and agreement() > 0.95


@pytest.mark.usefixtures("quick_compilation")
@pytest.mark.parametrize("pairs", [1, 2])
@pytest.mark.slow
def test_a_population_learns_in_double_precision_with_resets_imitation_and_lessons(pairs, tmp_path):
    changes = BUSY | {"population": BUSY["population"] | {"pairs": pairs}, "regimes": "D", "num_seeds": 1}
    with jax.enable_x64():
        results = ctd_jax.run(ctd_jax.load_config("values:smoke", changes), tmp_path)
    assert results["regimes"]["D"]["acc_pairs"][0] > 0.8


def test_a_majority_wins_and_belief_breaks_a_tie():
    confident, doubtful, undecided = [0.0, 9.0], [1.0, 0.0], [2.0, 2.0]
    votes = [[doubtful, doubtful, confident], [doubtful, undecided, confident], [undecided] * 3]
    assert elected(np.swapaxes(votes, 0, 1)).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"senders": 2, "pairs": 3}, "population.pairs is 3, of 2"),
        ({"receivers": 3, "reset_every": 100, "staggered": True}, "to stagger 3 receivers, give a multiple of 3"),
    ],
)
def test_keys_that_do_not_fit_are_refused_in_a_config_and_in_a_stage(keys, cause):
    with pytest.raises(ctd_jax.UserError, match=cause):
        settings("values", {"population": keys})
    with pytest.raises(ctd_jax.UserError, match=cause):
        ctd_jax.Stage("mine", "single", 10, population=PopulationSettings(**keys))
