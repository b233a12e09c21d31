"""The paper's game on real data: photographs of SET cards with all their labels and with a tenth, and a table of wines.

python experiments/own_data.py FOLDER [--out=DIR] [--config.KEY=VALUE ...]

FOLDER holds cards.csv, which lists each card's image, number, colour, shading, shape and photograph. A plain classifier
gets the same inputs and labels as each run. The record, own-data.json, has every seed.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

import ctd_jax
from ctd_jax.cli.overrides import parse_overrides
from ctd_jax.config.overrides import to_settings
from ctd_jax.config.recipes import OPEN_RECIPE
from ctd_jax.data.splits import SPLITS
from ctd_jax.files import user_path, write_text
from ctd_jax.reports.spread import format_spread
from ctd_jax.runs.portable import portable
from ctd_jax.worlds import WORLDS
from ctd_jax.zoo.ctd.studies.classifier import classify

ENCODERS = {"from scratch": "", "DINOv2-small": "facebook/dinov2-small", "ResNet-50": "microsoft/resnet-50"}
ATTRIBUTES = ["number", "colour", "shading", "shape"]
BLANK = 0.9
WINE = {"data.features": "*", "data.bins": "alcohol:2,color_intensity:2,proline:2", "data.attributes": "cultivar"}


def with_few_labels(table: Path, out: Path) -> Path:
    """Empties nine cells in ten of the training and validation photographs. The test ones are the full table's."""
    keys = {"data.source": table, "data.group": "photograph"}
    homes = np.asarray(WORLDS["custom"](to_settings(ctd_jax.load_config("custom", keys))).homes)
    cards = pd.read_csv(table, dtype=str).assign(split=np.take(SPLITS, homes))
    blank = (np.random.default_rng(0).random((len(cards), len(ATTRIBUTES))) < BLANK) & (homes != 2)[:, None]
    cards[ATTRIBUTES] = cards[ATTRIBUTES].mask(blank)
    cards["image"] = [str(table.parent.absolute() / name) for name in cards.image]
    write_text(out / "few-labels.csv", cards.to_csv(index=False))
    return out / "few-labels.csv"


def wines(out: Path) -> Path:
    table = load_wine(as_frame=True).frame.rename(columns={"target": "cultivar"})
    write_text(out / "wine.csv", table.to_csv(index=False))
    return out / "wine.csv"


def measure(keys: dict[str, Any], workdir: Path) -> dict[str, Any]:
    """Times `ctd run` in a new process, once the features are cached. A row that is finished is not made again."""
    if not (record := workdir.with_suffix(".json")).exists():
        settings = to_settings(ctd_jax.load_config("custom:codebook", keys))
        world = WORLDS["custom"](settings)
        shutil.rmtree(workdir, ignore_errors=True)
        flags, start = [f"--config.{key}={value}" for key, value in keys.items()], time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "ctd_jax", "run", "--config=custom:codebook", f"--workdir={workdir}", *flags],
            check=True,
        )
        seconds, results = time.monotonic() - start, json.loads((workdir / "results.json").read_text("utf-8"))
        kept = {key: results[key] for key in ("seeds", "regimes", "selected_step", "environment")}
        kept |= {
            "config": portable(results["config"]),
            "seconds": round(seconds, 1),
            "classifier": classify(world, settings) if settings.agents.self_check else [],
        }
        write_text(record, json.dumps(kept))
    return json.loads(record.read_text("utf-8"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=user_path)
    parser.add_argument("--out", type=user_path, default=Path("runs/own-data"))
    flags, rest = parser.parse_known_args()
    table, changes = flags.folder / "cards.csv", parse_overrides(rest)
    labels = {
        "all": {"data.source": table},
        "a tenth": {"data.source": with_few_labels(table, flags.out), "data.split": "split"},
    }
    rows: dict[str, dict[str, Any]] = {
        f"SET, {encoder}, {share} of the labels": keys | {"data.group": "photograph", "data.backbone": backbone}
        for share, keys in labels.items()
        for encoder, backbone in ENCODERS.items()
    }
    for encoder in list(ENCODERS)[:2]:
        name = f"SET, {encoder}, a tenth of the labels"
        rows[f"{name}, no self-check"] = rows[name] | {"agents.self_check": 0}
    rows["Wine"] = {"data.source": wines(flags.out)} | WINE
    features = rows["SET, DINOv2-small, all of the labels"]
    rows["SET, DINOv2-small, 24 words"] = features | {"channel.num_words": 24}
    rows["SET, DINOv2-small, adaptive vocabulary"] = features | {"channel.adaptive_vocabulary": True}
    rows["SET, DINOv2-small, open"] = features | OPEN_RECIPE
    records = {
        name: measure(keys | changes, flags.out / f"run-{number}") for number, (name, keys) in enumerate(rows.items())
    }
    write_text(
        flags.out / "own-data.json",
        "{" + ",\n ".join(f"{json.dumps(name)}: {json.dumps(own)}" for name, own in records.items()) + "}\n",
    )
    print("| Data | Zero-shot ACC | CBM | Single ACC | Classifier | Seconds |\n" + "|---" * 6 + "|")
    for name, record in records.items():
        zero_shot = record["regimes"].get("CtD-ZS", {})
        scores = (
            zero_shot.get("acc", []),
            zero_shot.get("cbm", []),
            record["regimes"]["D"]["single_acc"],
            record["classifier"],
        )
        print(f"| {name} | {' | '.join(map(format_spread, scores))} | {record['seconds']:.0f} |")


if __name__ == "__main__":
    main()
