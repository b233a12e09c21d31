import csv
import itertools
import json

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from scipy import stats
from scipy.spatial.distance import pdist

from ctd_jax import UserError, metrics
from ctd_jax.cli import main
from ctd_jax.metrics.structure import attribute_distances

WORDS = [list(word) for word in ("ka", "kali", "mo", "moli", "kalilo", "tu")]
PHRASES = [["star", 0], ["star", 90], ["ring", 0], ["ring", 90], ["star", 270], ["ring", 350]]
PAIRS = list(itertools.combinations(range(6), 2))


def apart(first, second):
    turn = abs(first[1] - second[1])
    return (first[0] != second[0]) + min(turn, 360 - turn) / 180


def edits(words, length=max):
    return [Levenshtein.distance(words[a], words[b]) / length([len(words[a]), len(words[b])]) for a, b in PAIRS]


def test_each_kind_of_distance():
    assert attribute_distances(["a", "b", "a"], "equal")[0].tolist() == [0, 1, 0]
    assert attribute_distances(["1", "2", "5"], "linear")[0].tolist() == [0, 0.25, 1]
    assert attribute_distances([1, 2, 5], "linear:2")[0].tolist() == [0, 0.5, 2]
    assert attribute_distances([0, 6, 9, 12, -3], "circular:12")[0].tolist() == [0, 1, 0.5, 0, 0.5]


@pytest.mark.parametrize("distance", [apart, ["equal", "circular:360"]])
@pytest.mark.parametrize(("edit_length", "length"), [("longer", max), ("mean", np.mean)])
@pytest.mark.parametrize(("correlation", "scipys"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)])
def test_topsim_agrees_with_scipy(distance, edit_length, length, correlation, scipys):
    expected = scipys([apart(PHRASES[a], PHRASES[b]) for a, b in PAIRS], edits(WORDS, length)).statistic
    scores = metrics.score(WORDS, PHRASES, distance=distance, correlation=correlation, edit_length=edit_length)
    assert scores == {"topsim": pytest.approx(expected), "num_words": 8, "num_messages": 6}


def test_pearson_and_mantel_go_with_the_usual_distances_too():
    plain, tested = (metrics.score(WORDS, PHRASES, permutations=count) for count in (0, 9))
    assert {key: tested[key] for key in plain} == pytest.approx(plain) and "mantel_p" in tested.keys() - plain
    points = np.random.default_rng(0).random((6, 3))
    expected = stats.pearsonr(pdist(points), edits(WORDS, np.mean)).statistic
    assert metrics.score(WORDS, points, distance="euclidean", correlation="pearson")["topsim"] == pytest.approx(
        expected
    )


def test_mantels_test_nears_that_of_all_permutations():
    gaps = [apart(PHRASES[a], PHRASES[b]) for a, b in PAIRS]
    every = np.array([np.corrcoef(gaps, edits(words))[0, 1] for words in itertools.permutations(WORDS)])
    options = {"distance": apart, "correlation": "pearson", "edit_length": "longer", "permutations": 5000}
    scores = metrics.score(WORDS, PHRASES, **options)
    assert scores["mantel_z"] == pytest.approx((every[0] - every.mean()) / every.std(), abs=0.1)
    assert scores["mantel_p"] == pytest.approx(np.mean(every >= every[0] - 1e-12), abs=0.01)
    assert metrics.score([["a"]] * 6, PHRASES, **options)["mantel_p"] is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"distance": ["equal"]}, "1 distances for a phrase of 2"),
        ({"distance": ["linear", "linear"]}, "needs numbers, but its attribute has 'star'"),
        ({"distance": ["equal", "circular"]}, "circular:PERIOD"),
        ({"distance": ["equal", "linear:0"]}, "linear:RANGE"),
        ({"distance": lambda first, second: np.nan}, "not finite"),
        ({"distance": lambda first, second: None}, "return a number"),
        ({"correlation": "kendall"}, "spearman, pearson"),
        ({"permutations": -1}, "permutations"),
    ],
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(UserError, match=cause):
        metrics.score(WORDS, PHRASES, **options)


def test_a_round_that_is_left_out_takes_its_group_along(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("who,message,phrase\nb,x,NA\na,x,red\nb,x,red\na,y,blue\nb,x,blue\n")
    assert main(["score", str(tmp_path / "a.csv"), "--group=Who", "--missing=NA", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert {name: (own["rounds"], own["cbm"]) for name, own in scores.items()} == {"a": (2, 1), "b": (2, 0.5)}


def test_one_command_gives_the_ten_published_scores(shared_data, capsys):
    path = shared_data / "human-languages.csv"
    columns = ["--message=Word", "--phrase=Shape,Angle", "--group=InputCondition", "--separator="]
    method = ["--distance=equal,circular:360", "--correlation=pearson", "--edit-length=longer", "--mantel=999"]
    assert main(["score", str(path), *columns, *method]) == 0
    printed = {line.split()[0]: line.split()[2] for line in capsys.readouterr().out.splitlines()[1:]}
    rows = csv.DictReader(path.read_text().splitlines())
    assert (
        printed == {row["InputCondition"]: f"{float(row['StructureScore']):.4f}" for row in rows} and len(printed) == 10
    )
