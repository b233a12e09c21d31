"""Writes a run's messages as a corpus of the Emergent Language Corpus Collection (Boldt and Mortensen, 2024)."""

import json
from collections.abc import Sequence
from pathlib import Path

from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible, user_path, write_text
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.portable import portable


@accessible()
def export(
    workdir: str | Path, out: str | Path, regime: str | None = None, seeds: Sequence[int] | None = None
) -> list[Path]:
    """Writes `corpus.jsonl`, `phrases.jsonl` and `metadata.json` of a finished run, and returns their folders.

    A corpus is one seed's language, by default the first that did not diverge. Several `seeds` each get a folder
    `seed-N` within `out`. A file that is there with other content is refused.
    """
    folder, out = RunFolder(workdir), user_path(out)
    results, regime = folder.results(), regime or folder.main_regime()
    diverged = choose("The regime", regime, results["diverged"])
    if not (sound := [seed for seed in results["seeds"] if seed not in diverged]):
        raise UserError(f"Every seed of {folder.path} diverged in {regime}, so there are no messages.")
    seeds = sound[:1] if seeds is None else list(dict.fromkeys(seeds))
    if not seeds or not set(seeds) <= set(sound):
        raise UserError(f"The seeds are {seeds}; {regime} has messages for {', '.join(map(str, sound))}.")
    places = {seed: out if len(seeds) == 1 else out / f"seed-{seed}" for seed in seeds}
    files = {places[seed] / name: text for seed in seeds for name, text in _files(folder, regime, seed).items()}
    for path, text in files.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise UserError(f"{path} exists with other content; give a new folder.")
    for path, text in files.items():
        write_text(path, text)
    return list(places.values())


def _files(folder: RunFolder, regime: str, seed: int) -> dict[str, str]:
    results, rounds = folder.results(), folder.transcript(regime, seed)
    if rounds[0]["message"] is None:
        raise UserError(f"The channel {results['config']['channel']['kind']} has no words to export.")
    scores = {key: own[results["seeds"].index(seed)] for key, own in results["regimes"][regime].items()}
    metadata = {"system": "ctd-jax", "regime": regime, "seed": seed, "lines": len(rounds)}
    metadata |= {"tokens": sum(len(row["message"]) for row in rounds), "metrics": {"system": scores}}
    return {
        "corpus.jsonl": "".join(json.dumps(row["message"]) + "\n" for row in rounds),
        "phrases.jsonl": "".join(json.dumps(row["phrase"]) + "\n" for row in rounds),
        "metadata.json": json.dumps(metadata | {"config": portable(results["config"])}, indent=1) + "\n",
    }
