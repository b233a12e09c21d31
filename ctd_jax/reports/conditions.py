"""Says in words what a run's scores were measured under: its population, its channel and what was held out."""

from collections.abc import Iterator, Mapping
from typing import Any

from ctd_jax.runs.stages import rounds_of

NOISES = {"noise": "a word is replaced", "drop": "a word is dropped", "shuffle": "a message is shuffled"}


def conditions(config: Mapping[str, Any]) -> Iterator[str]:
    """Takes every dotted key with its value."""
    senders, receivers = config["population.senders"], config["population.receivers"]
    if senders * receivers > 1:
        imitating = ", with imitation" * (senders > 1 and config["population.imitation"] > 0)
        yield f"{senders} sender{'s' * (senders > 1)} and {receivers} receiver{'s' * (receivers > 1)}{imitating}."
    if every := config["population.reset_every"]:
        who = config["population.reset"].replace("both", "agents").capitalize()
        yield f"{who} are replaced every {every:,} steps{', in turn' * config['population.staggered']}."
        if config["population.lesson_steps"] and who != "Receivers":
            yield f"A new sender first learns {config['population.lesson_rounds']:,} of the old one's messages."
    for key, event in NOISES.items():
        if chance := config[f"channel.{key}"]:
            yield f"The chance that {event} is {chance:g}, in scoring too."
    if cost := config["channel.length_cost"]:
        yield f"Each word costs {cost:g}."
    if exponent := config["data.power_law"]:
        yield f"Training draws phrases by a power law, with the exponent {exponent:g}."
    if config["channel.roles"]:
        yield "Each stretch of a message is about one role. This is our method, not the paper's."
    if not config["decompose.oracle"]:
        labels = config["discovery.labels"]
        told = (
            f"Training had at most {labels:,} label{'s' * (labels > 1)} of each concept"
            if labels
            else "The concepts were found with no label"
        )
        yield f"{told}. This is our method, not the paper's."


def protocol_notes(results: Mapping[str, Any]) -> Iterator[str]:
    """Says where training may have seen what is tested, and which rounds an accuracy leaves out."""
    data, regimes = results["data"], results["regimes"]
    if data.get("decompose_sees_test") and {"CtD-ZS", "CtD"} & regimes.keys():
        yield (
            "As in the paper, DECOMPOSE may show objects of the test combinations. Set data.strict_holdout to keep "
            "them out of both stages."
        )
    for regime, scores in regimes.items():
        if share := max(filter(None, scores.get("same_object_share", ())), default=0):
            which = "every round" if share == 1 else f"{share:.1%} of the rounds"
            yield (
                f"In {which} of {regime}, the {'concept' if rounds_of(results, regime) == 'single' else 'phrase'} has "
                "a single object, which both agents see. That is too easy, so those rounds count only for "
                '"ACC same object".'
            )
