import pytest
from matplotlib.figure import Figure

from ctd_jax.reports.scores import SCORES
from ctd_jax.sweeps.pictures import plots_of


@pytest.fixture
def drawn(monkeypatch):
    """Plots a sweep whose cells have the ACC `rate + size / 100`, give or take 0.1. Returns the axes."""
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))

    def drawn(rates, sizes):
        cells = [
            [{"rate": rate, "size": size, "acc": rate + size / 100 + luck} for luck in (-0.1, 0, 0.1)]
            for rate in rates
            for size in sizes
        ]
        assert list(plots_of(["rate", "size"], cells, {"acc": SCORES["acc"]})) == ["ACC"]
        return figures[0].axes[0]

    return drawn


def test_one_swept_key_gives_a_line_with_every_seed_and_an_interval(drawn):
    axes = drawn([0.5, 0.3], [0])
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0.3", "0.5"]
    heights = [height for line in axes.lines for height in line.get_ydata()]
    assert heights == pytest.approx([0.2, 0.4, 0.3, 0.5, 0.4, 0.6, 0.3, 0.5])
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert [band.min(), band.max()] == pytest.approx([0.3 - 0.2484, 0.5 + 0.2484], abs=1e-4)


def test_two_swept_keys_give_a_heat_map(drawn):
    axes = drawn([0.5, 0.3], [1, 2, 3])
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("rate", "size")
    assert axes.images[0].get_array().ravel().tolist() == pytest.approx([0.31, 0.32, 0.33, 0.51, 0.52, 0.53])
    assert axes.texts[0].get_text() == "0.51\n±0.25"
