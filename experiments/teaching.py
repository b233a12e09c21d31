"""Ease of teaching on THING: how fast new receivers learn the frozen senders of CtD, C/D and Gumbel.

python experiments/teaching.py [--out=DIR] [--config.KEY=VALUE ...]
"""

import argparse
import json
import math
import statistics
from pathlib import Path
from typing import Any

import ctd_jax
from ctd_jax.cli.overrides import parse_overrides
from ctd_jax.files import user_path, write_text
from ctd_jax.reports.spread import format_spread

# All three senders train for the same steps, so Gumbel goes without its own recipe.
SHARED = {"compose.steps": 200, "compose.validations": 2, "training.continuous_share": 0.0}
SENDERS: dict[str, dict[str, Any]] = {
    "CtD": {"regimes": "CtD"},
    "C/D": {"regimes": "C/D"},
    "Gumbel C/D": {"regimes": "C/D", "channel.kind": "gumbel", **SHARED},
}
LEARNED = 0.9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=user_path, default=Path("runs/teaching"))
    flags, rest = parser.parse_known_args()
    curves = {}
    print(
        f"| Sender | Pupil | Steps to ACC {LEARNED}, by seed | Mean ACC along the way | Last ACC |\n" + "|---" * 5 + "|"
    )
    for number, (sender, changes) in enumerate(SENDERS.items()):
        workdir = flags.out / "runs" / f"teacher-{number}"
        ctd_jax.run(ctd_jax.load_config("thing:adam", changes | parse_overrides(rest)), workdir)
        for pupil in ("bag", "lstm"):
            curves[f"{sender}, {pupil}"] = lesson = ctd_jax.teach(workdir, pupil=pupil, steps=200, checks=40)
            arrivals = [
                min((step for step, acc in zip(lesson["steps"], own, strict=True) if acc >= LEARNED), default=math.inf)
                for own in lesson["acc"]
            ]
            spreads = [format_spread(map(pick, lesson["acc"])) for pick in (statistics.fmean, lambda own: own[-1])]
            listed = ", ".join(map(str, arrivals)).replace("inf", "never")
            print(f"| {sender} | {pupil} | {listed} | {' | '.join(spreads)} |", flush=True)
    write_text(flags.out / "teaching.json", json.dumps(curves) + "\n")


if __name__ == "__main__":
    main()
