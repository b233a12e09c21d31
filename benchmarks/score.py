"""Times `ctd score` on corpora in which nearly every message is distinct.

python benchmarks/score.py [ROUNDS ...] [--against COMMIT]
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np

from end_to_end import ROOT, checked_out, timed


def write_corpus(path: Path, rounds: int) -> None:
    """Five attributes of ten values, and messages that name them, with three words of noise after that."""
    rng = np.random.default_rng(0)
    phrases = rng.integers(10, size=(rounds, 5)) + 10 * np.arange(5)
    messages = np.hstack([phrases, rng.integers(50, size=(rounds, 3))])
    layout = " ".join(["w%d"] * 8) + "," + " ".join(["c%d"] * 5)
    np.savetxt(path, np.hstack([messages, phrases]), layout, header="message,phrase", comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rounds", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--against", metavar="COMMIT", help="also time that commit's code")
    flags = parser.parse_args()
    with checked_out(flags.against) if flags.against else contextlib.nullcontext() as earlier:
        roots = {"": ROOT} | ({f" at {flags.against}": earlier} if earlier else {})
        for rounds in flags.rounds:
            with tempfile.TemporaryDirectory() as scratch:
                write_corpus(path := Path(scratch) / "corpus.csv", rounds)
                command = [sys.executable, "-P", "-m", "ctd_jax", "score", str(path), "--json"]
                for label, root in roots.items():
                    seconds, gigabytes = timed(command, root)
                    print(f"{rounds:,} rounds{label}: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
