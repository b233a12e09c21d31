"""A dialogue: the Task and Talk game of Kottur et al. See docs/results/task-and-talk.md.

    python experiments/run.py --config=configs/task_and_talk.py

The default is their minimal setting, on their protocol. Variants: `task_and_talk.py:large` has 64 words for each agent,
`task_and_talk.py:ctd` also has memory and decomposes first, and `task_and_talk.py:smoke` takes seconds.
"""

from ml_collections import ConfigDict

from ctd_jax.config import SMOKE_RECIPE, pick_variant

# C/D has the steps of both stages, DECOMPOSE's rate and COMPOSE's batch.
FAST = {
    "world": "task_and_talk",
    "num_seeds": 10,
    "regimes": "C/D,C/D-seen",
    "channel.kind": "reinforce",
    "training.schedule": "constant",
    "training.clip_norm": 0.0,
    "decompose.steps": 8000,
    "decompose.learning_rate": 0.01,
    "decompose.rounds": 1000,
    "decompose.validations": 15,
    "compose.steps": 0,
    "compose.learning_rate": 1e-3,
    "compose.rounds": 1000,
    "compose.validations": 1,
    "evaluation.validation_rounds": 306,
}
LARGE = {"task_and_talk.question_words": 64, "task_and_talk.answer_words": 64, "decompose.steps": 4000}
CODEBOOK = {
    "channel.kind": "codebook",
    "channel.adaptive_vocabulary": True,
    "training.schedule": "cosine",
    "training.clip_norm": 1.0,
    "training.continuous_share": 0.3,
    "decompose.steps": 800,
    "decompose.rounds": 128,
    "decompose.targets": 3,
    "decompose.validations": 4,
    "compose.steps": 200,
    "compose.rounds": 128,
}
CTD = LARGE | CODEBOOK | {"task_and_talk.memory": True, "regimes": "CtD-ZS,CtD,CtD-seen,C/D,C/D-seen"}
VARIANTS: dict[str, dict] = {"large": LARGE, "ctd": CTD, "smoke": SMOKE_RECIPE}


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
