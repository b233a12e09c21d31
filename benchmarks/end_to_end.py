"""Times whole runs, each in a new process with an empty compilation cache, and reports their peak memory.

python benchmarks/end_to_end.py thing mnist shape
python benchmarks/end_to_end.py mnist:full --config.data.source=FOLDER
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

RUN = Path(__file__).parents[1] / "experiments" / "run.py"


class Measured(NamedTuple):
    seconds: float
    gigabytes: float
    results: dict[str, Any]


def gigabytes(max_rss: int) -> float:
    return max_rss * (1 if sys.platform == "darwin" else 1024) / 1e9


def timed(command: list[str], **environment: str) -> tuple[float, float]:
    """Returns a process's seconds and its peak gigabytes."""
    start = time.monotonic()
    process = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return time.monotonic() - start, gigabytes(usage.ru_maxrss)


def measure(config: str, flags: list[str], keep: Path | None = None) -> Measured:
    with tempfile.TemporaryDirectory() as scratch:
        workdir = (keep or Path(scratch)) / Path(config).name.replace(":", "-")
        if workdir.exists():
            sys.exit(f"{workdir} exists, and a finished run would not be timed; give another --keep.")
        command = [sys.executable, str(RUN), f"--config={config}", f"--workdir={workdir}", *flags]
        return Measured(*timed(command, CTD_CACHE_DIR=scratch), json.loads((workdir / "results.json").read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--keep", type=Path, help="keep the run folders here")
    arguments, flags = parser.parse_known_args()
    for config in arguments.configs:
        seconds, memory, results = measure(config, flags, arguments.keep)
        print(f"{config}: {seconds:.0f} s, {memory:.2f} GB, {len(results['seeds'])} seeds, {os.cpu_count()} cores")
        for regime, scores in results["regimes"].items():
            for key in ("acc", "cbm"):
                print(f"  {regime} {key}: {' '.join(f'{value}'[:6] for value in scores[key])}", flush=True)


if __name__ == "__main__":
    main()
