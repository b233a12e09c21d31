"""Offers the baselines the default recipe, which has Muon. It goes on from the search under Adam.

The codebook's own CtD was tuned by hand, so only its C/D is searched here. docs/explanation/recipes.md has the rules.
"""

import math

from ctd_jax.config.loading import load_config
from ctd_jax.settings import flatten
from ctd_jax.zoo.ctd.studies.search import STARTS, Recipe, Scores, Trial, beats

# For an LSTM's cold start. COMPOSE has half. SHAPE's trials are long, and it has only the rate that won on the others.
RATES = {"thing": (0.006, 0.02), "mnist": (0.006, 0.02), "shape": (0.02,)}
RATE_FACTORS = (0.3, 0.1)  # For the codebook's C/D, as are the next two.
SHARE_FACTORS = (0.5, 0.25)
STEPS_FACTORS = {"thing": 5, "mnist": 4, "shape": 3}  # These give it about as many steps as it has under Adam.
STEP_SHARE = 1 / 3  # Of an LSTM's steps under Adam. The codebook kept a fifth to a third of its own.


def search_with_muon(world: str, channel: str, adam: Recipe, trial: Trial) -> Recipe:
    """Returns a channel's default recipe: its best with Muon, unless it is an LSTM's and the one with Adam beats that.

    Args:
        world: `thing`, `shape` or `mnist`.
        channel: one of `CHANNELS`.
        adam: where its search under Adam ended.
        trial: trains a recipe for some regimes.
    """
    default, before = (flatten(load_config(name).to_dict()) for name in (world, f"{world}:adam"))
    changes = {key: value for key, value in default.items() if value != before[key] and not key.startswith("scratch.")}
    if channel == "codebook":
        longer = adam | changes | {"scratch.steps_factor": STEPS_FACTORS[world]}
        offers = [longer | {"scratch.rate_factor": factor} for factor in RATE_FACTORS]
        best = _best([(offer, trial(offer, "C/D")) for offer in offers])
        shorter = [best | {"scratch.share_factor": factor} for factor in SHARE_FACTORS]
        offers = [best, *shorter] if best["training.continuous_share"] else [best]
        return _best([(offer, trial(offer, "C/D")) for offer in offers])

    start = STARTS[world] | changes | dict(adam.items() - STARTS[world].items()) | {"scratch.rate_factor": 1.0}
    start |= {key: 50 * math.ceil(STEP_SHARE * adam[key] / 50) for key in ("decompose.steps", "compose.steps")}
    offers = [start | {"decompose.learning_rate": rate, "compose.learning_rate": rate / 2} for rate in RATES[world]]
    without_scratch = adam | {key: value for key, value in STARTS[world].items() if key.startswith("scratch.")}
    standing = {**trial(without_scratch, "D,CtD"), **trial(adam, "C/D")}
    return _best([*((offer, trial(offer, "D,CtD,C/D")) for offer in offers), (adam, standing)])


def _best(tried: list[tuple[Recipe, Scores]]) -> Recipe:
    """Of two recipes that tie, the earlier wins."""
    best = tried[0]
    for other in tried[1:]:
        best = other if beats(other[1], best[1]) else best
    return best[0]
