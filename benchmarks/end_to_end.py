"""Times whole runs, each in a new process with an empty compilation cache, and reports their peak memory.

python benchmarks/end_to_end.py thing mnist shape
python benchmarks/end_to_end.py thing mnist --against 9aad51a --phases --json FILE
python benchmarks/end_to_end.py mnist:full --config.data.source=FOLDER
"""

import argparse
import compileall
import contextlib
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
RUN, PHASED = ROOT / "experiments" / "run.py", ROOT / "benchmarks" / "phases.py"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
SCORES = ("acc", "cbm", "exact")
FURTHER_SCORES = ("acc_hard", "single_acc")  # Not every run has these.
# Commits up to 9aad51a had this rule on MNIST, under which 73 is no distractor for 37.
EASIER_RULE = ["--config.data.mirror_distractors=False", "--config.data.split_mirrors=False"]


class Measured(NamedTuple):
    seconds: float
    gigabytes: float
    results: dict[str, Any]
    phases: dict[str, float]

    def figures(self) -> dict[str, Any]:
        regimes, keys = self.results["regimes"].items(), (*SCORES, *FURTHER_SCORES)
        scores = {regime: {key: own[key] for key in keys if key in own} for regime, own in regimes}
        return {"seconds": self.seconds, "gigabytes": self.gigabytes, "phases": self.phases, "scores": scores}


def gigabytes(max_rss: int) -> float:
    return max_rss * (1 if sys.platform == "darwin" else 1024) / 1e9


def machine() -> dict[str, Any]:
    described = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    return {"processor": [*re.findall(r"model name\s*: (.*)", described), platform.machine()][0], "cores": CORES}


def timed(command: list[str], root: Path = ROOT, **environment: str) -> tuple[float, float]:
    """Returns the seconds and the peak gigabytes of a process, which imports the package in `root`."""
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
    start = time.monotonic()
    process = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return time.monotonic() - start, gigabytes(usage.ru_maxrss)


@contextlib.contextmanager
def checked_out(commit: str) -> Iterator[Path]:
    """Yields a folder with the files of a commit, and with their byte code and kernels as an install leaves them."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode:
        sys.exit(f"--against: {archive.stderr.decode().strip()}")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        compileall.compile_dir(Path(folder) / "ctd_jax", quiet=1)
        if (Path(folder) / "setup.py").exists():
            subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "--inplace"], cwd=folder, check=True)
        yield Path(folder)


def measure(
    config: str, flags: list[str], keep: Path | None = None, root: Path = ROOT, phases: bool = False, cache: str = ""
) -> Measured:
    """Runs the package in `root`. A `cache` folder takes the place of the empty one."""
    with tempfile.TemporaryDirectory() as scratch:
        workdir, clock = (keep or Path(scratch)) / Path(config).name.replace(":", "-"), Path(scratch) / "phases.json"
        if workdir.exists():
            sys.exit(f"{workdir} exists, and a finished run would not be timed; give another --keep.")
        script = [str(PHASED), str(clock)] if phases else [str(root / RUN.relative_to(ROOT))]
        command = [sys.executable, *script, f"--config={config}", f"--workdir={workdir}", *flags]
        seconds, memory = timed(command, root, CTD_CACHE_DIR=cache or scratch)
        spent = json.loads(clock.read_text()) if phases else {}
        spent |= {"The rest": seconds - sum(spent.values())} if phases else {}
        return Measured(seconds, memory, json.loads((workdir / "results.json").read_text()), spent)


def markdown(rows: list[Mapping[str, str]]) -> str:
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _measured(warm: bool, config: str, flags: list[str], root: Path = ROOT, **options: Any) -> Measured:
    """A warm run follows one that has filled its cache."""
    with tempfile.TemporaryDirectory() as cache:
        if warm:
            measure(config, flags, root=root, cache=cache)
        return measure(config, flags, root=root, cache=cache, **options)


def _show(title: str, run: Measured) -> None:
    print(f"{title}: {run.seconds:.0f} s, {run.gigabytes:.2f} GB, {len(run.results['seeds'])} seeds, {CORES} cores")
    for regime, scores in run.figures()["scores"].items():
        for key, values in scores.items():
            if known := [value for value in values if value is not None]:
                each = " ".join(f"{value}"[:6] for value in values)
                print(f"  {regime} {key}: {statistics.fmean(known):.4f} ({each})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--keep", type=Path, help="keep the run folders here")
    parser.add_argument("--against", metavar="COMMIT", help="also run that commit's code, right before ours")
    parser.add_argument("--warm", action="store_true", help="time a second run, which finds the first one's cache")
    parser.add_argument("--phases", action="store_true", help="say where our time goes")
    parser.add_argument("--json", type=Path, help="also write every figure here, beside those of other configs")
    arguments, flags = parser.parse_known_args()
    report = json.loads(arguments.json.read_text()) if arguments.json and arguments.json.exists() else {}
    rows: list[Mapping[str, str]] = []
    with checked_out(arguments.against) if arguments.against else contextlib.nullcontext() as earlier:
        for config in arguments.configs:
            name, warm = config + " warm" * arguments.warm, arguments.warm
            rule = EASIER_RULE * bool(earlier and config.startswith("mnist"))
            figures: dict[str, Any] = {"hardware": machine(), "flags": [*rule, *flags]}
            report[name] = figures
            if earlier:
                _show(f"{name} at {arguments.against}", before := _measured(warm, config, flags, root=earlier))
                figures["against"] = {"commit": arguments.against, **before.figures()}
            _show(name, run := _measured(warm, config, [*rule, *flags], keep=arguments.keep, phases=arguments.phases))
            figures |= run.figures()
            if earlier:
                figures["ratio"] = before.seconds / run.seconds
                print(f"{name}: {figures['ratio']:.2f}× as fast as {arguments.against}", flush=True)
            seconds = {phase: f"{value:.0f}" for phase, value in ({"Whole": run.seconds} | run.phases).items()}
            rows.append({"Config": f"`{name}`", **seconds})
            if arguments.json:
                arguments.json.write_text(json.dumps(report, indent=1) + "\n")
    if arguments.phases:
        print(f"\n{markdown(rows)}")


if __name__ == "__main__":
    main()
