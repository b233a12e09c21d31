"""A stage that ends when validation stops improving."""

import numpy as np
import pytest

from ctd_jax.training.patience import has_stalled


@pytest.mark.parametrize(
    ("losses", "patience", "stalled"),
    [
        ([1.0, 0.9, 0.9, 0.9], 200, True),
        ([1.0, 0.9, 0.9, 0.9], 201, False),
        ([1.0, 0.9, 0.9, 0.9], 0, False),
        ([1.0, 0.998, 0.996, 0.994], 300, True),
        ([1.0, 0.992, 0.984, 0.976], 200, False),  # Small gains add up.
        ([0.001, 0.0005, 0.0001, 0.0], 300, True),
        ([1.0, 1.0, 0.5, 0.1], 100, True),  # A gain after the stop comes too late.
        ([-1.0, -2.0, -3.0, -3.0], 200, False),
    ],
)
def test_stalling(losses, patience, stalled):
    assert has_stalled(np.array([losses]), [0, 100, 200, 300], patience).tolist() == [stalled]
