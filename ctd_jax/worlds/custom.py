"""A user's own objects: their labels and splits, with the pictures or features that the agents see."""

import dataclasses
import hashlib
import logging

import numpy as np

from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.measurements import fit_scaling, standardised
from ctd_jax.data.survey import Survey, range_notes, take_survey
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.functional.sampler import Unknown
from ctd_jax.settings import DataSettings, Settings
from ctd_jax.settings.reading import When, reads
from ctd_jax.worlds.base import Stimuli, World
from ctd_jax.worlds.stimuli import Jittered, OneHots, Rows

HAS_PICTURES = When("the data have pictures", lambda run: run.data.get("input_kind") not in ("concepts", "arrays"))
NO_BACKBONE = When("no backbone reads the pictures", lambda run: not run.settings.data.backbone)


@reads(data="source attributes image_column pattern group split bins features tags empty_tags missing sheet")
@reads(data="backbone", when=HAS_PICTURES)
@reads(data="image_size jitter", when=(HAS_PICTURES, NO_BACKBONE))
def load(settings: Settings) -> World:
    """Reads the objects in `data.source`. Without pictures or features, the agents see one-hot attributes."""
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
    if isinstance(dataset.inputs, Pictures):
        return _with_pictures(world, survey, dataset.inputs, settings.data)
    return world if survey.inputs is None else _with_vectors(world, survey, survey.inputs)


def _with_pictures(world: World, survey: Survey, pictures: Pictures, data: DataSettings) -> World:
    source = f"{len(pictures):,} pictures"
    stimuli: Stimuli
    if backbone := data.backbone:
        from ctd_jax.data.backbones import cache, models, network  # A run from scratch loads no network.

        model = models.find_model(backbone)
        stimuli = Rows(cache.features_of(pictures, network.Network(model)), "photographs")
        digest = hashlib.sha256(model.digest.encode() + b"".join(cache.keys_of(pictures))).hexdigest()
        folder = user_path(backbone)
        name = str(folder.absolute()) if folder.is_dir() else backbone
        reading = {**world.reading, "backbone": {"name": name, "digest": model.digest, "whole": True}}
        source = f"{source}, through {backbone}"
        world = dataclasses.replace(world, computed_from=lambda: digest, reading=reading)
    else:
        pixels = np.asarray(survey.inputs)
        stimuli = Jittered(pixels, data.jitter) if data.jitter else Rows(pixels, "pictures")
    notes = (*world.notes, *range_notes(pictures))
    return dataclasses.replace(
        world, source=source, stimuli=stimuli, ranges=pictures.ranges, notes=notes, thumbnail=pictures.thumbnail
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
