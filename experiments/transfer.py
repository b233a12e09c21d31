"""Transfer on rule-RAVEN: new receivers at other values of N hear a finished run's messages.

python experiments/transfer.py DIR [--values N ...] [--num-seeds K] [--json FILE]
"""

import argparse
import json
import sys

import ctd_jax
from ctd_jax.files import user_path, write_text
from ctd_jax.reports.spread import format_spread


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workdir", metavar="DIR", help="a finished run of configs/raven.py")
    parser.add_argument("--values", type=int, nargs="+", default=[30, 40, 80], metavar="N")
    parser.add_argument("--num-seeds", type=int, metavar="K", help="only the run's first seeds")
    parser.add_argument("--json", type=user_path, help="also write every seed's accuracy here")
    flags = parser.parse_args()
    found = {}
    print("| N | The sender's messages | Shuffled | The true rules |\n|---|---|---|---|")
    try:
        for values in flags.values:
            found[values] = ctd_jax.transfer(flags.workdir, values, num_seeds=flags.num_seeds)
            print(f"| {values} | {' | '.join(map(format_spread, found[values]['acc'].values()))} |", flush=True)
            if flags.json:
                write_text(flags.json, json.dumps(found) + "\n")
    except ctd_jax.UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
