"""Your own objects, from a folder of pictures, a table or arrays. docs/own-data.md describes them.

    python experiments/run.py --config=configs/custom.py --config.data.source=examples/drinks.csv

Five seeds take under a minute on attributes or cached features and under two on pictures, on two cores. The recipe
was tuned on photographs of SET cards, and is a starting point: tune it with --config.evaluation.split=validation.
Variants: `custom.py:paper` is the published recipe with this config's encoder, and `custom.py:smoke` takes seconds.
`custom.py:unlabelled` needs no labels; tell it an object's number of concepts with --config.channel.message_length.
"""

from ml_collections import ConfigDict

from ctd_jax.config import LONGER_COMPOSE, REINFORCE_ON_PICTURES, pick_variant, with_shared

FAST = {
    "world": "custom",
    "data.jitter": 0.5,
    "agents.encoder": "auto",
    "agents.layers": "4/4/32,3/1/32,1/1/64",
    "agents.positions": True,
    "agents.hidden": 0,
    "agents.self_check": 1.0,
    "agents.lstm_logit_scale": 6.0,
    "channel.beta2": 2.0,
    "training.balanced": True,
    "training.weight_decay": 0.2,
    "training.continuous_share": 0.35,
    "decompose.steps": 700,
    "decompose.learning_rate": 1e-2,
    "decompose.rounds": 64,
    "decompose.sender_pool": 128,
    "decompose.receiver_pool": 96,
    "decompose.validations": 7,
    "compose.steps": 100,
    "compose.learning_rate": 5e-4,
    "compose.rounds": 32,
    "compose.sender_pool": 96,
    "compose.receiver_pool": 96,
    "compose.validations": 5,
    "evaluation.validation_rounds": 300,
}
BY_CHANNEL = {"gumbel": LONGER_COMPOSE, "quantized": LONGER_COMPOSE, "reinforce": REINFORCE_ON_PICTURES}
UNLABELLED = {"decompose.oracle": False, "channel.message_length": 4, "training.balanced": False}
VARIANTS = with_shared(unlabelled=UNLABELLED)


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
