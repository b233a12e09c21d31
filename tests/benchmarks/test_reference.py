import jax
import numpy as np
import pytest

from ctd_jax.games.batches import show
from ctd_jax.training import binding
from ctd_jax.zoo.ctd.experiment import CtdExperiment
from helpers import observe, settings

torch = pytest.importorskip("torch")
Game = pytest.importorskip("reference").Game
KEY = jax.random.key(0)
FEW = {"compose.rounds": 4, "compose.targets": 3, "game.distractors": 4}


def tensor(array):
    return torch.tensor(np.asarray(array))


def in_torch_order(params):
    """Lists Flax parameters, or their gradients, in the order and layout of the reference's."""
    arrays = []
    for agent in ("sender", "receiver"):
        encoder = params[agent]["encoder"]
        for layer in range(sum(name.startswith("Convolution") for name in encoder)):
            norm = encoder[f"BatchNorm_{layer}"]
            arrays += [encoder[f"Convolution_{layer}"]["kernel"].transpose(3, 2, 0, 1), norm["scale"], norm["bias"]]
        for name in ("hidden", "latent"):
            arrays += [encoder[name]["kernel"].T, encoder[name]["bias"]] if name in encoder else []
    return [*arrays, params["channel"]["words"]]


def random_weights(rng, leaf):
    return rng.normal(0, np.prod(leaf.shape[:-1]) ** -0.5, leaf.shape).astype("f")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "thing:adam",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("thing:paper", "mnist:paper", "mnist:adam")),
    ],
)
def test_loss_gradients_and_a_codebook_update_agree_with_pytorch(monkeypatch, name):
    config = settings(name, FEW)
    experiment = CtdExperiment(config)
    task, world, blend = experiment.scored_task("composite"), experiment.world, 0.7 if config.training.pooled else 1.0
    stimuli, sampler = jax.device_put(task.data)
    rounds, rng = jax.jit(task.game.drawing)(KEY, sampler), np.random.default_rng(0)
    shapes, length = binding.join(task.agents, experiment.plans["decompose"].trainer.shapes), task.channel.length
    params = jax.tree.map(lambda leaf: random_weights(rng, leaf), shapes["params"])
    stats = jax.tree.map(lambda leaf: np.zeros(leaf.shape, "f"), shapes["stats"])
    stats["channel"]["usage"][:] = np.geomspace(1e-6, 1e-3, len(world.concepts))

    def loss(params):
        def play(agents, key):
            return binding.play(task.game, agents, show(stimuli, rounds, training=True), key, training=True)

        def revise(agents, _):
            agents["channel"].revise(played.latents, played.message, 0.0)

        arguments = binding.scheduled(task.agents, blend), {"params": params, "stats": stats}, KEY
        played, _ = binding.apply(play, *arguments, mutable=["stats"])
        _, revised = binding.apply(revise, *arguments, mutable=["params", "stats"])
        return (played.task_loss + played.channel_loss).mean(), revised

    # Both sides take each word's nearest latent as its anchor, in place of a random one.
    monkeypatch.setattr(jax.random, "categorical", lambda key, logits: logits.argmax(axis=-1))
    monkeypatch.setattr(torch, "multinomial", lambda chances, count: chances.topk(count).indices)
    # Both run in double precision. In single, rounding may tip a ReLU or a maximum, which moves gradients by 1e-3.
    with jax.enable_x64():
        params, stats = jax.tree.map(np.float64, (params, stats))
        (ours, revised), gradients = jax.device_get(jax.jit(jax.value_and_grad(loss, has_aux=True))(params))

    inputs = [tensor(observe(world, view.observations, training=True)).double() for view in rounds]
    game = Game(config, inputs[0].shape[1:], len(world.concepts)).double()
    for parameter, array in zip(game.parameters(), in_torch_order(params), strict=True):
        parameter.data.copy_(tensor(array))
    game.channel.usage.copy_(tensor(stats["channel"]["usage"]))
    if config.training.pooled:
        masks = map(tensor, (rounds.sender.targets, rounds.receiver.targets, rounds.receiver.distractors))
        theirs, latents, ids = game.pooled_loss(inputs, tuple(masks), length, blend)
    else:
        by_round = [images.unflatten(0, (-1, config.compose.rounds)).transpose(0, 1) for images in inputs]
        theirs, latents, ids = game.private_loss(*by_round, length)
    theirs.backward()
    game.channel.revise(latents, ids)

    assert ours == pytest.approx(theirs.item(), abs=1e-4, rel=0)
    for parameter, gradient in zip(game.parameters(), in_torch_order(gradients), strict=True):
        np.testing.assert_allclose(gradient, parameter.grad, atol=1e-4, rtol=0)
    assert abs(game.channel.words - game.channel.project(tensor(params["channel"]["words"]))).max() > 0.01
    np.testing.assert_allclose(revised["params"]["channel"]["words"], game.channel.words.detach(), atol=1e-4)
    np.testing.assert_allclose(revised["stats"]["channel"]["usage"], game.channel.usage, atol=1e-7)
