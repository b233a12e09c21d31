"""Scores a finished MNIST run on all hundred numbers, and on numbers of three digits, with no more training."""

import dataclasses
from typing import Any

from ctd_jax.games import Game
from ctd_jax.games.roles import with_roles
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import stage_of
from ctd_jax.runs.store import read_selected
from ctd_jax.settings import Settings, of_stored
from ctd_jax.training.scoring import by_key
from ctd_jax.training.selection import Selected
from ctd_jax.worlds import World, mnist
from ctd_jax.zoo.ctd.experiment import CtdExperiment
from ctd_jax.zoo.ctd.scoring import play_regime, score_transcript, transcribe
from ctd_jax.zoo.ctd.trainer import RoundTrainer

KEYS = ("acc", "acc_hard", "exact", "exact_ordered", "posdis")


def further_numbers(folder: RunFolder, regime: str) -> dict[str, list[Any]]:
    """Returns each seed's `KEYS` with `_100` and `_1000` after them. A word per digit and place has no third place."""
    results = folder.results()
    settings = of_stored(results["config"])
    experiment = CtdExperiment(settings)
    world, game = experiment.world, experiment.game
    selected = read_selected(folder.checkpoint(stage_of(results, regime)["name"]), game)
    everything = dataclasses.replace(settings, evaluation=dataclasses.replace(settings.evaluation, all_phrases=True))
    scores = {100: _scores(everything, world, game, selected)}
    if not settings.data.concept_per_place:
        longer = with_roles(game, 3) if settings.channel.roles else game
        scores[1000] = _scores(settings, mnist.longer_numbers(world, 3), longer, selected)
    return {f"{key}_{count}": own[key] for count, own in scores.items() for key in KEYS}


def _scores(settings: Settings, world: World, game: Game, selected: Selected) -> dict[str, list[Any]]:
    trainer = RoundTrainer([settings], world, game, True)
    transcripts = transcribe(trainer, selected, *play_regime(trainer, selected))
    return by_key([score_transcript(own, world.roles) if own else {} for own in transcripts], KEYS)
