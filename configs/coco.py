"""COCO: photographs as ResNet-50 features. The first run embeds and caches them, with the extra `backbones`.

    python experiments/run.py --config=configs/coco.py --config.data.source=FOLDER

`data.source` is a COCO folder, or `tfds`. The recipe is untuned, and the full data set is unmeasured.
Variants: `coco.py:paper` is the published recipe, and `coco.py:smoke` has one target, so 100 photographs will do.
"""

from ml_collections import ConfigDict

from ctd_jax.config import REINFORCE_ON_PICTURES, pick_variant, with_shared

FAST = {
    "world": "coco",
    "data.backbone": "microsoft/resnet-50",
    "agents.encoder": "mlp",
    "agents.hidden": 256,
    "training.continuous_share": 0.25,
    "decompose.steps": 2000,
    "decompose.learning_rate": 2e-3,
    "decompose.rounds": 64,
    "decompose.sender_pool": 512,
    "compose.steps": 500,
    "compose.learning_rate": 3e-4,
    "compose.rounds": 48,
    "compose.sender_pool": 480,
    "compose.validations": 4,
}
BY_CHANNEL = {"reinforce": REINFORCE_ON_PICTURES}
PAPER = {"agents.hidden": 100}
SMOKE = {"decompose.targets": 1, "compose.targets": 1}
VARIANTS = with_shared(paper=PAPER, smoke=SMOKE)


def get_config(variant: str = "") -> ConfigDict:
    return pick_variant(variant, FAST, VARIANTS)
