import itertools

import numpy as np
import pytest

from ctd_jax import UserError
from ctd_jax.data.concepts import Attribute
from ctd_jax.data.logic import read_formula
from ctd_jax.metrics.glossary import Glossary
from ctd_jax.runs.naming import Namer

CONCEPTS = [
    "tint=red",
    "tint=black and white",
    "tint=blue",
    "size=(1, 2]",
    "size=big",
    "state=OR",
    "state=WA",
    "a",
    "b",
]
ATTRIBUTES = [Attribute("tint", "value", [0, 1, 2]), Attribute("size", "value", [3, 4])]
ATTRIBUTES += [Attribute("state", "value", [5, 6]), Attribute("tags", "tags", [7, 8])]


def read(text):
    return read_formula(text, CONCEPTS, ATTRIBUTES)


@pytest.mark.parametrize(
    ("text", "python"),
    [
        ("red and not big", "x[0] and not x[4]"),
        ("NOT red Or a and b", "not x[0] or x[7] and x[8]"),
        ("not(red or a)and b", "not (x[0] or x[7]) and x[8]"),
        ("red, big or not not a", "x[0] and x[4] or x[7]"),
        ("Black and White and not (1, 2]", "x[1] and not x[3]"),
        ("(size=(1, 2] or tint=blue) a", "(x[3] or x[2]) and x[7]"),
        ("OR or red", "x[5] or x[0]"),
    ],
)
def test_a_formula_means_what_it_would_in_python(text, python):
    formula = read(text)
    for x in itertools.product((False, True), repeat=9):
        assert formula.holds(np.flatnonzero(x).tolist()) == eval(python)


@pytest.mark.parametrize("text", ["red big", "black and white", "OR red", "(1, 2]", '["red", "big"]', "green"])
def test_a_list_of_concepts_is_no_formula(text):
    assert read(text) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("red and", "missing before its end"),
        ("or red", "missing before 'or'"),
        ("(red or a", "not closed"),
        ("red or a)", "not opened"),
        ("red or bleu", "Did you mean blue"),
        ("not " * 500 + "a", "limit is 200"),
    ],
    ids=range(6),
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


def test_values_exclude_each_other_and_the_rest_is_independent():
    heard = np.log([[0.25], [0.15], [0.1], [0.2], [0.8], [0.5], [0.5], [0.3], [0.6]])
    namer = Namer(Glossary(range(9), [], []), CONCEPTS, ATTRIBUTES)
    for text, chance in {"red or blue": 0.7, "red and not big": 0.1, "a or b": 0.72, "a or not a": 1}.items():
        assert np.exp(namer.log_chances(read(text), heard.__getitem__, True)) == pytest.approx([chance])
    with pytest.raises(UserError, match="No object can fit"):
        namer.log_chances(read("red and blue"), heard.__getitem__, True)
    with pytest.raises(UserError, match="formula over tags"):
        namer.log_chances(read("not a"), heard.__getitem__, False)
