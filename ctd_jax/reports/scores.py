"""What each score is called, what it means, and which of a run's scores matter most."""

from collections.abc import Iterable, Mapping
from typing import Any

from ctd_jax.config.systems import Score, system_of
from ctd_jax.settings.schema import LANGUAGE_KEYS

SCORES = {
    "acc": Score(
        "ACC",
        "The share of rounds in which the receiver picks the target.",
        "rounds won",
        "the agents win {} of the rounds",
    ),
    "acc_no_mirror": Score(
        "ACC no mirror", "The same under an easier rule, by which a number's mirror image is not a wrong answer."
    ),
    "acc_same_object": Score(
        "ACC same object",
        "The same where a phrase has one object, which both agents see. ACC leaves such rounds out.",
        "easy rounds won",
    ),
    "acc_hard": Score("ACC hard", "ACC among distractors that are one concept away from the target."),
    "acc_binary": Score(
        "ACC binary",
        "How often the receiver says rightly whether a candidate is a target, with both kinds weighing half.",
        "objects judged rightly",
        "the receiver judges {} of its objects rightly",
    ),
    "acc_rebuilt": Score(
        "ACC rebuilt",
        "The share of rounds in which the receiver names every attribute of the target rightly.",
        "objects rebuilt",
        "the receiver names every attribute of {} of the objects",
    ),
    "acc_pairs": Score(
        "ACC all pairs",
        "The mean ACC of every sender with every receiver. ACC and the language are the first pair's.",
        "won by any pair",
    ),
    "acc_vote": Score("ACC by vote", "The senders' mean ACC when all the receivers vote."),
    "alikeness": Score("alikeness", "The share of their words on which two senders agree, about the same rounds."),
    "cbm": Score(
        "CBM",
        "Concept best matching: the share of words that name a concept of the phrase, with one word for each concept.",
        "words that fit",
    ),
    "exact": Score(
        "exact",
        "The share of messages whose words are just the phrase's concepts, under that matching.",
        "whole messages right",
        "the words name exactly the right concepts in {} of the messages",
    ),
    "exact_ordered": Score(
        "exact ordered", "The share of messages that also give each concept its right role.", "in the right order too"
    ),
    "single_acc": Score(
        "single ACC",
        "The share of single objects with all known labels right, when each attribute is given a value.",
        "lone objects named",
    ),
    "single_acc_classifier": Score(
        "single ACC, classifier", "The same for logistic regression on the same inputs and labels, tuned on validation."
    ),
    "single_acc_commonest": Score(
        "single ACC, commonest", "The same for always naming the commonest value of each attribute."
    ),
    "single_new": Score("single new", "Single ACC on the objects whose combination of concepts no stage trained on."),
    "single_new_classifier": Score("single new, classifier", "The same for logistic regression."),
    "single_exact": Score(
        "single exact", "The share of single objects whose message, in the sender's own words, is just their concepts."
    ),
    "ami": Score(
        "AMI",
        "Adjusted mutual information: how well whole messages and whole phrases predict each other.",
        "one message a phrase",
    ),
    "posdis": Score(
        "posdis",
        "How far each place in the message is about one attribute. A bag of words has no reason to score here.",
    ),
    "bosdis": Score("bosdis", "How far each word, wherever it stands, is about one attribute."),
    "ci": Score("context independence", "How far a word keeps its meaning whatever else is said."),
    "topsim": Score(
        "topsim",
        "The rank correlation between the distances of phrases and the distances of their messages.",
        "like things said alike",
    ),
    "topsim_panels": Score("topsim panels", "The same, for the panels that the sender saw."),
}
NAMES = {key: score.heading for key, score in SCORES.items()}
OF_ANY_GAME = ("task_loss", "message_length")


def scores_of(results: Mapping[str, Any]) -> dict[str, Score]:
    """Returns each score that a run can show: the usual ones, its system's, its turns' and the user's own."""
    system, metrics = system_of(results["config"]["world"]), results.get("metrics", {})
    defined = dict.fromkeys(
        key
        for scores in results["regimes"].values()
        for key, values in scores.items()
        if any(value is not None for value in values)
    )
    further = {
        key: Score(key, metrics.get(key, ""))
        for key in defined
        if key in metrics
        or "_turn_" in key
        or key.startswith(("exact_", "live_"))
        or (system.is_setup and key not in LANGUAGE_KEYS)
    }
    known = SCORES | {key: score for key, score in further.items() if key not in SCORES} | dict(system.scores)
    return {key: score for key, score in known.items() if key in defined or key == "acc"}


def main_scores(results: Mapping[str, Any]) -> list[str]:
    """Returns the keys of the few scores that matter most for a run. A user's own are among them."""
    system, shown = system_of(results["config"]["world"]), scores_of(results)
    own = [
        key
        for key in shown
        if key in results.get("metrics", {})
        or (results["config"].get("setup") and key not in (*SCORES, *OF_ANY_GAME) and "_turn_" not in key)
    ]
    return [key for key in (*system.main_scores, *own) if key in shown]


def with_exact(keys: Iterable[str]) -> list[str]:
    """Puts `exact` after CBM, which alone gives full marks to one right word that is said again and again.

    >>> with_exact(["acc", "cbm", "ami"])
    ['acc', 'cbm', 'exact', 'ami']
    """
    return list(dict.fromkeys(shown for key in keys for shown in (key, *["exact"] * (key == "cbm"))))
