import jax
import numpy as np
import pytest

from ctd_jax.games.sampling.augmentations import distinct, reusing
from ctd_jax.worlds import Observations
from helpers import experiment, same


def test_an_objects_first_augmentations_come_again_in_turn():
    objects = np.array([[7, 7], [7, 3], [7, 7], [7, 7], [3, 7]])
    seen = Observations(objects, np.arange(10.0).reshape(5, 2, 1), np.array([[1, 1]] * 4 + [[2, 1]]))
    assert reusing(seen, 3).styles[..., 0].tolist() == [[0, 1], [2, 3], [0, 1], [2, 0], [8, 1]]
    assert reusing(seen, 100).styles[..., 0].tolist() == [[0, 1], [0, 3], [1, 0], [1, 0], [8, 1]]


@pytest.mark.parametrize("name", ["mnist", "shape"])
def test_reuse_keeps_objects_piles_and_targets_and_shows_a_picture_once_in_a_round(name):
    fresh, pooled = (
        experiment(name, {"evaluation.reuse": reuse, "regimes": "CtD-ZS"}).scored_task("composite").scored_rounds
        for reuse in (1, 8)
    )
    for before, after in zip(fresh, pooled, strict=True):
        assert same([side[::2] for side in before[1:]], [side[::2] for side in after[1:]])
        assert same(before.receiver.styles[:, 0], after.receiver.styles[:, 0])
        for side in after[1:]:
            pictures, index = distinct(side)
            assert same(jax.tree.map(lambda part, index=index: part[index], pictures), side)
            assert np.bincount(index.ravel()).max() <= 8 and len(pictures.objects) < index.size / 4
            assert np.diff(np.sort(index)).min() > 0
    assert same(pooled[0].sender, pooled[1].sender)
