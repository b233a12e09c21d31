import numpy as np

from ctd_jax.zoo.ctd.studies.problems import Problem

SMALL = Problem(0, (3, 2), 4000, skew=1.0, depth=2, gain=1.5, features=8, noise=0.0)


def test_a_seed_fixes_its_problem_and_every_fourth_has_the_same_sizes():
    assert Problem.draw(1) == Problem(1, (9, 13, 16, 2), 2000, skew=1.0, depth=3, gain=1.0, features=64, noise=0.5)
    assert Problem.draw(4) == Problem(4, (6, 9, 7, 12), 20_000, skew=0.0, depth=2, gain=1.5, features=64, noise=0.1)
    assert (SMALL.columns()["features"] == SMALL.columns()["features"]).all()


def test_shares_follow_zipfs_law_and_features_follow_from_the_attributes_and_the_noise():
    columns = SMALL.columns()
    np.testing.assert_allclose(np.bincount(columns["a1"]) / 4000, np.array([6, 3, 2]) / 11, atol=0.02)
    rows = np.column_stack([columns["features"].round(4), columns["a1"], columns["a2"]])
    assert len(np.unique(rows, axis=0)) == len(np.unique(rows[:, :8], axis=0)) == 6
    noise = SMALL._replace(noise=0.3).columns()["features"] - columns["features"]
    np.testing.assert_allclose([noise.std(), columns["features"].std()], [0.3, 1], atol=0.01)
