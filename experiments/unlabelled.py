"""CtD without an oracle, beside k-means and a sparse autoencoder, and CtD with a few labels.

python experiments/unlabelled.py FOLDER [--out=DIR] [--seeds=5]

FOLDER holds the SET cards, as for own_data.py. Every seed is a run of its own, with its own first stage and its own
labels. It writes unlabelled.json, which has every seed and every setting that a baseline tried, and labels.png. Started
again, it skips what is finished.
"""

import argparse
import dataclasses
import itertools
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import ctd_jax
from ctd_jax.concepts import NO_CONCEPT
from ctd_jax.config import changed, to_settings
from ctd_jax.files import user_path, write_text
from ctd_jax.reports.spread import format_spread, mean_and_sd
from ctd_jax.settings import Settings
from ctd_jax.studies.classifier import classify
from ctd_jax.studies.first_stage import first_stage_cbm, hidden_thing
from ctd_jax.systems.ctd.found import revealed
from ctd_jax.worlds import WORLDS, World

Scores = dict[str, list[Any]]

LABELS = (0, 1, 2, 5, 20, "all")
KEYS = ("acc", "acc_hard", "cbm", "exact", "single_acc", "single_exact")
SPARSITIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
NO_ORACLE = {"decompose.oracle": False, "training.balanced": False}


def told(length: int, concepts: int) -> dict[str, Any]:
    return {"channel.message_length": length, "discovery.concepts": 2 * concepts}


def settings_of(config: str, keys: Mapping[str, Any]) -> Settings:
    return to_settings(ctd_jax.load_config(config, keys))


def agents(runs: list[Settings], folder: Path) -> Scores:
    """Trains each run, and joins their seeds."""
    results = [ctd_jax.run(own.to_dict(), folder / str(own.first_seed)) for own in runs]
    return {
        f"{regime} {key}": [value for own in results for value in own["regimes"][regime][key]]
        for regime, scores in results[0]["regimes"].items()
        for key in KEYS
        if key in scores
    }


def apart(settings: Settings, seeds: int) -> list[Settings]:
    return [changed(settings, {"num_seeds": 1, "first_seed": seed, "discovery.seed": seed}) for seed in range(seeds)]


def baseline(world: World, settings: Settings, method: str, seeds: int) -> dict[str, Any]:
    """Picks its setting on validation labels. It may have the true number of concepts, which our method is not told."""
    cap = settings.discovery.concepts
    grid: dict[str, Any] = {"method": [method], "rank": [settings.discovery.rank_for(cap)], "whiten": (True, False)}
    grid |= {"concepts": (cap // 2, cap)} | ({"sparsity": SPARSITIES} if method == "autoencoder" else {})
    tried = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    runs = [changed(settings, {"discovery": own}) for own in tried]
    merits = [first_stage_cbm(world, changed(own, {"evaluation.split": "validation"})) for own in runs]
    scores = [first_stage_cbm(world, own) for own in apart(runs[int(np.argmax(merits))], seeds)]
    return {"first stage": scores, "validation": [own | {"cbm": cbm} for own, cbm in zip(tried, merits, strict=True)]}


def regression(world: World, settings: Settings) -> float:
    """Logistic regression on the labels that this run saw. Unlike the run, it is tuned on all validation labels."""
    if not settings.has_oracle:
        rows, known = revealed(world, settings)
        objects = world.objects.copy()
        objects[rows] = np.where(known >= 0, objects[rows], NO_CONCEPT)
        world = dataclasses.replace(world, objects=objects)
    return classify(world, settings)[0]


def plot(record: Mapping[str, Scores], path: Path) -> None:
    figure = Figure(figsize=(9.5, 3.2), layout="constrained")
    lines = {"D cbm": "CBM, single concepts", "CtD-ZS cbm": "CBM, held-out phrases"}
    panels = [("MNIST", lines), ("SET", lines), ("SET", {"D single_acc": "CtD", "regression": "logistic regression"})]
    for axes, (world, shown) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        for key, label in shown.items():
            mean, sd = np.array([mean_and_sd(record[f"{world}, {n} labels"].get(key, [])) for n in LABELS], float).T
            axes.errorbar(list(map(str, LABELS)), mean, np.nan_to_num(sd), marker=".", capsize=2, label=label)
        title = world if shown is lines else "SET: all four concepts of one card"
        axes.set(title=title, xlabel="labels per concept", ylim=(0, 1.04))
        axes.legend(frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=user_path)
    parser.add_argument("--out", type=user_path, default=Path("runs/unlabelled"))
    parser.add_argument("--seeds", type=int, default=5)
    flags = parser.parse_args()
    path, seeds = flags.out / "unlabelled.json", flags.seeds
    record = json.loads(path.read_text("utf-8")) if path.exists() else {}

    def keep(name: str, measure: Callable[[Path], dict[str, Any]]) -> None:
        if name not in record:
            record[name] = measure(flags.out / name.replace(", ", "-").replace(" ", "-"))
            write_text(
                path, "{" + ",\n ".join(f"{json.dumps(n)}: {json.dumps(own)}" for n, own in record.items()) + "}\n"
            )
        shown = {key: own for key, own in record[name].items() if key != "validation"}
        print(f"{name}: {', '.join(f'{key} {format_spread(own)}' for key, own in shown.items())}", flush=True)

    def compare(name: str, settings: Settings) -> None:
        world, runs = WORLDS[settings.world](settings), apart(settings, seeds)
        keep(f"{name}, attributes", lambda _: {"first stage": [first_stage_cbm(world, own) for own in runs]})
        keep(f"{name}, k-means", lambda _: baseline(world, settings, "k-means", seeds))
        keep(f"{name}, autoencoder", lambda _: baseline(world, settings, "autoencoder", seeds))
        keep(f"{name}, 0 labels", lambda folder: agents(runs, folder))

    def with_labels(name: str, full: Settings, count: int | str) -> None:
        def measure(folder: Path) -> Scores:
            runs = [changed(full, {"num_seeds": seeds})]
            runs = runs if count == "all" else apart(changed(full, NO_ORACLE | {"discovery.labels": count}), seeds)
            world = WORLDS[full.world](full)
            return agents(runs, folder) | (
                {"regression": [regression(world, own) for own in runs]} if world.attributes else {}
            )

        keep(f"{name}, {count} labels", measure)

    flags.out.mkdir(parents=True, exist_ok=True)
    np.savez(flags.out / "thing.npz", allow_pickle=False, **hidden_thing())
    cards = {"data.source": flags.folder / "cards.csv", "data.group": "photograph"}
    cards["data.backbone"] = "facebook/dinov2-small"
    zero_shot = {"regimes": "D,CtD-ZS"}
    compare("THING", settings_of("custom:unlabelled", {"data.source": flags.out / "thing.npz"} | told(5, 50)))
    compare("SET", settings_of("custom:unlabelled", cards | told(4, 12) | zero_shot))
    for count in LABELS[1:]:
        with_labels("SET", settings_of("custom", cards | zero_shot), count)
    compare("SHAPE", settings_of("shape", NO_ORACLE | told(4, 17) | zero_shot))
    digits = settings_of("mnist", NO_ORACLE | told(2, 10) | zero_shot)
    keep("MNIST, 0 labels", lambda folder: agents(apart(digits, seeds), folder))
    for count in LABELS[1:]:
        with_labels("MNIST", settings_of("mnist", zero_shot), count)
    plot(record, flags.out / "labels.png")


if __name__ == "__main__":
    main()
