import os
import subprocess

import pytest

from helpers import RUN, outputs
from marks import ON_CPU

pytestmark = [pytest.mark.slow, ON_CPU]
MINE = """
import ctd_jax
def get_config():
    return ctd_jax.load_config("thing:smoke")
"""


def test_only_the_same_shipped_command_reuses_programs_and_its_results_are_the_same(tmp_path):
    folder = tmp_path / "cache" / "programs"
    environment = os.environ | {"CTD_CACHE_DIR": str(folder.parent), "JAX_LOG_COMPILES": "1"}

    def run(name, *flags, config="thing:smoke"):
        """Returns what the run found, and how many of the seeds' programs it traced."""
        command = [*RUN, f"--config={config}", "--config.regimes=D", f"--workdir={tmp_path / name}", *flags]
        log = subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stderr
        return outputs(tmp_path / name), log.count("Compiling jit(sharded)")

    cold, traced = run("cold")
    missing = traced - len(kept := list(folder.iterdir()))  # JAX caches no program that compiles in an instant.
    assert traced == 3 and missing < 2
    assert run("warm") == (cold, missing)

    largest = max(kept, key=lambda path: path.stat().st_size)
    largest.write_bytes(damaged := largest.read_bytes()[:-1])
    assert run("damaged") == (cold, missing + 1)
    assert largest.read_bytes() == damaged  # JAX's cache had it, and such a program cannot be saved again.

    other, traced = run("other", "--config.channel.beta2=3")
    assert other != cold and traced == 3
    (tmp_path / "mine.py").write_text(MINE)
    assert run("mine", config=tmp_path / "mine.py") == (cold, 3)
