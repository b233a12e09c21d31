"""Logical concepts such as "red and not square", on the ShapeWorld of Mu and Goodman. See
docs/results/logical-concepts.md.

    python experiments/run.py --config=configs/concepts.py

Variants: `concepts.py:gumbel` trains their agents in place of ours, `concepts.py:custom` takes your own data from
`data.source`, and `concepts.py:smoke` takes seconds.
"""

from ml_collections import ConfigDict

from ctd_jax.config import SMOKE_RECIPE, pick_variant

FAST = {
    "world": "concepts",
    "regimes": "D,CtD-ZS,CtD,CtD-seen,CtD-3,Given,Given-3",
    "agents.encoder": "strided",
    "agents.layers": "4/2/32,3/2/64,3/1/64",
    "agents.hidden": 64,
    "agents.latent": 32,
    "agents.centre": False,
    "training.optimiser": "muon",
    "decompose.steps": 2000,
    "decompose.learning_rate": 0.01,
    "decompose.validations": 4,
    "decompose.sender_pool": 16,
    "decompose.receiver_pool": 64,
    "compose.steps": 300,
    "compose.learning_rate": 0.2,
    "compose.validations": 3,
    "compose.rounds": 16,
    "compose.sender_pool": 60,
    "evaluation.validation_rounds": 100,
}
GUMBEL = {
    "regimes": "Gumbel,Gumbel-seen,Gumbel-3",
    "channel.hidden": 128,
    "training.continuous_share": 0.3,
    "compose.steps": 2000,
    "compose.learning_rate": 0.01,
    "compose.validations": 4,
    "compose.rounds": 128,
    "compose.sender_pool": 90,
}
# DECOMPOSE is that of the config `custom`.
CUSTOM = {
    "concepts.objects": "custom",
    "data.jitter": 0.5,
    "agents.encoder": "standardised",
    "agents.layers": "4/4/32,3/1/32,1/1/64",
    "agents.positions": True,
    "agents.hidden": 0,
    "agents.latent": 128,
    "training.optimiser": "adam",
    "training.schedule": "cycles",
    "training.weight_decay": 0.2,
    "decompose.steps": 20_000,
    "decompose.patience": 300,
    "decompose.final_decay": 6.0,
    "decompose.learning_rate": 5e-3,
    "decompose.sender_pool": 128,
    "decompose.receiver_pool": 96,
    "decompose.validations": 200,
    "compose.sender_pool": 256,
}
VARIANTS = {"gumbel": GUMBEL, "custom": CUSTOM, "smoke": SMOKE_RECIPE | {"regimes": "D,CtD"}}


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
