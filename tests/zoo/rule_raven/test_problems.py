"""The generator, held against a solver that shares nothing with it but the names of the rules."""

import collections
import functools
import itertools

import numpy as np
import pytest

from ctd_jax.errors import UserError
from ctd_jax.zoo.rule_raven.problems import draw_problems
from ctd_jax.zoo.rule_raven.rules import NO_RULE, RULES, rule_of
from ctd_jax.zoo.rule_raven.sets import index_sets
from ctd_jax.zoo.rule_raven.settings import RavenSettings
from ctd_jax.zoo.rule_raven.splits import make_splits

NAMED_STEPS = {
    (0, 0): "constant",
    **{(k, k): f"progression_{k}" for k in (-2, -1, 1, 2)},
    (1, 2): "varprogression_1",
    (2, 1): "varprogression_2",
    (-1, -2): "varprogression_-1",
    (-2, -1): "varprogression_-2",
}
PRETRAINING = {"progression_1", "progression_-1", "progression_-2", "varprogression_1", "varprogression_-2"}


@functools.cache
def explanations(a, b, c):
    found = [NAMED_STEPS.get((b - a, c - b)), a + b == c and "add", b + c == a and "minus"]
    if a != b and c in (a, b):
        found.append("min" if 2 * c < a + b else "max")
    return [name for name in found if name]


def read(panels):
    """Returns the rule of each attribute of a row, or None where it has none or several."""
    found = [explanations(*triple) for triple in zip(*panels, strict=True)]
    return tuple(names[0] if len(names) == 1 else None for names in found)


def solve(rows, candidates):
    """Returns every candidate under which the last row fits the rules that the first two share."""
    (rules,) = {read(rows[0]), read(rows[1])}
    return [
        number
        for number, panel in enumerate(candidates)
        if all(rule in explanations(*triple) for rule, *triple in zip(rules, *rows[2][:2], panel, strict=True))
    ]


def drawn(values, style, count=400):
    rng = np.random.default_rng(values)
    return draw_problems(rng, rng.integers(13, size=(count, 4)), values, style, set())


def test_known_triples():
    known = {(3, 3, 3): "constant", (2, 5, 7): "add", (9, 2, 7): "minus", (8, 3, 3): "min", (3, 8, 8): "max"}
    known |= {(9, 8, 6): "varprogression_-1", (9, 7, 6): "varprogression_-2", (4, 6, 7): "varprogression_2"}
    assert {triple: RULES[rule_of(20)[triple]] for triple in known} == known
    # The first three fit two rules, the next would wrap around, and the last holds a 0.
    assert {rule_of(20)[t] for t in ((1, 2, 3), (4, 2, 2), (2, 4, 6), (18, 19, 1), (0, 1, 1))} == {NO_RULE}


def test_a_rule_has_exactly_the_triples_that_fit_it_alone():
    for triple in itertools.product(range(1, 20), repeat=3):
        rule = rule_of(20)[triple]
        assert read([[value] for value in triple]) == (None if rule == NO_RULE else RULES[rule],)


@pytest.mark.parametrize("style", ["rules", "i-raven"])
@pytest.mark.parametrize("values", [20, 30, 40, 80])
def test_each_problem_has_one_right_answer(values, style):
    problems = drawn(values, style)
    for array in (problems.rows, problems.candidates):
        assert (array.min(), array.max()) == (1, values - 1)
    for rules, rows, candidates in zip(*(part.tolist() for part in problems), strict=True):
        assert {read(row) for row in rows} == {tuple(RULES[rule] for rule in rules)}
        assert solve(rows, candidates) == [0] and candidates[0] == rows[2][2]
        assert len(set(map(tuple, candidates))) == 8


def test_a_rule_style_distractor_is_right_under_other_rules():
    assert all(None not in read(row) for rows in drawn(20, "rules").completed_rows.tolist() for row in rows)


def test_rule_style_distractors_are_uniform_over_the_other_completions():
    problems = drawn(20, "rules", count=4000)
    kept = expected = 0
    for rows, candidates in zip(problems.rows.tolist(), problems.candidates, strict=True):
        openings = zip(*rows[2][:2], strict=True)
        counts = np.array([sum(len(explanations(a, b, c)) == 1 for c in range(1, 20)) for a, b in openings])
        expected += 7 * (counts.prod() / counts - 1) / (counts.prod() - 1)
        kept += (candidates[1:] == candidates[0]).sum(axis=0)
    np.testing.assert_allclose(kept, expected, rtol=0.04)


def test_i_raven_draws_a_changed_value_afresh_in_each_branch():
    problems = drawn(128, "i-raven")
    assert (problems.candidates[:, 0] == problems.rows[:, 2, 2]).all()
    assert (np.sort((problems.candidates == problems.candidates[:, :1]).sum(axis=1)) == [4, 4, 4, 8]).all()
    kinds = collections.Counter(tuple(sorted(len(set(column)) for column in own.T)) for own in problems.candidates)
    assert kinds[1, 2, 3, 5] > 360  # The others drew one value twice.


def test_without_redrawing_the_candidates_are_the_corners_of_a_cube():
    unchanged = collections.Counter()
    for candidates in drawn(20, "cube").candidates:
        shares = [sorted(collections.Counter(column).values()) for column in candidates.T]
        assert sorted(shares) == [[4, 4], [4, 4], [4, 4], [8]]
        unchanged[shares.index([8])] += 1
    assert len(unchanged) == 4


def test_rows_are_uniform_over_their_rules_triples():
    rules = np.full((5000, 4), RULES.index("progression_2"))
    rows = draw_problems(np.random.default_rng(0), rules, 20, "rules", set()).rows
    starts = collections.Counter(rows[:, :2, 0].ravel().tolist())
    assert set(starts) == set(range(1, 16)) - {2}  # 2, 4, 6 is also a sum.
    np.testing.assert_allclose(list(starts.values()), 40_000 / 14, rtol=0.08)


@pytest.mark.parametrize(
    ("level", "withheld"),
    [
        ("Expo-ood-L2", ["varprogression_2"] * 4),
        ("Expo-ood-L1", ["progression_2", "minus", "min", "varprogression_2"]),
    ],
)
def test_the_splits_have_the_appendixs_counts_and_withhold_what_it_withholds(level, withheld):
    splits = make_splits(RavenSettings(), level, seed=0)
    uses = {name: collections.Counter(map(read, own.rows[:, 0].tolist())) for name, own in splits.joint.items()}
    sizes = {"train": 2101, "validation": 2101, "ID": 2101, "Inpo-ood": 300, level: 1695}
    assert {name: (len(own), set(own.values())) for name, own in uses.items()} == {
        name: (size, {10}) for name, size in sizes.items()
    }
    assert uses["train"] == uses["ID"] == uses["validation"]
    assert len(uses["train"].keys() | uses["Inpo-ood"].keys() | uses[level].keys()) == 8**4
    for name, own in uses.items():
        assert {any(map(str.__eq__, rules, withheld)) for rules in own} == {name == level}
        assert not PRETRAINING & {rule for rules in own for rule in rules}
    simple = splits.pretraining["train"].rows
    assert len(simple) == 2000 and {rule for row in simple[:, 0].tolist() for rule in read(row)} == PRETRAINING
    everything = [rows.tobytes() for own in (*splits.joint.values(), *splits.pretraining.values()) for rows in own.rows]
    assert len(set(everything)) == len(everything)


def test_a_seed_fixes_the_problems_and_their_rules_at_every_n():
    first, again, wider, other = (
        make_splits(RavenSettings(values, problems=1), "Expo-ood-L2", seed)
        for values, seed in ((20, 0), (20, 0), (30, 0), (20, 1))
    )
    assert first.fingerprint() == again.fingerprint() and len({s.fingerprint() for s in (first, wider, other)}) == 3
    for name, problems in first.joint.items():
        assert (problems.rules == wider.joint[name].rules).all()
        assert (problems.rules != other.joint[name].rules).any()


def test_a_duplicate_is_drawn_again():
    rules, seen = np.ones((50, 4), int), set()
    first, second = (draw_problems(np.random.default_rng(0), rules, 20, "rules", seen).rows for _ in range(2))
    assert len({rows.tobytes() for rows in (*first, *second)}) == 100


def test_indexed_problems_spell_the_same_rows():
    sets = {"a": drawn(20, "rules"), "b": drawn(20, "i-raven", count=30)}
    indexed = index_sets(sets, 20)
    triples, batches = indexed["a"].triples, {name: problem_set.problems for name, problem_set in indexed.items()}
    assert len(np.unique(triples, axis=0)) == len(triples)
    for name, problems in sets.items():
        assert (triples[batches[name].context].swapaxes(2, 3) == problems.rows[:, :2]).all()
        assert (triples[batches[name].completed].swapaxes(2, 3) == problems.completed_rows).all()
    assert [*batches["a"].numbers, *batches["b"].numbers] == list(range(430))


def test_too_few_distinct_problems_are_refused():
    with pytest.raises(UserError, match=r"too few different problems .* number:progression_2"):
        draw_problems(np.random.default_rng(0), np.full((2, 4), 5), 6, "rules", set())
