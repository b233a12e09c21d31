"""The 64 objects and the six tasks. NumPy only."""

import itertools

import numpy as np

ATTRIBUTES = {
    "color": ("red", "green", "blue", "purple"),
    "shape": ("square", "triangle", "circle", "star"),
    "style": ("dotted", "solid", "filled", "dashed"),
}
VALUES = 4  # Of each attribute.
CONCEPTS = tuple(itertools.chain(*ATTRIBUTES.values()))
TASKS = np.array(list(itertools.permutations(range(len(ATTRIBUTES)), 2)), np.int32)  # Two attributes, in order.
TRAINING_OBJECTS = 51


def episodes(seed: int) -> dict[str, np.ndarray]:
    """Splits the objects at random, and pairs each with every task.

    Returns:
        For `train` and `test`, `[episodes, 4]` rows: an object's three concepts, and the number of a task.
    """
    values = np.array(list(np.ndindex(*[VALUES] * len(ATTRIBUTES))))
    objects = np.random.default_rng(seed).permutation(values + VALUES * np.arange(len(ATTRIBUTES)))
    return {
        name: np.array([(*concepts, task) for concepts in part for task in range(len(TASKS))], np.int32)
        for name, part in zip(("train", "test"), np.split(objects, [TRAINING_OBJECTS]), strict=True)
    }
