"""CtD without an oracle, beside k-means and a sparse autoencoder, and CtD with a few labels.

python experiments/unlabelled.py FOLDER [--out=DIR] [--seeds=5]

FOLDER holds the SET cards, as for own_data.py. Our method has its defaults, and is told only the length of a message.
It writes unlabelled.json, which has every seed and every setting that a baseline tried, and labels.png. Started again,
it skips what is finished.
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
from ctd_jax.config.loading import changed
from ctd_jax.config.overrides import to_settings
from ctd_jax.data.concepts import NO_CONCEPT
from ctd_jax.files import user_path, write_text
from ctd_jax.reports.spread import format_spread, mean_and_sd
from ctd_jax.settings import Settings
from ctd_jax.worlds import WORLDS, World
from ctd_jax.zoo.ctd.found import revealed
from ctd_jax.zoo.ctd.studies.classifier import classify
from ctd_jax.zoo.ctd.studies.first_stage import first_stage_cbm, hidden_thing

Scores = dict[str, list[Any]]

LABELS = (0, 1, 2, 5, 20, "all")
KEYS = ("acc", "acc_hard", "cbm", "exact", "single_acc", "single_exact")
SPARSITIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
NO_ORACLE = {"decompose.oracle": False, "training.balanced": False}


def settings_of(config: str, keys: Mapping[str, Any]) -> Settings:
    return to_settings(ctd_jax.load_config(config, keys))


def agents(settings: Settings, folder: Path) -> Scores:
    regimes = ctd_jax.run(settings.to_dict(), folder)["regimes"]
    return {f"{regime} {key}": scores[key] for regime, scores in regimes.items() for key in KEYS if key in scores}


def first_stages(world: World, settings: Settings) -> Scores:
    return {"first stage": [first_stage_cbm(world, settings, seed) for seed in settings.seeds]}


def baseline(world: World, settings: Settings, method: str) -> dict[str, Any]:
    """Picks its setting on validation labels. It has the true number of concepts, which our method is not told."""
    count = len(world.concepts)
    grid: dict[str, Any] = {"method": [method], "concepts": [count], "rank": [settings.discovery.rank_for(2 * count)]}
    grid |= {"whiten": (True, False)} | ({"sparsity": SPARSITIES} if method == "autoencoder" else {})
    tried = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    runs = [changed(settings, {"discovery": keys}) for keys in tried]
    merits = [first_stage_cbm(world, changed(run, {"evaluation.split": "validation"}), 0) for run in runs]
    validation = [keys | {"cbm": cbm} for keys, cbm in zip(tried, merits, strict=True)]
    return first_stages(world, runs[int(np.argmax(merits))]) | {"validation": validation}


def regression(world: World, settings: Settings) -> list[float]:
    """Logistic regression on the labels that each seed saw. Unlike the run, it is tuned on all validation labels."""
    if settings.has_oracle:
        return classify(world, settings)
    scores = []
    for seed in settings.seeds:
        rows, known = revealed(world, settings, seed)
        objects = world.objects.copy()
        objects[rows] = np.where(known >= 0, objects[rows], NO_CONCEPT)
        scores += classify(dataclasses.replace(world, objects=objects), settings)
    return scores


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
    path = flags.out / "unlabelled.json"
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
        world = WORLDS[settings.world](settings)
        keep(f"{name}, attributes", lambda _: first_stages(world, settings))
        keep(f"{name}, k-means", lambda _: baseline(world, settings, "k-means"))
        keep(f"{name}, autoencoder", lambda _: baseline(world, settings, "autoencoder"))
        keep(f"{name}, 0 labels", lambda folder: agents(settings, folder))

    def with_labels(name: str, full: Settings, count: int | str) -> None:
        def measure(folder: Path) -> Scores:
            settings = full if count == "all" else changed(full, NO_ORACLE | {"discovery.labels": count})
            scores, world = agents(settings, folder), WORLDS[settings.world](settings)
            return scores | ({"regression": regression(world, settings)} if world.attributes else {})

        keep(f"{name}, {count} labels", measure)

    flags.out.mkdir(parents=True, exist_ok=True)
    np.savez(flags.out / "thing.npz", allow_pickle=False, **hidden_thing())
    shared = {"regimes": "D,CtD-ZS", "num_seeds": flags.seeds}
    cards = shared | {"data.source": flags.folder / "cards.csv", "data.group": "photograph"}
    cards["data.backbone"] = "facebook/dinov2-small"
    things = shared | {"data.source": flags.out / "thing.npz", "channel.message_length": 5}
    compare("THING", settings_of("custom:unlabelled", things))
    compare("SET", settings_of("custom:unlabelled", cards))
    for count in LABELS[1:]:
        with_labels("SET", settings_of("custom", cards), count)
    compare("SHAPE", settings_of("shape", shared | NO_ORACLE | {"channel.message_length": 4}))
    digits = settings_of("mnist", shared | NO_ORACLE | {"channel.message_length": 2})
    keep("MNIST, 0 labels", lambda folder: agents(digits, folder))
    for count in LABELS[1:]:
        with_labels("MNIST", settings_of("mnist", shared), count)
    plot(record, flags.out / "labels.png")


if __name__ == "__main__":
    main()
