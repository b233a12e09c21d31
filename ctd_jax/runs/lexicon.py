"""What one seed's code words mean, and how alike they are."""

import collections
from typing import Any

from ctd_jax import metrics
from ctd_jax.metrics.glossary import NO_WORD
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import stage_of


def read_lexicon(folder: RunFolder, regime: str, seed: int) -> dict[Any, Any]:
    """Matches words with concepts over a regime's scored rounds, and over D's too where it has inherited D's words.

    Held-out phrases alone may miss a concept, or always show two together. The game `naming` is for data whose rare
    concepts even D's rounds may miss, so its words are matched on the training objects.
    """
    results = folder.results()
    if results["config"]["game"]["kind"] == "naming" and (singles := folder.singles(regime)):
        matched = zip(singles["glossaries"][str(seed)]["words"], results["data"]["concepts"], strict=True)
        return dict(sorted((word, concept) for word, concept in matched if word != NO_WORD))
    rounds = folder.transcript(regime, seed)
    if not rounds[0]["phrase"] or rounds[0]["message"] is None:
        return {}
    if regime != "D" and _has_the_words_of_d(folder, regime):
        rounds += folder.transcript("D", seed)
    return dict(sorted(_lexicon(rounds).items()))


def _lexicon(rounds: list[dict[str, Any]]) -> dict[Any, Any]:
    return metrics.lexicon([row["message"] for row in rounds], [row["phrase"] for row in rounds], shared_concepts=True)


def _has_the_words_of_d(folder: RunFolder, regime: str) -> bool:
    """Words are the codebook's if there is one, and otherwise the sender's."""
    if "D" not in (results := folder.results())["regimes"]:
        return False
    stages, keepers = {stage["name"]: stage for stage in results["stages"]}, {"sender", "sender/channel"}
    keepers = {"codebook"} if folder.has_code_words(regime) else keepers
    stage = stage_of(results, regime)
    while "D" not in stage["regimes"] and stage["start"] and keepers.isdisjoint(stage["reset"]):
        stage = stages[stage["start"]]
    return "D" in stage["regimes"]


def describe_lexicon(folder: RunFolder, regime: str, seed: int) -> list[dict[str, Any]]:
    """Returns for each concept its matched word, if any, and in how many of its rounds that word was sent."""
    transcript = folder.transcript(regime, seed)
    lexicon = _lexicon(transcript)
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
