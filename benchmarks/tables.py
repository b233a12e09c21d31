"""Times how long tables at the documented limits take to reach their first training step, and at a tenth of each.

python benchmarks/tables.py [NAME ...] [--json FILE]

Each is prepared in a new process, which is killed if its resident memory passes the cap. The time runs from the start
of the process until the first stage is about to compile, and includes both stages' validation rounds and their data on
the devices, for five seeds. Tables past a limit are given to `ctd run`, and timed until it has refused them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from end_to_end import gigabytes

CAP_GIGABYTES = 4
PREPARE = """
import sys, ctd_jax
from ctd_jax.config.overrides import to_settings
from ctd_jax.zoo.ctd.experiment import CtdExperiment
from ctd_jax.training.devices import configure_jax
configure_jax()
config = ctd_jax.load_config("custom", {"data.source": sys.argv[1], "data.mixed_lengths": sys.argv[2]})
experiment = CtdExperiment(to_settings(config))
for task in map(experiment.scored_task, ("single", "composite")):
    task.validation, experiment.group.trainer(task.game, task.agents, task.data).on_device(task.data)
"""


class Shape(NamedTuple):
    """A table of uniform values. With `rare`, the first attribute has its second value in only so many rows."""

    rows: int
    attributes: int
    values: int
    rare: int = 0
    mixed: bool = False


# Each table at a tenth of a limit, and at that limit.
WITHIN = {
    "rows": (Shape(100_000, 8, 5), Shape(1_000_000, 8, 5)),
    "attributes": (Shape(10_000, 6, 2), Shape(10_000, 64, 2)),
    "concepts": (Shape(10_000, 2, 50), Shape(10_000, 2, 500)),
    "all three": (Shape(100_000, 64, 15), Shape(1_000_000, 64, 15)),
    "celeba": (Shape(10_000, 40, 2), Shape(100_000, 40, 2)),
    "a rare value": (Shape(100_000, 2, 5, rare=5), Shape(1_000_000, 2, 5, rare=5)),
    "mixed lengths, rows": (Shape(100_000, 10, 3, mixed=True), Shape(1_000_000, 10, 3, mixed=True)),
    "mixed lengths, attributes": (Shape(10_000, 6, 2, mixed=True), Shape(10_000, 64, 2, mixed=True)),
}
PAST = {
    "too many rows": Shape(1_000_001, 40, 2),
    "too many attributes": Shape(1000, 20_000, 2),
    "too many concepts": Shape(1_000_000, 2, 100_000),
}


def write_table(path: Path, shape: Shape) -> None:
    rng = np.random.default_rng(0)
    names = np.array([f"v{value}" for value in range(shape.values)], object)
    with path.open("w") as file:
        print(*(f"a{place}" for place in range(shape.attributes)), sep=",", file=file)
        for start in range(0, shape.rows, step := 1 + 10**6 // shape.attributes):
            cells = rng.integers(shape.values, size=(min(step, shape.rows - start), shape.attributes))
            if shape.rare:
                cells[:, 0] = start + np.arange(len(cells)) < shape.rare
            file.writelines(",".join(row) + "\n" for row in names[cells].tolist())


def capped(command: list[str], status: int) -> dict[str, float]:
    """Runs a command that should end with `status`, and returns its seconds and peak memory."""
    with tempfile.TemporaryFile("w+") as errors:
        start, process = time.monotonic(), psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if process.memory_info().rss > CAP_GIGABYTES * 1e9:
                process.kill()
            time.sleep(0.02)
        peak = gigabytes(ended[2].ru_maxrss)
        if os.waitstatus_to_exitcode(ended[1]) != status or peak > CAP_GIGABYTES:
            errors.seek(0)
            sys.exit(f"It failed, at a peak of {peak:.1f} GB.\n{errors.read()}")
    return {"seconds": round(time.monotonic() - start, 2), "gigabytes": round(peak, 2)}


def measure(shape: Shape, refused: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        write_table(path := Path(scratch) / "table.csv", shape)
        if refused:
            flags = ["--config=custom", f"--config.data.source={path}", f"--workdir={scratch}/run"]
            return shape._asdict() | capped([sys.executable, "-m", "ctd_jax", "run", *flags], status=2)
        return shape._asdict() | capped([sys.executable, "-c", PREPARE, str(path), str(shape.mixed)], status=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {'; '.join([*WITHIN, *PAST])}")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    flags = parser.parse_args()
    if unknown := set(flags.names) - {*WITHIN, *PAST}:
        parser.error(f"there is no table {min(unknown)!r}")
    found: dict[str, list[dict[str, Any]]] = {}
    for name in flags.names or [*WITHIN, *PAST]:
        for shape in WITHIN.get(name) or [PAST[name]]:
            found.setdefault(name, []).append(own := measure(shape, refused=name in PAST))
            size = f"{shape.rows:,} rows × {shape.attributes:,} attributes × {shape.values:,} values"
            print(f"{name}, {size}: {own['seconds']:.1f} s, {own['gigabytes']:.2f} GB", flush=True)
    if flags.json:
        flags.json.write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
