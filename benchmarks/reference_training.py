"""DECOMPOSE in PyTorch, around the models of reference.py. The data are tensors before the first step."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ctd_jax.settings import Settings
from reference import Game

SIDE = 28


class Dealer:
    """Draws single-concept rounds from the arrays that `sides.export` makes of a world."""

    def __init__(self, arrays: Mapping[str, np.ndarray], device: str) -> None:
        tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        self.tensors = {name: t.long() if t.dtype == torch.int32 else t for name, t in tensors.items()}
        self.device, self.num_concepts = device, len(arrays["target_counts"])
        if "images" in tensors:
            self.crops = (tensors["images"] / 255).unfold(1, SIDE, 1).unfold(2, SIDE, 1)

    def draw(self, role: str, concepts: Tensor, count: int) -> Tensor:
        """Returns `[rounds, count]` objects that are each round's targets or its distractors."""
        counts = self.tensors[f"{role}_counts"][concepts, None]
        places = (torch.rand(len(concepts), count, device=self.device) * counts).long()
        return self.tensors[f"{role}s"][concepts[:, None], places]

    def pool(self, concepts: Tensor, size: int) -> Tensor:
        tour = self.tensors.get("tour")
        if tour is None:
            return self.draw("target", concepts.repeat(-(-size // len(concepts)))[:size], 1)[:, 0]
        return tour[
            (torch.randint(len(tour), (), device=self.device) + torch.arange(size, device=self.device)) % len(tour)
        ]

    def look(self, objects: Tensor) -> Tensor:
        if "images" not in self.tensors:
            return self.tensors["inputs"][objects]
        digits = self.tensors["objects"][objects]
        rows = (torch.rand(digits.shape, device=self.device) * self.tensors["counts"][digits]).long()
        top, left = torch.randint(self.crops.shape[1], (2, *digits.shape), device=self.device)
        pairs = self.crops[self.tensors["starts"][digits] + rows, top, left]
        return pairs.transpose(-3, -2).flatten(-2)[..., None]

    def holds(self, concepts: Tensor, objects: Tensor) -> Tensor:
        return self.tensors["holds"][objects].T[concepts]


class Trainer:
    """One seed's agents and optimiser."""

    def __init__(self, settings: Settings, dealer: Dealer, seed: int, compiled: bool) -> None:
        torch.manual_seed(seed)
        self.settings, self.dealer, self.steps = settings, dealer, 0
        shape = tuple(dealer.tensors["probe"].shape[2:])
        self.game = Game(settings, shape, dealer.num_concepts).to(dealer.device)
        self.game.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.parameters = list(self.game.parameters())
        self.optimiser = torch.optim.Adam(self.parameters, settings.decompose.learning_rate, fused=True)
        loss: Callable[..., Any] = self.game.pooled_loss if settings.training.pooled else self.game.private_loss
        self.loss = torch.compile(loss) if compiled else loss

    def step(self) -> None:
        recipe, training = self.settings.decompose, self.settings.training
        progress = self.steps / recipe.steps
        concepts = torch.randint(self.dealer.num_concepts, (recipe.rounds,), device=self.dealer.device)
        loss, latents, ids = self._pooled(concepts, progress) if training.pooled else self._private(concepts)
        self.optimiser.zero_grad()
        loss.backward()
        if training.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, training.clip_norm, foreach=True)
        if training.schedule == "cosine":
            factor = min((self.steps + 1) / (0.05 * recipe.steps), 1) * (1 + math.cos(math.pi * progress)) / 2
            self.optimiser.param_groups[0]["lr"] = recipe.learning_rate * factor
        self.optimiser.step()
        self.game.channel.revise(latents, ids)
        self.steps += 1

    @torch.no_grad()
    def probe_messages(self, length: int) -> list[list[int]]:
        """Describes the held-out composite rounds, with running statistics."""
        self.game.eval()
        blocks = self.dealer.tensors["probe"].split(5)
        latents = torch.cat([self.game.sender(b.flatten(0, 1)).unflatten(0, b.shape[:2]).mean(1) for b in blocks])
        self.game.train()
        return self.game.channel(latents, length, 1.0)[1].tolist()

    def _private(self, concepts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dealer, targets = self.dealer, self.dealer.draw("target", concepts, self.settings.decompose.targets + 1)
        candidates = torch.cat([targets[:, :1], dealer.draw("distractor", concepts, self.settings.game.distractors)], 1)
        return self.loss(dealer.look(targets[:, 1:]), dealer.look(candidates), 1)

    def _pooled(self, concepts: Tensor, progress: float) -> tuple[Tensor, Tensor, Tensor]:
        dealer, recipe, share = self.dealer, self.settings.decompose, self.settings.training.continuous_share
        pools = dealer.pool(concepts, recipe.sender_pool), dealer.pool(concepts, recipe.receiver_pool)
        seen, targets = (dealer.holds(concepts, pool) for pool in pools)
        masks = seen & (seen.cumsum(1) <= recipe.targets), targets, ~targets
        blend = torch.tensor(min(max(2 * (progress / share - 1), 0.0), 1.0) if share else 1.0)
        return self.loss((dealer.look(pools[0]), dealer.look(pools[1])), masks, 1, blend)
