"""The commands that use a finished run's agents."""

import argparse
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import ctd_jax
from ctd_jax.cli import overrides
from ctd_jax.config.loading import load_extensions
from ctd_jax.data.media import BY_INPUT_KIND
from ctd_jax.errors import UserError
from ctd_jax.files import as_text, user_path, write_text

if TYPE_CHECKING:
    from ctd_jax.cli.objects import Objects

UNKNOWN = "I don't know"
OBJECT = (
    "a picture, a sound or a folder of them, a text, a table, a .npy or .npz file or, where objects are their "
    "attributes, concepts between commas"
)


class Describe:
    """Have a trained sender say what some objects have in common, or describe each."""

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        _add_run_flags(parser)
        parser.add_argument("objects", nargs="+", metavar="OBJECT", help=OBJECT)
        parser.add_argument("--each", action="store_true", help="a message for each object")
        parser.add_argument("--confidence", action="store_true", help="with the sender's confidence in each word")
        parser.add_argument("--by-attribute", action="store_true", help="one value of each attribute, with confidences")
        parser.add_argument("--csv", type=user_path, metavar="FILE", help="write a column for each attribute to FILE")
        parser.add_argument(
            "--decline", type=float, metavar="SHARE", help=f'say "{UNKNOWN}" below this familiarity; 0.01 by default'
        )
        parser.add_argument("--length", type=int, help="words per message; the run's own by default")
        parser.add_argument("--distractors", nargs="+", metavar="OBJECT", help="for a sender of the game diff")

    @staticmethod
    def main(flags: argparse.Namespace, rest: list[str]) -> None:
        per_object = [name for name in ("csv", "by_attribute", "confidence") if getattr(flags, name)]
        if per_object and (flags.distractors or (flags.length is not None and per_object != ["confidence"])):
            conflict = "distractors" if flags.distractors else "length"
            raise UserError(f"--{conflict} has no use with --{per_object[0].replace('_', '-')}; leave one out.")
        agents = _load_agents(flags, rest)
        inputs = _gather(flags.objects, agents.sender.run)
        if per_object and not flags.each and len(inputs.objects) > 1:
            raise UserError(f"--{per_object[0].replace('_', '-')} is about single objects; add --each.")
        if flags.csv:
            _write_labels(agents, inputs, flags.csv, flags.decline)
        elif per_object or (flags.each and inputs.names != flags.objects and not flags.distractors):
            described = agents.sender.describe_each(inputs.objects, flags.by_attribute, flags.length, flags.decline)
            declined = agents.sender.declines(inputs.objects, flags.decline)
            for name, (words, concepts, confidences), unknown in zip(inputs.names, described, declined, strict=True):
                gloss = [UNKNOWN] if unknown else map("{} ({:.2f})".format, concepts, confidences)
                _print_message(name * flags.each, words, gloss)
        else:
            distractors = flags.distractors and _gather(flags.distractors, agents.sender.run).objects
            groups = [[item] for item in inputs.objects] if flags.each else [inputs.objects]
            for name, targets in zip(inputs.names, groups, strict=False):
                words = agents.sender.describe(targets, flags.length, distractors)
                if agents.sender.declines(targets, flags.decline).all():
                    _print_message(name * flags.each, [], [UNKNOWN])
                else:
                    _print_message(name * flags.each, words, (agents.lexicon.get(word, "?") for word in words))


class Find:
    """Have a trained receiver rank objects by how well they fit a phrase."""

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        _add_run_flags(parser)
        parser.add_argument("objects", nargs="+", metavar="OBJECT", help=OBJECT)
        parser.add_argument(
            "phrase", metavar="PHRASE", help='concepts or their values, as in "red striped" or "red and not striped"'
        )
        parser.add_argument("--top", type=int, metavar="N", help="only the best N")

    @staticmethod
    def main(flags: argparse.Namespace, rest: list[str]) -> None:
        if flags.top is not None and flags.top < 1:
            raise UserError(f"--top is {flags.top}; give at least 1.")
        receiver = _load_agents(flags, rest).receiver
        inputs = _gather(flags.objects, receiver.run)
        for row, score in receiver.find(flags.phrase, inputs.objects)[: flags.top]:
            print(inputs.names[row], f"{score:z.3f}", sep="\t")


class Choose:
    """Have a trained receiver pick the candidate that fits a message."""

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        _add_run_flags(parser)
        parser.add_argument("candidates", nargs="+", metavar="OBJECT", help=OBJECT)
        parser.add_argument("--message", required=True, help='word ids between spaces, as in "3 7"')

    @staticmethod
    def main(flags: argparse.Namespace, rest: list[str]) -> None:
        words = _word_ids(flags.message)
        receiver = _load_agents(flags, rest).receiver
        inputs = _gather(flags.candidates, receiver.run)
        print(inputs.names[receiver.choose(words, inputs.objects)])


class Name:
    """Name the concepts of a trained run's words."""

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        _add_run_flags(parser)
        parser.add_argument("words", nargs="*", metavar="WORD", help="word ids; the whole lexicon by default")

    @staticmethod
    def main(flags: argparse.Namespace, rest: list[str]) -> None:
        words, lexicon = _word_ids(" ".join(flags.words)), _load_agents(flags, rest).lexicon
        for word in words or lexicon:
            print(word, lexicon.get(word, "?"), sep="\t")


def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a finished run")
    parser.add_argument("--seed", type=int, help="the first by default")
    parser.add_argument("--regime", help="by default the first that the run has of CtD, CtD-ZS, C/D and D")
    overrides.add_extensions(parser)


def _load_agents(flags: argparse.Namespace, rest: list[str]) -> "ctd_jax.Agents":
    if rest:
        raise UserError(f"{rest[0]} is not a flag of this command; put flags after the objects or words.")
    load_extensions(flags.extensions)
    run = ctd_jax.load(flags.workdir, flags.regime)
    seeds = list(run)
    seed = seeds[0] if flags.seed is None and seeds else flags.seed
    if seed not in seeds:
        raise UserError(
            f"--seed must be one that trained without diverging: {', '.join(map(str, seeds)) or 'none did'}."
        )
    return run[seed]


def _gather(arguments: list[str], run: "ctd_jax.TrainedRun") -> "Objects":
    from ctd_jax.cli.objects import gather  # The readers would slow the start of every other command.

    return gather(arguments, run)


def _print_message(name: str, words: list[int], gloss: Iterable[str]) -> None:
    print(*[name] * bool(name), " ".join(map(str, words)), ", ".join(gloss), sep="\t")


def _write_labels(agents: "ctd_jax.Agents", inputs: "Objects", path: Path, decline: float | None) -> None:
    """Writes a table of labels. It replaces a file only if that holds such a table too."""
    data = agents.sender.run.results["data"]
    medium, are_rows = BY_INPUT_KIND.get(data["input_kind"]), all(map(str.isdecimal, inputs.within))
    first = medium.column if medium else "row" if "features" in data or are_rows else "object"
    if path.is_file() and path.stat().st_size and b"_confidence" not in path.read_bytes().partition(b"\n")[0]:
        raise UserError(f"{path} holds something other than labels from `ctd describe`; give --csv a new name.")
    table = agents.sender.label(inputs.objects, decline)
    table.insert(0, first, inputs.within, allow_duplicates=True)
    write_text(
        path, table.map(as_text).rename(columns=as_text).to_csv(index=False, float_format="%.4f", lineterminator="\n")
    )
    declined = int((table.filter(regex="_confidence_*$") == 0).all(axis=1).sum())
    print(f"Labelled {len(table) - declined:,} in {path}")
    if declined:
        print(f"Left {declined:,} blank, as unlike the training objects. --decline=0 labels everything.")


def _word_ids(message: str) -> list[int]:
    """Parses `3 7`, a summary's `w3 w7` or `w3 w7 = gloss`, a transcript's `[3, 7]`, and a line of `ctd describe`."""
    fields = message.partition(" = ")[0].split("\t")
    words = re.sub(r"[][,]", " ", fields[-2:][0]).split()
    for word in words:
        if not re.fullmatch(r"w?[0-9]{1,9}", word):
            raise UserError(f"{word!r} is not a word id; `ctd name DIR` lists them.")
    return [int(word.removeprefix("w")) for word in words]
