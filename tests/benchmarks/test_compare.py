import pytest

from compare import run_to_quality, settings_of
from sides import Mode, Ours, Reference


class Learner:
    """Two processes, whose three seeds gain 0.1 of CBM on average in each turn of 2 seconds."""

    setup_seconds, turns = 1.0, 0

    def train(self, steps):
        self.turns += 1
        return 2.0

    def call(self, method):
        return [[0.0, 0.1 * self.turns], [0.2 * self.turns]]


@pytest.mark.parametrize(
    ("max_steps", "max_seconds", "expected"),
    [(999, 99, (9, 200, True)), (999, 4, (5, 100, False)), (50, 99, (3, 50, False))],
)
def test_a_race_ends_at_the_first_check_that_passes_or_at_a_limit(max_steps, max_seconds, expected):
    run = run_to_quality(Learner(), 50, 0.35, max_steps, max_seconds)
    assert (run["seconds"], run["steps"], run["arrived"]) == expected


def test_the_reference_learns_things_words_from_the_exported_world():
    pytest.importorskip("torch")
    settings = settings_of("thing", validation_rounds=300)
    reference = Reference(settings, Ours(settings).export(), [0], Mode(per_core=True, compiled=False), "cpu")
    assert reference.cbm()[0] < 0.4
    reference.train(500)
    assert reference.cbm()[0] > 0.9
