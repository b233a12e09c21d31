import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_an_installed_wheel_runs_outside_the_checkout(tmp_path):
    ignored = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build", "results", "tests")
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=lambda at, names: ignored(at, names) | ({"runs"} if Path(at) == ROOT else set())
    )
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True)
    shutil.rmtree(source)
    assert {path.relative_to(site) for path in (site / "ctd_jax").rglob("*")} >= {
        *(path.relative_to(ROOT) for kind in ("py", "html") for path in (ROOT / "ctd_jax").rglob(f"*.{kind}")),
        *("ctd_jax" / path.relative_to(ROOT) for path in (ROOT / "configs").glob("*.py")),
    }
    command = [site / "bin" / "ctd", "run", "--config=thing:smoke", "--config.regimes=D", "--workdir=run"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert json.loads((tmp_path / "run" / "results.json").read_text())["seeds"] == [0, 1]
