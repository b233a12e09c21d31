"""SHAPE: five shapes in six colours at nine places, as 64×64 images.

    python experiments/run.py --config=configs/shape.py

Five seeds take a few minutes on two cores; docs/results.md has the scores to expect.
Variants: `shape.py:paper` is the published recipe, and `shape.py:smoke` takes seconds.
"""

from ml_collections import ConfigDict

from ctd_jax.config import make_config

FAST = {
    "world": "shape",
    "agents.encoder": "strided",
    "agents.layers": "4/4/32,4/2/48,1/1/64",
    "agents.positions": True,
    "training.continuous_share": 0.3,
    "decompose.steps": 1500,
    "decompose.learning_rate": 5e-3,
    "decompose.rounds": 32,
    "decompose.sender_pool": 96,
    "decompose.receiver_pool": 64,
    "decompose.validations": 4,
    "compose.steps": 200,
    "compose.learning_rate": 5e-4,
    "compose.rounds": 32,
    "compose.sender_pool": 96,
    "compose.receiver_pool": 64,
    "compose.validations": 2,
    "evaluation.validation_rounds": 200,
}
PAPER = {"agents.encoder": "conv4", "agents.hidden": 0}


def get_config(variant: str = "") -> ConfigDict:
    return make_config(variant, FAST, paper=PAPER)
