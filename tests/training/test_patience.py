"""A stage that ends when validation stops improving."""

import numpy as np
import pytest

from ctd_jax.training.patience import count_plateaus


@pytest.mark.parametrize(
    ("losses", "patience", "count"),
    [
        ([1.0, 0.9, 0.9, 0.9], 200, 1),
        ([1.0, 0.9, 0.9, 0.9], 201, 0),
        ([1.0, 0.9, 0.9, 0.9], 0, 0),
        ([1.0, 0.998, 0.996, 0.994], 300, 1),
        ([1.0, 0.992, 0.984, 0.976], 200, 0),  # Small gains add up.
        ([0.001, 0.0005, 0.0001, 0.0], 300, 1),
        ([1.0, 1.0, 3.0, 2.0], 100, 1),  # After a plateau, a loss is compared only with those since.
        ([1.0, 1.0, 0.5, 0.5], 100, 2),
        ([-1.0, -2.0, -3.0, -3.0], 200, 0),
    ],
)
def test_plateaus(losses, patience, count):
    assert count_plateaus(np.array([losses]), [0, 100, 200, 300], patience).tolist() == [count]
