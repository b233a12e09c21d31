"""What one seed's code words mean, and how alike they are."""

import collections
from typing import Any

from ctd_jax import metrics
from ctd_jax.folder import RunFolder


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
