"""The manual's tables of results, as Markdown that is made from the records in results/."""

import functools
import json
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctd_jax.reports.published import counterpart_of
from ctd_jax.reports.spread import format_spread
from ctd_jax.zoo.studies import find_studies

RESULTS = Path(__file__).resolve().parents[2] / "results"
WORLDS = {"THING": "thing", "MNIST": "mnist", "SHAPE": "shape"}


@functools.cache
def _record(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_text("utf-8"))


def _seeds(cell: str, regime: str, key: str) -> list[float]:
    return _record(f"cells/{cell}")["regimes"][regime].get(key, [])


def _means(cell: str, regime: str, *keys: str) -> list[str]:
    return [f"{statistics.fmean(_seeds(cell, regime, key)):.2f}" for key in keys]


def _table(header: str, rows: Iterable[Sequence[object]]) -> str:
    lines = [header, "|".join(["---"] * (header.count("|") + 1)), *(" | ".join(map(str, row)) for row in rows)]
    return "".join(f"| {line} |\n" for line in lines)


def headline() -> str:
    objects = {"THING": "Lists of five attributes", "MNIST": "Pairs of handwritten digits", "SHAPE": "Drawn shapes"}
    rows = []
    for name, world in WORLDS.items():
        paper = counterpart_of(_record(f"cells/{world}-codebook-default"), "CtD-ZS")
        acc, cbm, exact = _means(f"{world}-codebook-default", "CtD-ZS", "acc", "cbm", "exact")
        rows.append((name, objects[name], f"{acc} ({paper['acc']:.2f})", f"{cbm} ({paper['cbm']:.2f})", exact))
    return _table("World | Objects | ACC | CBM | `exact`", rows)


def main_result() -> str:
    rows = []
    for name, stem in {
        **{name: f"{world}-codebook-default" for name, world in WORLDS.items()},
        "QRC": "qrc-codebook",
    }.items():
        for regime, cell in {"CtD-ZS": stem, "CtD": stem, "C/D": f"{stem}-scratch"}.items():
            paper = counterpart_of(_record(f"cells/{cell}"), regime)
            acc, cbm, exact = _means(cell, regime, "acc", "cbm", "exact")
            rows.append((name, regime, acc, f"{paper['acc']:.2f}", cbm, f"{paper['cbm']:.2f}", exact))
    return _table("World | Regime | ACC | The paper's ACC | CBM | The paper's CBM | `exact`", rows)


def study(name: str) -> str:
    """A study that has a picture in results/, in place of a table."""
    chosen, rows = find_studies()[name], []
    for row in chosen.rows:
        paper = {key: f" (their agents: {value:g})" for key, value in (row.paper or {}).items()}
        cells = (format_spread(_seeds(row.cell.name, row.regime, key)) + paper.get(key, "") for key in chosen.keys)
        rows.append((row.setting, *cells))
    headings = [chosen.setting, *(chosen.headings.get(key, key.upper()) for key in chosen.keys)]
    return _table(" | ".join(heading[0].upper() + heading[1:] for heading in headings), rows)


def _over_splits(data: str, key: str) -> list[float]:
    """Returns each seed's mean over the splits."""
    by_split = [run[key] if key in run else run["regimes"]["CtD"][key] for run in _record("naming")[data]]
    return np.mean(by_split, axis=0).tolist()


def naming() -> str:
    rows = [
        (
            data,
            format_spread(_over_splits(data, "single_acc")),
            *(f"{_over_splits(data, f'single_acc_{name}')[0]:.3f}" for name in ("classifier", "commonest")),
            format_spread(_over_splits(data, "single_new")),
            f"{_over_splits(data, 'single_new_classifier')[0]:.3f}",
        )
        for data in _record("naming")
    ]
    return _table(
        "Data | Agents | Classifier | Commonest value | Agents, new combinations | Classifier, new combinations", rows
    )


def own_words() -> str:
    keys = ("single_exact", "own_words", "declined")
    rows = [(data, *(format_spread(_over_splits(data, key), 2) for key in keys)) for data in _record("naming")]
    return _table("Data | The sender's own message is exact | Concepts with their own word | Strangers declined", rows)


def found_concepts() -> str:
    record, rows = _record("unlabelled"), []
    for data in ("Generated", "THING", "SET", "Emoji", "Spoken digits", "SHAPE"):
        prefix = "Problem " if data == "Generated" else f"{data},"
        scores = (
            [
                x
                for name, one in record.items()
                if name.startswith(prefix) and name.endswith(method)
                for x in one["first stage"]
            ]
            for method in ("attributes", "autoencoder", "k-means")
        )
        rows.append((data, *map(format_spread, scores)))
    return _table("Data | Ours | Sparse autoencoder | k-means", rows)


def found_agents() -> str:
    rows = [
        (
            data,
            *(
                format_spread(_record("unlabelled")[f"{data}, 0 labels"].get(f"CtD-ZS {key}", []), 2)
                for key in ("acc", "cbm", "exact")
            ),
        )
        for data in ("THING", "SET", "Emoji", "Spoken digits", "SHAPE", "MNIST")
    ]
    return _table("Data | ACC | CBM | `exact`", rows)


def self_check() -> str:
    rows = []
    for label, name in {"Pixels": "from scratch", "DINOv2-small's features": "DINOv2-small"}.items():
        checked, plain = (
            _record("own-data")[f"SET, {name}, a tenth of the labels{tag}"] for tag in ("", ", no self-check")
        )
        compared = checked["regimes"]["D"]["single_acc"], plain["regimes"]["D"]["single_acc"], checked["classifier"]
        rows.append((label, *map(format_spread, compared)))
    return _table("Input | With the self-check | Without | A classifier", rows)


def teaching() -> str:
    def steps(name: str) -> str:
        lesson = _record("teaching")[name]
        needed = [lesson["steps"][np.argmax(np.greater_equal(curve, 0.9))] for curve in lesson["acc"]]
        return "–".join(map(str, sorted({min(needed), max(needed)})))

    rows = [(sender, steps(f"{sender}, bag"), steps(f"{sender}, lstm")) for sender in ("CtD", "C/D", "Gumbel C/D")]
    return _table("Sender | A pupil that ignores order | A pupil that reads in order", rows)


def whole_runs() -> str:
    rows = [
        (
            "`{}`{}".format(name.removesuffix(" warm"), ", warm" * name.endswith(" warm")),
            f"{run['seconds']:.0f} s",
            f"{run['gigabytes']:.1f} GB",
            *(f"{seconds:.0f} s" for seconds in run["phases"].values()),
        )
        for name, run in _record("end-to-end").items()
    ]
    return _table(
        "Config | Whole run | Peak memory | Imports | Compiling | Training | Validating and scoring | The rest", rows
    )


def pytorch() -> str:
    works = {
        "thing_same_work": "THING, published recipe",
        "mnist_fast_same_work": "`mnist:adam`",
        "mnist_same_work_no_blanks": "MNIST with Conv4, no black background",
    }
    rows = []
    for key, work in works.items():
        entry = _record("compare")[key]
        sides = (entry["rounds_per_second"][side] for side in ("ctd-jax", entry["against"]))
        form = ",.1f" if "no_blanks" in key else ",.0f"
        speeds = (f"{side['median']:{form}} ({side['low']:{form}}–{side['high']:{form}})" for side in sides)
        rows.append((work, *speeds, f"{entry['ratio']:.1f}×", entry["against"]))
    return _table("Work | ctd-jax | PyTorch | Ratio | PyTorch's best mode", rows)


def large_tables() -> str:
    rows = [
        (
            name.capitalize(),
            "{rows:,} × {attributes} × {values}".format(**runs[1]),
            "{seconds:.0f} s, {gigabytes:.1f} GB".format(**runs[1]),
        )
        for name, runs in _record("tables").items()
        if len(runs) == 2
    ]
    return _table("Table | Rows × attributes × values | Time and memory", rows)


def gpu_programs() -> str:
    rows = [
        (
            f"`{name.split()[0]}`",
            program["kernels"],
            sum(program["library_calls"].values()),
            *(f"{program[f'{part}_megabytes']:,.0f}" for part in ("training", "validation", "estimated")),
        )
        for name, program in _record("gpu-programs")["programs"].items()
    ]
    return _table("Config | Kernels in a step | cuDNN calls | MB to train | MB to validate | Our estimate, MB", rows)


def raven_transfer() -> str:
    senders = {
        "reinforce": "`raven:adam`",
        "reinforce-30": "`raven:adam` at N = 30",
        "reinforce-40": "`raven:adam` at N = 40",
    }
    senders |= {name: f"`raven:{name}`" for name in ("ramp", "codebook")}
    rows = [
        (sender, *map(format_spread, _record(f"raven-transfer-{name}")["80"]["acc"].values()))
        for name, sender in senders.items()
    ]
    return _table("Sender | Its messages | The same, shuffled | The true rules", rows)


def studies() -> str:
    """The index of results/."""
    rows = [
        (f"[`{name}`](./{name}.{'png' if study.plot else 'md'})", study.title) for name, study in find_studies().items()
    ]
    return _table("Study | What it shows", rows)
