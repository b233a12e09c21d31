"""QRC, the control: THING's objects as QR codes. The first run makes and caches the codes, in a few seconds.

    python experiments/run.py --config=configs/qrc.py --config.regimes=D,CtD-ZS,CtD,C/D

Five seeds take a few minutes on two cores; docs/results/paper.md has the scores to expect.
Variants: `qrc.py:paper` is the published recipe, and `qrc.py:smoke` takes seconds.
"""

from ml_collections import ConfigDict

from ctd_jax.config import LONGER_COMPOSE, REINFORCE_ON_PICTURES, pick_variant, with_shared

FAST = {
    "world": "qrc",
    "agents.encoder": "mlp",
    "agents.hidden": 256,
    "training.continuous_share": 0.25,
    "decompose.steps": 3000,
    "decompose.learning_rate": 3e-3,
    "decompose.rounds": 128,
    "decompose.sender_pool": 256,
    "decompose.receiver_pool": 128,
    "decompose.validations": 4,
    "compose.steps": 300,
    "compose.learning_rate": 5e-4,
    "compose.rounds": 128,
    "compose.sender_pool": 128,
    "compose.receiver_pool": 128,
    "compose.validations": 2,
    "evaluation.validation_rounds": 500,
}
# These come from experiments/search.py, as do the steps of DECOMPOSE above.
LSTMS = {**LONGER_COMPOSE, "compose.steps": 2500, "training.continuous_share": 0.45}
BY_CHANNEL = {
    "gumbel": {**LSTMS, "decompose.temperature_factor": 2.0},
    "quantized": {**LSTMS, "agents.lstm_logit_scale": 5.0},
    "reinforce": REINFORCE_ON_PICTURES | {"decompose.steps": 3000},
}
PAPER = {"agents.encoder": "conv4", "agents.hidden": 0}
VARIANTS = with_shared(paper=PAPER)


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
