"""Searches on validation rounds for the recipe of each channel of a world, and of its C/D.

python experiments/search.py [--worlds=thing,mnist] [--channels=gumbel] [--out=DIR] [--config.KEY=VALUE ...]

The record, search.json, has every trial with each seed's scores. A trial that it holds is not trained again.
"""

import argparse
import functools
import hashlib
import json
import logging
import time
from pathlib import Path
from typing import Any

import ctd_jax
from ctd_jax.cli.overrides import parse_overrides
from ctd_jax.files import user_path, write_text
from ctd_jax.reports.spread import format_spread
from ctd_jax.zoo.ctd.studies.cells import WITH_MUON
from ctd_jax.zoo.ctd.studies.muon_search import search_with_muon
from ctd_jax.zoo.ctd.studies.search import CHANNELS, STARTS, Recipe, Scores, search, seeds_of
from ctd_jax.zoo.ctd.system import EASIER_RULE

PROTOCOL = {"first_seed": 100, "evaluation.split": "validation"}
KEYS = ("acc", "cbm", "exact")


class Trials:
    """The trials of one folder, each trained once."""

    def __init__(self, out: Path, flags: dict[str, Any]) -> None:
        self.out, self.flags, self.path = out, flags, out / "search.json"
        self.made = json.loads(self.path.read_text("utf-8")) if self.path.exists() else []

    def scores(self, world: str, channel: str, recipe: Recipe, regimes: str) -> Scores:
        moved = {key: value for key, value in recipe.items() if value != STARTS[world].get(key)}
        name = {"world": world, "channel": channel, "regimes": regimes, "seeds": seeds_of(world, channel, regimes)}
        name |= {"moved": moved, "flags": self.flags}
        for trial in self.made:
            if name.items() <= trial.items():
                return trial["scores"]
        rule = EASIER_RULE if world == "mnist" else {}
        keys = recipe | PROTOCOL | rule | self.flags | {"channel.kind": channel, "regimes": regimes}
        start = time.monotonic()
        if regimes == "D,CtD" and (lender := self._workdir(world, keys | {"regimes": "D"}) / "results.json").exists():
            keys["compose.init_from"] = str(lender.parent)
        config = ctd_jax.load_config(world + ":adam" * (world in WITH_MUON), {"num_seeds": name["seeds"]} | keys)
        results = ctd_jax.run(config, self._workdir(world, keys))
        scores: dict[str, Any] = {regime: {key: own[key] for key in KEYS} for regime, own in results["regimes"].items()}
        self.made.append(name | {"scores": scores, "seconds": round(time.monotonic() - start)})
        write_text(self.path, "[" + ",\n ".join(map(json.dumps, self.made)) + "]\n")
        shown = (f"{regime} {key} {format_spread(own[key], 2)}" for regime, own in scores.items() for key in KEYS)
        print(f"{world}, {channel}, {moved}: {', '.join(shown)}", flush=True)
        return scores

    def _workdir(self, world: str, keys: dict[str, Any]) -> Path:
        """Runs of DECOMPOSE alone share a folder whatever their COMPOSE."""
        own = sorted(item for item in keys.items() if keys["regimes"] != "D" or not item[0].startswith("compose."))
        return self.out / "runs" / f"{world}-{hashlib.sha256(repr(own).encode()).hexdigest()[:12]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--worlds", default=",".join(STARTS))
    parser.add_argument("--channels", default=",".join(CHANNELS))
    parser.add_argument("--out", type=user_path, default=Path("runs/search"))
    flags, rest = parser.parse_known_args()
    worlds, channels = flags.worlds.split(","), flags.channels.split(",")
    if unknown := set(worlds) - set(STARTS) or set(channels) - set(CHANNELS):
        parser.error(f"{min(unknown)} is not searched; give some of {', '.join((*STARTS, *CHANNELS))}.")
    # A trial holds a whole recipe, and runs a part of it.
    logging.getLogger("ctd_jax.config.unread").setLevel(logging.ERROR)
    trials = Trials(flags.out, parse_overrides(rest))
    for world in worlds:
        for channel in channels:
            best = search(world, channel, trial := functools.partial(trials.scores, world, channel))
            if world in WITH_MUON:
                print(f"With Adam for {world}, {channel}:", dict(sorted(best.items() - STARTS[world].items())))
                best = search_with_muon(world, channel, best, trial)
            print(f"Chosen for {world}, {channel}:", dict(sorted(best.items() - STARTS[world].items())), flush=True)


if __name__ == "__main__":
    main()
