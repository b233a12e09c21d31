"""Phrases that name only some of an object's concepts, for `data.mixed_lengths`."""

import numpy as np

from ctd_jax.worlds.base import NO_CONCEPT, SPLITS

MAX_PHRASES = 1000  # Of each length, in each split.


def partial_phrases(phrases: dict[str, np.ndarray], length: int, seed: int) -> dict[str, np.ndarray]:
    """Returns for each split some `length` concepts of its whole phrases, in order and padded with `NO_CONCEPT`.

    The splits are disjoint, except that each has every single concept. A held-out split takes the same share of the
    partial phrases as it has of the whole ones.
    """
    rng = np.random.default_rng([seed, length])
    width, total = phrases["train"].shape[1], sum(map(len, phrases.values()))
    found = {}
    for split, whole in phrases.items():
        rows = whole[rng.integers(len(whole), size=20 * MAX_PHRASES)]
        places = np.sort(rng.random(rows.shape).argsort(axis=1)[:, :length])
        found[split] = list(dict.fromkeys(map(tuple, np.take_along_axis(rows, places, axis=1).tolist())))
    if length > 1:
        count = len({tuple(sorted(part)) for parts in found.values() for part in parts})
        taken: set[tuple[int, ...]] = set()
        for split in reversed(SPLITS):
            quota = count if split == "train" else max(1, round(count * len(phrases[split]) / total))
            found[split] = [part for part in found[split] if tuple(sorted(part)) not in taken][:quota]
            taken |= {tuple(sorted(part)) for part in found[split]}
    padding = (NO_CONCEPT,) * (width - length)
    return {
        split: np.array([part + padding for part in parts[:MAX_PHRASES]], np.int32).reshape(-1, width)
        for split, parts in found.items()
    }
