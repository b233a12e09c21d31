"""The HTML report: gathers what page.html shows of one run or of several."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ctd_jax.config.systems import system_of
from ctd_jax.errors import UserError
from ctd_jax.files import write_text
from ctd_jax.reports.baselines import comparisons
from ctd_jax.reports.cautions import cautions, chance_of, kept_starts
from ctd_jax.reports.charts import line_chart
from ctd_jax.reports.conditions import conditions, protocol_notes
from ctd_jax.reports.failures import chance_levels, failures_of
from ctd_jax.reports.published import counterpart_of
from ctd_jax.reports.scores import main_scores, scores_of
from ctd_jax.reports.spread import confidence_interval, format_spread, score_range
from ctd_jax.reports.verdict import verdict
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.lexicon import read_lexicon
from ctd_jax.runs.stages import label, stage_of
from ctd_jax.settings import flatten
from ctd_jax.settings.keys import defaults_of
from ctd_jax.training.curves import CURVES, RESTARTS

MAX_RUNS = 50
MAX_SIDE = 100  # Words or concepts in a matrix.
MAX_CURVES = 20
PANELS = {
    "validation_acc": "Validation accuracy",
    "validation_task_loss": "Validation task loss",
    "train_task_loss": "Training task loss",
    "train_channel_loss": "Training channel loss",
}


def write_report(folders: Sequence[RunFolder], out: Path) -> None:
    if len(folders) > MAX_RUNS:
        raise UserError(f"A report compares at most {MAX_RUNS} runs; a sweep's results.csv holds any number.")
    base = os.path.commonpath([folder.path.parent for folder in folders])
    runs = [_run(folder, str(folder.path.relative_to(base))) for folder in folders]
    configs = [run["config"] for run in runs]
    keys = dict.fromkeys(key for config in configs for key in config)
    order = dict.fromkeys(regime for run in runs for regime in (*run["system"].regimes, *run["scores"]))
    scored = {key for run in runs for scores in run["scores"].values() for key in scores}
    page = template("page.html").render(
        runs=runs,
        columns=[(regime, run) for regime in order for run in runs if regime in run["scores"]],
        known={key: score for run in runs for key, score in scores_of(run["results"]).items() if key in scored},
        main=[
            key for key in dict.fromkeys(key for run in runs for key in main_scores(run["results"])) if key in scored
        ],
        differing=[key for key in keys if any(config.get(key) != configs[0].get(key) for config in configs)],
    )
    write_text(out, page)


def template(name: str) -> jinja2.Template:
    """Finds a page of this package, whose macros may be a system's."""
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("ctd_jax", place) for place in ("reports", "zoo")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(name)


def _run(folder: RunFolder, name: str) -> dict[str, Any]:
    results = folder.results()
    config = defaults_of(results["config"]["world"]) | flatten(results["config"])
    system = system_of(config["world"])
    main = folder.main_regime()
    scores: dict[str, dict[str, dict[str, Any]]] = {}
    for regime, values in results["regimes"].items():
        paper, chance = counterpart_of(results, regime), chance_levels(folder, regime, results)
        scores[regime] = {
            key: {"text": format_spread(values[key]), "interval": confidence_interval(values[key], score_range(key))}
            | {"paper": paper.get(key), "chance": chance.get(key)}
            | {"seeds": [format_spread([value]) for value in values[key]]}
            for key in scores_of(results)
            if any(value is not None for value in values.get(key, []))
        }
    stages = [stage["name"] for stage in results["stages"]]
    levels = {stage_of(results, regime)["name"]: chance_of(results, regime) for regime in reversed(results["regimes"])}
    languages = [_language(folder, regime, results) for regime in dict.fromkeys(("D", main))]
    return {
        "name": name,
        "config": config,
        "results": results,
        "scores": scores,
        "verdict": verdict(results, main, {key: score["chance"] for key, score in scores[main].items()}),
        "comparisons": list(comparisons(results)),
        "cautions": cautions(results),
        "scored": system.scored_rounds(results),
        "system": system,
        "conditions": list(conditions(config)),
        "kept": [*kept_starts(results), *protocol_notes(results)],
        "failures": failures_of(folder, main, results) if system.names_objects else None,
        "populations": {regime: own for regime in results["regimes"] if (own := _population(folder, regime))},
        "curves": {label(name): _curves(folder, name, levels.get(name)) for name in stages if folder.has_curves(name)},
        "languages": [language for language in languages if language],
    }


def _population(folder: RunFolder, regime: str) -> dict[str, Any] | None:
    """Returns the matrices of the first seed that did not diverge."""
    for seed, matrices in folder.population(regime).items():
        if "cross_play" not in matrices:
            break
        shown = {name: [row[:MAX_SIDE] for row in rows[:MAX_SIDE]] for name, rows in matrices.items()}
        sizes = {"sender": len(shown["cross_play"]), "receiver": len(shown["cross_play"][0])}
        return (
            shown | {"seed": seed} | {f"{name}s": [f"{name} {n}" for n in range(size)] for name, size in sizes.items()}
        )
    return None


def _curves(folder: RunFolder, stage: str, chance: float | None) -> dict[str, Any]:
    by_seed = collections.defaultdict(list)
    for row in folder.curves(stage):
        by_seed[int(row["seed"] or 0)].append(row)
    shown = list(by_seed.items())[:MAX_CURVES]
    return {
        title: line_chart(
            {f"seed {seed}": [(row["step"], row[key]) for row in rows] for seed, rows in shown},
            chance if key == "validation_acc" else None,
        )
        for key, title in (
            PANELS | {key: key for key in shown[0][1][0] if key not in ("seed", "step", RESTARTS, *CURVES)}
        ).items()
    }


def _language(folder: RunFolder, regime: str, results: dict[str, Any]) -> dict[str, Any] | None:
    """Describes the first seed that did not diverge."""
    if len(results["diverged"].get(regime, results["seeds"])) == len(results["seeds"]):
        return None
    gallery = folder.gallery(regime)
    transcript = folder.transcript(regime, gallery["seed"])
    rounds = [transcript[sample["round"]] | sample for sample in gallery["rounds"]]
    language = {"regime": regime, "seed": gallery["seed"], "rounds": rounds, "lexicon": {}, "words": [], "cosines": []}
    language |= {"wrong": sum(row["correct"] is False for row in transcript), "count": len(transcript)}
    if not gallery["dictionary"]:
        return language
    lexicon = read_lexicon(folder, regime, gallery["seed"])
    asked = collections.Counter(concept for row in transcript for concept in dict.fromkeys(row["phrase"]))
    uses = collections.Counter(word for row in transcript for word in set(row["message"]))
    pairs = collections.Counter((w, c) for row in transcript for w in set(row["message"]) for c in set(row["phrase"]))
    common = dict(asked.most_common(MAX_SIDE))
    places = {concept: place for place, concept in enumerate(results["data"]["concepts"] or sorted(asked))}
    concepts = sorted(common, key=places.__getitem__)
    words = sorted(gallery["dictionary"], key=lambda entry: places.get(str(lexicon.get(entry["word"])), len(places)))
    for entry in words:
        entry["uses"], entry["right"] = uses[entry["word"]], pairs[entry["word"], lexicon.get(entry["word"])]
        entry["shares"] = [pairs[entry["word"], concept] / asked[concept] for concept in concepts]
    if folder.has_code_words(regime):
        vectors = folder.code_words(regime, gallery["seed"])[[entry["word"] for entry in words]]
        directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        language["cosines"] = (directions @ directions.T).tolist()
    language |= system_of(results["config"]["world"]).language_details(transcript, concepts)
    language["labels"] = [f"w{entry['word']} {lexicon.get(entry['word'], '')}".strip() for entry in words]
    cut = len(concepts) < len(asked) or len(words) < len(uses)
    return language | {"lexicon": lexicon, "words": words, "concepts": concepts, "cut": cut}
