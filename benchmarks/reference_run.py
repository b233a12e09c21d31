"""A whole run of CtD in PyTorch: both stages with their validations, and the scores of D, CtD-ZS and CtD.

It plays our own fixed rounds, and encodes each distinct picture once, as we do.
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ctd_jax import metrics
from ctd_jax.settings import Settings, StageSettings
from reference import Game
from reference_training import Dealer, Trainer

BATCH = 128
Rounds = Mapping[str, Any]  # What `Ours.export_run` makes of fixed rounds.


def whole_run(settings: Settings, run: Mapping[str, Any], seed: int, compiled: bool, device: str) -> dict[str, Any]:
    single, composite = run["single"], run["composite"]
    trainer = Trainer(settings, Dealer(single["sampler"], device), seed, compiled)
    _fit(trainer, settings.decompose, single["validation"])
    scores = {"D": _score(trainer.game, single["scored"]), "CtD-ZS": _score(trainer.game, composite["scored"])}
    trainer.begin(settings.compose, Dealer(composite["sampler"], device), composite["scored"]["phrases"].shape[1], 0.0)
    _fit(trainer, settings.compose, composite["validation"])
    return scores | {"CtD": _score(trainer.game, composite["scored"])}


def _fit(trainer: Trainer, recipe: StageSettings, rounds: Rounds) -> None:
    """Trains a stage, and leaves the state with the best validation accuracy."""
    best: tuple[float, Any] = -1.0, None
    for done in range(recipe.validations + 1):
        while trainer.steps < recipe.steps * done // recipe.validations:
            trainer.step()
        if (accuracy := _play(trainer.game, rounds)[1].mean()) > best[0]:
            best = accuracy, copy.deepcopy(trainer.game.state_dict())
    trainer.game.load_state_dict(best[1])


def _score(game: Game, rounds: Rounds) -> dict[str, float | None]:
    """Every second round is the hard twin of the one before it."""
    words, correct = _play(game, rounds)
    accuracies = {"acc": float(correct[0::2].mean()), "acc_hard": float(correct[1::2].mean())}
    return accuracies | metrics.score(words[0::2], rounds["phrases"][0::2], shared_concepts=True)


@torch.no_grad()
def _play(game: Game, rounds: Rounds) -> tuple[np.ndarray, np.ndarray]:
    def encodings(agent: str) -> Tensor:
        pictures, indices = (torch.as_tensor(part, device=game.channel.words.device) for part in rounds[agent])
        return torch.cat([getattr(game, agent)(batch / 255) for batch in pictures.split(BATCH)])[indices.long()]

    game.eval()
    meanings, words, _ = game.channel(encodings("sender").mean(1), rounds["phrases"].shape[1], 1.0)
    scores = torch.einsum("rd,rnd->rn", game.unit(meanings), game.unit(encodings("receiver")))
    game.train()
    return words.cpu().numpy(), (scores[:, 0] > scores[:, 1:].amax(1)).cpu().numpy()
