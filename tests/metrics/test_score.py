import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import entropy, spearmanr
from sklearn.metrics import adjusted_mutual_info_score, mutual_info_score

from ctd_jax import UserError
from ctd_jax.metrics import lexicon, score, topography
from ctd_jax.metrics.corpus import encode, row_ids

CASES = sorted((Path(__file__).parents[1] / "data" / "metric-cases").glob("*.json"))
OUR_NAMES = {
    "ami_arithmetic": "ami",
    "ami_max_sorted": "ami_bag",
    "posdis_padded": "posdis",
    "bosdis_padded": "bosdis",
    "ci_korbak_counts": "ci",
}


def ragged_corpus(seed, rounds=60):
    rng = np.random.default_rng(seed)
    phrases = rng.integers(3, size=(rounds, 2)) + np.array([0, 3])
    messages = [[*phrase[: rng.integers(3)], *rng.integers(8, size=rng.integers(3))] for phrase in phrases]
    return messages, phrases.tolist()


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_agrees_with_egg_sklearn_and_the_cbm_authors(path):
    case = json.loads(path.read_text())
    scores = score(case["messages"], case["attributes"], shared_concepts=case["shared_concepts"])
    expected = {OUR_NAMES.get(key, key): value for key, value in case["expected"].items()}
    compared = expected.keys() & scores.keys()
    assert len(compared) >= 8
    for key in compared:
        assert scores[key] == pytest.approx(expected[key], abs=6e-4 if key.startswith("cbm") else 1e-5), key


@pytest.mark.parametrize("seed", range(5))
def test_ami_agrees_with_sklearn(seed):
    rng = np.random.default_rng(seed)
    phrases = rng.zipf(1.5, 3000) % 10 ** (1 + seed % 3)
    messages = np.where(rng.random(3000) < 0.7, phrases, rng.integers(500, size=3000))
    scores = score(messages[:, None], phrases[:, None])
    assert scores["ami"] == pytest.approx(adjusted_mutual_info_score(messages, phrases), abs=1e-8)
    assert scores["ami_max"] == pytest.approx(adjusted_mutual_info_score(messages, phrases, average_method="max"))


@pytest.mark.parametrize("seed", range(3))
def test_bosdis_of_ragged_messages_follows_equation_7(seed):
    messages, phrases = ragged_corpus(seed)
    gaps = []
    for word in {word for message in messages for word in message}:
        counts = [message.count(word) for message in messages]
        second, first = sorted(mutual_info_score(counts, column) for column in zip(*phrases, strict=True))
        gaps.append((first - second) / entropy(np.bincount(counts)))
    assert score(messages, phrases)["bosdis"] == pytest.approx(np.mean(gaps))


def test_ci_of_ragged_messages_follows_a_plain_model_one():
    def model_one(sources, outputs):
        chance = defaultdict(lambda: 1.0)
        for _ in range(200):
            counts, totals = Counter(), Counter()
            for source, output in zip(sources, outputs, strict=True):
                for token in output:
                    for given in source:
                        share = chance[given, token] / sum(chance[other, token] for other in source)
                        counts[given, token] += share
                        totals[given] += share
            chance = {pair: count / totals[pair[0]] for pair, count in counts.items()}
        return chance

    messages, phrases = ragged_corpus(0)
    concept_given_word, word_given_concept = model_one(messages, phrases), model_one(phrases, messages)
    best = [max((p, word) for (word, c), p in concept_given_word.items() if c == concept) for concept in range(6)]
    expected = np.mean([p * word_given_concept[concept, word] for concept, (p, word) in enumerate(best)])
    assert score(messages, phrases)["ci"] == pytest.approx(expected, abs=1e-4)


def test_a_perfect_bag_of_words_scores_one():
    rng = np.random.default_rng(0)
    phrases = rng.integers(10, size=(1000, 5)) + 10 * np.arange(5)
    scores = score(rng.permuted(49 - phrases, axis=1), phrases)
    assert [scores[key] for key in ("cbm", "exact", "ami_bag", "ci")] == pytest.approx([1] * 4, abs=1e-5)
    said = [(phrases == concept).any(axis=1) for concept in range(50)]
    information = np.sort([[mutual_info_score(word, column) for column in phrases.T] for word in said])
    assert scores["bosdis"] == pytest.approx(np.mean(1 - information[:, -2] / information[:, -1]))
    assert scores["num_words"] == 50


def test_exact_is_not_fooled_by_repeats_extra_words_or_silence():
    phrases = [["a", "b"], ["a", "c"], ["b", "c"], ["a", "b"]]
    assert score([[0, 1], [2, 0], [1, 2], [0, 0]], phrases, shared_concepts=True)["cbm"] == 1
    for last in ([0, 0], [0], [], [0, 1, 9], [0, 1, 1]):
        messages = [[0, 1], [2, 0], [1, 2], last, *[[0, 1]] * 4]
        assert score(messages, phrases + [["a", "b"]] * 4, shared_concepts=True)["exact"] == 7 / 8


def test_topsim_divides_edit_distance_by_mean_length():
    scores = score([["a"], ["a", "b"], ["c", "b", "a"]], [["x", "p"], ["x", "q"], ["y", "q"]])
    assert scores["topsim"] == pytest.approx(spearmanr([1, 2, 1], [1 / 1.5, 2 / 2, 2 / 2.5]).statistic)


def test_numeric_topsim_sums_absolute_differences():
    messages = encode([[0, 0, 0], [0, 0, 1], [1, 1, 1]], "messages")  # Their pairs are 1, 3 and 2 edits apart.
    assert topography.numeric_topsim(messages, np.array([[5, 5], [4, 6], [1, 7]])) == pytest.approx(1)  # 2, 6, 4
    assert topography.numeric_topsim(messages, np.array([[1, 7], [5, 5], [2, 6]])) == pytest.approx(-1)  # 6, 2, 4


def test_sampled_topsim_is_repeatable_and_close(monkeypatch):
    corpus = ragged_corpus(0, rounds=400)
    whole = score(*corpus)["topsim"]
    monkeypatch.setattr(topography, "MAX_PAIRS", 20_000)
    assert score(*corpus)["topsim"] == score(*corpus)["topsim"] == pytest.approx(whole, abs=0.02)


@pytest.mark.parametrize("message", [[], ["same"]])
def test_undefined_scores_are_none(message):
    scores = score([message] * 4, [["a"], ["b"], ["a"], ["b"]])
    assert scores["posdis"] is scores["bosdis"] is scores["topsim"] is None
    assert scores["ami"] == pytest.approx(0)
    json.dumps(scores, allow_nan=False)


@pytest.mark.parametrize("values", [(0, 1), "ab", ("yes", "no"), (False, True), ("low", "high")], ids=str)
def test_a_value_at_two_places_is_refused_until_it_is_declared(values):
    messages, phrases = ["ax", "ay", "bx", "by"], [[first, second] for first in values for second in values]
    messages = list(map(list, messages))
    for function in (score, lexicon):
        with pytest.raises(UserError, match=r"shared_concepts=True.*shared_concepts=False"):
            function(messages, phrases)
    assert score(messages, phrases, shared_concepts=False)["cbm"] == 1
    assert score(messages, phrases, shared_concepts=True)["cbm"] == 0.5
    assert lexicon(messages, phrases, shared_concepts=False)["y"] == (1, values[1])


def test_tags_and_values_that_name_their_attribute_need_no_declaring():
    tags = [["red", "star"], ["star"], ["red"], ["star", "big"]]
    scores = score(tags, tags)
    assert scores["cbm"] == 1 and scores["topsim"] is scores["posdis"] is None  # Their places are no attributes.
    named = [["colour=red", "size=1"], ["size=1", "colour=blue"]]
    assert score(named, named)["cbm"] == 1
    with pytest.raises(UserError, match="shared_concepts"):
        score(tags, [[0, 1], [1], [0], [1, 2]])


@pytest.mark.parametrize("width", [3, 100])
def test_one_hot_vectors_are_read_as_their_ids(width):
    values = np.random.default_rng(0).integers(3, size=(40, 2))
    joined = np.eye(width)[values].reshape(40, -1)
    expected = score(values + np.array([0, 3]), values, shared_concepts=False)
    for phrases in (joined, joined.astype(int).tolist(), joined.astype(bool)):
        assert score(joined, phrases) == expected
    assert score(joined, joined, shared_concepts=False) == expected
    relaxed = 0.7 * joined[:, :width] + 0.3 / width
    assert score(relaxed, values[:, 0]) == score(values[:, 0], values[:, 0])


def test_an_end_token_may_be_absent_but_not_misspelt():
    assert score([[1], [2]], [["a"], ["b"]], end_token=0)["cbm"] == 1
    with pytest.raises(UserError, match="give end_token=0,"):
        score([[1, 0], [2, 0]], [["a"], ["b"]], end_token="0")


@pytest.mark.parametrize(
    ("messages", "phrases", "cause"),
    [
        ([[1]], [[1], [2]], "1 messages but 2 phrases"),
        ([], [], "nothing to score"),
        (["red star"], [["red"]], "sequence of values"),
        (np.zeros((2, 2, 2)).tolist(), [[1], [2]], "hashable"),
        ([[np.nan]], [[1]], "NaN"),
    ],
)
def test_bad_corpora_are_named(messages, phrases, cause):
    with pytest.raises(UserError, match=cause):
        score(messages, phrases)


def test_importing_metrics_leaves_jax_out():
    subprocess.run([sys.executable, "-c", "import sys, ctd_jax.metrics; assert 'jax' not in sys.modules"], check=True)


@pytest.mark.parametrize("shape", [(500, 2), (500, 8), (500, 90)])
def test_rows_are_numbered_as_numpy_numbers_them_however_wide(shape):
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, 9, shape)[rng.integers(100, size=500)]
    np.testing.assert_array_equal(row_ids(codes), np.unique(codes, axis=0, return_inverse=True)[1])


def test_a_large_corpus_gets_the_same_scores_from_two_threads(monkeypatch):
    messages, phrases = np.random.default_rng(0).integers(6, size=(2, 300, 3))
    alone = score(messages, phrases, shared_concepts=True)
    monkeypatch.setattr("ctd_jax.metrics.THREADED_ROUNDS", 0)
    assert list(score(messages, phrases, shared_concepts=True).items()) == list(alone.items())
