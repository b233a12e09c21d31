import functools
import gzip
import itertools
import json
import signal
import sys
from pathlib import Path

import jax
import numpy as np
from PIL import Image

import ctd_jax
from ctd_jax.config.overrides import to_settings
from ctd_jax.config.systems import system_of
from ctd_jax.runs import checkpoints
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import pair_of, take
from ctd_jax.worlds import WORLDS

ALL_REGIMES = {"regimes": "D,CtD-ZS,CtD,C/D"}
DRINKS = Path(__file__).parents[1] / "examples" / "drinks.csv"
FAULTS = Path(__file__).parent / "data" / "faults"
STORED = Path(__file__).parent / "data" / "stored-run-1"
RELEASE = Path(__file__).parent / "data" / "release-6a42e74"
TINTS = ("red", "green", "blue")
ODD_NAME = "<i>$a_1$ & 'b'"
RAVEN = {"raven.experts": 1, "raven.features": 8, "raven.hidden": 32, "raven.values": 20}
RAVEN |= {"decompose.steps": 300, "decompose.rounds": 64, "compose.steps": 200, "compose.rounds": 64}
RAVEN |= {"decompose.learning_rate": 1e-2}
RUN = [sys.executable, str(Path(__file__).parents[1] / "experiments" / "run.py")]


class Steps(ctd_jax.Progress):
    """Counts the steps trained, and presses Ctrl-C after `limit`."""

    def __init__(self, limit=None):
        self.limit, self.count = limit, 0

    def advanced(self, steps):
        self.count += steps
        if self.count == self.limit:
            signal.raise_signal(signal.SIGINT)


def of_seed(results, row):
    return {
        regime: {key: values[row] for key, values in scores.items()} for regime, scores in results["regimes"].items()
    }


def outputs(workdir):
    """Returns what a run found, byte for byte, without what says how it was run."""
    files = [path for name in ("curves", "transcripts", "codebooks") for path in (workdir / name).rglob("[!.]*.*")]
    results = json.loads((workdir / "results.json").read_text())
    return {str(path.relative_to(workdir)): path.read_bytes() for path in files} | {
        key: results[key] for key in ("regimes", "selected_step", "diverged")
    }


def settings(name, overrides=None):
    return to_settings(ctd_jax.load_config(name, overrides))


@functools.cache
def world(name):
    return WORLDS[name](settings(name))


def custom_world(source, **data):
    return WORLDS["custom"](settings("custom", {"data.source": source} | {f"data.{k}": v for k, v in data.items()}))


def write_patches(folder, days=20):
    """Writes 18 noisy pictures a day and a table, where day17/3.png has a wrong tint and some marks are blank."""
    rng, rows = np.random.default_rng(0), ["image,day,tint,place,mark"]
    for day in range(days):
        (folder / f"day{day}").mkdir(parents=True)
        for number, (tint, place, mark) in enumerate(itertools.product(range(3), range(3), ("=bar", "dot"))):
            pixels, tall = rng.integers(40, size=(16, 16, 3), dtype=np.uint8), 6 if mark == "=bar" else 2
            pixels[8 - tall : 8 + tall, 2 + 4 * place : 6 + 4 * place, tint] = 220
            Image.fromarray(pixels).save(folder / (name := f"day{day}/{number}.png"))
            labels = (
                TINTS[2 if (day, number) == (17, 3) else tint],
                ("left", "middle", "right")[place],
                mark * (day != number + 1),
            )
            rows.append(",".join((name, str(day), *labels)))
    (folder / "patches.csv").write_text("\n".join(rows))
    return folder / "patches.csv"


def observe(world, observations, training=False):
    return np.asarray(jax.jit(lambda stimuli, seen: stimuli.observe(seen, training))(world.stimuli, observations))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_mnist(folder, suffix=""):
    """Writes 200 training and 40 test digits as IDX files. Each image is filled with a number that no other has."""
    folder.mkdir(exist_ok=True)
    for prefix, numbers in (("train", np.arange(1, 201)), ("t10k", np.arange(201, 241))):
        images = np.broadcast_to(numbers[:, None, None], (len(numbers), 28, 28))
        write_idx(folder, prefix, images, numbers % 10, suffix)
    return folder


def write_idx(folder, prefix, images, labels, suffix=""):
    for name, array in (("images-idx3", images), ("labels-idx1", labels)):
        content = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype("u1").tobytes()
        (folder / f"{prefix}-{name}-ubyte{suffix}").write_bytes(gzip.compress(content) if suffix else content)


def stored(workdir, stage):
    """Returns the selected sender, receiver and codebook of a stage."""
    return Selected.from_arrays(checkpoints.restore(workdir / "checkpoints" / stage)).agents


def same(one, other):
    return all(jax.tree.leaves(jax.tree.map(np.array_equal, one, other)))


def experiment(name, overrides=None):
    config = settings(name, overrides)
    return system_of(config.world).experiment(config)


def plans(name, overrides=None):
    """Returns each stage of a config by its name, ready to train."""
    return experiment(name, overrides).plans


def blank_step(plan):
    """Returns the positional arguments of one seed's `train_step`, all zeros. `plan.parts` has the rest."""
    state = plan.initial_state(plan.trainer.blank_agents())
    return *take((state._replace(agents=pair_of(state.agents)), plan.hyperparameters), 0), plan.trainer.data
