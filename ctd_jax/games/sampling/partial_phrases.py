"""Phrases that name only some of an object's concepts, for `data.mixed_lengths`."""

import itertools

import numpy as np

from ctd_jax.data.splits import SPLITS, Phrases, padded

MAX_PHRASES = 1000  # Of each length, in each split.
DRAWS = 20 * MAX_PHRASES
DRAWN_CELLS = 16 * DRAWS  # Wider phrases get fewer draws, since hardly any of their parts come twice.


def all_partial_phrases(phrases: Phrases, seed: int) -> list[Phrases]:
    """Returns the partial phrases of each length, from one concept up."""
    return [partial_phrases(phrases, length, seed) for length in range(1, phrases["train"].shape[1])]


def partial_phrases(phrases: Phrases, length: int, seed: int) -> Phrases:
    """Draws phrases of `length` concepts from each split's whole phrases.

    The splits are disjoint, except that each has every single concept. A held-out split takes the same share of the
    partial phrases as it has of the whole ones.

    Args:
        phrases: each split's whole phrases, as `[phrases, width]` concept ids.
        length: how many concepts to keep, in their order.
        seed: fixes the draw.

    Returns:
        Each split's partial phrases, padded to `width` with `NO_CONCEPT`.
    """
    rng = np.random.default_rng([seed, length])
    width, total = phrases["train"].shape[1], sum(map(len, phrases.values()))
    draws = DRAWS if length == 1 else min(DRAWS, DRAWN_CELLS // width)
    found = {}  # For each split, maps its distinct partial phrases to their sorted concepts.
    for split, whole in phrases.items():
        rows = whole[rng.integers(len(whole), size=draws)]
        places = np.sort(rng.random(rows.shape).argsort(axis=1)[:, :length])
        parts = np.take_along_axis(rows, places, axis=1)
        found[split] = dict(zip(_as_bytes(parts), _as_bytes(np.sort(parts)), strict=True))
    if length > 1:
        count = len({bag for parts in found.values() for bag in parts.values()})
        taken: set[bytes] = set()
        for split in reversed(SPLITS):
            quota = count if split == "train" else max(1, round(count * len(phrases[split]) / total))
            found[split] = dict(
                itertools.islice((pair for pair in found[split].items() if pair[1] not in taken), quota)
            )
            taken |= set(found[split].values())
    return {
        split: padded(np.frombuffer(b"".join(list(parts)[:MAX_PHRASES]), np.int32).reshape(-1, length), width)
        for split, parts in found.items()
    }


def _as_bytes(rows: np.ndarray) -> list[bytes]:
    return np.ascontiguousarray(rows, np.int32).view(f"V{4 * rows.shape[1]}").ravel().tolist()
