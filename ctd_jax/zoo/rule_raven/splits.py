"""The sets of problems that a run trains on and is scored on (appendix A.3)."""

import hashlib
import itertools
from typing import NamedTuple

import numpy as np

from ctd_jax.zoo.rule_raven.problems import Problems, draw_problems
from ctd_jax.zoo.rule_raven.rules import ATTRIBUTES, JOINT, PRETRAINING, RULES
from ctd_jax.zoo.rule_raven.settings import RavenSettings

# The rule that each attribute never has in training.
WITHHELD = {
    "Expo-ood-L2": ("varprogression_2",) * 4,
    "Expo-ood-L1": ("progression_2", "minus", "min", "varprogression_2"),
}
INPO_COMBINATIONS = 300


class Splits(NamedTuple):
    """`joint` has `train`, `validation` and a set for each regime; `pretraining` has the first two.

    Each set is shuffled. With one seed, problem i of a set has the same rules at every number of values.
    """

    joint: dict[str, Problems]
    pretraining: dict[str, Problems]

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for problems in (*self.joint.values(), *self.pretraining.values()):
            for array in problems:
                digest.update(array.astype("<i2").tobytes())
        return digest.hexdigest()[:16]


def make_splits(settings: RavenSettings, level: str, seed: int) -> Splits:
    """No two problems of any sets have the same nine panels."""
    rng = np.random.default_rng([seed, 0])
    combinations = rng.permutation(list(itertools.product(JOINT, repeat=len(ATTRIBUTES))))
    novel = (combinations == [RULES.index(name) for name in WITHHELD[level]]).any(axis=1)
    inpo, trained = np.split(combinations[~novel], [INPO_COMBINATIONS])
    sets = {"train": trained, "validation": trained, "ID": trained, "Inpo-ood": inpo, level: combinations[novel]}
    simple = rng.choice(PRETRAINING, (2, settings.pretraining_problems, len(ATTRIBUTES)))
    rules = [rng.permutation(own.repeat(settings.problems, axis=0)) for own in sets.values()]
    seen: set[bytes] = set()
    style = "cube" if settings.distractors == "i-raven" and not settings.redraw else settings.distractors
    drawn = [draw_problems(rng, own, settings.values, style, seen) for own in (*rules, *simple)]
    return Splits(dict(zip(sets, drawn[:-2], strict=True)), {"train": drawn[-2], "validation": drawn[-1]})
