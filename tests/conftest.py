import os
import runpy
import tempfile
from pathlib import Path

import jax
import pytest
import submitit  # noqa: F401  Its import closes log handlers, which within a test would close pytest's stderr.

import ctd_jax
from ctd_jax.agents import AGENTS, ENCODERS
from ctd_jax.channels import CHANNELS
from ctd_jax.games import GAMES
from ctd_jax.training.devices import configure_jax
from ctd_jax.worlds import WORLDS
from helpers import DRINKS, ODD_NAME, RAVEN, write_patches

# The user's cache is left alone, and the CPU is split into devices as it is for the command line.
os.environ.setdefault("CTD_CACHE_DIR", str(Path(tempfile.gettempdir()) / f"ctd-jax-tests-{os.getuid()}"))
# On a GPU, tests share the card with the processes that they start, and compare runs bit for bit.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_gpu_deterministic_ops=true".strip()
configure_jax()


@pytest.fixture
def quick_compilation():
    """For tests that compile much and run little."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def registries():
    """For tests that register parts of their own."""
    tables = (
        WORLDS,
        AGENTS,
        ENCODERS,
        CHANNELS,
        GAMES,
        ctd_jax.CURRICULA,
        ctd_jax.EXTENSIONS,
        ctd_jax.METRICS,
        ctd_jax.SETUPS,
    )
    before = [(table, dict(table)) for table in tables]
    yield
    for table, entries in before:
        table.clear()
        table.update(entries)


@pytest.fixture
def full_precision():
    """For tests that compare products, which a GPU would otherwise take in TF32."""
    with jax.default_matmul_precision("highest"):
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not os.environ.get("CTD_TEST_DATA"):
        pytest.skip("CTD_TEST_DATA does not name a folder that holds mnist/ and coco-sample/")
    return Path(os.environ["CTD_TEST_DATA"])


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    """The folder and results of a finished THING run with seeds 0 and 1 and every regime. Do not change it."""
    workdir = tmp_path_factory.mktemp("smoke")
    return workdir, ctd_jax.run(ctd_jax.load_config("thing:smoke", {"regimes": "D,CtD-ZS,CtD,C/D"}), workdir)


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """The table of the shipped example of pictures, with one colour renamed to markup."""
    table = tmp_path_factory.mktemp("drawn") / "objects.csv"
    runpy.run_path(str(DRINKS.with_name("draw_objects.py")))["main"](table.parent, 300)
    table.write_text(table.read_text().replace(",red,", f",{ODD_NAME},"))
    return table


@pytest.fixture(scope="session")
def drawn_run(drawn, tmp_path_factory):
    """The folder of a finished run on those pictures. Do not change it."""
    small = {"data.source": drawn, "data.image_size": 16, "agents.layers": "4/4/16", "regimes": "D,CtD-ZS"}
    ctd_jax.run(ctd_jax.load_config("custom:smoke", small), workdir := tmp_path_factory.mktemp("drawn-run"))
    return workdir


@pytest.fixture(scope="session")
def raven_run(tmp_path_factory):
    """The folder of a finished rule-RAVEN run with seeds 0 and 1. Do not change it."""
    ctd_jax.run(ctd_jax.load_config("raven:smoke", RAVEN), workdir := tmp_path_factory.mktemp("raven"))
    return workdir


@pytest.fixture(scope="session")
def patches_run(tmp_path_factory):
    """A table of easy pictures, and the folder of a run with seed 0 that has learned them. Do not change either."""
    table, workdir = write_patches(tmp_path_factory.mktemp("patches")), tmp_path_factory.mktemp("patches-run")
    small = {"data.group": "day", "data.image_size": 16, "agents.layers": "4/2/16,1/1/32", "regimes": "CtD-ZS"}
    small |= {"num_seeds": 1, "decompose.steps": 400, "evaluation.rounds": 200, "evaluation.validation_rounds": 100}
    ctd_jax.run(ctd_jax.load_config("custom", small), workdir, data=table)
    return table, workdir
