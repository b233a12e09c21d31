import jax
import numpy as np
import pytest

from ctd_jax.functional import Observations
from ctd_jax.worlds.stimuli import Jittered


def test_jitter_moves_and_lights_a_picture_in_training_alone():
    rows = np.zeros((1, 24, 24, 3), np.uint8)
    rows[0, 10, 10] = 102
    seen = Observations(np.zeros(2, int), np.array([[0.5] * 6, [0, 1, 1, 0.5, 0.5, 0]], "f"), np.zeros(2, int))
    scored, trained = (
        np.asarray(jax.jit(Jittered.observe, static_argnums=2)(Jittered(rows, 1.0), seen, own)) for own in (False, True)
    )
    np.testing.assert_allclose([*scored, trained[0]], [rows[0] / 255] * 3, atol=1e-6)
    assert trained[1, 12, 8] == pytest.approx(0.4 * np.exp([0.3, 0.3, 0.2])) and np.count_nonzero(trained[1]) == 3
