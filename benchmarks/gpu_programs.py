"""Compiles each shipped config for an H100 on a machine with no GPU, and reports what XLA made of it.

make cuda-compiler
python benchmarks/gpu_programs.py [CONFIG ...] [--json FILE] [--config.KEY=VALUE ...]

Nothing runs, so this shows a program's shape and its memory, and never its time.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import ctd_jax
from ctd_jax.cli.overrides import parse_overrides
from ctd_jax.config.overrides import to_settings
from ctd_jax.config.systems import system_of
from ctd_jax.files import write_text
from ctd_jax.training.plan import Plan
from ctd_jax.training.programs import Program
from end_to_end import ROOT, markdown

# COCO needs data that do not ship.
CONFIGS = ["thing", "mnist", "shape", "qrc", "values", "relations", "custom", "raven"]
CONFIGS += ["thing:paper", "mnist:paper", "shape:paper", "raven:paper"]
OWN_DATA = {"data.source": str(ROOT / "examples" / "drinks.csv")}
MEMORY = 80 * 2**30
H100 = f"""
platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info {{ major: 9 minor: 10 }} runtime_version {{ major: 13 }}
gpu_device_info {{
  cuda_compute_capability {{ major: 9 minor: 0 }} core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  device_memory_size: {MEMORY} memory_bandwidth: 3352320000000 l2_cache_size: 52428800
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
}}
"""

Figures = dict[str, Any]


class Caught(Exception):
    """Carries the first program that a function calls, with its arguments."""


def compiled_for_gpu(function: Callable[[], object], plan: Plan, dump: str) -> jax.stages.Compiled:
    """Compiles the first program that `function` would run, with the H100 in the place of the plan's device."""

    def catch(program: Program, *arguments: object) -> None:
        raise Caught(program, arguments)

    try:
        with mock.patch.object(Program, "__call__", catch):
            function()
    except Caught as caught:
        program, arguments = caught.args
    (device,) = topologies.get_topology_desc("h100", "cuda", target_config=H100, topology="1x1x1").devices
    mesh = Mesh(np.array([device]), ("seeds",))
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=NamedSharding(mesh, PartitionSpec())), arguments
    )
    with mock.patch.object(plan.trainer.placement, "mesh", mesh):
        return program.jitted.lower(*shapes).compile({"xla_gpu_autotune_level": 0, "xla_dump_to": dump})


def megabytes(compiled: jax.stages.Compiled) -> float:
    """Leaves out the arguments, most of which are the data that all seeds share."""
    memory: Any = compiled.memory_analysis()
    return (memory.temp_size_in_bytes + memory.output_size_in_bytes) / 1e6


def stage_figures(plan: Plan) -> Figures:
    trainer, blank = plan.trainer, plan.trainer.blank_agents()
    with tempfile.TemporaryDirectory() as dump:
        state = trainer.placement.scatter(plan.initial_state(blank))
        training = compiled_for_gpu(lambda: plan.train(state, plan.burst), plan, dump)
        thunks = next(Path(dump).glob("*thunk_sequence_after_thunk_passes.txt")).read_text()
        validation = compiled_for_gpu(lambda: trainer.play(plan.validation, blank), plan, dump)
    step = re.split(r"(?m)^\d+: kWhile", thunks)[-1]  # The burst is the last loop that is not indented.
    text, kinds = training.as_text() or "", Counter(re.findall(r"(?m)^ +\d+: k(\w+)", re.split(r"(?m)^\d+: ", step)[0]))
    loops = [line for line in text.splitlines() if " while(" in line]
    return {
        "burst": plan.burst,
        "round_trips": -(-plan.stage.steps // plan.burst),
        "kernels": kinds["Kernel"] + kinds["CustomKernel"],
        "graphs": kinds["CommandBuffer"],
        "library_calls": dict(Counter(re.findall(r'custom_call_target="(.*?)"', text))),
        "loops_of_unknown_length": sum("known_trip_count" not in loop for loop in loops),
        "branches": text.count(" conditional("),
        "largest_sort": max(map(int, re.findall(r"(\d+)\]\S* sort\(", text)), default=0),
        "training_megabytes": megabytes(training),
        "validation_megabytes": megabytes(validation),
        "estimated_megabytes": trainer.seed_bytes * len(trainer.seeds) / 1e6,
    }


def config_figures(config: str, overrides: Mapping[str, object]) -> Iterator[tuple[str, Figures]]:
    """Yields each stage's figures. The package is told that it runs on a GPU, and so chooses as it would there."""
    settings = to_settings(ctd_jax.load_config(config, {**(OWN_DATA if config == "custom" else {}), **overrides}))
    with (
        mock.patch.object(jax, "default_backend", lambda: "gpu"),
        mock.patch("ctd_jax.training.trainer.local_memory", lambda: MEMORY),
    ):
        for name, plan in system_of(settings.world).experiment(settings).plans.items():
            if plan.stage.steps:
                yield f"{config} {name}", stage_figures(plan)


def row_of(name: str, figures: Figures) -> dict[str, str]:
    config, stage = name.split()
    memory = (figures[f"{part}_megabytes"] for part in ("training", "validation", "estimated"))
    return {
        "Config": f"`{config}`",
        "Stage": stage,
        "Kernels": str(figures["kernels"]),
        "Library calls": str(sum(figures["library_calls"].values())),
        "Graphs": str(figures["graphs"]),
        "Steps a burst": str(figures["burst"]),
        "Waits within a step": str(figures["loops_of_unknown_length"] + figures["branches"]),
        "MB: training, validation, our estimate": " / ".join(f"{part:,.0f}" for part in memory),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configs", nargs="*", default=CONFIGS)
    parser.add_argument("--json", type=Path, help="also write every figure here")
    parser.add_argument("--compiler", type=Path, default=ROOT / "build" / "cuda", help="where pip put the compiler")
    flags, rest = parser.parse_known_args()
    if not (ptxas := next(flags.compiler.rglob("ptxas"), None)):
        parser.error(f"{flags.compiler} has no CUDA compiler; --help says how to install it.")
    sys.path.append(str(flags.compiler))
    os.environ |= {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1", "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={ptxas.parents[1]}"}
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 1)
    jax.config.update("jax_enable_compilation_cache", False)
    jax.devices()  # This loads the plugin.
    report = {name: x for config in flags.configs for name, x in config_figures(config, parse_overrides(rest))}
    print(markdown([row_of(name, figures) for name, figures in report.items()]))
    if flags.json:
        write_text(flags.json, json.dumps({"jax": jax.__version__, "programs": report}, indent=1) + "\n")


if __name__ == "__main__":
    main()
