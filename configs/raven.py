"""rule-RAVEN: a language for the rules of a matrix of panels (Guo et al.). See docs/explanation/raven.md.

    python experiments/run.py --config=configs/raven.py

The default is five seeds at N = 20, with 6 words from a vocabulary of 15. Its agents learn the order of the values.
Variants: `raven.py:paper` is the published recipe, and `raven.py:smoke` tries the path. `raven.py:ramp` tells them
that order, as do `raven.py:codebook`, which is CtD on this game, and `raven.py:silent`, the control without a message.
`raven.py:adam` trains with Adam in place of Muon, for nearly twice the steps. So do all the variants but `smoke`.
"""

from ml_collections import ConfigDict

from ctd_jax.config import SMOKE_RECIPE, pick_variant, with_adam

ADAM = {
    "world": "raven",
    "regimes": "ID,Inpo-ood,Expo-ood-L2",
    "channel.kind": "reinforce",
    "channel.entropy_bonus": 0.03,
    "channel.diversity_bonus": 1.0,
    "raven.redraw": True,
    "raven.blank_table": True,
    "raven.scaled_pretraining": True,
    "raven.small_start": True,
    "raven.features": 4,
    "raven.experts": 2,
    "raven.tanh": False,
    "raven.hidden": 64,
    "raven.samples": 4,
    "raven.restarts": 3,
    "decompose.steps": 400,
    "decompose.learning_rate": 3e-3,
    "decompose.rounds": 256,
    "decompose.validations": 5,
    "compose.steps": 4000,
    "compose.learning_rate": 5e-3,
    "compose.rounds": 128,
    "compose.validations": 10,
    "training.weight_decay": 0.01,
    "evaluation.rounds": 100_000,
    "evaluation.validation_rounds": 10_000,
}
FAST = {
    **ADAM,
    "training.optimiser": "muon",
    "decompose.learning_rate": 0.008,
    "compose.steps": 2400,
    "compose.learning_rate": 0.015,
    "compose.validations": 4,
}
PAPER = {
    "channel.entropy_bonus": 0.1,
    "channel.diversity_bonus": 0.0,
    "channel.embedding": 400,
    "channel.baseline_decay": 1.0,
    "raven.closing_token": True,
    "raven.passes": True,
    "raven.pretraining_problems": 1200,
    "raven.sampled_feedback": True,
    "raven.shared_pretraining": True,
    "raven.blank_table": False,
    "raven.scaled_pretraining": False,
    "raven.features": 0,
    "raven.experts": 5,
    "raven.tanh": True,
    "raven.hidden": 0,
    "raven.samples": 1,
    "raven.restarts": 0,
    "decompose.steps": 180,
    "compose.load": "encoder",
    **{f"{stage}.learning_rate": 3e-3 for stage in ("decompose", "compose")},
    **{f"{stage}.rounds": 512 for stage in ("decompose", "compose")},
    "compose.steps": 8200,  # 200 epochs.
    "compose.validations": 41,
    "training.schedule": "constant",
    "training.clip_norm": 0.0,
    "training.select_by": "combined",
}
RAMP = {
    "channel.entropy_bonus": 0.15,
    "channel.diversity_bonus": 0.0,
    "raven.blank_table": False,
    "raven.scaled_pretraining": False,
    "raven.small_start": False,
    "raven.features": 2,
    "raven.ramp": 2.0,
    "raven.restarts": 0,
    "raven.experts": 4,
    "decompose.steps": 150,
    "decompose.learning_rate": 1e-2,
}
CODEBOOK = {
    **RAMP,
    "channel.kind": "codebook",
    "decompose.steps": 2000,
    "decompose.learning_rate": 3e-3,
    "compose.steps": 2000,
    "compose.learning_rate": 3e-3,
    "compose.rounds": 256,
}
SILENT = {
    **RAMP,
    "channel.kind": "silent",
    "compose.steps": 8000,
    "compose.learning_rate": 1e-2,
    "compose.rounds": 256,
}
SMOKE = {**SMOKE_RECIPE, "raven.problems": 1, "raven.restarts": 0}
ON_ADAM: dict[str, dict] = {"adam": {}, "paper": PAPER, "ramp": RAMP, "codebook": CODEBOOK, "silent": SILENT}
VARIANTS = with_adam(FAST, ADAM, ON_ADAM) | {"smoke": SMOKE}


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
