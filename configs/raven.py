"""rule-RAVEN: a language for the rules of a matrix of panels (Guo et al.). docs/raven.md has the results.

python experiments/run.py --config=configs/raven.py
"""

from ml_collections import ConfigDict

from ctd_jax.config import SMOKE_RECIPE, pick_variant

FAST = {
    "world": "raven",
    "num_seeds": 3,
    "regimes": "ID,Inpo-ood,Expo-ood-L2",
    "channel.kind": "reinforce",
    "channel.entropy_bonus": 0.04,
    "raven.features": 8,
    "raven.experts": 2,
    "raven.hidden": 0,
    "raven.samples": 4,
    "decompose.steps": 500,
    "decompose.learning_rate": 1e-2,
    "decompose.rounds": 256,
    "decompose.validations": 5,
    "compose.steps": 10_000,
    "compose.learning_rate": 5e-3,
    "compose.rounds": 64,
    "compose.validations": 10,
    "training.weight_decay": 0.01,
    "evaluation.rounds": 100_000,
    "evaluation.validation_rounds": 2000,
}
PAPER = {
    "channel.entropy_bonus": 0.1,
    "raven.features": 0,
    "raven.experts": 5,
    "raven.samples": 1,
    **{f"{stage}.learning_rate": 3e-3 for stage in ("decompose", "compose")},
    **{f"{stage}.rounds": 512 for stage in ("decompose", "compose")},
    "compose.steps": 8200,
    "compose.validations": 41,
    "training.schedule": "constant",
    "training.clip_norm": 0.0,
}
CODEBOOK = {
    "channel.kind": "codebook",
    "decompose.steps": 3000,
    "decompose.learning_rate": 3e-3,
    "compose.steps": 2000,
    "compose.learning_rate": 3e-3,
    "compose.rounds": 256,
}
SILENT = {"channel.kind": "silent", "compose.rounds": 256}
SMOKE = {**SMOKE_RECIPE, "raven.problems": 1}


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, {"paper": PAPER, "smoke": SMOKE, "codebook": CODEBOOK, "silent": SILENT})
