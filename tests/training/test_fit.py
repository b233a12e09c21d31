"""`fit` with a user's own game and agents."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import ctd_jax
from ctd_jax import Interaction, PerSeed, Stage, UserError
from ctd_jax.channels import Codebook, Gumbel
from helpers import same
from toy import DATA, Naming, agents

pytestmark = pytest.mark.usefixtures("quick_compilation")


@pytest.fixture(scope="module")
def trained():
    stages = [
        Stage("learn", steps=100, learning_rate=0.03, validations=2, regimes={"Learned": "test"}),
        Stage("relearn", steps=50, validations=1, start="learn", reset="receiver", freeze="sender", select_by="last"),
    ]
    metrics = {"first_word": lambda transcript: transcript["message"][0][0]}
    return ctd_jax.fit(Naming(), agents(), DATA, stages, seeds=[3, 8], metrics=metrics)


def test_agents_with_batch_norm_and_dropout_learn_a_word_for_each_number(trained):
    scores = trained.scores
    assert scores[["regime", "seed", "acc", "cbm"]].values.tolist() == [["Learned", 3, 1, 1], ["Learned", 8, 1, 1]]
    assert scores.first_word.tolist() == [trained.transcript(seed).message[0][0] for seed in (3, 8)]
    assert scores.is_odd.tolist() == [0.5, 0.5]
    assert trained.curves.query("stage == 'learn'").step.tolist() == [0, 0, 50, 50, 100, 100]


def test_a_batch_of_ones_own_gets_the_words_of_the_transcript(trained):
    played, transcript = trained.play(np.arange(4), seed=8, stage="learn"), trained.transcript(8)
    words = {phrase[0]: message for phrase, message in zip(transcript.phrase, transcript.message, strict=True)}
    assert played.turns[0].word_lists == [words[f"a1={number}"] for number in range(4)] and played.correct.all()


def test_an_agents_state_runs_its_module_alone(trained):
    state, played = trained.agents(3, "learn").sender, trained.play(np.arange(4), seed=3, stage="learn")
    np.testing.assert_allclose(agents()["sender"].apply(state.variables, np.eye(4), False), played.latents, atol=1e-5)
    assert (
        set(state.collections) == {"batch_stats"}
        and np.abs(state.collections["batch_stats"]["BatchNorm_0"]["mean"]).max() > 0.05
    )


def test_a_frozen_agent_keeps_its_statistics_and_runs_as_in_scoring(trained):
    before, after = (trained.agents(3, stage) for stage in ("learn", "relearn"))
    assert same(before.sender, after.sender) and not same(before.receiver.params, after.receiver.params)
    modes = trained.curves.dropna().groupby("stage").train_in_training.mean()
    assert modes.to_dict() == {"learn": 1, "relearn": 0.5}  # The mean over both agents.


def test_each_agent_owns_its_half_of_a_channel_and_a_codebook_is_shared():
    channels = {
        "channel": Gumbel(4, 8).configure(hidden=4),
        "back": Codebook(4, 8, speaker="receiver", listener="sender"),
    }

    class Echo(ctd_jax.Game):
        def play(self, agents, numbers, key, *, training):
            turn = agents["channel"](agents["sender"](nn.one_hot(numbers, 4), training), training)
            return jnp.zeros(len(numbers)), Interaction([turn, agents["back"](turn.meaning, training)])

    trained = ctd_jax.fit(Echo(), agents() | channels, DATA, [Stage("none", steps=0)], seeds=1)
    states = trained.agents(0)
    assert set(states.sender.params["channel"]) == {
        "start",
        "first_state",
        "outputs",
        "sender_cell",
        "sender_embedding",
    }
    assert set(states.receiver.params["channel"]) == {"meaning", "receiver_embedding", "receiver_lstm"}
    assert set(states.back.params) == {"words"} and not states.channel.params
    first = trained.transcript(0).iloc[0]
    assert first.message == [first.turn_1[0], 4 + first.turn_2[0]] and first.speakers == ["sender", "receiver"]
    assert trained.scores.acc.isna().all() and trained.scores.message_length.item() == 2


class Bowl(ctd_jax.Game):
    """Has no channel. The loss is the one weight itself, so each step of SGD lowers it by the learning rate."""

    def play(self, agents, numbers, key, *, training):
        return agents["only"](jnp.ones((len(numbers), 1)))[:, 0], Interaction()


def test_a_float_may_have_a_value_for_each_seed():
    only = {"only": nn.Dense(1, use_bias=False, kernel_init=nn.initializers.zeros)}
    stage = Stage(
        "fall", steps=10, learning_rate=PerSeed([0.1, 0.2]), optimisers={"only": optax.sgd}, schedule="constant"
    )
    stage = dataclasses.replace(stage, clip_norm=PerSeed([0.0, 0.25]), validations=1)
    trained = ctd_jax.fit(Bowl(), only, DATA, [stage], seeds=2)
    assert trained.scores.task_loss.tolist() == pytest.approx([-1.0, -0.5])


class Counting(ctd_jax.Game):
    def play(self, agents, numbers, key, *, training):
        return agents["only"](jnp.zeros((len(numbers), 1)))[:, 0], Interaction(values={"number": numbers})


def test_every_row_of_a_set_counts_the_same(caplog):
    data = {"train": np.arange(3), "validation": np.arange(7), "test": np.arange(1300), "spare": np.arange(2)}
    stages = [Stage("first", steps=0), Stage("second", steps=0, freeze="only")]
    trained = ctd_jax.fit(Counting(), {"only": nn.Dense(1)}, data, stages, seeds=1)
    assert sorted(trained.transcript(0).number) == list(range(1300)) and trained.scores.number.item() == 649.5
    assert trained.curves.validation_number.tolist() == [3, 3]
    assert "no stage uses the set spare" in caplog.text and "second has no start, so it freezes a random" in caplog.text
    with pytest.raises(UserError, match="The batch must be an array"):
        trained.play([0, 1], seed=0)


def recording(**fields):
    class Mistaken(Naming):
        def play(self, *arguments, training):
            losses, interaction = super().play(*arguments, training=training)
            return losses, interaction.replace(**{name: make(interaction) for name, make in fields.items()})

    return {"game": Mistaken()}


class Averaged(Naming):
    def play(self, *arguments, training):
        losses, interaction = super().play(*arguments, training=training)
        return losses.mean(), interaction


class Overflowing(Codebook):
    def send(self, latents, length, blend, training):
        message = super().send(latents, length, blend, training)
        return message._replace(words=0 * message.words + 8)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"game": Averaged()}, r"Averaged.play gave a loss of shape \(\); give \[rounds\]"),
        (
            {"agents": agents() | {"channel": Overflowing(8, 8)}},
            "sent the word 8, but its vocabulary has the words 0 to 7",
        ),
        ({"agents": agents() | {"channel": Gumbel(8, 5)}}, r"Gumbel takes \[rounds, 5\] latents"),
        (recording(turns=lambda _: []), "lists 0 of the 1 turns on the channel channel"),
        (recording(turns=lambda played: played.turns[0]), r"Interaction\(\[turn, ...\]\)"),
        (recording(correct=lambda played: played.correct / 4), "gave correct as float32"),
        (recording(correct=lambda played: played.correct[:, None]), r"gave correct as bool of shape \(250, 1\)"),
        (recording(phrases=lambda played: played.phrases[None]), r"phrases as int32 of shape \(1, 250\) for 250"),
        (recording(values=lambda played: {"mean": played.phrases.mean()}), "gave the value mean as float32"),
        (recording(values=lambda played: {"entropy": played.phrases}), "value is named entropy"),
        ({"data": DATA | {"test": np.arange(4) << 32}}, "The set test has whole numbers beyond JAX's 32 bits"),
        (
            {"agents": agents() | {"channel": Codebook(8, 8, listener="judge")}},
            "listener of the channel channel is 'judge'",
        ),
        ({"agents": agents() | {"sender": jax.nn.relu}}, "must be a dict of Flax modules"),
        ({"data": np.arange(4)}, "no set 'train'"),
        ({"data": {"train": np.arange(4)}}, "no set 'validation'"),
        ({"data": DATA | {"train": [0, 1]}}, "must be an array of numbers"),
        ({"data": DATA | {"test": np.arange(0)}}, "The set test is empty"),
        (
            {"stages": [Stage("x", freeze="speaker")]},
            "x.freeze holds 'speaker'; list some of sender, channel, receiver",
        ),
        ({"stages": [Stage("x", learning_rate=PerSeed([0.1] * 3))]}, "learning_rate has 3 values for 2 seeds"),
        ({"seeds": 0}, "seeds is 0"),
    ],
)
def test_a_mistake_is_named_before_any_step(changes, cause):
    class Untouched(ctd_jax.Progress):
        def advanced(self, steps):
            pytest.fail("It trained.")

    arguments = {"game": Naming(), "agents": agents(), "data": DATA, "stages": [Stage("x", steps=1)], "seeds": 2}
    with pytest.raises(UserError, match=cause):
        ctd_jax.fit(**arguments | changes, progress=Untouched())


@pytest.mark.usefixtures("quick_compilation")
def test_a_game_may_draw_from_any_of_jaxs_samplers_and_its_agents_start_alike():
    class Noisy(Naming):
        def play(self, agents, numbers, key, *, training):
            return super().play(agents, numbers + 0 * jax.random.poisson(key, 1.0), key, training=training)

    first, second = (ctd_jax.fit(game, agents(), DATA, [Stage("s", steps=0)], seeds=1) for game in (Naming(), Noisy()))
    assert same(first.selected["s"].agents, second.selected["s"].agents)
