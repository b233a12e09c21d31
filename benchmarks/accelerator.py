"""Measures this machine's accelerator within ten minutes, and writes results/accelerator.json and accelerator.md.

python benchmarks/accelerator.py
python benchmarks/accelerator.py --quick --out FOLDER    # tries every part on small runs, as on a CPU
"""

import argparse
import functools
import importlib.metadata
import importlib.util
import itertools
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from compare import ENVIRONMENT, WORK, our_side, same_work, settings_of
from ctd_jax.config.loading import changed
from ctd_jax.files import write_text
from end_to_end import ROOT, machine, markdown, measure
from sides import devices, modes_on

SEEDS = (1, 5, 25, 100)
PUBLISHED_STEPS = {"thing": 500, "mnist": 50, "shape": 50}
CONVOLVING = (("mnist", 5), ("mnist", 100), ("shape", 5), ("mnist:paper", 5))  # Configs, and their numbers of seeds.
RESERVE = 90  # No part begins with fewer seconds left.

Figures = dict[str, Any]


def whole_runs(config: str) -> Figures:
    with tempfile.TemporaryDirectory() as cache:
        return {name: measure(config, [], cache=cache).figures() for name in ("cold", "warm")}


def with_seeds(config: str, seeds: int) -> Figures:
    return measure(config, [f"--config.num_seeds={seeds}"], phases=True).figures()


def published(world: str, steps: int) -> Figures:
    """Times DECOMPOSE, and takes COMPOSE's steps to cost the same."""
    settings = settings_of(f"{world}:paper")
    with our_side(settings) as ours:
        seconds = statistics.median([ours.train(steps) for _ in range(3)][1:]) / steps
    hours = seconds * (settings.decompose.steps + settings.compose.steps) / 3600
    return {"rounds_per_second": settings.num_seeds * settings.decompose.rounds / seconds, "hours": hours}


def convolution(config: str, form: str, seeds: int, steps: int) -> Figures:
    """Times a step of DECOMPOSE with one form of the convolution, and what comes before the first step."""
    settings = changed(settings_of(config), {"agents.convolution": form, "num_seeds": seeds})
    with our_side(settings) as ours:
        first, *later = (ours.train(steps) for _ in range(4))
    seconds = statistics.median(later)
    return {"milliseconds": 1000 * seconds / steps, "compile_seconds": max(first - seconds, 0)}


def beside_pytorch(key: str, device: str, quick: bool) -> Figures:
    work = WORK[key]._replace(repeats=1 if quick else 3)
    if device != "cpu":
        work = work._replace(our_steps=max(work.our_steps, 50), their_steps=max(work.their_steps, 20))
    modes = [mode for mode in modes_on(device) if not mode.per_core and not (quick and mode.compiled)]
    return same_work(work, modes, device)


def parts(quick: bool, device: str | None) -> Iterator[tuple[str, Callable[[], Figures]]]:
    """Yields what to measure, the most wanted first."""
    variant = ":smoke" * quick
    for world in ("mnist", "thing", "shape", "raven"):
        yield f"whole/{world}", functools.partial(whole_runs, world + variant)
    for (config, seeds), form in itertools.product(CONVOLVING[:1] if quick else CONVOLVING, ("native", "patches")):
        timing = functools.partial(convolution, config, form, seeds, 1 if quick else 50)
        yield f"convolution/{form}, {config}, {seeds} seeds", timing
    for seeds in SEEDS:
        yield f"seeds/{seeds}", functools.partial(with_seeds, "mnist" + variant, seeds)
    for world, steps in PUBLISHED_STEPS.items():
        yield f"published/{world}", functools.partial(published, world, 1 if quick else steps)
    for key in [key for key, work in WORK.items() if work.blanks and device]:
        yield f"pytorch/{key}", functools.partial(beside_pytorch, key, str(device), quick)


def describe(name: str, own: Figures) -> dict[str, str]:
    kind, which = name.split("/")
    if "unmeasured" in own:
        return {"What": f"`{name}`", "Measured": f"Unmeasured: {own['unmeasured']}"}
    if kind == "whole":
        what = f"Whole `{which}` run"
        figure = f"{own['cold']['seconds']:.0f} s cold, {own['warm']['seconds']:.0f} s warm"
    elif kind == "seeds":
        what = f"Whole `mnist` run, `num_seeds={which}`"
        figure = f"{own['seconds']:.0f} s cold, of which {own['phases']['Training']:.0f} s train"
    elif kind == "convolution":
        what = f"Convolution: {which}"
        figure = f"{own['milliseconds']:.2f} ms a step, after {own['compile_seconds']:.0f} s of compiling"
    elif kind == "published":
        what = f"`{which}:paper`, five seeds"
        figure = f"{own['rounds_per_second']:,.0f} rounds/s, so {own['hours']:,.1f} hours in full"
    else:
        what, figure = f"`{which}`", f"{own['ratio']:.1f}× PyTorch ({own['against']})"
    return {"What": what, "Measured": figure}


def page(report: Mapping[str, Any]) -> str:
    hardware = ", ".join(f"{name} {value}" for name, value in report["hardware"].items())
    table = markdown([describe(name, own) for name, own in report["parts"].items()])
    trial = " These are the small trial runs of `--quick`." * report["quick"]
    return f"# Accelerator\n\n`python benchmarks/accelerator.py` wrote this, on: {hardware}.{trial}\n\n{table}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="smoke runs, single steps and no torch.compile")
    parser.add_argument("--out", type=Path, help="write both files into this folder")
    parser.add_argument("--minutes", type=float, default=10, help="parts that would end later are left unmeasured")
    parser.add_argument("--only", nargs="+", default=[""], metavar="PART", help="such as whole, or seeds/100")
    flags = parser.parse_args()
    last_start = time.monotonic() + 60 * flags.minutes - RESERVE
    libraries = [name for name in ("jax", "torch") if importlib.util.find_spec(name)]
    found = devices(with_torch="torch" in libraries) | {name: importlib.metadata.version(name) for name in libraries}
    chosen = dict(parts(flags.quick, found.get("torch_device")))
    chosen = {name: part for name, part in chosen.items() if {"", name, name.split("/")[0]} & set(flags.only)}
    if not chosen:
        parser.error("--only names no part that can run here. PyTorch's need the extra `bench`.")
    report: Figures = {"quick": flags.quick, "hardware": machine() | found}
    report["parts"] = {name: {"unmeasured": "the time ran out"} for name in chosen}
    for name, part in chosen.items():
        if name.startswith("pytorch"):
            os.environ |= ENVIRONMENT
        if time.monotonic() < last_start:
            try:
                report["parts"][name] = part()
            except (Exception, SystemExit) as error:  # Time on an accelerator is scarce, so the other parts go on.
                report["parts"][name] = {"unmeasured": f"it failed with {type(error).__name__}"}
                print(error)
        print(*describe(name, report["parts"][name]).values(), sep=": ", flush=True)
        write_text((flags.out or ROOT / "results") / "accelerator.json", json.dumps(report, indent=1) + "\n")
        write_text((flags.out or ROOT / "results") / "accelerator.md", page(report))


if __name__ == "__main__":
    main()
