"""Score any system's messages, and match their words with concepts."""

import argparse
import functools
import gc
import json
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctd_jax.errors import UserError
from ctd_jax.files import user_path

if TYPE_CHECKING:
    from ctd_jax.metrics.corpus import CodedRows
    from ctd_jax.metrics.files import Corpus

TABLE_FLAGS = ("message", "phrase", "separator", "phrase_separator", "missing", "group")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=user_path, help="a table of messages and phrases, a transcript, or EGG's .npz")
    parser.add_argument("--json", action="store_true", help="print only the metrics, as JSON")
    topsim = parser.add_argument_group("for topsim")
    topsim.add_argument(
        "--distance",
        default="hamming",
        help="between phrases: hamming; euclidean, manhattan or cosine for measurements; or one for each attribute, "
        "between commas, of equal, linear, linear:RANGE and circular:PERIOD",
    )
    topsim.add_argument(
        "--correlation", choices=("spearman", "pearson"), default="spearman", help="spearman by default"
    )
    topsim.add_argument(
        "--edit-length", choices=("mean", "longer"), default="mean", help="which length divides an edit distance"
    )
    topsim.add_argument("--mantel", type=int, default=0, metavar="N", help="add Mantel's test, with N permutations")
    ending = parser.add_mutually_exclusive_group()
    ending.add_argument("--end-token", metavar="WORD", help="drop this word and all that follows it in a message")
    ending.add_argument("--no-end-token", action="store_true", help="no word is an end token or padding")
    places = parser.add_mutually_exclusive_group()
    places.add_argument(
        "--by-place", dest="shared", action="store_const", const=False, help="a value at two places is two concepts"
    )
    places.add_argument(
        "--shared-concepts", dest="shared", action="store_const", const=True, help="it is one concept, as a digit is"
    )
    table = parser.add_argument_group("for a table")
    table.add_argument("--message", metavar="COLUMN", help="the messages' column; message by default")
    table.add_argument(
        "--phrase", metavar="A,B", action="append", help="the phrases' column, or one per attribute; phrase by default"
    )
    table.add_argument("--group", metavar="COLUMN", help="score the rounds of each value of this column apart")
    table.add_argument("--separator", metavar="TEXT", help="what stands between words; '' makes each character one")
    table.add_argument("--phrase-separator", metavar="TEXT", help="what stands between concepts")
    table.add_argument("--missing", metavar="A,B", help="leave out rounds with these concepts; '' keeps every round")
    parser.add_argument_group("for an .npz file").add_argument(
        "--phrases", choices=("sender_input", "labels"), help="the phrases' array; sender_input by default"
    )


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    from ctd_jax import metrics
    from ctd_jax.metrics.egg import is_interaction
    from ctd_jax.metrics.meanings import refuse_written_measurements
    from ctd_jax.metrics.topography import DISTANCES

    if rest:
        raise UserError(f"{rest[0]} is not a flag of this command, which scores one file. Put commas between columns.")
    of_concepts = flags.distance == "hamming"
    if not of_concepts and flags.shared is not None:
        raise UserError(f"--distance={flags.distance} takes no concepts; leave out --by-place and --shared-concepts.")
    gc.set_threshold(10**7)  # A list for each round would keep the collector busy, and none of them is garbage.
    corpus, shared = _from_arrays(flags) if is_interaction(flags.file) else _from_table(flags)
    refuse_written_measurements(corpus.messages, "messages")
    if of_concepts:
        phrases, shared = _as_concepts(flags.file, corpus.phrases, shared)
        corpus = corpus._replace(phrases=phrases)
    by_attribute = [form.strip() for form in flags.distance.split(",")]
    score = functools.partial(
        metrics.score,
        shared_concepts=shared if of_concepts else None,
        distance=flags.distance if of_concepts or flags.distance in DISTANCES else by_attribute,
        correlation=flags.correlation,
        edit_length=flags.edit_length,
        permutations=flags.mantel,
    )
    if flags.group is not None:
        groups = corpus.by_group().items()
        _print_groups(flags, {name: {"rounds": len(one.phrases)} | score(*one[:2]) for name, one in groups})
        return
    scores = score(corpus.messages, corpus.phrases)
    if flags.json:
        print(json.dumps(scores, allow_nan=False))
        return
    print(f"{len(corpus.messages):,} rounds\n")
    for key, value in scores.items():
        print(f"{key:15} {_formatted(value)}")
    if of_concepts:
        print("\nLexicon (word: concept)")
        for word, concept in metrics.lexicon(corpus.messages, corpus.phrases, shared_concepts=shared).items():
            print(f"{word}: {_concept_name(concept, _phrase_columns(flags))}")


def _print_groups(flags: argparse.Namespace, scores: Mapping[str, Mapping[str, float | None]]) -> None:
    if flags.json:
        print(json.dumps(scores, allow_nan=False))
        return
    rows = [[name, *map(_formatted, own.values())] for name, own in scores.items()]
    rows.insert(0, [flags.group, *next(iter(scores.values()))])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _formatted(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.4f}" if isinstance(value, float) else str(value)


def _from_arrays(flags: argparse.Namespace) -> tuple["Corpus", bool | None]:
    from ctd_jax.data.spelling import plain
    from ctd_jax.metrics.egg import read_interaction
    from ctd_jax.metrics.files import Corpus
    from ctd_jax.metrics.padding import without_padding

    for name in TABLE_FLAGS:
        if getattr(flags, name) is not None:
            raise UserError(f"--{name.replace('_', '-')} is for a table; leave it out. --phrases chooses an array.")
    zero_ends = False if flags.no_end_token else None
    if flags.end_token is not None:
        zero_ends = plain(flags.end_token) == "0"
    messages, phrases, shared = read_interaction(
        flags.file,
        flags.phrases or "sender_input",
        measured=flags.distance != "hamming",
        shared=flags.shared,
        zero_ends=zero_ends,
    )
    if not zero_ends and not flags.no_end_token:
        messages = without_padding(flags.file, messages, phrases, flags.end_token)
    return Corpus(messages, phrases), shared


def _from_table(flags: argparse.Namespace) -> tuple["Corpus", bool | None]:
    """Reads a table. A run's transcript is taken exactly as it is, with no guess about padding or spelling."""
    from ctd_jax.metrics.files import is_transcript, read_corpus
    from ctd_jax.metrics.padding import without_padding

    if flags.phrases is not None:
        raise UserError("--phrases is for an .npz file; name a table's columns with --phrase.")
    columns = _phrase_columns(flags)
    from_run = columns == ["phrase"] and is_transcript(flags.file)
    missing: list[str] | None = [] if from_run else None
    if flags.missing is not None:
        missing = [mark.strip() for mark in flags.missing.split(",")]
    corpus = read_corpus(
        flags.file,
        flags.separator,
        message=flags.message or "message",
        phrase=columns,
        phrase_separator=flags.phrase_separator,
        missing=missing,
        fold=not from_run,
        group=flags.group,
    )
    if flags.end_token is not None or not (from_run or flags.no_end_token):
        corpus = corpus._replace(messages=without_padding(flags.file, corpus.messages, corpus.phrases, flags.end_token))
    return corpus, from_run if flags.shared is None and (from_run or len(columns) > 1) else flags.shared


def _as_concepts(path: Path, phrases: "CodedRows", shared: bool | None) -> tuple["CodedRows", bool]:
    """Refuses phrases that are no concepts, or that can be read in two ways."""
    from ctd_jax.metrics.corpus import CodedRows
    from ctd_jax.metrics.meanings import as_number, refuse_pictures, refuse_written_measurements
    from ctd_jax.metrics.places import ambiguous_values, decode_one_hot

    if shared is None and (decoded := decode_one_hot(phrases.sequences)):
        return CodedRows(decoded), True
    refuse_pictures([list(map(as_number, phrases[0]))], declared=shared is not None)
    refuse_written_measurements(phrases, "phrases")
    if shared is None and (ambiguous := ambiguous_values(phrases.sequences)):
        raise UserError(
            f"In {path}, {ambiguous[0]!r} stands at several places of the phrases. Give --by-place if each place is an "
            "attribute with its values, or --shared-concepts if it is one concept at all of them, as a digit is."
        )
    return phrases, shared is not False


def _phrase_columns(flags: argparse.Namespace) -> list[str]:
    return [name.strip() for names in flags.phrase or ["phrase"] for name in names.split(",")]


def _concept_name(concept: Hashable, columns: Sequence[str]) -> str:
    if not isinstance(concept, tuple):
        return str(concept)
    place, value = concept
    return f"{columns[place]}={value}" if len(columns) > 1 else f"{value} at place {place + 1}"
