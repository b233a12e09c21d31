"""Score any system's messages, and match their words with concepts."""

import argparse
import json
import sys

from ctd_jax.errors import UserError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="CSV, TSV or JSON Lines with the columns message and phrase; a transcript is one")
    parser.add_argument("--json", action="store_true", help="print only the metrics, as JSON")
    parser.add_argument("--end-token", metavar="WORD", help="drop this word and all that follows it in a message")
    parser.add_argument("--by-place", action="store_true", help="the same value at two places is two concepts")


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    from ctd_jax import metrics
    from ctd_jax.metrics.files import read_corpus

    if rest:
        raise UserError(f"{rest[0]} is not a flag of this command, which scores one file.")
    messages, phrases = read_corpus(flags.file)
    options = {"shared_concepts": not flags.by_place, "end_token": flags.end_token}
    scores = metrics.score(messages, phrases, **options)
    placed = {pair for phrase in phrases for pair in enumerate(phrase)}
    if not flags.by_place and len({c for _, c in placed}) < len(placed) and all(c.isdigit() for _, c in placed):
        print(
            "note: a number is read as one concept at every place of the phrases. "
            "Give --by-place if each attribute numbers its own values.",
            file=sys.stderr,
        )
    if flags.json:
        print(json.dumps(scores, allow_nan=False))
        return
    print(f"{len(messages):,} rounds\n")
    for key, value in scores.items():
        print(f"{key:16}{'undefined' if value is None else f'{value:z.4f}' if isinstance(value, float) else value}")
    print("\nLexicon (word: concept)")
    for word, concept in metrics.lexicon(messages, phrases, **options).items():
        print(f"{word}: {f'{concept[1]} at place {concept[0] + 1}' if isinstance(concept, tuple) else concept}")
