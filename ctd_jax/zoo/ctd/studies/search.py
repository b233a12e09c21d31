"""The small search on validation rounds that gives each channel of a world, and its C/D, a recipe.

Every channel starts from the same values and is offered the same moves in turn. See docs/explanation/recipes.md.
"""

from collections.abc import Callable, Iterator, Mapping
from statistics import fmean
from typing import Any, TypeAlias

from ctd_jax.config import LONGER_COMPOSE

Recipe: TypeAlias = dict[str, Any]
Move: TypeAlias = Callable[[Recipe], Recipe]  # Returns what it changes.
Scores: TypeAlias = Mapping[str, Mapping[str, list[float]]]  # By regime and metric, a value for each seed.
Trial: TypeAlias = Callable[[Recipe, str], Scores]  # Trains a recipe for some regimes.

CHANNELS = ("codebook", "gumbel", "quantized")
ACC_MARGIN, EXACT_MARGIN = 0.01, 0.05
ONE_OBJECT_A_PHRASE = ("thing", "qrc")  # More targets would be more copies of it.

_SHARED = {
    "agents.logit_scale": 10.0,
    "agents.lstm_logit_scale": 10.0,
    **{f"{stage}.temperature_factor": 1.0 for stage in ("decompose", "compose", "scratch")},
    "compose.learning_rate": 5e-4,
    **{f"scratch.{key}_factor": 1.0 for key in ("rate", "rounds", "pool")},
}


def _start(steps: int, rate: float, share: float, later_steps: int, later_validations: int) -> Recipe:
    first = {"decompose.steps": steps, "decompose.learning_rate": rate, "training.continuous_share": share}
    return _SHARED | first | {"compose.steps": later_steps, "compose.validations": later_validations}


STARTS = {
    "thing": _start(1000, 5e-3, 0.0, 200, 2),
    "mnist": _start(1000, 5e-3, 0.35, 100, 1) | {"agents.lstm_logit_scale": 6.0},
    "qrc": _start(1500, 3e-3, 0.25, 300, 2),
    "shape": _start(2200, 5e-3, 0.45, 100, 1) | {"agents.lstm_logit_scale": 6.0, "agents.logit_scale": 20.0},
}


def seeds_of(world: str, channel: str, regimes: str) -> int:
    """On MNIST some seeds of an LSTM merge two digits and the others do not, which two seeds cannot measure."""
    return 6 if (world, regimes) == ("mnist", "D") and channel != "codebook" else 2


def search(world: str, channel: str, trial: Trial) -> Recipe:
    """Returns the values that the search ends on.

    Args:
        world: a key of `STARTS`.
        channel: one of `CHANNELS`.
        trial: trains a recipe for some regimes. It may be asked for the same trial more than once.
    """
    best = STARTS[world]
    for regimes, move in _moves(world, channel):
        standing = trial(best, regimes)
        flawless = {regime: {"acc": [1.0], "exact": [1.0]} for regime in standing}
        if beats(flawless, standing) and beats(trial(moved := best | move(best), regimes), standing):
            best = moved
    return best


def beats(scores: Scores, standing: Scores) -> bool:
    """Whether ACC is clearly higher, or ties while `exact` is clearly higher. Gains add up over the regimes."""
    acc, exact = (
        sum(fmean(scores[regime][key]) - fmean(standing[regime][key]) for regime in standing)
        for key in ("acc", "exact")
    )
    return acc > ACC_MARGIN or (acc >= -ACC_MARGIN and exact > EXACT_MARGIN)


def _moves(world: str, channel: str) -> Iterator[tuple[str, Move]]:
    """Yields each move after the regimes that judge it."""
    share, per_stage = "training.continuous_share", channel == "gumbel"  # A logit scale is the same in every stage.
    yield from [("D", _softer(channel, "decompose"))] * 2
    yield "D", lambda recipe: {share: min(0.6, round(recipe[share] + 0.2, 2))}
    yield "D", _times("decompose.learning_rate", 0.4)
    yield "D", _times("decompose.steps", 2)
    yield "D,CtD", lambda _: LONGER_COMPOSE
    yield from [("D,CtD", _softer(channel, "compose"))] * per_stage
    yield "D,CtD", lambda recipe: {"compose.steps": 2500} if LONGER_COMPOSE.items() <= recipe.items() else {}
    yield from [("C/D", _times("scratch.rate_factor", 2.5))] * 2
    yield from [("C/D", _softer(channel, "scratch"))] * per_stage
    if world not in ONE_OBJECT_A_PHRASE:
        yield "C/D", _times("scratch.rounds_factor", 0.25)
        yield "C/D", _times("scratch.pool_factor", 3)


def _softer(channel: str, stage: str) -> Move:
    if channel == "gumbel":
        return _times(f"{stage}.temperature_factor", 2)
    return _times("agents.logit_scale" if channel == "codebook" else "agents.lstm_logit_scale", 0.5)


def _times(key: str, factor: float) -> Move:
    return lambda recipe: {key: round(recipe[key] * factor, 8)}
