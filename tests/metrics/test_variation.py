import itertools

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mutual_info_score, r2_score

from ctd_jax import UserError, metrics

PHRASES = [list(phrase) for phrase in itertools.product(("red", "blue"), ("star", "ring"))]
KEYS = ("entropy", "mutual_information", "synonymy", "homonymy", "word_order_freedom", "tre", "tre_bag")


@pytest.mark.parametrize(
    ("messages", "phrases", "expected"),
    [
        (["ax", "ay", "bx", "by"], PHRASES, (2, 2, 0, 0, 0, 0, 0)),
        # Each order is used half of the time: a place has 1.5 bits of the 2 that four words allow.
        (["ax", "ay", "bx", "by", "xa", "ya", "xb", "yb"], 2 * PHRASES, (3, 2, 0.75, 0, 0.75, 2 / 3, 0)),
        # Red is a or c, and blue always b. Those are log 2 / log 5 and 0; the shapes have 0.
        (
            ["ax", "ay", "bx", "by", "cx", "cy", "bx", "by"],
            2 * PHRASES,
            (2.5, 2, *[np.log(2) / np.log(5) / 4 * n for n in (1, 0, 1)], 2 / 9, 2 / 9),
        ),
        # The exclusive or: no word tells anything about one attribute.
        (["a", "b", "b", "a"], PHRASES, (1, 1, 1, 1, 1, 1, 1)),
        (["a", "a", "a", "a"], PHRASES, (0, 0, None, None, None, None, None)),
    ],
)
def test_values_that_were_worked_out_by_hand(messages, phrases, expected):
    scores = metrics.score(list(map(list, messages)), phrases)
    assert [scores[key] for key in KEYS] == pytest.approx(list(expected))


def test_synonymy_takes_each_concepts_best_place_and_freedom_each_attributes():
    messages = [list(text) for text in ("ax", "ay", "xb", "yb")]  # Red comes first, and blue last.
    scores = metrics.score(messages, [phrase[:1] for phrase in PHRASES])
    assert (scores["synonymy"], scores["word_order_freedom"]) == pytest.approx((0, 0.25))


def test_information_and_reconstruction_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    values = rng.integers(4, size=(300, 3))
    words = np.where(rng.random((300, 3)) < 0.7, values, rng.integers(5, size=(300, 3)))
    said = np.arange(3) < rng.integers(1, 4, size=(300, 1))
    messages = [row[mask].tolist() for row, mask in zip(words, said, strict=True)]
    scores = metrics.score(messages, values, shared_concepts=False)
    shared = mutual_info_score(list(map(str, messages)), list(map(str, values)))
    assert scores["mutual_information"] == pytest.approx(shared / np.log(2))
    parts, placed = np.eye(4)[values].reshape(300, -1), np.eye(5)[words] * said[..., None]
    for key, vectors in (("tre", placed.reshape(300, -1)), ("tre_bag", placed.sum(axis=1))):
        fitted = LinearRegression().fit(parts, vectors).predict(parts)
        assert scores[key] == pytest.approx(1 - r2_score(vectors, fitted, multioutput="variance_weighted"))


def test_alikeness_counts_edits_or_shared_words():
    languages = [[[1, 2, 3], [4], []], [[2, 3], [5], []], [[3, 2, 1], [4, 4], [1]]]
    assert metrics.alikeness(languages)[0].tolist() == pytest.approx([1, (2 / 3 + 0 + 1) / 3, (1 / 3 + 1 / 2 + 0) / 3])
    assert metrics.alikeness(languages, ordered=False)[0, 2] == pytest.approx((1 + 1 / 2 + 0) / 3)
    with pytest.raises(UserError, match="for the same rounds"):
        metrics.alikeness([[[1]], [[1], [2]]])


def test_a_bootstrap_interval_is_the_normal_one_for_many_seeds_and_pairing_removes_what_they_share():
    shared, noise = np.random.default_rng(0).normal(size=(2, 400))
    first, second = shared + 1 + noise / 10, shared
    for paired, variance in ((False, first.var() + second.var()), (True, np.var(first - second))):
        difference, low, high = metrics.compare([*first, None], [*second, np.nan], paired=paired)
        assert difference == pytest.approx(1 + noise.mean() / 10)
        assert (difference - low, high - difference) == pytest.approx((1.96 * (variance / 400) ** 0.5,) * 2, rel=0.06)


@pytest.mark.parametrize(
    ("first", "options", "cause"),
    [
        ([1, None], {}, "has 1 scores"),
        ([1, 2, 3], {"paired": True}, "as many seeds each"),
        ([1, 2], {"confidence": 95}, "give a share"),
        ([[1, 2], [3, 4]], {}, "one finite number for each seed"),
        ({"acc": [1, 2]}, {}, "one number for each seed"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(first, options, cause):
    with pytest.raises(UserError, match=cause):
        metrics.compare(first, [1, 2], **options)
