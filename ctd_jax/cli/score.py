"""Score any system's messages, and match their words with concepts."""

import argparse
import gc
import json
import sys
import warnings
from typing import Any

from ctd_jax.errors import UserError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", help="CSV, TSV or JSON Lines with the columns message and phrase; a transcript is one; or EGG's .npz"
    )
    parser.add_argument("--phrases", choices=("sender_input", "labels"), help="which array of an .npz file has them")
    parser.add_argument("--json", action="store_true", help="print only the metrics, as JSON")
    parser.add_argument("--end-token", metavar="WORD", help="drop this word and all that follows it in a message")
    parser.add_argument("--by-place", action="store_true", help="the same value at two places is two concepts")
    parser.add_argument("--separator", metavar="TEXT", help="what stands between words; found from the file by default")
    parser.add_argument(
        "--distance", default="hamming", help="topsim's: hamming, or for measurements euclidean, manhattan or cosine"
    )


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    from ctd_jax import metrics
    from ctd_jax.metrics.egg import read_interaction
    from ctd_jax.metrics.files import as_spelled, read_corpus
    from ctd_jax.metrics.screening import screen_text

    if rest:
        raise UserError(f"{rest[0]} is not a flag of this command, which scores one file.")
    gc.set_threshold(10**7)  # A list for each round would keep the collector busy, and none of them is garbage.
    of_concepts, is_egg = flags.distance == "hamming", flags.file.lower().endswith(".npz")
    if (flags.separator if is_egg else flags.phrases) is not None:
        raise UserError("--phrases is for an .npz file, and --separator for a table; leave out the one that you gave.")
    if is_egg:
        messages, phrases = read_interaction(flags.file, flags.phrases or "sender_input", not of_concepts)
    else:
        messages, phrases = read_corpus(flags.file, flags.separator)
    end_token = None if flags.end_token is None else as_spelled(flags.end_token, messages)
    notes = screen_text(messages, phrases if of_concepts else None, end_token, flags.by_place)
    options: dict[str, Any] = {"shared_concepts": not flags.by_place, "end_token": end_token}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        scores = metrics.score(messages, phrases, **options, distance=flags.distance)
        notes += [str(warning.message) for warning in caught]
        lexicon = metrics.lexicon(messages, phrases, **options) if of_concepts and not flags.json else {}
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    if flags.json:
        print(json.dumps(scores, allow_nan=False))
        return
    print(f"{len(messages):,} rounds\n")
    for key, value in scores.items():
        print(f"{key:15} {'undefined' if value is None else f'{value:z.4f}' if isinstance(value, float) else value}")
    if of_concepts:
        print("\nLexicon (word: concept)")
    for word, concept in lexicon.items():
        print(f"{word}: {f'{concept[1]} at place {concept[0] + 1}' if isinstance(concept, tuple) else concept}")
