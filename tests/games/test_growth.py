"""The forms that keep samplers small and quick, beside plain ones. benchmarks/tables.py times them."""

import jax
import numpy as np
import pytest

from ctd_jax import UserError
from ctd_jax.data.kinds import find_rows, first_of_each
from ctd_jax.data.splits import hold_out
from ctd_jax.functional.rounds import RoundSpec, draw_private_rounds
from ctd_jax.functional.sampler import holds
from ctd_jax.games.sampling import samplers as samplers
from ctd_jax.games.sampling.balance import ORDER_LENGTH, balanced
from ctd_jax.games.sampling.concept_index import ConceptIndex
from ctd_jax.games.sampling.fixed_rounds import fixed_rounds
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.settings import DataSettings
from ctd_jax.worlds.base import World
from ctd_jax.worlds.stimuli import OneHots


def world_of(cells, values):
    objects = (cells + values * np.arange(cells.shape[1])).astype(np.int32)
    names = tuple(map(str, range(values * cells.shape[1])))
    phrases = hold_out(objects[first_of_each(objects)], 0)
    return World("", names, objects, phrases, OneHots(objects, len(names)), paper_protocol=True)


@pytest.mark.parametrize("width", [1, 3, 64])
def test_rows_are_ordered_and_found_as_numpy_and_a_dict_do(width):
    rng = np.random.default_rng(width)
    rows = rng.integers(-1, 9, (40, width))[rng.integers(40, size=200)]
    np.testing.assert_array_equal(first_of_each(rows), np.unique(rows, axis=0, return_index=True)[1])
    index = {tuple(row): place for place, row in enumerate(rows[:20])}
    assert find_rows(rows, rows[:20]).tolist() == [index.get(tuple(row), -1) for row in rows]


def test_the_index_agrees_with_a_pass_over_every_object():
    rng = np.random.default_rng(0)
    objects = rng.integers(-1, 4, (300, 3))
    concept_index = ConceptIndex(objects)
    for phrase in rng.integers([0, -1, -1], 4, (30, 3)):
        np.testing.assert_array_equal(concept_index.of(phrase), holds(phrase, objects))
        shared = sum(np.minimum((objects == concept).sum(axis=1), (phrase == concept).sum()) for concept in range(4))
        np.testing.assert_array_equal(concept_index.shared_with(phrase), shared)
        np.testing.assert_array_equal(concept_index.lacking_at_most_one(phrase), shared >= (phrase >= 0).sum() - 1)


@pytest.mark.parametrize(("attributes", "values"), [(64, 2), (2, 200)])
def test_a_wide_or_many_valued_table_still_gets_a_balanced_tour(attributes, values):
    world = world_of(np.random.default_rng(0).integers(values, size=(2000, attributes)), values)
    stops = balanced(make_sampler(world, False, "train", DataSettings())).balanced_order
    tour = stops.objects[stops.starts[:ORDER_LENGTH]]

    def unevenness(objects):
        stretches = world.objects[objects].reshape(-1, 512 * attributes)
        return np.var([np.bincount(own, minlength=attributes * values) for own in stretches])

    assert unevenness(tour) < 0.7 * unevenness(np.random.default_rng(0).permutation(tour))


@pytest.mark.usefixtures("quick_compilation")
def test_scarce_distractors_are_listed_and_drawn_evenly():
    cells = np.column_stack([np.arange(10_005) < 5, np.arange(10_005) % 5])
    sampler = make_sampler(world_of(cells, 5), False, "train", DataSettings())
    assert sampler.rivals.counts.tolist() == [5] + [10_005] * 6
    rounds = fixed_rounds(sampler, RoundSpec(1, 0, 1, 20), "validation", 700, 0, seed=0)
    drawn = rounds.receiver.objects[rounds.phrases[:, 0] == 0, 1:]
    np.testing.assert_allclose(np.bincount(drawn.ravel()), [400] * 5, atol=60)
    draw = jax.jit(draw_private_rounds, static_argnums=(2, 3, 4))
    phrases, batch = draw(jax.random.key(0), sampler, RoundSpec(1, 0, 1, 4), 64, 0)
    distractors = np.asarray(batch.receiver.observations.objects).reshape(5, 64)[1:]
    assert set(distractors[:, np.asarray(phrases) == 0].ravel()) == set(range(5))


def test_a_concept_without_distractors_is_refused():
    with pytest.raises(UserError, match="All 6 objects of the train split are 0"):
        make_sampler(world_of(np.column_stack([[0] * 6, np.arange(6) % 2]), 2), False, "train", DataSettings())


def test_thinned_lists_of_targets_still_hold_their_phrases(monkeypatch):
    monkeypatch.setattr(samplers, "MAX_LISTED", 3 * 1000 * 7)
    world = world_of(np.random.default_rng(0).integers(3, size=(900, 4)), 3)
    sampler = make_sampler(world, True, "train", DataSettings(mixed_lengths=True))
    assert sampler.counts[sampler.phrases[:, -1] < 0].max() == 7
    for phrase, start, count in zip(sampler.phrases, sampler.starts, sampler.counts, strict=True):
        assert holds(phrase, world.objects[sampler.members[start : start + count]]).all()
