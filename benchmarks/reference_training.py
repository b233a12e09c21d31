"""A stage's training in PyTorch, around the models of reference.py. The data are tensors before the first step."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ctd_jax.settings import Settings, StageSettings
from reference import Game

SIDE = 28


class Dealer:
    """Draws rounds from the arrays that `sides.py` makes of a sampler."""

    def __init__(self, arrays: Mapping[str, np.ndarray], device: str) -> None:
        tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        self.tensors = {name: t.long() if t.dtype == torch.int32 else t for name, t in tensors.items()}
        self.device, self.num_phrases = device, len(arrays["target_counts"])
        if "images" in tensors:
            self.crops = (tensors["images"] / 255).unfold(1, SIDE, 1).unfold(2, SIDE, 1)

    def draw(self, role: str, phrases: Tensor, count: int) -> Tensor:
        """Returns `[rounds, count]` objects that are each round's targets or its distractors."""
        counts = self.tensors[f"{role}_counts"][phrases, None]
        places = (torch.rand(len(phrases), count, device=self.device) * counts).long()
        return self.tensors[f"{role}s"][phrases[:, None], places]

    def pool(self, phrases: Tensor, size: int) -> Tensor:
        if "tour_objects" not in self.tensors:
            return self.draw("target", phrases.repeat(-(-size // len(phrases)))[:size], 1)[:, 0]
        objects, starts, counts = (self.tensors[f"tour_{name}"] for name in ("objects", "starts", "counts"))
        first = torch.randint(len(starts), (), device=self.device)
        stops = (first + torch.arange(size, device=self.device)) % len(starts)
        return objects[starts[stops] + (torch.rand(size, device=self.device) * counts[stops]).long()]

    def look(self, objects: Tensor) -> Tensor:
        if "images" not in self.tensors:
            return torch.embedding(self.tensors["inputs"], objects)
        digits = self.tensors["objects"][objects]
        rows = (torch.rand(digits.shape, device=self.device) * self.tensors["counts"][digits]).long()
        top, left = torch.randint(self.crops.shape[1], (2, *digits.shape), device=self.device)
        pairs = self.crops[self.tensors["starts"][digits] + rows, top, left]
        return pairs.transpose(-3, -2).flatten(-2)[..., None]

    def marks(self, role: str, phrases: Tensor, objects: Tensor) -> Tensor:
        """Tells which objects are each round's targets, or its distractors."""
        return self.tensors[f"is_{role}"][objects].T[phrases]


class Trainer:
    """One seed's agents and optimiser."""

    def __init__(self, settings: Settings, dealer: Dealer, seed: int, compiled: bool) -> None:
        if settings.training.optimiser != "adam":
            raise ValueError("The reference has only Adam; give it the variant adam.")
        torch.manual_seed(seed)
        self.settings = settings
        shape = tuple(dealer.look(dealer.tensors["targets"][0, :1]).shape[1:])
        self.game = Game(settings, shape, dealer.num_phrases).to(dealer.device)
        self.game.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.parameters = list(self.game.parameters())
        loss: Callable[..., Any] = self.game.pooled_loss if settings.training.pooled else self.game.private_loss
        self.loss = torch.compile(loss) if compiled else loss
        self.begin(settings.decompose, dealer, 1, settings.training.continuous_share)

    def begin(self, recipe: StageSettings, dealer: Dealer, length: int, continuous_share: float) -> None:
        """Starts a stage, with a fresh optimiser."""
        self.recipe, self.dealer, self.length, self.share, self.steps = recipe, dealer, length, continuous_share, 0
        self.optimiser = torch.optim.Adam(self.parameters, recipe.learning_rate, fused=True)

    def step(self) -> None:
        recipe, training = self.recipe, self.settings.training
        progress = self.steps / recipe.steps
        phrases = torch.randint(self.dealer.num_phrases, (recipe.rounds,), device=self.dealer.device)
        loss, latents, ids = self._pooled(phrases, progress) if training.pooled else self._private(phrases)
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

    def wait(self) -> None:
        """Returns once a GPU has done its work."""
        self.game.channel.usage.cpu()

    @torch.no_grad()
    def probe_messages(self, length: int) -> list[list[list[int]]]:
        """Describes the held-out composite rounds with running statistics, as a list of one seed's messages."""
        self.game.eval()
        blocks = self.dealer.tensors["probe"].split(5)
        latents = torch.cat([self.game.sender(b.flatten(0, 1)).unflatten(0, b.shape[:2]).mean(1) for b in blocks])
        self.game.train()
        return [self.game.channel(latents, length, 1.0)[1].tolist()]

    def _private(self, phrases: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dealer, targets = self.dealer, self.dealer.draw("target", phrases, self.recipe.targets + 1)
        candidates = torch.cat([targets[:, :1], dealer.draw("distractor", phrases, self.settings.game.distractors)], 1)
        return self.loss(dealer.look(targets[:, 1:]), dealer.look(candidates), self.length)

    def _pooled(self, phrases: Tensor, progress: float) -> tuple[Tensor, Tensor, Tensor]:
        dealer, recipe, share = self.dealer, self.recipe, self.share
        pools = dealer.pool(phrases, recipe.sender_pool), dealer.pool(phrases, recipe.receiver_pool)
        seen, targets = (dealer.marks("target", phrases, pool) for pool in pools)
        masks = seen & (seen.cumsum(1) <= recipe.targets), targets, dealer.marks("distractor", phrases, pools[1])
        blend = torch.tensor(min(max(2 * (progress / share - 1), 0.0), 1.0) if share else 1.0)
        return self.loss((dealer.look(pools[0]), dealer.look(pools[1])), masks, self.length, blend)
