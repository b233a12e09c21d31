"""ctd-jax beside our own PyTorch reference, with five seeds. docs/results/performance.md explains each figure.

python benchmarks/compare.py [--quick] [--json FILE] [--only KEY ...]
"""

import argparse
import contextlib
import importlib.metadata
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ctd_jax.config import SMOKE_RECIPE
from ctd_jax.config.loading import load_config
from ctd_jax.config.overrides import to_settings
from ctd_jax.files import write_text
from ctd_jax.settings import Settings
from end_to_end import CORES, SCORES, machine, measure
from sides import Mode, Ours, Reference, ReferenceRun, Side, devices, modes_on, side

# Both sides keep freed memory. Without this PyTorch's Conv4 spends a third of its time on page faults.
ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
# The reference plays MNIST by the rule under which a number's mirror image is no distractor.
MNIST_RULES = {"data.mirror_distractors": False, "data.split_mirrors": False}


class Work(NamedTuple):
    """One recipe on both sides, timed over so many steps of every seed. The reference has Adam alone."""

    config: str
    our_steps: int
    their_steps: int
    repeats: int
    blanks: bool = True
    batched: bool = False  # Whether the reference also tries its seeds batched. Convolutions gain nothing by it.


class Race(NamedTuple):
    """Our default against the reference's published recipe, each checked every so many steps."""

    world: str
    cbm: float
    validation_rounds: int
    their_steps: int
    cap: float  # The reference stops after this many times our seconds.
    our_steps: int = 50


WORK = {
    "thing_same_work": Work("thing:paper", 500, 200, 7, batched=True),
    "mnist_same_work": Work("mnist:paper", 4, 2, 3),
    "mnist_fast_same_work": Work("mnist:adam", 50, 20, 7),
    "mnist_same_work_no_blanks": Work("mnist:paper", 2, 2, 3, blanks=False),
    "mnist_fast_same_work_no_blanks": Work("mnist:adam", 50, 20, 7, blanks=False),
}
WHOLE_RUN = "mnist_whole_run"
RACES = {
    "thing_time_to_quality": Race("thing", 0.95, 1000, 500, cap=35),
    "mnist_time_to_quality": Race("mnist", 0.90, 105, 20, cap=22),
}


def rules_of(config: str) -> dict[str, Any]:
    return MNIST_RULES if config.startswith("mnist") else {}


def settings_of(config: str, validation_rounds: int = 10) -> Settings:
    return to_settings(load_config(config, rules_of(config) | {"evaluation.validation_rounds": validation_rounds}))


@contextlib.contextmanager
def our_side(settings: Settings, blanks: bool = True) -> Iterator[Side]:
    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ["CTD_CACHE_DIR"] = empty_cache
        with side([(Ours, settings, blanks)]) as ours:
            yield ours


def their_side(settings: Settings, arrays: Mapping[str, Any], mode: Mode, device: str, kind: type = Reference) -> Any:
    count = min(CORES, settings.num_seeds) if mode.per_core else 1
    return side([(kind, settings, arrays, settings.seeds[n::count], mode, device) for n in range(count)])


def same_work(work: Work, modes: list[Mode], device: str) -> dict[str, Any]:
    """Alternates our side with each mode of the reference, and holds ours against the fastest."""
    settings = settings_of(work.config)
    modes = [mode for mode in modes if work.batched or not mode.batched]
    with contextlib.ExitStack() as stack:
        ours = stack.enter_context(our_side(settings, work.blanks))
        (arrays,) = ours.call("export")
        sides = {"ctd-jax": (ours, work.our_steps)}
        for mode in modes:
            sides[str(mode)] = stack.enter_context(their_side(settings, arrays, mode, device)), work.their_steps
        turns = [{name: one.train(steps) for name, (one, steps) in sides.items()} for _ in range(1 + work.repeats)]
        figures = {}
        for name, (one, steps) in sides.items():
            first, *seconds = (turn[name] for turn in turns)
            rates = [steps * settings.decompose.rounds * settings.num_seeds / each for each in seconds]
            figures[name] = {"median": statistics.median(rates), "low": min(rates), "high": max(rates)}
            figures[name]["compile_seconds"] = max(first - statistics.median(seconds), 0)
            figures[name]["peak_gigabytes"] = one.peak_gigabytes()
        best = max(map(str, modes), key=lambda name: figures[name]["median"])
        flops = sides[str(modes[0])][0].call("step_flops")[0] * figures["ctd-jax"]["median"] / settings.decompose.rounds
        (peak,) = ours.call("matrix_product_flops")
    ratio = figures["ctd-jax"]["median"] / figures[best]["median"]
    return {"ratio": ratio, "against": best, "rounds_per_second": figures, "flops": flops, "flops_share": flops / peak}


def whole_run(config: str, quick: bool, modes: list[Mode], device: str) -> dict[str, Any]:
    """Times each side from its imports to its scores. The reference's processes are taken to share the seeds evenly."""
    changes = rules_of(config) | (SMOKE_RECIPE if quick else {})
    settings = to_settings(load_config(config, changes))
    flags = [f"--config.{key}={value}" for key, value in changes.items()]
    modes = [mode for mode in modes if not mode.batched]
    with our_side(settings) as exporter:
        (run,) = exporter.call("export_run")
    sides = {"ctd-jax": measure(config, flags).figures()}
    for mode in modes:
        with compiler_cache(), their_side(settings, run, mode, device, ReferenceRun) as theirs:
            seeds = [own for _, own in sorted(pair for part in theirs.call("scores") for pair in part.items())]
            scores = {name: {key: [own[name][key] for own in seeds] for key in SCORES} for name in seeds[0]}
            seconds = statistics.fmean(theirs.each_setup)
            sides[str(mode)] = {"seconds": seconds, "gigabytes": theirs.peak_gigabytes(), "scores": scores}
    best = min(map(str, modes), key=lambda name: sides[name]["seconds"])
    return {"ratio": sides[best]["seconds"] / sides["ctd-jax"]["seconds"], "against": best, "sides": sides}


def fastest(modes: list[Mode], rates: Mapping[str, Any]) -> list[Mode]:
    """Returns the fastest eager mode and the fastest compiled one, or all if `rates` has none."""
    kinds = [[mode for mode in modes if mode.compiled == compiled and str(mode) in rates] for compiled in (False, True)]
    return [max(kind, key=lambda mode: rates[str(mode)]["median"]) for kind in kinds if kind] or modes


@contextlib.contextmanager
def compiler_cache() -> Iterator[None]:
    """Gives torch.compile an empty cache."""
    with tempfile.TemporaryDirectory() as os.environ["TORCHINDUCTOR_CACHE_DIR"]:
        yield


def run_to_quality(racer: Side, steps: int, cbm: float, max_steps: int, max_seconds: float) -> dict[str, Any]:
    """Trains until the seeds' mean zero-shot CBM reaches `cbm`, or a limit. The clock stops while it is checked."""
    seconds, done, scores = racer.setup_seconds, 0, [0.0]
    while statistics.fmean(scores) < cbm and done < max_steps and (seconds < max_seconds or not done):
        seconds += racer.train(steps)
        done += steps
        scores = [score for part in racer.call("cbm") for score in part]
    return {"seconds": seconds, "steps": done, "cbm": scores, "arrived": statistics.fmean(scores) >= cbm}


def time_to_quality(race: Race, mode: Mode, device: str) -> dict[str, Any]:
    fast, paper = (settings_of(race.world + variant, race.validation_rounds) for variant in ("", ":paper"))
    with our_side(fast) as racer:
        ours = run_to_quality(racer, race.our_steps, race.cbm, fast.decompose.steps, float("inf"))
    with our_side(paper) as exporter:
        (arrays,) = exporter.call("export")
    with their_side(paper, arrays, mode, device) as racer:
        racer.train(1)  # The reference is not charged for torch.compile, which it could have done without.
        theirs = run_to_quality(racer, race.their_steps, race.cbm, paper.decompose.steps, race.cap * ours["seconds"])
    ratio = theirs["seconds"] / ours["seconds"] if ours["arrived"] else None
    return {
        "ratio": ratio,
        "lower_bound": not theirs["arrived"],
        "against": str(mode),
        "ctd-jax": ours,
        "reference": theirs,
    }


def scaling(config: str) -> dict[str, Any]:
    """Times whole runs, as users start them."""
    runs = {seeds: measure(config, [f"--config.num_seeds={seeds}"], phases=True) for seeds in (1, 5, 50)}
    return {
        str(seeds): {"seconds": run.seconds, "training": run.phases["Training"], "peak_gigabytes": run.gigabytes}
        for seeds, run in runs.items()
    }


def figures_of(key: str, report: Mapping[str, Any], modes: list[Mode], quick: bool) -> dict[str, Any]:
    """What `report` has so far spares trying the reference's slower modes again."""
    device = report["hardware"]["torch_device"]
    if key in WORK:
        with_blanks = {} if WORK[key].blanks else report.get(key.removesuffix("_no_blanks"), {})
        rates = with_blanks.get("rounds_per_second", {})
        return same_work(WORK[key]._replace(repeats=1) if quick else WORK[key], fastest(modes, rates), device)
    if key == WHOLE_RUN:
        rates = report.get("mnist_fast_same_work", {}).get("rounds_per_second", {})
        return whole_run("mnist:adam", quick, fastest(modes, rates), device)
    race = RACES[key]._replace(cap=1, their_steps=RACES[key].their_steps // 4) if quick else RACES[key]
    best = report.get(f"{race.world}_same_work", {}).get("against")
    return time_to_quality(race, next((mode for mode in modes if str(mode) == best), modes[0]), device)


def hardware() -> dict[str, Any]:
    return machine() | devices() | {name: importlib.metadata.version(name) for name in ("jax", "torch")}


def continued(path: Path | None, conditions: Mapping[str, Any], whole: bool) -> dict[str, Any]:
    """Returns the report to add to: the one at `path`, unless the `whole` of it is to be measured again."""
    if whole or not path or not path.exists():
        return dict(conditions)
    earlier: dict[str, Any] = json.loads(path.read_text("utf-8"))
    for name, now in conditions.items():
        if earlier.get(name) != now:
            sys.exit(f"{path} was measured with {name} {earlier.get(name)}, and now it is {now}; give another --json.")
    return earlier


def describe(key: str, figures: Mapping[str, Any]) -> Iterator[str]:
    ratio = "we did not arrive" if figures["ratio"] is None else f"{figures['ratio']:.2f}×"
    yield f"{key}: {'at least ' if figures.get('lower_bound') else ''}{ratio} (reference: {figures['against']})"
    if key == WHOLE_RUN:
        for name, run in figures["sides"].items():
            accuracy = statistics.fmean(run["scores"]["CtD-ZS"]["acc"])
            yield f"  {name:50}{run['seconds']:.0f} s, {run['gigabytes']:.2f} GB, zero-shot ACC {accuracy:.3f}"
        return
    if key in RACES:
        for name in ("ctd-jax", "reference"):
            run = figures[name]
            yield f"  {name:50}{run['seconds']:.1f} s, {run['steps']:,} steps, CBM {statistics.fmean(run['cbm']):.3f}"
        return
    for name, run in figures["rounds_per_second"].items():
        yield (
            f"  {name:50}{run['median']:,.1f} rounds/s ({run['low']:,.1f} to {run['high']:,.1f}), "
            f"compiles in {run['compile_seconds']:.0f} s, {run['peak_gigabytes']:.2f} GB"
        )
    rate, share = figures["flops"] / 1e9, figures["flops_share"]
    yield f"  counting blanks too, ctd-jax reaches {rate:.0f} GFLOP/s, {share:.0%} of a large product's"


def main() -> None:
    keys = [*WORK, WHOLE_RUN, *RACES, "scaling"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="one repeat, no torch.compile, and short time caps")
    parser.add_argument("--json", type=Path, help="also write the figures here, beside those that --only leaves out")
    parser.add_argument("--only", nargs="+", choices=keys, default=keys, metavar="KEY", help=", ".join(keys))
    flags = parser.parse_args()

    conditions = {"quick": flags.quick, "hardware": hardware()}
    report = continued(flags.json, conditions, whole=set(flags.only) == set(keys))
    report["ratios"], report["lower_bounds"] = report.get("ratios", {}), report.get("lower_bounds", [])
    print(", ".join(f"{name} {value}" for name, value in report["hardware"].items()), flush=True)

    def save() -> None:
        if flags.json:
            write_text(flags.json, json.dumps(report, indent=1) + "\n")

    if "scaling" in flags.only:
        report["scaling"] = scaling("thing:smoke" if flags.quick else "thing")
        for seeds, run in report["scaling"].items():
            print(f"THING with {seeds} seeds: {run['seconds']:.0f} s, {run['peak_gigabytes']:.2f} GB", flush=True)
        save()

    modes = modes_on(report["hardware"]["torch_device"])
    if flags.quick:
        modes = [modes[0], modes[0]._replace(batched=True)]
    os.environ |= ENVIRONMENT
    for key in (key for key in keys[:-1] if key in flags.only):
        with compiler_cache():
            report[key] = figures_of(key, report, modes, flags.quick)
        report["ratios"][key] = report[key]["ratio"]
        report["lower_bounds"] = [name for name in report["ratios"] if report[name].get("lower_bound")]
        print("\n".join(describe(key, report[key])), flush=True)
        save()


if __name__ == "__main__":
    main()
