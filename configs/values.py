"""Objects with any number of attributes and values, as one-hot vectors.

    python experiments/run.py --config=configs/values.py --config.data.values=10,10,10

Five seeds of CtD take under half a minute on two cores.
Variants: `values.py:paper` is CtD's published recipe, and `values.py:smoke` takes seconds. `values.py:li-bowling`,
`values.py:generalisation`, `values.py:zipf` and `values.py:out-of-distribution` are other papers' protocols, and
`values.py:robustness` is a study's. docs/results/ describes them.
"""

from ml_collections import ConfigDict

from ctd_jax.config import ONE_HOT_RECIPE, REINFORCE_RECIPE, pick_variant, with_shared

FAST = {"world": "values", **ONE_HOT_RECIPE}
# One stage of REINFORCE at a constant rate, which is scored as it ends. C/D has DECOMPOSE's steps and COMPOSE's batch.
PUBLISHED = {
    "regimes": "C/D",
    "channel.kind": "reinforce",
    "agents.hidden": 0,
    "agents.centre": False,
    "agents.similarity": "dot",
    "agents.lstm_logit_scale": 1.0,
    "decompose.learning_rate": 1e-3,
    "compose.steps": 0,
    "compose.validations": 1,
    "compose.targets": 1,
    "training.schedule": "constant",
    "training.clip_norm": 0.0,
    "training.select_by": "last",
    "evaluation.validation_rounds": 100,
}
LI_BOWLING = PUBLISHED | {
    "num_seeds": 10,
    "data.held_out": 0.0,
    "game.kind": "li-bowling",
    "game.distractors": 4,
    "channel.num_words": 8,
    "channel.message_length": 2,
    "channel.entropy_bonus": 0.1,
    "decompose.steps": 300_000,
    "decompose.validations": 299,
    "compose.rounds": 100,
    "population.reset_every": 6000,
    "population.reset_optimisers": True,
    "evaluation.rounds": 960,
}
REBUILDING = PUBLISHED | {
    "game.kind": "attributes",
    "game.distractors": 4,
    "channel.network": "gru",
    "training.pooled": False,
    "decompose.validations": 19,
}
GENERALISATION = REBUILDING | {
    "data.values": "30,30",
    "data.held_out": 0.1,
    "agents.latent": 128,
    "channel.hidden": 128,
    "channel.num_words": 30,
    "channel.message_length": 3,
    "channel.entropy_bonus": 0.5,
    "decompose.steps": 6000,
    "compose.rounds": 256,
}
ZIPF = REBUILDING | {
    "num_seeds": 10,
    "data.values": "30",
    "data.power_law": 1.0,
    "agents.latent": 48,
    "channel.hidden": 48,
    "channel.num_words": 5,
    "channel.message_length": 12,
    "channel.end_token": True,
    "channel.entropy_bonus": 0.3,
    "decompose.steps": 8000,
    "decompose.learning_rate": 3e-3,
    "compose.rounds": 96,
    "evaluation.rounds": 300,
}
# A 0 hardly comes in COMPOSE, which would restart its words as dead ones. So COMPOSE trains only the receiver.
OUT_OF_DISTRIBUTION = {
    "data.values": "100,100",
    "data.out_of_distribution": True,
    "data.held_out": 0.1,
    "game.kind": "attributes",
    "game.distractors": 4,
    "agents.hidden": 0,
    "agents.latent": 256,
    "decompose.rounds": 256,
    "decompose.sender_pool": 512,
    "decompose.receiver_pool": 256,
    "compose.learning_rate": 3e-3,
    "compose.freeze": "sender,codebook",
}
# One budget for every channel. The rate is constant, so that a receiver that comes late can still learn.
ROBUSTNESS = {
    "data.values": "6,6,6",
    "data.strict_holdout": True,
    "regimes": "CtD",
    "channel.network": "gru",
    "channel.hidden": 64,
    "channel.entropy_bonus": 0.3,
    "channel.diversity_bonus": 2.0,
    "training.schedule": "constant",
    "evaluation.validation_rounds": 300,
    **{
        f"{stage}.{key}": value
        for stage in ("decompose", "compose")
        for key, value in {"validations": 4, "rounds": 64, "receiver_pool": 64}.items()
    },
    "decompose.steps": 600,
    "decompose.learning_rate": 2e-3,
    "decompose.sender_pool": 128,
    "compose.steps": 1200,
    "compose.learning_rate": 4e-3,
    "compose.sender_pool": 64,
}
BY_CHANNEL = {"reinforce": REINFORCE_RECIPE}
VARIANTS = with_shared(
    **{"li-bowling": LI_BOWLING, "out-of-distribution": OUT_OF_DISTRIBUTION},
    generalisation=GENERALISATION,
    zipf=ZIPF,
    robustness=ROBUSTNESS,
)


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
