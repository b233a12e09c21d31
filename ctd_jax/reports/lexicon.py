"""What one seed's code words mean, and how alike they are."""

import collections
from typing import Any

from ctd_jax import metrics
from ctd_jax.folder import RunFolder


def read_lexicon(folder: RunFolder, regime: str, seed: int) -> dict[Any, Any]:
    """Matches words with concepts over a regime's scored rounds, and over D's too where it has inherited D's words.

    Held-out phrases alone may miss a concept, or always show two together.
    """
    rounds = folder.transcript(regime, seed)
    if regime in ("CtD-ZS", "CtD") and "D" in folder.results()["regimes"]:
        rounds += folder.transcript("D", seed)
    return dict(sorted(metrics.lexicon([row["message"] for row in rounds], [row["phrase"] for row in rounds]).items()))


def describe_lexicon(folder: RunFolder, regime: str, seed: int) -> list[dict[str, Any]]:
    """Returns for each concept its matched word, if any, and in how many of its rounds that word was sent."""
    transcript = folder.transcript(regime, seed)
    lexicon = metrics.lexicon([row["message"] for row in transcript], [row["phrase"] for row in transcript])
    word_of = {concept: word for word, concept in lexicon.items()}
    asked, said = collections.Counter[str](), collections.Counter[str]()
    for row in transcript:
        asked.update(set(row["phrase"]))
        said.update({concept for concept in row["phrase"] if word_of.get(concept) in row["message"]})
    return [
        {"concept": concept, "word": word_of.get(concept), "rounds": asked[concept], "said": said[concept]}
        for concept in folder.results()["data"]["concepts"]
        if asked[concept]
    ]
