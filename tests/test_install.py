import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_a_wheel_that_was_built_without_a_compiler_runs_outside_the_checkout(tmp_path):
    ignored = shutil.ignore_patterns(".*", "*.egg-info", "*.so", "__pycache__", "build", "results", "tests")
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=lambda at, names: ignored(at, names) | ({"runs"} if Path(at) == ROOT else set())
    )
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source]
    subprocess.run(install, env=os.environ | {"CC": "false", "CXX": "false"}, check=True)
    shutil.rmtree(source)
    assert {path.relative_to(site) for path in (site / "ctd_jax").rglob("*")} >= {
        *(path.relative_to(ROOT) for kind in ("py", "html") for path in (ROOT / "ctd_jax").rglob(f"*.{kind}")),
        *("ctd_jax" / path.relative_to(ROOT) for path in (ROOT / "configs").glob("*.py")),
    }
    command = [site / "bin" / "ctd", "run", "--config=mnist:smoke", "--config.regimes=D", "--workdir=run"]
    command += ["--config.agents.layers=4/4/8"]
    environment = os.environ | {"PYTHONPATH": str(site), "JAX_PLATFORMS": "cpu"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True)
    assert "Convolution: patches (the kernels were not compiled at install" in " ".join(run.stdout.split())
    assert json.loads((tmp_path / "run" / "results.json").read_text())["seeds"] == [0, 1]
