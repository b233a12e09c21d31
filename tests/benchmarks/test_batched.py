"""The reference with batched seeds computes what it does for one seed after another."""

import numpy as np
import pytest

from helpers import settings
from sides import Mode

torch = pytest.importorskip("torch")
batched = pytest.importorskip("reference_batched")
li_bowling = pytest.importorskip("reference_li_bowling")
training = pytest.importorskip("reference_training")
SEEDS = [3, 4, 5]


@pytest.fixture(autouse=True)
def double_precision():
    """Also takes one thread, which is the quickest for such small tensors."""
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    yield
    torch.set_default_dtype(torch.float32)


def dealer():
    """Deals from six objects, each of which is the one target of its phrase."""
    objects = np.arange(6)
    arrays = {"inputs": np.eye(6), "targets": objects[:, None], "target_counts": np.ones(6, int)}
    arrays |= {"distractors": (objects[:, None] + objects[1:]) % 6, "distractor_counts": np.full(6, 5)}
    return training.Dealer(arrays | {"probe": np.eye(6).reshape(3, 2, 6)}, "cpu")


@pytest.mark.slow
@pytest.mark.parametrize("clip_norm", [0.0, 0.5])
def test_batched_seeds_of_thing_take_the_steps_that_each_would_take_alone(monkeypatch, clip_norm):
    monkeypatch.setattr(torch, "multinomial", lambda chances, count: chances.topk(count).indices)
    config = settings("thing:paper", {"training.clip_norm": clip_norm, "channel.beta2": 0.5})
    together = batched.BatchedTrainer(config, dealer(), SEEDS, compiled=False)
    alone = [training.Trainer(config, dealer(), seed, compiled=False) for seed in SEEDS]
    loudness = torch.tensor([0.1, 1, 3])[:, None, None, None]  # So each seed's gradient has another norm.
    for _ in range(3):
        targets, candidates = loudness * torch.randn(2, 3, 10, 4, 6)
        together.learn(targets, candidates)
        for trainer, *inputs in zip(alone, targets, candidates, strict=True):
            monkeypatch.setattr(trainer, "_private", lambda _, loss=trainer.loss, inputs=inputs: loss(*inputs, 1))
            trainer.step()
    expected = batched.BatchedGame([trainer.game for trainer in alone])
    torch.testing.assert_close(together.game.state_dict(), expected.state_dict(), atol=1e-8, rtol=0)
    assert together.probe_messages(2) == [trainer.probe_messages(2)[0] for trainer in alone]


def test_each_batched_seed_learns_from_the_rounds_that_it_draws():
    config = settings("thing:paper", {"decompose.learning_rate": 5e-3, "game.distractors": 3, "decompose.targets": 1})
    trainer = batched.BatchedTrainer(config, dealer(), SEEDS, compiled=False)
    for _ in range(200):
        trainer.step()
    objects = torch.eye(6).expand(3, 6, 6)[:, :, None]
    scores = trainer.game.sender(objects) @ trainer.game.receiver(objects).mT
    assert (scores.argmax(2) == torch.arange(6)).sum(1).min() >= 4  # A guess finds one of the six.


def test_a_recipe_without_a_batched_form_is_refused():
    with pytest.raises(ValueError, match="published recipe on vectors"):
        batched.BatchedTrainer(settings("thing:adam"), dealer(), SEEDS, compiled=False)


def test_batched_seeds_of_li_and_bowlings_game_have_the_rewards_and_gradients_of_each_alone():
    torch.manual_seed(0)
    alone = [li_bowling.Agents((8, 4), 8, 10, 0.1).double() for _ in SEEDS]
    together = li_bowling.BatchedAgents(alone)
    candidates, draws = torch.rand(3, 50, 32).topk(5).indices, torch.rand(3, 3, 50)
    loss, rewards = together(candidates, draws)
    loss.backward()
    for seed, agents in enumerate(alone):
        loss, reward = agents(candidates[seed], draws[:, seed])
        loss.backward()
        assert 0 < reward == rewards[seed]
        for name, parameter in agents.named_parameters():
            torch.testing.assert_close(together.get_parameter(name).grad[seed], parameter.grad, atol=1e-12, rtol=0)


def test_batched_seeds_learn_li_and_bowlings_game():
    torch.set_default_dtype(torch.float32)
    config = settings("values:li-bowling", {"channel.hidden": 32, "decompose.learning_rate": 0.02})
    reference = li_bowling.LiBowlingReference(config, SEEDS, Mode(per_core=True, compiled=False, batched=True), "cpu")
    rewards = reference.train(400)
    assert len(rewards) == 3 and np.mean(rewards) > 0.35  # A guess gets 0.2.
