"""The commands that use a finished run's agents."""

import argparse
import re

import ctd_jax
from ctd_jax.cli import overrides
from ctd_jax.config import load_extensions
from ctd_jax.errors import UserError

OBJECT = "a picture, a .npy array or, where objects are their attributes, concepts between commas"


class Describe:
    """Have a trained sender say what some objects have in common."""

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        _add_run(parser)
        parser.add_argument("objects", nargs="+", metavar="OBJECT", help=OBJECT)
        parser.add_argument("--each", action="store_true", help="a message for each object")
        parser.add_argument("--length", type=int, help="words per message; the run's own by default")
        parser.add_argument("--distractors", nargs="+", metavar="OBJECT", help="for a sender of the game diff")

    @staticmethod
    def main(flags: argparse.Namespace, rest: list[str]) -> None:
        agents = _agents(flags, rest)
        for targets in [[one] for one in flags.objects] if flags.each else [flags.objects]:
            words = agents.sender.describe(targets, flags.length, flags.distractors)
            gloss = ", ".join(agents.lexicon.get(word, "?") for word in words)
            print(*targets[: flags.each], " ".join(map(str, words)), gloss, sep="\t")


class Choose:
    """Have a trained receiver pick the candidate that fits a message."""

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        _add_run(parser)
        parser.add_argument("candidates", nargs="+", metavar="OBJECT", help=OBJECT)
        parser.add_argument("--message", required=True, help='word ids between spaces, as in "3 7"')

    @staticmethod
    def main(flags: argparse.Namespace, rest: list[str]) -> None:
        words = _word_ids(flags.message)
        print(flags.candidates[_agents(flags, rest).receiver.choose(words, flags.candidates)])


class Name:
    """Name the concepts of a trained run's words."""

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        _add_run(parser)
        parser.add_argument("words", nargs="*", metavar="WORD", help="word ids; the whole lexicon by default")

    @staticmethod
    def main(flags: argparse.Namespace, rest: list[str]) -> None:
        words, lexicon = _word_ids(" ".join(flags.words)), _agents(flags, rest).lexicon
        for word in words or lexicon:
            print(word, lexicon.get(word, "?"), sep="\t")


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a finished run")
    parser.add_argument("--seed", type=int, help="the first by default")
    parser.add_argument("--regime", help="by default the first that the run has of CtD, CtD-ZS, C/D and D")
    overrides.add_extensions(parser)


def _agents(flags: argparse.Namespace, rest: list[str]) -> "ctd_jax.Agents":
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


def _word_ids(message: str) -> list[int]:
    """Takes `3 7`, a summary's `w3 w7` or `w3 w7 = gloss`, a transcript's `[3, 7]`, and a line of `ctd describe`."""
    fields = message.partition(" = ")[0].split("\t")
    words = re.sub(r"[][,]", " ", fields[-2:][0]).split()
    for word in words:
        if not re.fullmatch(r"w?[0-9]{1,9}", word):
            raise UserError(f"{word!r} is not a word id; `ctd name DIR` lists them.")
    return [int(word.removeprefix("w")) for word in words]
