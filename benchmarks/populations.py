"""What a population's step costs beside a lone pair's, and Li and Bowling's game beside PyTorch.

python benchmarks/populations.py [--json FILE] [--only KEY ...]

The sides take turns, and each figure is a median over the turns, without compilation.
"""

import argparse
import contextlib
import json
import os
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from compare import ENVIRONMENT, compiler_cache, continued, hardware
from ctd_jax.config.loading import load_config
from ctd_jax.config.overrides import to_settings
from ctd_jax.files import write_text
from end_to_end import CORES
from sides import Ours, modes_on, side

TURNS = 5
BATCHES = 200  # Of each seed in a turn.
# Members of each kind, and the key `population.pairs`.
POPULATIONS = {"1 × 1": (1, 1), "10 × 10, one pair": (10, 1), "3 × 3, all pairs": (3, 0), "10 × 10, all pairs": (10, 0)}


def median_seconds(turns: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """The first turn compiles, and does not count."""
    rounds = [{name: turn() for name, turn in turns.items()} for _ in range(1 + TURNS)]
    return {name: statistics.median(own[name] for own in rounds[1:]) for name in turns}


def step_costs(config: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Times the first stage with a seed for each core."""

    def turn(members: int, pairs: int) -> Callable[[], float]:
        keys = {"senders": members, "receivers": members, "pairs": pairs, "reset_every": 0}
        settings = to_settings(load_config(config, {**changes, "num_seeds": CORES, "population": keys}))
        ours, steps = Ours(settings), BATCHES // settings.population.pairs_per_step

        def seconds_per_step() -> float:
            start = time.perf_counter()
            ours.train(steps)
            return (time.perf_counter() - start) / steps

        return seconds_per_step

    seconds = median_seconds({name: turn(*own) for name, own in POPULATIONS.items()})
    return {name: {"milliseconds": 1000 * own, "ratio": own / seconds["1 × 1"]} for name, own in seconds.items()}


def li_bowling(device: str) -> dict[str, Any]:
    """Holds our ten seeds against the fastest of the reference's modes."""
    from reference_li_bowling import LiBowlingReference

    settings = to_settings(load_config("values:li-bowling"))
    modes = modes_on(device)
    with contextlib.ExitStack() as stack:
        stack.enter_context(compiler_cache())
        sides = {"ctd-jax": stack.enter_context(side([(Ours, settings)]))}
        for mode in modes:
            count = min(CORES, settings.num_seeds) if mode.per_core else 1
            builds = [(LiBowlingReference, settings, settings.seeds[n::count], mode, device) for n in range(count)]
            sides[str(mode)] = stack.enter_context(side(builds))
        seconds = median_seconds({name: lambda one=one: one.train(BATCHES) for name, one in sides.items()})
    rates = {name: BATCHES * settings.num_seeds / own for name, own in seconds.items()}
    best = max(map(str, modes), key=rates.__getitem__)
    return {"ratio": rates["ctd-jax"] / rates[best], "against": best, "steps_per_second": rates}


def main() -> None:
    parts: dict[str, Callable[[], Any]] = {
        "li_bowling": lambda: li_bowling(report["hardware"]["torch_device"]),
        "thing": lambda: step_costs("thing:adam", {}),
        "thing_reinforce": lambda: step_costs("thing:adam", {"channel.kind": "reinforce"}),
        "li_bowling_population": lambda: step_costs("values:li-bowling", {}),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", type=Path, help="also write the figures here, beside those that --only leaves out")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), metavar="KEY", help=", ".join(parts))
    flags = parser.parse_args()
    os.environ |= ENVIRONMENT
    report: dict[str, Any] = continued(flags.json, {"hardware": hardware()}, whole=set(flags.only) == set(parts))
    for key in flags.only:
        report[key] = parts[key]()
        print(key, json.dumps(report[key], ensure_ascii=False), flush=True)
    if flags.json:
        write_text(flags.json, json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
