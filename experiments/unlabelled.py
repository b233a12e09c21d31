"""CtD without an oracle, beside k-means and a sparse autoencoder, and CtD with a few labels.

python experiments/unlabelled.py [--problems] [--worlds] [--set=DIR] [--digits=DIR] [--emoji=DIR] [--out=DIR]

Each flag adds a part of the study. Our method has its defaults, and is told only the length of a message. The script
writes unlabelled.json, which has every seed and every setting that a baseline tried. With --set and --worlds it also
draws labels.png. Started again, it skips what is finished.
"""

import argparse
import dataclasses
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import ctd_jax
from ctd_jax.config.overrides import to_settings
from ctd_jax.data.concepts import NO_CONCEPT
from ctd_jax.files import user_path, write_text
from ctd_jax.reports.spread import format_spread, mean_and_sd
from ctd_jax.settings import Settings
from ctd_jax.worlds import WORLDS, World
from ctd_jax.zoo.ctd.found import revealed
from ctd_jax.zoo.ctd.studies.classifier import classify
from ctd_jax.zoo.ctd.studies.first_stage import first_stages, hidden_thing, tuned_baseline
from ctd_jax.zoo.ctd.studies.problems import Problem

Scores = dict[str, list[Any]]

RECORD = "unlabelled.json"
PROBLEMS = range(2000, 2012)  # The method was designed on seeds below 24.
TRAINED_PROBLEMS = (2000, 2001, 2002, 2003)
FEW_LABELS = (1, 2, 5, 20)
LABELS = (0, *FEW_LABELS, "all")
KEYS = ("acc", "acc_hard", "cbm", "exact", "single_acc", "single_exact")
BACKBONE = {"data.backbone": "facebook/dinov2-small"}
NO_ORACLE = {"decompose.oracle": False, "training.balanced": False}


def settings_of(config: str, keys: Mapping[str, Any]) -> Settings:
    return to_settings(ctd_jax.load_config(config, keys))


def agents(settings: Settings, folder: Path) -> Scores:
    regimes = ctd_jax.run(settings.to_dict(), folder)["regimes"]
    return {f"{regime} {key}": scores[key] for regime, scores in regimes.items() for key in KEYS if key in scores}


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


@dataclasses.dataclass
class Study:
    """Measures what its record lacks, and saves the record after each entry."""

    out: Path
    record: dict[str, Any]

    def keep(self, name: str, measure: Callable[[Path], dict[str, Any]]) -> None:
        if name not in self.record:
            self.record[name] = measure(self.out / name.replace(", ", "-").replace(" ", "-"))
            lines = (f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in self.record.items())
            write_text(self.out / RECORD, "{" + ",\n ".join(lines) + "}\n")
        shown = {key: seeds for key, seeds in self.record[name].items() if key not in ("validation", "problem")}
        print(f"{name}: {', '.join(f'{key} {format_spread(seeds)}' for key, seeds in shown.items())}", flush=True)

    def compare(self, name: str, settings: Settings) -> None:
        world = WORLDS[settings.world](settings)
        self.keep(f"{name}, attributes", lambda _: first_stages(world, settings))
        self.keep(f"{name}, k-means", lambda _: tuned_baseline(world, settings, "k-means"))
        self.keep(f"{name}, autoencoder", lambda _: tuned_baseline(world, settings, "autoencoder"))
        self.keep(f"{name}, 0 labels", lambda folder: agents(settings, folder))

    def with_labels(self, name: str, settings: Settings) -> None:
        def measure(folder: Path) -> Scores:
            scores, world = agents(settings, folder), WORLDS[settings.world](settings)
            return scores | ({"regression": regression(world, settings)} if world.attributes else {})

        self.keep(f"{name}, {'all' if settings.has_oracle else settings.discovery.labels} labels", measure)

    def problem(self, problem: Problem, seeds: int) -> None:
        name, path = f"Problem {problem.seed}", self.out / "problem.npz"
        np.savez(path, allow_pickle=False, **problem.columns())
        keys = {"data.source": path, "channel.message_length": len(problem.sizes), "regimes": "D", "num_seeds": seeds}
        settings = settings_of("custom:unlabelled", keys)
        world = WORLDS["custom"](settings)
        self.keep(f"{name}, attributes", lambda _: first_stages(world, settings) | {"problem": problem._asdict()})
        self.keep(f"{name}, autoencoder", lambda _: tuned_baseline(world, settings, "autoencoder"))
        if problem.seed in TRAINED_PROBLEMS:
            self.keep(f"{name}, 0 labels", lambda folder: agents(settings, folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--problems", action="store_true", help="generated problems")
    parser.add_argument("--worlds", action="store_true", help="THING, SHAPE and MNIST")
    parser.add_argument("--set", type=user_path, help="the folder of the SET cards, with cards.csv")
    parser.add_argument("--digits", type=user_path, help="the folder of the Free Spoken Digit Dataset's recordings")
    parser.add_argument("--emoji", type=user_path, help="the folder of the emoji, with emoji.csv")
    parser.add_argument("--out", type=user_path, default=Path("runs/unlabelled"))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--problem-seeds", type=int, default=3, help="the seeds that run on each generated problem")
    flags = parser.parse_args()
    if not (flags.problems or flags.worlds or flags.set or flags.digits or flags.emoji):
        parser.error("give at least one of --problems, --worlds, --set, --digits and --emoji")
    flags.out.mkdir(parents=True, exist_ok=True)
    path = flags.out / RECORD
    study = Study(flags.out, json.loads(path.read_text("utf-8")) if path.exists() else {})
    shared = {"regimes": "D,CtD-ZS", "num_seeds": flags.seeds}

    if flags.problems:
        for seed in PROBLEMS:
            study.problem(Problem.draw(seed), flags.problem_seeds)
    if flags.set:
        cards = shared | BACKBONE | {"data.source": flags.set / "cards.csv", "data.group": "photograph"}
        study.compare("SET", settings_of("custom:unlabelled", cards))
        for count in FEW_LABELS:
            study.with_labels("SET", settings_of("custom:unlabelled", cards | {"discovery.labels": count}))
        study.with_labels("SET", settings_of("custom:codebook", cards))
    if flags.digits:
        sounds = {"data.source": flags.digits, "data.pattern": "{digit}_{speaker}_*.wav", "channel.message_length": 2}
        study.compare("Spoken digits", settings_of("custom:unlabelled", shared | sounds))
    if flags.emoji:
        emoji = BACKBONE | {"data.source": flags.emoji / "emoji.csv", "channel.message_length": 3}
        study.compare("Emoji", settings_of("custom:unlabelled", shared | emoji))
    if flags.worlds:
        np.savez(flags.out / "thing.npz", allow_pickle=False, **hidden_thing())
        things = {"data.source": flags.out / "thing.npz", "channel.message_length": 5}
        study.compare("THING", settings_of("custom:unlabelled", shared | things))
        study.compare("SHAPE", settings_of("shape:adam", shared | NO_ORACLE | {"channel.message_length": 4}))
        digits = settings_of("mnist:adam", shared | NO_ORACLE | {"channel.message_length": 2})
        study.keep("MNIST, 0 labels", lambda folder: agents(digits, folder))
        for count in FEW_LABELS:
            study.with_labels("MNIST", settings_of("mnist:adam", shared | NO_ORACLE | {"discovery.labels": count}))
        study.with_labels("MNIST", settings_of("mnist:adam", shared))
    if flags.set and flags.worlds:
        plot(study.record, flags.out / "labels.png")


if __name__ == "__main__":
    main()
