"""SHAPE: five shapes in six colours at nine places, as 64×64 images.

    python experiments/run.py --config=configs/shape.py

Five seeds take under a minute on two cores; docs/results/paper.md has the scores to expect.
Variants: `shape.py:best` adds our own methods, and `shape.py:adam` has Adam in place of Muon, with more steps.
`shape.py:paper` is the published recipe, and `shape.py:smoke` takes seconds.
"""

from ml_collections import ConfigDict

from ctd_jax.config import (
    LONGER_COMPOSE,
    LSTM_WITH_MUON,
    REINFORCE_ON_PICTURES,
    SMOKE_RECIPE,
    pick_variant,
    with_adam,
    with_shared,
)

# The variant `adam`, on which the default builds.
ADAM = {
    "world": "shape",
    "agents.encoder": "strided",
    "agents.layers": "4/4/32,3/1/32,1/1/64",
    "agents.positions": True,
    "agents.hidden": 0,
    "agents.logit_scale": 20.0,
    "agents.lstm_logit_scale": 6.0,
    "channel.beta2": 8.0,
    "training.balanced": True,
    "training.continuous_share": 0.45,
    "decompose.steps": 2200,
    "decompose.learning_rate": 5e-3,
    "decompose.rounds": 32,
    "decompose.sender_pool": 72,
    "decompose.receiver_pool": 64,
    "decompose.validations": 2,
    "compose.steps": 100,
    "compose.learning_rate": 5e-4,
    "compose.rounds": 24,
    "compose.sender_pool": 72,
    "compose.receiver_pool": 64,
    "compose.validations": 1,
    "scratch.pool_factor": 3.0,
    "evaluation.validation_rounds": 200,
}
# These come from experiments/search.py, as does C/D's pool above.
LSTMS = {**LONGER_COMPOSE, "compose.steps": 2500, "decompose.steps": 4400}
ADAM_BY_CHANNEL = {
    "gumbel": {**LSTMS, "decompose.temperature_factor": 2.0},
    "quantized": {**LSTMS, "training.continuous_share": 0.6, "scratch.rate_factor": 2.5, "scratch.pool_factor": 1.0},
    "reinforce": REINFORCE_ON_PICTURES,
}
PAPER = {"agents.encoder": "conv4"}

# The default. Its values for C/D come from experiments/search.py.
FAST = {
    **ADAM,
    "training.optimiser": "muon",
    "agents.layers": "4/4/16,3/1/32,1/1/64",
    "agents.logit_scale": 14.0,
    "channel.beta2": 16.0,
    "training.continuous_share": 0.6,
    "decompose.steps": 700,
    "decompose.learning_rate": 0.03,
    "decompose.validations": 1,
    "compose.steps": 25,
    "scratch.steps_factor": 3,
    "scratch.rate_factor": 0.1,
    "scratch.share_factor": 0.25,
}
BEST = {"agents.self_check": 2.0, "channel.repeats": True, "decompose.steps": 650}
BY_CHANNEL = with_adam(FAST, ADAM, ADAM_BY_CHANNEL) | {
    "gumbel": {**LSTM_WITH_MUON, "decompose.steps": 1500, "decompose.temperature_factor": 2.0},
    "quantized": {**LSTM_WITH_MUON, "decompose.steps": 1500, "scratch.pool_factor": 1.0},
}
ON_ADAM = with_shared(adam={}, paper=PAPER)
VARIANTS = with_adam(FAST, ADAM, ON_ADAM) | {"smoke": SMOKE_RECIPE, "best": BEST}


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
