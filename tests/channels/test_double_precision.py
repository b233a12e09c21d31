import jax
import pytest

from ctd_jax.channels import CHANNELS

RECURRENT = [(kind, network) for kind in ("gumbel", "quantized", "reinforce") for network in ("lstm", "gru")]


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("kind", "network"), [*RECURRENT, ("gumbel", "transformer"), ("codebook", None)])
def test_a_channel_sends_reads_and_imitates_under_x64(kind, network, dtype):
    sizes = {"network": network, "hidden": 8, "embedding": 4} if network else {}
    channel = CHANNELS[kind](5, 6, length=3).configure(noise=0.1, **sizes)

    def play(channel, latents):
        trained, scored = (channel(latents, training) for training in (True, False))
        return trained.reading.meanings, channel.imitation_loss(latents, scored.message)

    def traced(latents):
        key = jax.random.key(0)
        return channel.init_with_output({"params": key, "channel": key}, latents, method=play)[0]

    with jax.enable_x64():
        meanings, losses = jax.eval_shape(traced, jax.ShapeDtypeStruct((7, 6), dtype))
    assert meanings.shape[1:] == (7, 6) and losses.shape == (7,) and meanings.dtype == "float64"
