import numpy as np
import pytest
from scipy.special import expit, softmax

from ctd_jax import UserError
from ctd_jax.data.concepts import Attribute, attributes_of
from ctd_jax.data.naming import find_phrase
from ctd_jax.metrics.glossary import Glossary, Labelled, fit_glossary, named
from ctd_jax.runs.naming import Namer

CONCEPTS = ["size=big", "size=mid", "size=small", "hat"]
ATTRIBUTES = [Attribute("size", "value", [0, 1, 2]), Attribute("hat", "flag", [3])]
WORDS = [4, 0, 2, 1]


def drawn(seed, count=20_000):
    """Labels follow the evidence with a slope of 5 for sizes, and a slope of 3 and a shift of -1 for hats."""
    rng = np.random.default_rng(seed)
    evidence = rng.uniform(-1, 1, (count, 5))
    sizes = (softmax(5 * evidence[:, WORDS[:3]], axis=1).cumsum(axis=1) < rng.random((count, 1))).sum(axis=1)
    labels = np.column_stack([np.eye(3)[sizes], rng.random(count) < expit(3 * evidence[:, 1] - 1)]).astype(np.int8)
    labels[::3, :3] = labels[::5, 3] = -1
    return Labelled(evidence, labels)


def test_the_words_and_their_calibration_are_recovered():
    glossary = fit_glossary(drawn(0), drawn(1), ATTRIBUTES)
    assert glossary.words == WORDS
    assert glossary.slopes == pytest.approx([5, 5, 5, 3], abs=0.15) and glossary.shifts == pytest.approx(
        [0, 0, 0, -1], abs=0.06
    )


def test_a_flawless_sample_leaves_some_doubt():
    sample = Labelled(np.eye(2)[[0, 1] * 12], np.eye(2, dtype=np.int8)[[0, 1] * 12])
    attributes = [Attribute("a", "value", [0, 1])]
    assert fit_glossary(sample, sample, attributes).confidences(np.eye(2), attributes)[0, 0] == pytest.approx(
        24.5 / 25, abs=1e-4
    )


def test_a_concept_without_a_word_is_never_named():
    sample = drawn(0, 500)
    glossary = fit_glossary(*[Labelled(sample.evidence[:, [4, 0]], sample.labels)] * 2, ATTRIBUTES)
    assert glossary.words == [0, 1, -1, -1]
    assert not named(glossary.confidences(sample.evidence[:, [4, 0]], ATTRIBUTES), ATTRIBUTES)[:, 2:].any()


def test_descriptions_and_labels_of_known_evidence():
    namer = Namer(Glossary(WORDS, [np.log(2)] * 3 + [np.log(3)], [0] * 4), CONCEPTS, ATTRIBUTES)
    evidence = np.array([[1, 1, 0, 0, 0], [0, -1, 0, 0, 3.0]])
    assert list(namer.descriptions(evidence, None)) == [
        ([0, 1], ["size=mid", "hat"], pytest.approx([0.5, 0.75])),
        ([4], ["size=big"], pytest.approx([0.8])),
    ]
    assert next(namer.descriptions(evidence[:1], [[3, 2]])) == ([3, 2], ["?", "size=small"], pytest.approx([0, 0.25]))
    table = namer.table(evidence).round(6).to_dict("list")
    assert table == {"size": ["mid", "big"], "hat": [1, 0], "size_confidence": [0.5, 0.8], "hat_confidence": [0.75] * 2}


NAMES = ["rim=red", "rim=Dark Blue", "fill=red", "fill=striped", "n=2"]


@pytest.mark.parametrize(
    ("phrase", "found"),
    [
        ("striped 2", [3, 4]),
        ("dark blue, fill=red", [1, 2]),
        (["Striped", "2.0"], [3, 4]),
        ("red", "may be rim=red or fill=red"),
        ("2 stripped", "'stripped' is not a concept.*Did you mean striped"),
        ("fill=red striped", "No object has both"),
        ("", "is not a concept"),
    ],
)
def test_a_phrase_is_found_by_its_values(phrase, found):
    attributes = attributes_of({"concepts": NAMES})
    if isinstance(found, list):
        assert find_phrase(phrase, NAMES, attributes) == found
    else:
        with pytest.raises(UserError, match=found):
            find_phrase(phrase, NAMES, attributes)
