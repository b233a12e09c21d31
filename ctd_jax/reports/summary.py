"""What a run prints when it ends: its scores beside the paper's, and a few of its messages."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ctd_jax.config.systems import system_of
from ctd_jax.reports.baselines import comparisons
from ctd_jax.reports.cautions import cautions, chance_of, kept_starts
from ctd_jax.reports.conditions import protocol_notes
from ctd_jax.reports.published import counterpart_of
from ctd_jax.reports.spread import format_spread
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.lexicon import read_lexicon
from ctd_jax.runs.stages import by_preference
from ctd_jax.settings.schema import LANGUAGE_KEYS

NAMES = {
    "acc": "ACC",
    "acc_no_mirror": "ACC no mirror",
    "acc_same_object": "ACC same object",
    "acc_hard": "ACC hard",
    "acc_binary": "ACC binary",
    "acc_rebuilt": "ACC rebuilt",
    "acc_pairs": "ACC all pairs",
    "acc_vote": "ACC by vote",
    "alikeness": "alikeness",
    "cbm": "CBM",
    "exact": "exact",
    "exact_ordered": "exact ordered",
    "single_acc": "single ACC",
    "single_acc_classifier": "  classifier",
    "single_acc_commonest": "  commonest",
    "single_new": "single new",
    "single_new_classifier": "  classifier, new",
    "single_exact": "single exact",
    "ami": "AMI",
    "posdis": "posdis",
    "bosdis": "bosdis",
    "ci": "CI",
    "topsim": "topsim",
    "topsim_panels": "topsim panels",
}
MEANINGS = {
    "acc": "The share of rounds in which the receiver picks the target.",
    "acc_no_mirror": "The same under an easier rule, by which a number's mirror image is not a wrong answer.",
    "acc_same_object": "The same where a phrase has one object, which both agents see. ACC leaves such rounds out.",
    "acc_hard": "ACC among distractors that are one concept away from the target.",
    "acc_binary": "How often the receiver says rightly whether a candidate is a target, with both kinds weighing half.",
    "acc_rebuilt": "The share of rounds in which the receiver names every attribute of the target rightly.",
    "acc_pairs": "The mean ACC of every sender with every receiver. ACC and the language are the first pair's.",
    "acc_vote": "The senders' mean ACC when all the receivers vote.",
    "alikeness": "The share of their words on which two senders agree, about the same rounds.",
    "cbm": "The share of words that name a concept of the phrase, under the best one-to-one matching.",
    "exact": "The share of messages whose words are just the phrase's concepts, under that matching.",
    "exact_ordered": "The share of messages that also give each concept its right role.",
    "single_acc": "The share of single objects with all known labels right, when each attribute is given a value.",
    "single_acc_classifier": "The same for logistic regression on the same inputs and labels, tuned on validation.",
    "single_acc_commonest": "The same for always naming the commonest value of each attribute.",
    "single_new": "Single ACC on the objects whose combination of concepts no stage trained on.",
    "single_new_classifier": "The same for logistic regression.",
    "single_exact": "The share of single objects whose message, in the sender's own words, is just their concepts.",
    "ami": "How well whole messages and whole phrases predict each other, adjusted for chance.",
    "posdis": "How far each place in the message is about one attribute. A bag of words has no reason to score here.",
    "bosdis": "How far each word, wherever it stands, is about one attribute.",
    "ci": "How far a word keeps its meaning whatever else is said.",
    "topsim": "The rank correlation between the distances of phrases and the distances of their messages.",
    "topsim_panels": "The same, for the panels that the sender saw.",
}
SAMPLE_MESSAGES = 5
COLUMNS_PER_REGIME = 22


def print_summary(folder: RunFolder, console: Console) -> None:
    results = folder.results()
    seeds = results["seeds"]
    which = f"seed {seeds[0]}" if len(seeds) == 1 else f"mean ± sd over seeds {seeds[0]} to {seeds[-1]}"
    console.print(f"\n{scored_rounds(results)}, {which}", soft_wrap=True)
    regimes, per_table = list(results["regimes"]), max(1, (console.width - 16) // COLUMNS_PER_REGIME)
    for start in range(0, len(regimes), per_table):
        console.print(scores_table(results, regimes[start : start + per_table]))
    for line in (
        *_divergences(results),
        *comparisons(results),
        *(caution.text for caution in cautions(results)),
        *kept_starts(results),
        *protocol_notes(results),
        *_sample_messages(folder, results),
    ):
        console.print(line, soft_wrap=True)
    console.print(f"\nResults: {folder.path / 'results.json'}\nReport: {folder.report}", soft_wrap=True)


def scored_rounds(results: dict[str, Any]) -> str:
    """Says what the scores were measured on."""
    return system_of(results["config"]["world"]).scored_rounds(results)


def score_names(results: dict[str, Any]) -> dict[str, str]:
    """Returns the heading of each score that is shown: the usual ones, a conversation's turns', and a user's."""
    keys = dict.fromkeys(key for scores in results["regimes"].values() for key in scores)
    is_setup, metrics = bool(results["config"].get("setup")), results.get("metrics", {})
    further = [key for key in keys if key in metrics or "_turn_" in key or (is_setup and key not in LANGUAGE_KEYS)]
    return NAMES | {key: NAMES.get(key, key) for key in further}


def scores_table(results: dict[str, Any], regimes: list[str]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), show_edge=False, pad_edge=False)
    for regime in regimes:
        table.add_column(regime, no_wrap=True)
        if counterpart_of(results, regime):
            table.add_column("paper", style="dim", no_wrap=True)
    further = (key for regime in regimes for key in results["regimes"][regime] if key.startswith(("exact_", "live_")))
    for key, name in (score_names(results) | {key: NAMES.get(key, key) for key in further}).items():
        values = [value for regime in regimes for value in results["regimes"][regime].get(key, [])]
        if key == "acc" or any(value is not None for value in values):
            cells = []
            for regime in regimes:
                cells.append(format_spread(results["regimes"][regime].get(key, [])))
                if paper := counterpart_of(results, regime):
                    cells.append(f"{paper[key]:.2f}" if key in paper else "")
            table.add_row(name, *cells)
        if key == "acc" and chance_of(results, regimes[0]) is not None:
            table.add_row("  no message", *_chance_cells(results, regimes), style="dim")
    return table


def _chance_cells(results: dict[str, Any], regimes: list[str]) -> Iterator[str]:
    for regime in regimes:
        has_accuracy = any(value is not None for value in results["regimes"][regime]["acc"])
        yield format_spread([chance_of(results, regime) if has_accuracy else None])
        if counterpart_of(results, regime):
            yield ""


def _divergences(results: dict[str, Any]) -> Iterator[str]:
    for regime, seeds in results["diverged"].items():
        if seeds:
            yield (
                f"{regime}: {len(seeds)} of {len(results['seeds'])} seeds diverged ({', '.join(map(str, seeds))}) "
                "and count in no mean. Try a lower learning rate."
            )


def _sample_messages(folder: RunFolder, results: dict[str, Any]) -> Iterator[str]:
    """Glosses the first rounds of the first seed that has words, in the most advanced regime."""
    for regime in by_preference(results):
        for seed, cbm in zip(results["seeds"], results["regimes"].get(regime, {}).get("cbm", []), strict=False):
            if cbm is not None:
                rounds = folder.transcript(regime, seed)
                lexicon = read_lexicon(folder, regime, seed)
                yield f"\nFirst messages of {regime}, seed {seed} (phrase: words = their reading in the lexicon)"
                for row in rounds[:SAMPLE_MESSAGES]:
                    words = " ".join(f"w{word}" for word in row["message"])
                    gloss = " ".join(str(lexicon.get(word, "?")) for word in row["message"])
                    pick = {True: " (right pick)", False: " (wrong pick)", None: ""}[row["correct"]]
                    yield f"  {' '.join(row['phrase'])}: {words} = {gloss}{pick}"
                return
