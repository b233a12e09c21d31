"""Times whole runs with and without each CPU kernel, the convolution apart.

    python benchmarks/kernel_gains.py --json FILE

Each run is a process with an empty compilation cache. The two sides take turns, and the median counts.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax.numpy as jnp
from jax import Array

import ctd_jax
from ctd_jax import kernels
from ctd_jax.agents.blocks import peaks

# The config on which each kernel gains most. Two seeds give each of two cores one.
RUNS: dict[str, tuple[str, dict[str, object]]] = {
    "summarise": ("shape", {"num_seeds": 2}),
    "gru_step": ("raven", {"num_seeds": 2, "raven.restarts": 0}),
    "perceptron": ("raven", {"num_seeds": 2, "raven.restarts": 0}),
    "lstm_step": ("values:li-bowling", {"num_seeds": 2, "decompose.steps": 60_000, "decompose.validations": 59}),
}


def plain_summary(inputs: kernels.Activated) -> Array:
    maps = inputs.computed()
    return jnp.concatenate([peaks(maps)[:, None], maps.mean(axis=1), maps.mean(axis=2)], axis=1)


def train(kernel: str, plain: bool) -> None:
    if plain:
        form = plain_summary if kernel == "summarise" else functools.partial(getattr(kernels, kernel), lanes=0)
        setattr(kernels, kernel, form)
    with tempfile.TemporaryDirectory() as workdir:
        ctd_jax.run(ctd_jax.load_config(*RUNS[kernel]), workdir)


def seconds(kernel: str, side: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        command = [sys.executable, __file__, "--only", kernel, "--side", side]
        subprocess.run(command, env=os.environ | {"CTD_CACHE_DIR": cache}, check=True)
        return round(time.perf_counter() - start, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(RUNS), default=list(RUNS))
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--json", type=Path)
    parser.add_argument("--side", choices=("kernel", "plain"), help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.side:
        return train(flags.only[0], flags.side == "plain")
    results = {}
    for kernel in flags.only:
        turns = [[seconds(kernel, side) for side in ("kernel", "plain")] for _ in range(flags.repeats)]
        with_kernel, plain = map(statistics.median, zip(*turns, strict=True))
        results[kernel] = {"config": RUNS[kernel][0], "seconds": with_kernel, "plain_seconds": plain}
        print(f"{kernel}: {with_kernel} s, and {plain} s without it, so it saves {1 - with_kernel / plain:.0%}.")
    if flags.json:
        flags.json.write_text(json.dumps(results | {"vectors": kernels.library().note}, indent=1) + "\n")


if __name__ == "__main__":
    main()
