import csv
import json

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from ctd_jax import UserError
from ctd_jax.cli import main
from ctd_jax.metrics import score
from ctd_jax.metrics.files import read_corpus
from helpers import FAULTS

MESSAGES = [[1, 3], [1, 4], [2, 3], [2, 4]]
PHRASES = [["red", "star"], ["red", "ring"], ["blue", "star"], ["blue", "ring"]]
FORMS = {
    "list": str,
    "JSON": lambda row: json.dumps(row, separators=",:"),
    "tuple": lambda row: str(tuple(row)),
    "NumPy's str": lambda row: str(np.array(row)),
    "NumPy's repr": lambda row: repr(np.array(row)),
    "NumPy's scalars": lambda row: str(list(np.array(row))),
    "a batch of one": lambda row: str([row]),
    "None as padding": lambda row: str([*row, None]),
    "PyTorch": lambda row: f"tensor({row}, device='cuda:0')",
    "PyTorch's scalars": lambda row: "[" + ", ".join(f"tensor({word!r})" for word in row) + "]",
    "JAX": lambda row: f"Array({row}, dtype=int32)",
    "TensorFlow": lambda row: f"tf.Tensor({np.array(row)}, shape=(2,), dtype=int32)",
    "two lines": lambda row: str(np.array(row)).replace(" ", "\n "),
    **{f"between {mark!r}": lambda row, mark=mark: mark.join(map(str, row)) for mark in (*",;|.-_/:", ", ", " | ")},
}


def written(tmp_path, messages, phrases):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("message", "phrase"), *zip(messages, phrases, strict=True)])
    return tmp_path / "a.csv"


def scored(capsys, *flags):
    assert main(["score", "--json", *map(str, flags)]) == 0
    captured = capsys.readouterr()
    return json.loads(captured.out), captured.err


SETTLED_BY = {
    "score-float-end-token": ["--end-token=0"],
    "score-letters-marked-phrases": ["--separator="],
    "score-numbered-attributes": ["--by-place"],
}


@pytest.mark.parametrize("path", sorted(FAULTS.glob("score-*")), ids=lambda path: path.stem)
def test_a_reported_file_scores_as_a_perfect_language(capsys, path):
    flags = SETTLED_BY.get(path.stem, [])
    assert scored(capsys, path, *flags)[0]["cbm"] == 1
    if flags:
        assert main(["score", str(path)]) == 2
        said = capsys.readouterr()
        assert not said.out and flags[0] in said.err


def test_concepts_lose_their_case_and_width_and_words_keep_theirs(tmp_path, capsys):
    assert scored(capsys, FAULTS / "score-case.csv")[0]["ami"] == 1
    path = written(tmp_path, ["a", "a", "a", "A", "A"], ["Red", "RED", "\uff52ed", "blue", "Blue"])
    assert tuple(map(list, read_corpus(path)[:2])) == ([["a"]] * 3 + [["A"]] * 2, [["Red"]] * 3 + [["blue"]] * 2)


@pytest.mark.parametrize("form", FORMS)
def test_sequences_read_alike_however_they_are_written(tmp_path, form):
    write, spaced = FORMS[form], lambda row: " ".join(map(str, row))
    for messages, phrases in ((write, spaced), (spaced, write), (write, write)):
        path = written(tmp_path, map(messages, MESSAGES), map(phrases, PHRASES))
        assert tuple(map(list, read_corpus(path)[:2])) == ([list(map(str, row)) for row in MESSAGES], PHRASES)


@pytest.mark.parametrize(
    ("messages", "phrases"),
    [
        (["[CLS] a [SEP]", "[CLS] b [SEP]"], ["x", "y"]),
        (["[UNK]", "b"], ["x", "y"]),
        (["a , b c", "b , c a"], ["x y", "y z"]),
        (["1", "2"], ["dark-red", "light-blue"]),
        (["msg_1", "msg_2"], ["x y", "y z"]),
        (["w1", "w27"], ["x y", "y z"]),
        (list(map(str, range(12))), ["x y"] * 12),
        (["a b", "b c", "c d", "d e"], ["0.5", "1.5", "0.0", "1.0"]),
        (["a b", "b c", "c d", "d e"], ["colour_red", "colour_blue", "shape_star", "shape_ring"]),
        (["1.0", "2.0"], ["x y", "y z"]),
        (["a b", "b c"], ["colour=dark-red size=x", "colour=light-blue size=y"]),
    ],
)
def test_words_that_only_look_like_sequences_stay_whole(tmp_path, messages, phrases):
    expected = tuple([cell.split() for cell in column] for column in (messages, phrases))
    assert tuple(map(list, read_corpus(written(tmp_path, messages, phrases))[:2])) == expected


@pytest.mark.parametrize(
    ("separator", "words", "concepts"),
    [
        ("", "{}{}", "{},{}"),
        ("", "{}{}", "{}-{}"),
        ("#", "{}#{}", "{}|{}"),
        ("#", "{}#{}", "{}#{}"),
        ("#", "{},{}", "{}#{}"),
    ],
)
def test_a_separator_for_one_column_leaves_the_other_to_be_found(tmp_path, separator, words, concepts):
    path = written(tmp_path, [words.format(*row) for row in MESSAGES], [concepts.format(*row) for row in PHRASES])
    assert tuple(map(list, read_corpus(path, separator)[:2])) == ([list(map(str, row)) for row in MESSAGES], PHRASES)


def test_of_two_marks_in_the_phrases_the_even_one_parts_them(tmp_path):
    path = written(tmp_path, ["a-x", "b-y"], ["dark-red star", "blue ring"])
    assert list(read_corpus(path, "-")[1]) == [["dark-red", "star"], ["blue", "ring"]]
    path = written(tmp_path, ["a-x", "b-y"], ["dark red-star", "blue-ring"])
    assert list(read_corpus(path, "-")[1]) == [["dark red", "star"], ["blue", "ring"]]


def test_padding_is_dropped_however_it_is_written(tmp_path, capsys):
    path = written(tmp_path, [np.array([*row, 0], float) for row in MESSAGES], map(" ".join, PHRASES))
    assert scored(capsys, path, "--end-token=0")[0]["cbm"] == 1
    assert score([[*row, None] for row in MESSAGES], PHRASES) == score(MESSAGES, PHRASES)
    for form in ("{} {} <eos> 9", "<pad> <pad> {} {}", "<s> {} {} </s> [PAD]"):
        path = written(tmp_path, [form.format(*row) for row in MESSAGES], map(" ".join, PHRASES))
        assert scored(capsys, path)[0] == score(MESSAGES, PHRASES) != scored(capsys, path, "--no-end-token")[0]


@pytest.mark.parametrize(
    ("message", "phrase", "cause"),
    [
        ("[[1, 2], [3, 4]]", "x", "not one whole printed list"),
        ("[1 2 ... 8 9]", "x", "not one whole printed list"),
        ("[1, 2", "x", "not one whole printed list"),
        ("a b", "[None, 'x']", "the phrase has a gap"),
    ],
)
def test_a_cell_that_cannot_be_read_names_its_row(tmp_path, message, phrase, cause):
    with pytest.raises(UserError, match=f"row 2: .*{cause}"):
        read_corpus(written(tmp_path, [message], [phrase]))


RNG = np.random.default_rng(0)
WORDS, FEATURES = RNG.integers(4, size=(60, 3)), RNG.normal(size=(60, 5))


@pytest.mark.parametrize(
    "phrases",
    [
        FEATURES,
        FEATURES.tolist(),
        FEATURES[:, 0],
        FEATURES[np.arange(60) % 6],
        RNG.random((60, 8, 8)),
        RNG.random((60, 8, 8, 3)),
        list(RNG.random((60, 8, 8))),
        RNG.integers(256, size=(60, 28, 28), dtype="u1"),
        RNG.integers(256, size=(60, 784), dtype="u1"),
    ],
    ids=lambda phrases: str(np.shape(phrases)),
)
@pytest.mark.parametrize("shared", [None, False])
def test_measurements_and_pictures_are_no_phrases_but_have_a_topsim(phrases, shared):
    with pytest.raises(UserError, match="distance='euclidean'"):
        score(WORDS, phrases, shared_concepts=shared)
    assert -1 < score(WORDS, phrases, distance="euclidean")["topsim"] < 1


def test_a_few_fractional_levels_and_one_hot_vectors_are_concepts():
    assert score(MESSAGES, np.array(MESSAGES) + 0.5)["cbm"] == score(MESSAGES, np.eye(5)[MESSAGES])["cbm"] == 1
    with pytest.raises(UserError, match="messages hold continuous values"):
        score(FEATURES, WORDS)


@pytest.mark.parametrize(("ours", "scipys"), [("euclidean",) * 2, ("cosine",) * 2, ("manhattan", "cityblock")])
def test_topsim_under_a_distance_agrees_with_scipy(tmp_path, capsys, ours, scipys):
    edits = pdist(WORDS, lambda first, second: Levenshtein.distance(first.tolist(), second.tolist()))
    expected = pytest.approx(spearmanr(edits, pdist(FEATURES, scipys)).statistic)
    assert score(WORDS, FEATURES, distance=ours)["topsim"] == expected
    path = written(tmp_path, WORDS, FEATURES.tolist())
    assert scored(capsys, path, f"--distance={ours}")[0]["topsim"] == expected
    assert main(["score", str(path)]) == 2 and "continuous values" in capsys.readouterr().err
