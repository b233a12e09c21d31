"""COCO: photographs as a backbone's features, with their object categories as concepts (appendix B)."""

import collections
import functools

import numpy as np

from ctd_jax.data.backbones.embedding import embed, identity
from ctd_jax.data.readers.photographs import MAX_CATEGORIES, read_album
from ctd_jax.data.splits import LEAST_PHRASES
from ctd_jax.errors import UserError
from ctd_jax.settings import Settings
from ctd_jax.worlds.base import NO_CONCEPT, SPLITS, World, deal_homes, split_phrases
from ctd_jax.worlds.stimuli import Rows

SPLIT_SIZES = (261, 14, 26)
DEAL = (0, 1, 0, 2, 0)  # Of every five photographs of a kind, three train, one validates and one tests.

Kind = tuple[int, ...]


def load(settings: Settings) -> World:
    album = read_album(settings.data.source)
    kinds = [photograph.categories for photograph in album.photographs]
    singles = set(_common(kinds, 1, "decompose.targets", settings.decompose.targets))
    pairs = _common(kinds, 2, "compose.targets", settings.compose.targets)[: sum(SPLIT_SIZES)]
    validation, test = (max(LEAST_PHRASES, len(pairs) * size // sum(SPLIT_SIZES)) for size in SPLIT_SIZES[1:])
    sizes = (len(pairs) - validation - test, validation, test)
    phrases = split_phrases(np.array(pairs, np.int32), sizes, settings.data.seed)
    objects = np.array([kind + (NO_CONCEPT,) * (MAX_CATEGORIES - len(kind)) for kind in kinds], np.int32)
    return World(
        source=f"{len(kinds):,} photographs with one to three categories, from {album.origin}",
        concepts=album.categories,
        objects=objects,
        phrases=phrases,
        stimuli=Rows(embed(album, settings.data.backbone), "photographs"),
        in_decompose=np.array([kind in singles for kind in kinds]),
        in_compose=np.array([len(kind) > 1 for kind in kinds]),
        homes=deal_homes(objects, phrases, DEAL, settings.data.seed),
        ranges=album.ranges,
        paper_protocol=True,
        reading={"backbone": {"name": settings.data.backbone, "whole": True}, "is_the_papers": sizes == SPLIT_SIZES},
        computed_from=functools.partial(identity, album, settings.data.backbone),
    )


def _common(kinds: list[Kind], length: int, key: str, targets: int) -> list[Kind]:
    """Returns the sets of `length` categories that enough photographs show with nothing else, commonest first."""
    counts = collections.Counter(kind for kind in sorted(kinds) if len(kind) == length)
    common = [kind for kind, count in counts.most_common() if count >= targets]
    least = LEAST_PHRASES * (1 if length == 1 else len(SPLITS))
    if len(common) < least:
        name = "categories" if length == 1 else "pairs of categories"
        raise UserError(
            f"Too little data for {key}={targets}: {counts.total()} photographs show {len(counts)} {name} and nothing "
            f"else, and {len(common)} of these have {targets} photographs or more (the most is "
            f"{max(counts.values(), default=0)}); {least} are needed. Lower {key} or add photographs."
        )
    return common
