"""RELATIONS: one coloured shape to the left of another, which a bag of words cannot describe. It is not in the paper.

    python experiments/run.py --config=configs/relations.py

Five seeds take about four minutes on two cores; docs/results/additions.md has the scores. The recipe has roles.
Variants: `relations.py:paper` is the published recipe, with a bag, and `relations.py:smoke` takes seconds.
"""

from ml_collections import ConfigDict

from ctd_jax.config import ROLES_RECIPE, pick_variant, with_shared

FAST = {
    "world": "relations",
    "data.strict_holdout": True,
    "agents.encoder": "strided",
    "agents.layers": "4/4/32,3/1/32,1/1/64",
    "agents.self_check": 1.0,
    "agents.hidden": 0,
    "agents.logit_scale": 20.0,
    "agents.lstm_logit_scale": 6.0,
    "channel.beta2": 8.0,
    "training.balanced": True,
    "training.continuous_share": 0.45,
    "decompose.steps": 1200,
    "decompose.learning_rate": 5e-3,
    "decompose.rounds": 32,
    "decompose.sender_pool": 72,
    "decompose.receiver_pool": 64,
    "decompose.validations": 2,
    "compose.rounds": 32,
    "compose.sender_pool": 64,
    "compose.receiver_pool": 64,
    "evaluation.validation_rounds": 200,
    "evaluation.reuse": 8,
    **ROLES_RECIPE,
}
BAG = {"channel.roles": False}
VARIANTS = with_shared(paper={"agents.encoder": "conv4"} | BAG, open=BAG)


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
