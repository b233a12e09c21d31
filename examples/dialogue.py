"""Three turns: the sender opens, the receiver asks, and the sender answers. Nothing is held out here."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

import ctd_jax
from ctd_jax.channels import Codebook


class Dialogue(ctd_jax.Game):
    def play(self, agents: dict, rows: Array, key: Array, *, training: bool) -> tuple[Array, ctd_jax.Interaction]:
        thing, task = nn.one_hot(rows[:, :3], 4).reshape(-1, 12), nn.one_hot(rows[:, 3], 32)
        silence = jnp.zeros_like(task)
        opening = agents["tell"](agents["sender"](jnp.hstack([thing, silence])), training)
        question = agents["ask"](agents["receiver"](jnp.hstack([task, opening.meaning, silence])), training)
        answer = agents["tell"](agents["sender"](jnp.hstack([thing, question.meaning])), training)
        logits = agents["receiver"](jnp.hstack([task, opening.meaning, answer.meaning]))[:, :16]
        wanted = 4 * rows[:, 0] + jnp.where(rows[:, 3] == 0, rows[:, 1], rows[:, 2])
        record = ctd_jax.Interaction([opening, question, answer], correct=logits.argmax(1) == wanted, phrases=rows)
        return optax.softmax_cross_entropy_with_integer_labels(logits, wanted), record


def dialogue() -> ctd_jax.Setup:
    rows = np.array(list(np.ndindex(4, 4, 4, 2)))  # Three attributes, and which one is wanted beside the first.
    network = nn.Sequential([nn.Dense(64), nn.relu, nn.Dense(32)])
    channels = {"tell": Codebook(8, 32), "ask": Codebook(4, 32, speaker="receiver", listener="sender")}
    agents, data = {"sender": network, "receiver": network, **channels}, {"train": rows, "validation": rows}
    return ctd_jax.Setup(Dialogue(), agents, data, [ctd_jax.Stage("talk", learning_rate=0.01, continuous_share=0.3)])


ctd_jax.SETUPS["dialogue"] = dialogue

if __name__ == "__main__":
    results, run = ctd_jax.run({"setup": "dialogue"}, "runs/dialogue"), ctd_jax.load("runs/dialogue")
    print(results.to_frame()[["acc", "topsim_turn_1", "topsim_turn_2", "topsim_turn_3"]])
    print([(turn.speaker, turn.word_lists) for turn in run[0].play(np.array([[2, 0, 3, 1]])).turns])
    print(matrix := ctd_jax.cross_play(run))
