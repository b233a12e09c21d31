"""Says in words how a run departs from one pair of agents that talk over a perfect channel."""

from collections.abc import Iterator, Mapping
from typing import Any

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
