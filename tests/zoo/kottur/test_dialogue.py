import jax
import numpy as np
import pytest

import ctd_jax
from ctd_jax.config.systems import system_of
from ctd_jax.training import binding
from ctd_jax.zoo.kottur.experiment import grounded
from ctd_jax.zoo.kottur.game import choose, wanted
from ctd_jax.zoo.kottur.world import CONCEPTS, TASKS, episodes
from helpers import experiment, settings

EPISODES = episodes(0)


def bound(config, keys, function):
    game, agents, _, stages = system_of("task_and_talk").setup(settings(config, keys))
    game, key = stages[0].game or game, jax.random.key(0)

    def call(rows):
        variables = binding.initial_variables(game, agents, rows, key)
        return binding.apply(lambda agents, key: function(game, agents, rows, key), agents, variables, key)[0]

    return jax.device_get(jax.jit(call)(EPISODES["train"]))


def test_51_objects_train_and_13_test_each_with_six_tasks():
    objects = {name: set(map(tuple, rows[:, :3].tolist())) for name, rows in EPISODES.items()}
    assert [len(objects["train"]), len(objects["test"]), len(objects["train"] | objects["test"])] == [51, 13, 64]
    assert len(np.unique(EPISODES["train"], axis=0)) == 51 * 6
    episode = np.array([[0, 7, 9, TASKS.tolist().index([2, 0])]])
    assert [CONCEPTS[concept] for concept in wanted(episode)[0]] == ["solid", "red"]


def test_a_choice_follows_its_probabilities():
    chances = np.array([0.1, 0.0, 0.6, 0.3])
    choices, log_probs = choose(np.tile(np.log(chances + 1e-30), (5000, 1)), jax.random.key(0))
    np.testing.assert_allclose(np.bincount(choices) / 5000, chances, atol=0.02)
    np.testing.assert_allclose(np.exp(log_probs), chances[choices], rtol=1e-5)


@pytest.mark.usefixtures("quick_compilation")
@pytest.mark.parametrize("memory", [False, True])
def test_only_an_answerer_with_memory_is_moved_by_what_it_saw_before(memory):
    def second_answers(game, agents, rows, key):
        tasks, now = rows[:, -1], jax.random.uniform(key, (len(rows), 12))
        return [game.converse(agents, tasks, [before, now], False)[0][3].latents for before in (now, 1 - now)]

    first, second = bound(
        "task_and_talk", {"task_and_talk.memory": memory, "task_and_talk.question_words": 1}, second_answers
    )
    assert np.allclose(first, second) != memory


@pytest.mark.usefixtures("quick_compilation")
def test_decompose_shows_training_objects_that_share_the_wanted_value():
    keys = {"regimes": "CtD", "decompose.rounds": 600}
    drawn, seen = bound("task_and_talk:ctd", keys, lambda game, *others: game.draw(*others))
    np.testing.assert_allclose(np.take_along_axis(seen, np.asarray(wanted(drawn)).T[..., None], axis=2), 1, rtol=1e-5)
    alone = seen[np.isclose(seen, seen.round()).all(axis=2)]
    objects = set(map(tuple, np.nonzero(alone > 0.5)[1].reshape(-1, 3).tolist()))
    assert objects == set(map(tuple, EPISODES["train"][:, :3].tolist())) and len(alone) < 600


def test_grounded_answers_name_one_value_each():
    def rounds(answers):
        return [
            {
                "task": [task],
                "phrase": [f"a{a}", f"b{b}"],
                "turn_2": [answers(task, a, b)[0]],
                "turn_4": [answers(task, a, b)[1]],
            }
            for task, a, b in np.ndindex(2, 4, 4)
        ]

    assert grounded(rounds(lambda task, a, b: (b, a) if task else (a, 3 - b))) == 1
    assert grounded(rounds(lambda task, a, b: (4 * a + b, 0))) == 1 / 4  # The second answer may stand for one value.


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"channel.kind": "gumbel"}, "reinforce, codebook"), ({"evaluation.split": "validation"}, "data.seed")],
)
def test_a_mistake_is_named(keys, cause):
    with pytest.raises(ctd_jax.UserError, match=cause):
        experiment("task_and_talk", keys)


@pytest.mark.slow
def test_agents_that_decompose_first_answer_about_unseen_objects_and_the_report_shows_conversations(tmp_path):
    keys = {"num_seeds": 1, "regimes": "CtD,CtD-seen"}
    scores = ctd_jax.run(ctd_jax.load_config("task_and_talk:ctd", keys), tmp_path)["regimes"]
    assert scores["CtD"]["acc"][0] > 0.9 and scores["CtD-seen"]["grounded"][0] > 0.7
    played = ctd_jax.load(tmp_path)[0].play(EPISODES["test"])
    assert played.correct.mean() == pytest.approx(scores["CtD"]["acc"][0])
    assert [turn.speaker for turn in played.turns] == ["receiver", "sender"] * 2
    row = ctd_jax.read_transcript(tmp_path).iloc[0]
    assert {ctd_jax.load(tmp_path)[0].lexicon[word] for word in row.turn_2 + row.turn_4} == set(row.phrase)
    assert "<td>q{}<td>w{}<td>q{}<td>w{}".format(*(row[f"turn_{n}"][0] for n in range(1, 5))) in (
        tmp_path / "report.html"
    ).read_text("utf-8")


@pytest.mark.slow
def test_their_reinforce_learns_to_guess_among_the_right_attributes(tmp_path):
    keys = {"num_seeds": 1, "decompose.steps": 1400, "decompose.validations": 1}
    scores = ctd_jax.run(ctd_jax.load_config("task_and_talk", keys), tmp_path)["regimes"]
    assert scores["C/D-seen"]["acc"][0] > 3 / 144  # A guess among all twelve values has 1 in 144.
