"""A user's own objects: their labels and splits, with the inputs that the agents see."""

import dataclasses
import hashlib
import logging

import numpy as np

from ctd_jax.data.media import BY_INPUT_KIND, PICTURES
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.input_columns import Media
from ctd_jax.data.readers.measurements import fit_scaling, standardised
from ctd_jax.data.survey import Survey, take_survey
from ctd_jax.errors import UserError
from ctd_jax.functional.sampler import Unknown
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import Run, When, reads
from ctd_jax.worlds.base import World
from ctd_jax.worlds.stimuli import Jittered, OneHots, Rows

HAS_MEDIA = When("the data have pictures, sounds or texts", lambda run: _kind(run) in BY_INPUT_KIND)
HAS_PICTURES = When("the data have pictures", lambda run: BY_INPUT_KIND.get(_kind(run)) == PICTURES)
NO_BACKBONE = When("no backbone reads the pictures", lambda run: not run.settings.data.backbone)


def _kind(run: Run) -> str:
    """Until the data are read, they may be pictures."""
    return run.data.get("input_kind", "pictures")


@reads(data="source sheet columns exclude image_column audio_column text_column pattern group split")
@reads(data="attributes bins features tags empty_tags missing min_count")
@reads(data="backbone", when=HAS_MEDIA)
@reads(data="image_size jitter", when=(HAS_PICTURES, NO_BACKBONE))
def load(settings: Settings) -> World:
    """Reads the objects in `data.source`. Without other inputs, the agents see one-hot attributes."""
    if settings.data.tags and settings.data.mixed_lengths:
        raise UserError("With data.tags, phrases already differ in length; leave out data.mixed_lengths.")
    survey = take_survey(settings.data)
    dataset, labels, splits = survey.dataset, survey.labels, survey.splits
    attributes, concepts, objects, unknown = labels
    attribute_of = np.array([place for place, column in enumerate(attributes) for _ in column.concepts], np.int32)
    world = World(
        f"{len(objects):,} objects given by their attributes",
        concepts,
        objects,
        splits.phrases,
        OneHots(objects, len(concepts)),
        in_decompose=splits.shown & ~splits.repeats & ~unknown.all(axis=1),
        in_compose=(labels.whole | (not concepts)) & ~splits.repeats,
        homes=splits.homes,
        notes=survey.notes,
        attributes=attributes,
        unknown=Unknown(unknown, attribute_of) if unknown.any() else None,
        reading={"unknown_cells": int(unknown.sum())} if unknown.any() else {},
        name_of=dataset.name,
    )
    if not isinstance(inputs := dataset.inputs, Media):
        return world if survey.inputs is None else _with_vectors(world, survey, survey.inputs)
    world = dataclasses.replace(world, source=f"{len(inputs):,} {inputs.medium.plural}")
    if isinstance(inputs, Pictures):
        world = dataclasses.replace(world, ranges=inputs.ranges, thumbnail=inputs.thumbnail)
    else:
        world = dataclasses.replace(world, excerpt=inputs.excerpt)
    if backbone := settings.data.backbone or inputs.medium.backbone:
        return _with_backbone(world, inputs, backbone)
    pixels, jitter = np.asarray(survey.inputs), settings.data.jitter
    return dataclasses.replace(world, stimuli=Jittered(pixels, jitter) if jitter else Rows(pixels, "pictures"))


def _with_backbone(world: World, objects: Media, backbone: str) -> World:
    from ctd_jax.data.backbones import cache, encoders  # A run from scratch needs none of these.

    encoder, record = encoders.choose_encoder(objects, backbone)
    digest = hashlib.sha256(encoder.digest.encode() + b"".join(objects.cache_keys())).hexdigest()
    return dataclasses.replace(
        world,
        source=f"{world.source}, through {backbone}",
        stimuli=Rows(cache.features_of(objects, encoder), objects.medium.input_kind),
        computed_from=lambda: digest,
        reading={**world.reading, "backbone": record},
    )


def _with_vectors(world: World, survey: Survey, rows: np.ndarray) -> World:
    reading, names = {}, list(survey.dataset.measured)
    if names:
        reading = {"features": {"names": names, **fit_scaling(rows[(survey.splits.homes == 0) & survey.splits.shown])}}
        if blanks := int(np.isnan(rows).sum()):
            logging.getLogger(__name__).warning(
                "warning: %s cells of data.features are empty, and count as the training split's mean.", f"{blanks:,}"
            )
        rows = standardised(rows, reading["features"])
    source = f"{len(rows):,} vectors of {rows.shape[1]:,} features"
    return dataclasses.replace(world, source=source, stimuli=Rows(rows), reading={**world.reading, **reading})
