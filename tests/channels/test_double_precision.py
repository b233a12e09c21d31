import jax
import jax.numpy as jnp
import pytest

from ctd_jax.channels import CHANNELS
from ctd_jax.settings import ChannelSettings

RECURRENT = [(kind, network) for kind in ("gumbel", "quantized", "reinforce") for network in ("lstm", "gru")]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("kind", "network"), [*RECURRENT, ("gumbel", "transformer"), ("codebook", "lstm")])
def test_a_channel_sends_reads_and_imitates_under_x64(kind, network, dtype):
    channel = CHANNELS[kind](ChannelSettings(kind, network=network, hidden=8, embedding=4, noise=0.1), 5, 6)

    def play(channel, latents):
        sent = [channel.send(latents, 3, jnp.ones(()), training) for training in (True, False)]
        readings = [channel.read(channel.transmit(message)) for message in sent]
        return readings[0].meanings, channel.imitation_loss(latents, sent[1])

    def traced(latents):
        key = jax.random.key(0)
        return channel.init_with_output({"params": key, "channel": key}, latents, method=play)[0]

    with jax.enable_x64():
        meanings, losses = jax.eval_shape(traced, jax.ShapeDtypeStruct((7, 6), dtype))
    assert meanings.shape[1:] == (7, 6) and losses.shape == (7,) and meanings.dtype == "float64"
