"""THING: five attributes of ten values, as one-hot vectors.

    python experiments/run.py --config=configs/thing.py

Five seeds take about ten seconds on two cores, and reach ACC and CBM of 1.00 in D, CtD-ZS and CtD.
Variants: `thing.py:best` adds our own methods, and `thing.py:adam` has Adam in place of Muon, with more steps.
`thing.py:paper` is the published recipe, and `thing.py:smoke` takes seconds.
`thing.py:indices` sends word ids in place of vectors; see docs/explanation/beyond.md.
"""

from ml_collections import ConfigDict

from ctd_jax.config import (
    LONGER_COMPOSE,
    ONE_HOT_RECIPE,
    REINFORCE_RECIPE,
    SMOKE_RECIPE,
    pick_variant,
    with_adam,
    with_shared,
)

# The variant `adam`, on which the default builds.
ADAM = {"world": "thing", **ONE_HOT_RECIPE}
PAPER = {"agents.hidden": 100}
# Those of Gumbel and quantized come from experiments/search.py.
ADAM_BY_CHANNEL = {
    "gumbel": {
        **LONGER_COMPOSE,
        "compose.steps": 2500,
        "decompose.temperature_factor": 2.0,
        "training.continuous_share": 0.2,
    },
    "quantized": {**LONGER_COMPOSE, "decompose.steps": 2000, "decompose.learning_rate": 2e-3},
    "reinforce": REINFORCE_RECIPE,
}
# A receiver of indices does not push the code words apart, so the sender must.
INDICES = {"channel.send_indices": True, "agents.self_check": 1.0}

# The default. Its values for C/D come from experiments/search.py.
FAST = {
    **ADAM,
    "training.optimiser": "muon",
    "decompose.steps": 200,
    "decompose.learning_rate": 0.07,
    "decompose.rounds": 50,
    "decompose.sender_pool": 128,
    "decompose.receiver_pool": 64,
    "decompose.validations": 1,
    "evaluation.validation_rounds": 500,
    "compose.steps": 50,
    "compose.rounds": 64,
    "compose.sender_pool": 64,
    "compose.receiver_pool": 64,
    "compose.validations": 1,
    "scratch.steps_factor": 5,
    "scratch.rate_factor": 0.1,
}
BEST = {"agents.self_check": 1.0, "channel.repeats": True, "decompose.steps": 150}
BY_CHANNEL = with_adam(FAST, ADAM, ADAM_BY_CHANNEL)
ON_ADAM = with_shared(adam={}, paper=PAPER, indices=INDICES, open=INDICES)
VARIANTS = with_adam(FAST, ADAM, ON_ADAM) | {"smoke": SMOKE_RECIPE, "best": BEST}


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
