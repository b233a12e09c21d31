"""COCO: photographs as a backbone's features, with their object categories as concepts (appendix B)."""

import collections
import functools

import numpy as np

from ctd_jax.data.backbones.embedding import embed, identity
from ctd_jax.data.concepts import NO_CONCEPT
from ctd_jax.data.readers.photographs import MAX_CATEGORIES, read_album
from ctd_jax.data.splits import LEAST_PHRASES, SPLITS, assign_splits
from ctd_jax.errors import UserError
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import reads
from ctd_jax.worlds.base import World, split_phrases
from ctd_jax.worlds.stimuli import Rows

SPLIT_SIZES = (261, 14, 26)
# Of every five photographs with the same categories, three train, one validates and one tests.
SPLIT_CYCLE = (0, 1, 0, 2, 0)

Categories = tuple[int, ...]


@reads(data="source backbone mirror_distractors", decompose="targets", compose="targets", stage="targets")
def load(settings: Settings) -> World:
    """Reads the photographs in `data.source`, and embeds them with `data.backbone`."""
    album = read_album(settings.data.source)
    category_sets = [photograph.categories for photograph in album.photographs]
    singles = set(_common(category_sets, 1, "decompose.targets", settings.decompose.targets))
    pairs = _common(category_sets, 2, "compose.targets", settings.compose.targets)[: sum(SPLIT_SIZES)]
    validation, test = (max(LEAST_PHRASES, len(pairs) * size // sum(SPLIT_SIZES)) for size in SPLIT_SIZES[1:])
    sizes = (len(pairs) - validation - test, validation, test)
    phrases = split_phrases(np.array(pairs, np.int32), sizes, settings.data.seed)
    objects = np.array(
        [categories + (NO_CONCEPT,) * (MAX_CATEGORIES - len(categories)) for categories in category_sets], np.int32
    )
    return World(
        source=f"{len(category_sets):,} photographs with one to three categories, from {album.origin}",
        concepts=album.categories,
        objects=objects,
        phrases=phrases,
        stimuli=Rows(embed(album, settings.data.backbone), "photographs"),
        in_decompose=np.array([categories in singles for categories in category_sets]),
        in_compose=np.array([len(categories) > 1 for categories in category_sets]),
        homes=assign_splits(objects, phrases, SPLIT_CYCLE, settings.data.seed),
        ranges=album.ranges,
        paper_protocol=True,
        reading={"backbone": {"name": settings.data.backbone, "whole": True}, "is_the_papers": sizes == SPLIT_SIZES},
        computed_from=functools.partial(identity, album, settings.data.backbone),
    )


def _common(category_sets: list[Categories], length: int, key: str, targets: int) -> list[Categories]:
    """Returns the sets of `length` categories that enough photographs show with nothing else, commonest first."""
    counts = collections.Counter(categories for categories in sorted(category_sets) if len(categories) == length)
    common = [categories for categories, count in counts.most_common() if count >= targets]
    least = LEAST_PHRASES * (1 if length == 1 else len(SPLITS))
    if len(common) < least:
        name = "categories" if length == 1 else "pairs of categories"
        raise UserError(
            f"Too little data for {key}={targets}: {counts.total()} photographs show {len(counts)} {name} and nothing "
            f"else, and {len(common)} of these have {targets} photographs or more (the most is "
            f"{max(counts.values(), default=0)}); {least} are needed. Lower {key} or add photographs."
        )
    return common
