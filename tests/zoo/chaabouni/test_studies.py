import pytest

from ctd_jax.zoo.chaabouni.studies import length_by_frequency


def test_length_is_held_against_frequency():
    rounds = [{"phrase": [f"a1={rank}"], "message": [0] * rank} for rank in (2, 0, 1)]
    found = length_by_frequency(rounds, {"train_rebuilt": 1})
    assert found == pytest.approx({"length_excess": 7 / 11 - 1, "length_correlation": -1, "fit": 1})
