"""Your own objects, from pictures, texts, sounds, a table or arrays. docs/how-to/own-data.md describes them.

    python experiments/run.py --config=configs/custom.py --config.data.source=examples/drinks.csv

It plays the game `naming`, which is ours and trains until validation stops improving; see
docs/explanation/naming.md. To tune it, add --config.evaluation.split=validation.
Variants: `custom.py:codebook` is the paper's game with our fast recipe, `custom.py:paper` has the published recipe,
and `custom.py:smoke` takes seconds.
`custom.py:unlabelled` needs no labels; tell it an object's number of concepts with --config.channel.message_length.
"""

from ml_collections import ConfigDict

from ctd_jax.config import LONGER_COMPOSE, PAPER_RECIPE, REINFORCE_ON_PICTURES, pick_variant, with_shared

FAST = {
    "world": "custom",
    "game.kind": "naming",
    "channel.kind": "predicates",
    "data.jitter": 0.5,
    "agents.encoder": "standardised",
    "agents.layers": "4/4/32,3/1/32,1/1/64",
    "agents.positions": True,
    "agents.hidden": 0,
    "agents.latent": 128,
    "agents.centre": False,
    "training.balanced": True,
    "training.schedule": "cycles",
    "training.weight_decay": 0.2,
    "decompose.steps": 20_000,
    "decompose.patience": 300,
    "decompose.final_decay": 6.0,
    "decompose.learning_rate": 5e-3,
    "decompose.rounds": 1000,  # Every concept in every step. Two that seldom meet may keep one word.
    "decompose.sender_pool": 128,
    "decompose.receiver_pool": 96,
    "decompose.validations": 200,
    "compose.steps": 100,
    "compose.learning_rate": 5e-4,
    "compose.rounds": 32,
    "compose.sender_pool": 96,
    "compose.receiver_pool": 96,
    "compose.validations": 2,
    "compose.freeze": "sender,codebook",
    "evaluation.validation_rounds": 2000,
    # Only the paper's game reads these.
    "agents.self_check": 1.0,
    "agents.lstm_logit_scale": 6.0,
    "channel.beta2": 2.0,
    "training.continuous_share": 0.35,
}
# The paper's game and channel. A key that the game `naming` cannot take, such as another channel, brings these with it.
CODEBOOK = {
    "game.kind": "mref",
    "channel.kind": "codebook",
    "agents.encoder": "auto",
    "agents.latent": 64,
    "agents.centre": True,
    "training.schedule": "cosine",
    "decompose.steps": 700,
    "decompose.patience": 0,
    "decompose.final_decay": 0.0,
    "decompose.learning_rate": 1e-2,
    "decompose.rounds": 64,
    "decompose.validations": 7,
    "compose.validations": 5,
    "compose.freeze": "",
    "evaluation.validation_rounds": 300,
}
BY_CHANNEL = {
    "gumbel": CODEBOOK | LONGER_COMPOSE,
    "quantized": CODEBOOK | LONGER_COMPOSE,
    "reinforce": CODEBOOK | REINFORCE_ON_PICTURES,
}
UNLABELLED = {"decompose.oracle": False, "channel.message_length": 4, "training.balanced": False}
VARIANTS = with_shared(
    codebook=CODEBOOK, paper=CODEBOOK | PAPER_RECIPE, open=CODEBOOK, unlabelled=CODEBOOK | UNLABELLED
)


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
