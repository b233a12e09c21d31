"""The default recipe for users' data beside logistic regression, on seven data sets. See docs/results/real-data.md.

python experiments/naming.py FOLDER LONG_TAIL [--out=DIR] [--only NAME ...]

FOLDER holds e2e/devset.csv, e2e/testset_w_refs.csv, penguins.csv, and the archives emoji.zip, set-cards.zip and
spoken-digits.zip. LONG_TAIL is an .npz file of made-up features with skewed concepts. The record, naming.json, has
every seed. A run that is finished is not made again.
"""

import argparse
import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets

import ctd_jax
from ctd_jax.data.kinds import count_concepts
from ctd_jax.files import user_path, write_text
from ctd_jax.runs.lexicon import describe_lexicon
from ctd_jax.runs.portable import portable

Keys = dict[str, Any]
DINO = {"data.backbone": "facebook/dinov2-small"}
SPLITS_OF_SMALL_TABLES = 5
COMMON = 30  # A concept with so many training objects should have a word of its own.
KEPT = 0.95  # The share of test objects that the threshold of "I don't know" lets pass.
STRANGERS = 300


def unpack(folder: Path, data: Path) -> None:
    """Writes each data set as a user would have it."""
    for name in ("emoji", "set-cards", "spoken-digits"):
        if not (data / name).exists():
            with zipfile.ZipFile(folder / f"{name}.zip") as archive:
                archive.extractall(data / name)
    rows = pd.concat([pd.read_csv(folder / "e2e" / f"{name}.csv") for name in ("devset", "testset_w_refs")])
    slots = pd.DataFrame([dict(re.findall(r"(\w[\w ]*)\[(.*?)\]", meaning)) for meaning in rows.mr]).fillna("none")
    write_text(data / "e2e.csv", slots.assign(text=rows.ref.values, mr=rows.mr.values).to_csv(index=False))
    wines = datasets.load_wine(as_frame=True).frame.rename(columns={"target": "cultivar"})
    write_text(data / "wine.csv", wines.to_csv(index=False))


def rows_of(folder: Path, data: Path, long_tail: Path) -> dict[str, list[Keys]]:
    """Returns the runs of each row. They differ only in their data, but for the last, which has spare words."""
    cards = {"data.source": data / "set-cards" / "cards.csv", "data.group": "photograph"}
    wine = {"data.source": data / "wine.csv", "data.features": "*", "data.attributes": "cultivar"}
    wine["data.bins"] = "alcohol:2,color_intensity:2,proline:2"
    penguins = {"data.source": folder / "penguins.csv", "data.features": "*_mm,*_g"}
    digits = {"data.source": data / "spoken-digits" / "recordings", "data.pattern": "{digit}_{speaker}_*.wav"}
    splits = [{"data.seed": seed} for seed in range(SPLITS_OF_SMALL_TABLES)]
    return {
        "Long tail": [{"data.source": long_tail}],
        "E2E": [{"data.source": data / "e2e.csv", "data.group": "mr"}],
        "Emoji": [{"data.source": data / "emoji" / "emoji.csv"} | DINO],
        "Wine": [wine | split for split in splits],
        "Spoken digits": [digits],
        "Penguins": [penguins | split for split in splits],
        "SET": [cards | DINO],
        "SET from pixels": [cards],
        "SET, twice the words": [cards | DINO | {"channel.num_words": 24}],
    }


def strangers_of(name: str, data: Path, size: int) -> Sequence[Any] | np.ndarray:
    """Returns objects of another data set that a row's agents can read, if there are any."""
    if name.startswith("SET") or name == "Emoji":
        pictures = sorted((data / ("set-cards" if name == "Emoji" else "emoji")).rglob("*.[jp][pn]g"))
        return pictures[:: len(pictures) // STRANGERS][:STRANGERS]
    if name == "E2E":
        loaders = datasets.load_wine, datasets.load_iris, datasets.load_digits, datasets.load_breast_cancer
        sentences = re.findall(r"[A-Z][^.:]{30,200}\.", " ".join(" ".join(load().DESCR.split()) for load in loaders))
        return sorted(set(sentences))
    return datasets.load_digits().data[:STRANGERS, :size] / 4 if name == "Long tail" else []


def measure(name: str, keys: Keys, workdir: Path, data: Path) -> dict[str, Any]:
    """Returns a run's scores, with each seed's share of concepts that have a word, and of strangers declined."""
    results = ctd_jax.run(ctd_jax.load_config("custom", keys), workdir)
    run = ctd_jax.load(workdir)
    world = run.experiment().world  # type: ignore[attr-defined]
    counts = count_concepts(world.objects[world.labelled_in("train")], len(world.concepts))
    common = {concept for concept, count in zip(world.concepts, counts, strict=True) if count >= COMMON}
    record: dict[str, Any] = {key: results[key] for key in ("seeds", "regimes", "selected_step", "environment")}
    record |= {"config": portable(results["config"]), "own_words": [], "declined": []}
    tested, strangers = world.stimuli.rows[world.labelled_in("test")], strangers_of(name, data, world.input_shape[0])
    for seed, agents in run.items():
        entries = [entry for entry in describe_lexicon(run.folder, "D", seed) if entry["concept"] in common]
        record["own_words"].append(np.mean([2 * entry["said"] > entry["rounds"] for entry in entries]))
        if len(strangers):
            threshold = np.quantile(agents.sender.familiarity(tested), 1 - KEPT, method="lower")
            record["declined"].append(np.mean(agents.sender.familiarity(strangers) < threshold))
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=user_path)
    parser.add_argument("long_tail", type=user_path)
    parser.add_argument("--out", type=user_path, default=Path("runs/naming"))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the rows to make, such as Wine")
    flags = parser.parse_args()
    unpack(flags.folder, data := flags.out / "data")
    rows, records = rows_of(flags.folder, data, flags.long_tail), {}
    if unknown := set(flags.only or ()) - rows.keys():
        parser.error(f"There is no row {min(unknown)}; give some of {', '.join(rows)}.")
    for name in flags.only or rows:
        folders = (flags.out / f"{re.sub(r'[^a-z0-9]+', '-', name.lower())}-{n}" for n in range(len(rows[name])))
        records[name] = [measure(name, *run, data) for run in zip(rows[name], folders, strict=True)]
        lines = (f"{json.dumps(row)}: {json.dumps(runs)}" for row, runs in records.items())
        write_text(flags.out / "naming.json", "{" + ",\n ".join(lines) + "}\n")
        keys = ("single_acc", "single_acc_classifier", "single_new", "single_new_classifier", "single_exact")
        means = {key: np.mean([run["regimes"]["CtD"][key] for run in records[name]]) for key in keys}
        means |= {key: np.mean([run[key] or np.nan for run in records[name]]) for key in ("own_words", "declined")}
        print(name, *(f"{key} {mean:.3f}" for key, mean in means.items()), sep=", ", flush=True)


if __name__ == "__main__":
    main()
