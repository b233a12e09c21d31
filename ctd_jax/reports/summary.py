"""What a run prints when it ends: its main scores beside chance and the paper's, and a few of its messages."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ctd_jax.config.systems import system_of
from ctd_jax.reports.baselines import comparisons
from ctd_jax.reports.cautions import cautions, kept_starts
from ctd_jax.reports.conditions import protocol_notes
from ctd_jax.reports.failures import chance_levels
from ctd_jax.reports.published import counterpart_of
from ctd_jax.reports.scores import main_scores, scores_of
from ctd_jax.reports.spread import UNDEFINED, format_spread
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.lexicon import read_lexicon
from ctd_jax.runs.stages import by_preference

SAMPLE_MESSAGES = 3


def summary(folder: RunFolder, every_score: bool = False) -> Iterator[str]:
    """Yields the lines of a finished run's summary."""
    results = folder.results()
    seeds = results["seeds"]
    which = f"seed {seeds[0]}" if len(seeds) == 1 else f"mean ± sd over seeds {seeds[0]} to {seeds[-1]}"
    yield f"\n{system_of(results['config']['world']).scored_rounds(results)}, {which}"
    yield from _scores(folder, results, every_score)
    yield from _sample_messages(folder, results)
    notes = [*comparisons(results), *kept_starts(results), *protocol_notes(results)]
    warnings = [f"warning: {text}" for text in (*_divergences(results), *(one.text for one in cautions(results)))]
    yield from ("", *notes, *warnings) if notes or warnings else ()
    yield f"\nResults: {folder.path / 'results.json'}\nReport: {folder.report}"
    if not every_score:
        yield f"Every score: ctd summary {shlex.quote(str(folder.path))} --all"


def _scores(folder: RunFolder, results: dict[str, Any], every_score: bool) -> Iterator[str]:
    known, regimes = scores_of(results), system_of(results["config"]["world"]).regimes
    keys = list(known) if every_score else main_scores(results)
    width = max(len(known[key].label) for key in keys)
    for regime, scores in results["regimes"].items():
        yield f"\n{regime}: {regimes[regime]}" if regime in regimes else f"\n{regime}"
        beside: dict[str, Mapping[str, float | None]] = {
            "chance": chance_levels(folder, regime, results),
            "paper": counterpart_of(results, regime),
        }
        for key in keys:
            if (spread := format_spread(scores.get(key, []))) != UNDEFINED or key == "acc":
                others = (f"{name} {row[key]:z.2f}" for name, row in beside.items() if row.get(key) is not None)
                yield "   ".join([f"  {known[key].label:{width}}", spread, *(others if spread != UNDEFINED else ())])
    if every_score:
        yield ""
        yield from (f"{score.heading}: {score.meaning}" for score in known.values() if score.meaning)


def _divergences(results: dict[str, Any]) -> Iterator[str]:
    for regime, seeds in results["diverged"].items():
        if seeds:
            yield (
                f"In {regime}, {len(seeds)} of {len(results['seeds'])} seeds diverged ({', '.join(map(str, seeds))}) "
                "and count in no mean. Try a lower learning rate."
            )


def _sample_messages(folder: RunFolder, results: dict[str, Any]) -> Iterator[str]:
    """Glosses the first rounds of the first seed that has words, in the most advanced regime."""
    for regime in by_preference(results):
        for seed, cbm in zip(results["seeds"], results["regimes"].get(regime, {}).get("cbm", []), strict=False):
            if cbm is not None:
                rounds, lexicon = folder.transcript(regime, seed), read_lexicon(folder, regime, seed)
                reading = "" if "speakers" in rounds[0] else " = what those words usually mean"
                yield f"\nFirst messages of {regime}, seed {seed} (what the round is about: its words{reading})"
                for row in rounds[:SAMPLE_MESSAGES]:
                    outcome = {True: " (won)", False: " (lost)", None: ""}[row["correct"]]
                    yield f"  {' '.join(row['phrase'])}: {_said(row, lexicon)}{outcome}"
                return


def _said(row: dict[str, Any], lexicon: dict[int, str]) -> str:
    def spelt(words: list[int] | None) -> str:
        return " ".join(f"w{word}" for word in words or ())

    if "speakers" in row:
        return ", ".join(f"{who} {spelt(row[f'turn_{turn}'])}" for turn, who in enumerate(row["speakers"], 1))
    return f"{spelt(row['message'])} = {' '.join(str(lexicon.get(word, '?')) for word in row['message'])}"
