"""Times a training step of each recipe that `ctd reproduce` runs, for its estimates.

python benchmarks/costs.py [CONFIG ...] [--csv ctd_jax/studies/costs.csv]

`milliseconds` is a step's time for each of five seeds. `start_seconds` covers loading the data and compiling the steps,
with an empty cache, and is doubled to allow for validation and scoring. COCO is the generated set of
benchmarks/coco.py, at a tenth of the size. Rows of other configs that the file holds are kept.
"""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from coco import PHOTOGRAPHS, generate
from ctd_jax.config import load_config, to_settings
from ctd_jax.studies.costs import family_of
from ctd_jax.systems import system_of
from ctd_jax.training.devices import configure_jax

SEEDS, SECONDS = 5, 1.5
BOTH = ("codebook", "gumbel")
# Each config, with the channels to name. None is its own.
RECIPES: dict[str, tuple[str | None, ...]] = {
    **{f"{world}:": BOTH for world in ("thing", "shape", "mnist", "qrc", "coco", "values")},
    **{f"{world}:paper": (None,) for world in ("thing", "shape", "mnist", "raven")},
    **{f"values:{variant}": (None,) for variant in ("li-bowling", "generalisation", "zipf")},
    **dict.fromkeys(("relations:", "raven:", "raven:codebook", "raven:silent"), (None,)),
}
# Changes that make a config's step much dearer, and so get rows of their own.
CHANGES: dict[str, list[dict[str, Any]]] = {
    "shape:": [{"regimes": "C/D"}],
    **{config: [{"raven.values": 30}, {"raven.values": 40}] for config in ("raven:", "raven:paper")},
}


def rows(config: str, changes: dict[str, Any], named: dict[str, Any]) -> Iterator[dict[str, Any]]:
    began = time.perf_counter()
    settings = to_settings(load_config(config, changes | named | {"num_seeds": SEEDS}))
    burst, seconds, timing = 1 if config in ("shape:paper", "mnist:paper", "raven:paper") else 10, {}, 0.0
    for stage, trainer, hyperparameters in system_of(settings.world).experiment(settings).curriculum.values():
        state = trainer.placement.scatter(trainer.initial_state(stage, trainer.initial_variables()))
        state, steps = trainer.train(stage, state, hyperparameters, burst)[0], 0
        start = time.perf_counter()
        while (spent := time.perf_counter() - start) < SECONDS:
            state, steps = trainer.train(stage, state, hyperparameters, burst)[0], steps + burst
        seconds[stage.rounds], timing = spent / steps / SEEDS, timing + spent
    change = "".join(f"{key}={value}" for key, value in named.items())
    shared = {"config": config, "family": family_of(settings.channel.kind), "change": change}
    starting = round(2 * (time.perf_counter() - began - timing))
    for kind, own in seconds.items():
        yield shared | {"rounds": kind, "milliseconds": round(1000 * own, 2), "start_seconds": starting}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configs", nargs="*", metavar="CONFIG", help=f"some of {', '.join(RECIPES)}")
    parser.add_argument("--csv", type=Path, help="also write the figures here")
    flags = parser.parse_args()
    if unknown := set(flags.configs) - set(RECIPES):
        parser.error(f"there is no config {min(unknown)!r}")
    found = pd.read_csv(flags.csv).to_dict("records") if flags.csv and flags.csv.exists() else []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CTD_CACHE_DIR"] = scratch
        configure_jax()
        for config in flags.configs or RECIPES:
            data = {"data.source": generate(Path(scratch), PHOTOGRAPHS // 10)} if config == "coco:" else {}
            channels = (data | ({"channel.kind": kind} if kind else {}) for kind in RECIPES[config])
            variants = itertools.product(channels, [{}, *CHANGES.get(config, [])])
            made = [row for changes, named in variants for row in rows(config, changes, named)]
            print(*made, sep="\n", flush=True)
            found = [row for row in found if row["config"] != config] + made
            if flags.csv:
                pd.DataFrame(found).sort_values("config", kind="stable").to_csv(flags.csv, index=False)


if __name__ == "__main__":
    main()
