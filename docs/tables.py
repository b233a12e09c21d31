"""Rewrites the rows of the docs' tables that repeat results/: python docs/tables.py [--check]

Each function in `PAGES` yields a page's rows, or the neighbouring cells of a row that come from results/.
"""

import argparse
import functools
import itertools
import json
import re
import statistics
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctd_jax.reports.cautions import cautions
from ctd_jax.reports.published import counterpart_of, published
from ctd_jax.reports.spread import format_spread
from ctd_jax.zoo.rule_raven.studies import counterpart

ROOT = Path(__file__).parents[1]
SETS = ("ID", "Inpo-ood", "Expo-ood-L2")
ORDER = ("acc", "acc_hard", "exact_ordered")
NUMBER = r"-?\d[\d,.]*"

Rows = Iterator[Iterable[object]]


@functools.cache
def result(name: str) -> Any:
    return json.loads((ROOT / "results" / f"{name}.json").read_text("utf-8"))


def seeds(cell: str, regime: str, key: str) -> list[float]:
    return result(f"cells/{cell}")["regimes"][regime][key]


def mean(cell: str, regime: str, key: str, digits: int = 2) -> str:
    return f"{statistics.fmean(seeds(cell, regime, key)):.{digits}f}"


def span(values: Sequence[float] | np.ndarray, digits: int) -> str:
    return "–".join(f"{end:.{digits}f}" for end in sorted({min(values), max(values)}))


def ours(cell: str, regime: str) -> str:
    return " / ".join(mean(cell, regime, key) for key in ("acc", "cbm"))


def theirs(cell: str, regime: str) -> str:
    """Returns the paper's figures in brackets, or nothing for a run that is not comparable."""
    paper = counterpart_of(result(f"cells/{cell}"), regime)
    return " [{acc:.2f} / {cbm:.2f}]".format(**paper) if paper else ""


def readme() -> Rows:
    for label, world in {"THING": "thing", "MNIST, 5,000 digits": "mnist", "SHAPE": "shape"}.items():
        cell, seconds = f"{world}-codebook-default", result("end-to-end")[world]["seconds"]
        yield label, ours(cell, "CtD-ZS"), theirs(cell, "CtD-ZS").strip(" []"), f"{seconds:.0f} s"


def results() -> Rows:
    regimes = {"D": "", "CtD-ZS": "", "CtD": "", "C/D": "-scratch"}
    for label, name in {
        "THING": "thing-codebook-default",
        "SHAPE": "shape-codebook-default",
        "MNIST, 5,000 digits": "mnist-codebook-default",
        "QRC": "qrc-codebook",
        "THING, with Adam": "thing-codebook",
        "SHAPE, with Adam": "shape-codebook",
        "MNIST, with Adam": "mnist-codebook-harder",
        "5,000": "mnist-codebook",
        "70,000": "mnist-codebook-full",
    }.items():
        cells = [(name + tag, regime) for regime, tag in regimes.items()]
        yield label, *(ours(*cell) + theirs(*cell) * (not label[0].isdigit()) for cell in cells)
    del regimes["CtD-ZS"]
    for world, channel in (("MNIST", "Gumbel"), ("SHAPE", "Gumbel"), ("SHAPE", "Quantized")):
        cells = [(f"{world}-{channel}-default{tag}".lower(), regime) for regime, tag in regimes.items()]
        count = len(seeds(*cells[0], "acc"))
        yield world, channel, count, *(f"{ours(*cell)} / {mean(*cell, 'exact')}{theirs(*cell)}" for cell in cells)
    for world, channel in itertools.product(("THING", "SHAPE", "MNIST", "QRC"), ("Codebook", "Gumbel", "Quantized")):
        cells = [(f"{world}-{channel}{tag}".lower(), regime) for regime, tag in regimes.items()]
        yield world, channel, *(f"{ours(*cell)} / {mean(*cell, 'exact')}{theirs(*cell)}" for cell in cells)
    for world, channel in itertools.product(("THING", "MNIST"), ("Gumbel", "Quantized")):
        cell = f"{world}-{channel}-longest".lower()
        yield world, channel, f"{ours(cell, 'CtD')} / {mean(cell, 'CtD', 'exact')}"
    for label, cell in {
        "THING": "thing-codebook",
        "SHAPE": "shape-codebook",
        "MNIST": "mnist-codebook",
        "SHAPE, strict holdout": "shape-codebook-strict",
        "MNIST, a blank in DECOMPOSE": "mnist-codebook-blank",
        "SHAPE, one target in COMPOSE": "shape-codebook-compose-targets-1",
        "MNIST, one target in COMPOSE": "mnist-codebook-compose-targets-1",
        "THING, RECON": "thing-codebook-recon",
        "QRC": "qrc-codebook",
    }.items():
        scores = (f"{ours(cell, regime)} / {mean(cell, regime, 'exact')}" for regime in ("CtD-ZS", "CtD"))
        yield label, *scores, result(f"cells/{cell}")["selected_step"]["CtD"].count(0)
    for world in ("THING", "SHAPE", "MNIST", "QRC"):
        shown = []
        for regime, tag in regimes.items():
            cell, paper = f"{world.lower()}-codebook-diff{tag}", published("table5", world.lower(), "codebook", regime)
            text = " / ".join(mean(cell, regime, key) for key in ("acc_binary", "cbm", "exact"))
            easier = world == "MNIST" and regime != "D"
            shown.append(text if easier else "{} [{acc_binary:.2f} / {cbm:.2f}]".format(text, **paper))
        yield world, *shown
    for label, parts in {
        "The plain codebook": ["codebook"] * 3,
        "EMA": ["codebook-ema"] * 3,
        "RECON": ["codebook-recon"] * 3,
        "The continuous channel": ["continuous"] * 3,
        "REINFORCE": ["reinforce", "reinforce-thing-recipe", "reinforce-thing-recipe"],
    }.items():
        names = list(map("{}-{}".format, ("thing", "shape", "mnist"), parts))
        yield label, *(" / ".join(mean(cell, regime, "acc") for regime in ("D", "CtD-ZS", "CtD")) for cell in names)
    for world, rule, tag in (
        ("SHAPE", "ACC", ""),
        ("MNIST", "ACC", ""),
        ("MNIST", "Loss, as in the paper", "-by-loss"),
    ):
        cell = f"{world.lower()}-codebook-paper{tag}"
        yield world, rule, *(ours(cell, regime) for regime in ("D", "CtD-ZS", "CtD"))


def beyond() -> Rows:
    for world, tag in (("THING", ""), ("MNIST", ""), ("SHAPE", ""), ("SHAPE", "-strict")):
        for recipe in ("Default", "Best"):
            scores = result(f"cells/{world}-codebook-{recipe}{tag}".lower())["regimes"]["CtD"]
            means = (format_spread(scores.get(key, [])) for key in ("acc", "exact", "single_acc"))
            yield world + ", strict holdout" * bool(tag), recipe, *means
    for label in ("Plain", "Repeats"):
        cell = f"mnist-codebook-full-all-{label.lower()}"
        yield label, *(mean(cell, "CtD-ZS", key, 3) for key in ("acc", "exact", "exact_repeated"))
    for world, longest, best in (("THING", 5, 3), ("SHAPE", 4, 1)):
        keys = ["exact", *(f"exact_length_{length + 1}" for length in range(longest))]
        cell = f"{world.lower()}-codebook-mixed"
        for regime in ("CtD-ZS", "CtD"):
            yield world, f"Adaptive, {regime}", *(mean(cell, regime, key) for key in keys)
        yield world, f"Best fixed length, {best}", *(mean(f"{cell}-{best}", "CtD-ZS", key) for key in keys)
    for world, words in (("THING", 100), ("MNIST", 20), ("SHAPE", 34)):
        for kind in ("Fixed", "Adaptive"):
            cell = f"{world.lower()}-codebook-twice-{kind.lower()}"
            (live,) = {words} if kind == "Fixed" else set(seeds(cell, "D", "live_words"))
            yield world, kind, live, *(mean(cell, regime, "cbm", 3) for regime in ("D", "CtD-ZS"))
    for kind, name in (("Fixed", "24 words"), ("Adaptive", "adaptive vocabulary")):
        scores = result("own-data")[f"SET, DINOv2-small, {name}"]["regimes"]
        (live,) = set(scores["D"].get("live_words", [24]))
        yield "SET", kind, live, *(f"{statistics.fmean(scores[regime]['cbm']):.3f}" for regime in ("D", "CtD-ZS"))
    for label, name in (("From scratch", "from scratch"), ("DINOv2-small", "DINOv2-small")):
        checked, without = (
            result("own-data")[f"SET, {name}, a tenth of the labels{tag}"] for tag in ("", ", no self-check")
        )
        compared = checked["regimes"]["D"]["single_acc"], without["regimes"]["D"]["single_acc"], checked["classifier"]
        yield label, *map(format_spread, compared)
    messages = {"Vectors": "", "Indices": "-indices", "Indices, self-check": "-indices-checked"}
    for world, count in (("THING", 3), ("MNIST", 2)):
        for label, tag in list(messages.items())[:count]:
            cell = f"{world.lower()}-codebook{tag}"
            accuracies = (mean(cell, regime, "acc", 3) for regime in ("D", "CtD-ZS", "CtD"))
            yield world, label, *accuracies, mean(cell, "CtD-ZS", "exact", 3)
    opened = {world: result(f"cells/{world.lower()}-codebook-open") for world in ("THING", "SHAPE")}
    for world, entry in (opened | {"SET": result("own-data")["SET, DINOv2-small, open"]}).items():
        (live,) = set(entry["regimes"]["D"]["live_words"])
        yield world, live, *(format_spread(entry["regimes"][regime]["exact"]) for regime in ("CtD-ZS", "CtD"))
    for label in ("CtD", "C/D", "Gumbel C/D"):
        spans = []
        for lesson in (result("teaching")[f"{label}, {pupil}"] for pupil in ("bag", "lstm")):
            steps = [
                next(step for step, acc in zip(lesson["steps"], curve, strict=True) if acc >= 0.9)
                for curve in lesson["acc"]
            ]
            spans.append(span(steps, 0))
        yield label, *spans


def roles() -> Rows:
    for digits, tag in (("5,000", ""), ("70,000", "-full")):
        for language in ("Roles", "Twenty words", "Bag")[: 2 if tag else 3]:
            scores = result(f"cells/mnist-ordered-{language.lower().replace(' ', '-')}{tag}")["regimes"]["CtD"]
            yield language, digits, *(format_spread(scores.get(key, [])) for key in (*ORDER, "posdis_100"))
            if "acc_1000" in scores:
                yield language, digits, *(format_spread(scores[f"{key}_1000"]) for key in ORDER)
    for language in ("Roles", "Bag"):
        yield language, *(format_spread(seeds(f"relations-{language.lower()}", "CtD", key)) for key in ORDER)


def unlabelled() -> Rows:
    record, keys = result("unlabelled"), ("D cbm", "CtD-ZS acc", "CtD-ZS cbm", "CtD-ZS exact", "D single_exact")
    for data, features in (
        ("THING", "A random network's"),
        ("SET", "DINOv2-small"),
        ("SHAPE", "An untrained encoder's"),
    ):
        methods = (record[f"{data}, {method}"] for method in ("attributes", "k-means", "autoencoder"))
        yield data, features, *(format_spread(method["first stage"]) for method in methods)
    for data in ("THING", "SET", "SHAPE", "MNIST"):
        yield data, *(format_spread(record[f"{data}, 0 labels"][key]) for key in keys)
    lines = {"SET, CBM in D": "D cbm", "SET, cards right": "D single_acc", "SET, logistic regression": "regression"}
    for label, key in (lines | {"MNIST, CBM in D": "D cbm", "MNIST, ACC in D": "D acc"}).items():
        runs = (record[f"{label.split(',')[0]}, {count} labels"] for count in (0, 1, 2, 5, 20, "all"))
        yield label, *(format_spread(entry.get(key, []), 2) for entry in runs)


def raven() -> Rows:
    rows = {"reinforce": "REINFORCE, 6 words from 15", "codebook": "Codebook, 4 words from 28", "silent": "No message"}
    variants = {"reinforce-ramp": "The same under `raven:ramp`", "paper": "The same under `raven:paper`"}
    for name, label in (rows | variants).items():
        scored = [(f"raven-{name}", regime) for regime in SETS]
        scored += [(f"raven-{name}-l1", "Expo-ood-L1")] * (name != "reinforce-ramp")
        yield label, len(seeds(*scored[0], "acc")), *(format_spread(seeds(*one, "acc")) for one in scored)
    for size in ("6, 30, 20", "6, 15, 30", "6, 30, 30", "4, 15, 20", "6, 15, 40"):
        cell = "raven-reinforce-m{}-v{}-n{}".format(*size.split(", ")).replace("-m6", "")
        yield size, *(format_spread(seeds(cell, regime, "acc")) for regime in SETS[:2])
    table5 = [(size, "", 40) for size in ("6, 15, 20", "6, 30, 20", "6, 15, 30", "6, 30, 30")]
    for size, tag, epochs in (*table5, ("6, 30, 30", "-longer", 80)):
        cell = "raven-paper{0}-v{2}-n{3}".format(tag, *size.split(", ")).removesuffix("-v15-n20")
        ours = [seeds(cell, regime, "acc") for regime in SETS[:2]]
        length, vocabulary, values = map(int, size.split(", "))
        theirs = [counterpart(length, vocabulary, values, regime)["acc"] for regime in SETS[:2]]
        gap = max(paper - statistics.fmean(found) for found, paper in zip(ours, theirs, strict=True))
        yield size, epochs, *map("{} [{:.3f}]".format, map(format_spread, ours), theirs), f"{gap:.3f}"
    yield "6, 15, 40", 40, *(format_spread(seeds("raven-paper-v15-n40", regime, "acc")) for regime in SETS[:2])
    for label in ("REINFORCE", "Codebook"):
        cell = f"raven-{label.lower()}"
        yield label, *(format_spread(seeds(cell, "ID", key), 2) for key in ("cbm", "ami", "topsim", "topsim_panels"))
        for rule in ("add", "min"):
            yield label, f"`{rule}`", *result(f"cells/{cell}")["first_seed"]["likeliest_words"][rule].values()
    for key, cell in {
        "`decompose.steps=0`": "reinforce-cold",
        "`compose.load=encoder`, on `raven:ramp`": "reinforce-encoder",
        "`raven.ramp=0`, on `raven:ramp`": "reinforce-no-ramp",
        "`raven.tanh=True`, on `raven:ramp`": "reinforce-tanh",
        "`raven.distractors=i-raven`, on `raven:ramp`": "reinforce-i-raven",
        "The same, on `raven:silent`": "silent-i-raven",
    }.items():
        yield key, *(mean(f"raven-{cell}", regime, "acc", 3) for regime in ("ID", "Expo-ood-L2"))
    more = result("cells/raven-reinforce-more-seeds")
    (caution,) = cautions(more)
    failed = np.isin(more["seeds"], caution.seeds)
    for label, chosen in ((", ".join(map(str, caution.seeds)), failed), (f"The other {sum(~failed)}", ~failed)):
        yield (
            label,
            *(span(np.array(more["regimes"]["ID"][key])[chosen], n) for key, n in (("value_order", 2), ("acc", 3))),
        )
    again = (seeds("raven-reinforce-restarted", "ID", key)[0] for key in ("value_order", "acc"))
    yield "106, started again", *map(format, again, (".2f", ".3f"))
    senders = {"reinforce": "`raven:adam`"} | {f"reinforce-{size}": f"`raven:adam` at {size}" for size in (30, 40)}
    for name, label in (senders | {name: f"`raven:{name}`" for name in ("ramp", "codebook")}).items():
        for values, entry in result(f"raven-transfer-{name}").items():
            yield (
                f"[{label}](../results/raven-transfer-{name}.json)",
                values,
                *map(format_spread, entry["acc"].values()),
            )


def own_data() -> Rows:
    def over_runs(name: str, key: str) -> list[float]:
        """Returns each seed's mean over the splits."""
        by_split = [run[key] if key in run else run["regimes"]["CtD"][key] for run in result("naming")[name]]
        return np.mean(by_split, axis=0).tolist()

    for name in result("naming"):
        agents = (format_spread(over_runs(name, key)) for key in ("single_acc", "single_new"))
        theirs = [f"{over_runs(name, key)[0]:.3f}" for key in ("single_acc_classifier", "single_new_classifier")]
        yield (
            name,
            next(agents),
            theirs[0],
            f"{over_runs(name, 'single_acc_commonest')[0]:.3f}",
            next(agents),
            theirs[1],
        )
        yield name, *(format_spread(over_runs(name, key), 2) for key in ("single_exact", "own_words", "declined"))


def populations() -> Rows:
    def spreads(cell: str, regime: str, *keys: str) -> Iterator[str]:
        return (format_spread(seeds(cell, regime, key), 2) for key in keys)

    for regime in ("D", "CtD"):
        yield regime, *spreads("thing-reinforce", regime, "acc", "acc_hard", "exact")
    for label, name, theirs in (("Replaced every 6,000 steps", "resets", 0.59), ("Kept", "no-resets", 0.51)):
        first, *others = spreads(
            f"values-li-bowling-{name}", "C/D", "topsim_theirs", "acc", "success", "topsim_distinct"
        )
        yield label, first, theirs, *others
    for size in (10, 20, 40):
        ours = (next(spreads(f"values-{size}-codebook", regime, "acc_rebuilt")) for regime in ("CtD-ZS", "CtD"))
        yield f"2 × {size}", *spreads(f"values-{size}-reinforce", "C/D", "acc_rebuilt", "fit"), *ours
    for cost, cell in ((0, "values-zipf"), (0.25, "values-zipf-cost")):
        yield cost, *spreads(cell, "C/D", "acc_rebuilt", "message_length", "length_excess", "length_correlation")
    for condition in ("Plain", "Noise", "Resets", "Population"):
        cells = [f"values-{channel}-{condition.lower()}" for channel in ("codebook", "indices", "gumbel", "reinforce")]
        yield condition, *(" / ".join(mean(cell, "CtD", key) for key in ("acc_hard", "exact")) for cell in cells)


def performance() -> Rows:
    compared = result("compare")
    for key in (key for key in compared["ratios"] if "same_work" in key):
        sides = [compared[key]["rounds_per_second"][side] for side in ("ctd-jax", compared[key]["against"])]
        form = ",.1f" if key.startswith("mnist_same_work") else ",.0f"
        speeds = [f"{side['median']:{form}} ({side['low']:{form}}–{side['high']:{form}})" for side in sides]
        yield *speeds, f"{compared[key]['ratio']:.1f}×", compared[key]["against"]
    for name, entry in result("end-to-end").items():
        label = "`{}`{}".format(name.removesuffix(" warm"), ", warm" * name.endswith(" warm"))
        times = [f"{run['seconds']:.1f} s, {run['gigabytes']:.2f} GB" for run in (entry, entry["against"])]
        yield label, *times, f"{entry['ratio']:.1f}×"
        yield label, *(f"{seconds:.0f}" for seconds in (entry["seconds"], *entry["phases"].values()))
    yield "{photographs:,} | {seconds:.0f} s | {gigabytes:.1f} GB".format(**result("coco-size")).split(" | ")
    timed = result("populations")
    for name in timed["thing"]:
        costs = (timed[key][name] for key in ("thing", "thing_reinforce", "li_bowling_population"))
        yield name, *("{milliseconds:.1f} ms, {ratio:.2f}×".format(**cost) for cost in costs)
    for name, rate in timed["li_bowling"]["steps_per_second"].items():
        yield name, f"{rate:,.0f}"
    for pair in (runs for runs in result("tables").values() if len(runs) == 2):
        size = "{rows:,} × {attributes} × {values}".format(**pair[1])
        yield size, *("{seconds:.0f} s, {gigabytes:.1f} GB".format(**entry) for entry in pair)


def gpu() -> Rows:
    for name, program in result("gpu-programs")["programs"].items():
        config, stage = name.split()
        if stage == ("compose" if config.startswith("raven") else "decompose"):
            memory = (f"{program[f'{part}_megabytes']:,.0f}" for part in ("training", "validation", "estimated"))
            yield f"`{config}`", program["kernels"], sum(program["library_calls"].values()), program["graphs"], *memory


PAGES = {
    "README.md": readme,
    "docs/results.md": results,
    "docs/beyond.md": beyond,
    "docs/roles.md": roles,
    "docs/unlabelled.md": unlabelled,
    "docs/raven.md": raven,
    "docs/own-data.md": own_data,
    "docs/populations.md": populations,
    "docs/performance.md": performance,
    "docs/gpu.md": gpu,
}


def rewritten(page: str, rows: list[str]) -> str:
    """Puts each row that a page lacks in the place of the one with its first cell and other numbers after that.

    Args:
        page: Markdown.
        rows: all that the page should hold. One with no such place, or with several, is left out.
    """
    for row in (row for row in rows if row not in page):
        label, _, rest = row.partition(" | ")
        pattern = re.escape(f"{label} | ") + NUMBER.join(map(re.escape, re.split(NUMBER, rest)))
        stale = [found for found in re.findall(pattern, page) if found not in rows]
        if len(stale) == 1:
            page = page.replace(stale[0], row)
    return page


def main(arguments: Sequence[str]) -> int:
    """Prints each row that a page still lacks, and returns 1 if there is any.

    Args:
        arguments: the command line's.
    """
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing")
    flags, lacking = parser.parse_args(arguments), []
    for name, cells_of_rows in PAGES.items():
        rows = [f"| {' | '.join(map(str, cells))} |" for cells in cells_of_rows()]
        page = (ROOT / name).read_text("utf-8")
        if not flags.check:
            (ROOT / name).write_text(page := rewritten(page, rows), "utf-8")
        lacking += [f"{name} should have {row}" for row in rows if row not in page]
    print("\n".join(lacking) or "The tables say what results/ does.")
    return int(bool(lacking))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
