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

RUN = Path(__file__).parents[1] / "experiments" / "run.py"


def measure(config: str, flags: list[str], scratch: Path, workdir: Path) -> str:
    if workdir.exists():
        sys.exit(f"{workdir} exists, and a finished run would not be timed; give another --keep.")
    command = [sys.executable, str(RUN), f"--config={config}", f"--workdir={workdir}", *flags]
    start = time.monotonic()
    process = subprocess.Popen(command, env=os.environ | {"CTD_CACHE_DIR": str(scratch)}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - start
    if status:
        sys.exit(f"{config} failed.")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    results = json.loads((workdir / "results.json").read_text())
    lines = [f"{config}: {seconds:.0f} s, {gigabytes:.2f} GB, {len(results['seeds'])} seeds, {os.cpu_count()} cores"]
    for regime, scores in results["regimes"].items():
        lines += [f"  {regime} {key}: {' '.join(f'{value}'[:6] for value in scores[key])}" for key in ("acc", "cbm")]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--keep", type=Path, help="keep the run folders here")
    arguments, flags = parser.parse_known_args()
    for config in arguments.configs:
        with tempfile.TemporaryDirectory() as scratch:
            workdir = (arguments.keep or Path(scratch)) / Path(config).name.replace(":", "-")
            print(measure(config, flags, Path(scratch), workdir), flush=True)


if __name__ == "__main__":
    main()
