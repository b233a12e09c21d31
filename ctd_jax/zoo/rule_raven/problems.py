"""Draws problems: three rows that follow given rules, and eight candidates for the last panel."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.zoo.rule_raven.rules import ATTRIBUTES, NO_RULE, RULES, concept_names, rule_of

CANDIDATES = 8
MAX_REDRAWS = 500


class Problems(NamedTuple):
    """The answer is the first candidate. Agents score each candidate on its own, so its place tells them nothing."""

    rules: np.ndarray  # [problems, attributes]
    rows: np.ndarray  # [problems, 3 rows, 3 panels, attributes]
    candidates: np.ndarray  # [problems, 8, attributes]

    @property
    def completed_rows(self) -> np.ndarray:
        """The last row with each candidate as its last panel: `[problems, 8, 3 panels, attributes]`."""
        rows = np.repeat(self.rows[:, 2:], CANDIDATES, axis=1)
        rows[:, :, 2] = self.candidates
        return rows


def rule_candidates(rng: np.random.Generator, last: np.ndarray, values: int) -> tuple[np.ndarray, np.ndarray]:
    """Draws seven other panels that complete each `last` row under some rules. Also says where seven exist."""
    completes = rule_of(values) != NO_RULE
    a, b, c = last.swapaxes(0, 1)
    counts = completes.sum(axis=-1)[a, b]
    options = np.argsort(~completes, axis=-1, kind="stable")[..., : counts.max()][a, b]
    total = counts.prod(axis=1, keepdims=True)
    # A panel is a number with one digit per attribute, counted from the answer's value, so the answer is 0.
    numbers = np.zeros((len(last), 1), int)
    for taken in range(1, CANDIDATES):
        new = rng.integers(np.maximum(total - taken, 1))
        for earlier in np.sort(numbers).T:
            new += new >= earlier[:, None]
        numbers = np.hstack([numbers, new])
    digits = numbers[:, None] // (counts.cumprod(axis=1) // counts)[..., None]
    places = ((options == c[..., None]).argmax(axis=-1)[..., None] + digits) % counts[..., None]
    return np.take_along_axis(options, places, axis=-1).swapaxes(1, 2), total[:, 0] >= CANDIDATES


def tree_candidates(rng: np.random.Generator, last: np.ndarray, values: int) -> tuple[np.ndarray, np.ndarray]:
    """I-RAVEN's style: each level of a binary tree may change one more attribute, to a new value in each branch."""
    candidates, problems = last[:, 2:], np.arange(len(last))
    for attribute in rng.random(last[:, 2].shape).argsort(axis=1).T[:3]:
        changed = candidates.copy()
        changed[problems, :, attribute] = _another(rng, candidates[problems, :, attribute], values)
        candidates = np.hstack([candidates, changed])
    return candidates, np.ones(len(last), bool)


def cube_candidates(rng: np.random.Generator, last: np.ndarray, values: int) -> tuple[np.ndarray, np.ndarray]:
    """Is `tree_candidates` with one new value for all the branches of a level, so that no value is commoner."""
    answers = last[:, 2]
    others = _another(rng, answers, values)
    levels = rng.random(answers.shape).argsort(axis=1)  # The attribute at level 3 never changes.
    changed = np.arange(CANDIDATES)[:, None] >> levels[:, None] & 1
    return np.where(changed, others[:, None], answers[:, None]), np.ones(len(last), bool)


def _another(rng: np.random.Generator, own: np.ndarray, values: int) -> np.ndarray:
    return (own - 1 + rng.integers(1, values - 1, own.shape)) % (values - 1) + 1


DISTRACTORS: dict[str, Callable[[np.random.Generator, np.ndarray, int], tuple[np.ndarray, np.ndarray]]] = {
    "rules": rule_candidates,
    "i-raven": tree_candidates,
    "cube": cube_candidates,
}


def draw_problems(rng: np.random.Generator, rules: np.ndarray, values: int, style: str, seen: set[bytes]) -> Problems:
    """Draws a problem for each row of `rules`. Its nine panels are not yet in `seen`, and are added to it."""
    table = rule_of(values)
    triples = [np.argwhere(table == rule) for rule in range(len(RULES))]
    counts = np.array(list(map(len, triples)))
    starts, by_rule = counts.cumsum() - counts, np.concatenate(triples).astype(np.int16)
    shapes = ((3, 3), (CANDIDATES,))
    problems = Problems(rules, *(np.zeros((len(rules), *shape, len(ATTRIBUTES)), np.int16) for shape in shapes))
    pending = np.arange(len(rules))
    for _ in range(MAX_REDRAWS):
        wanted = np.repeat(rules[pending, None], 3, axis=1)
        rows = by_rule[starts[wanted] + rng.integers(counts[wanted])].swapaxes(2, 3)
        problems.rows[pending] = rows
        problems.candidates[pending], sound = DISTRACTORS[style](rng, rows[:, 2], values)
        for place in np.flatnonzero(sound):
            sound[place] = (panels := rows[place].tobytes()) not in seen
            seen.add(panels)
        if not len(pending := pending[~sound]):
            return problems
    raise UserError(
        f"raven.values is {values}, which leaves too few different problems with seven distractors for "
        f"{', '.join(concept_names(rules[pending[0]]))}; raise it, or lower raven.problems."
    )


def as_values(rows: np.ndarray, values: int) -> np.ndarray:
    """Checks a user's rows of panels, and returns them as integers."""
    if len(foreign := np.setdiff1d(rows, np.arange(1, values))):
        raise UserError(f"A panel holds {foreign[0]:g}; these agents know the whole numbers from 1 to {values - 1}.")
    return rows.astype(np.int32)
