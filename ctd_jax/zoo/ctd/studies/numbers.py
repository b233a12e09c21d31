"""Scores a finished MNIST run on all hundred numbers, and on numbers of three digits, with no more training."""

import dataclasses

from ctd_jax.runs.experiment import ScoreTable
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import stage_of
from ctd_jax.runs.store import read_selected
from ctd_jax.settings.validation import of_stored
from ctd_jax.training.transcripts import by_key
from ctd_jax.worlds import mnist
from ctd_jax.zoo.ctd.experiment import CtdExperiment
from ctd_jax.zoo.ctd.scoring import score_transcript, transcripts_of
from ctd_jax.zoo.ctd.task import WorldTask

KEYS = ("acc", "acc_hard", "exact", "exact_ordered", "posdis")


def further_numbers(folder: RunFolder, regime: str) -> ScoreTable:
    """Returns each seed's `KEYS` with `_100` and `_1000` after them. A word per digit and place has no third place."""
    results = folder.results()
    settings = of_stored(results["config"])
    experiment = CtdExperiment(settings)
    everything = dataclasses.replace(settings, evaluation=dataclasses.replace(settings.evaluation, all_phrases=True))
    tasks = {100: WorldTask([everything], experiment.world, experiment.data, composite=True)}
    if not settings.data.concept_per_place:
        longer = experiment.data | {"roles": 3, "phrase_length": 3}
        tasks[1000] = WorldTask([settings], mnist.longer_numbers(experiment.world, 3), longer, composite=True)
    selected = read_selected(folder.checkpoint(stage_of(results, regime)["name"]), tasks[100].agents)

    table: ScoreTable = {}
    for count, task in tasks.items():
        transcripts = transcripts_of(task, *task.play_scored(experiment.group, selected.pair()), selected.diverged)
        scores = by_key([score_transcript(rounds, task.world.roles) if rounds else {} for rounds in transcripts], KEYS)
        table |= {f"{key}_{count}": scores[key] for key in KEYS}
    return table
