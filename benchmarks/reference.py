"""CtD's agents and codebook in PyTorch, for the MREF game. We wrote it from the paper; the authors' code is private.

It shares nothing with ctd_jax but the settings, and tests/benchmarks holds the two to the same numbers.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctd_jax.settings import AgentSettings, ChannelSettings, Settings


def conv_block(inputs: int, outputs: int, size: int, stride: int, padding: int = 0) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]


class Encoder(nn.Module):
    """Takes vectors or `[height, width, channels]` images of `shape`, which is already the channels-last layout."""

    mean: Tensor

    def __init__(self, settings: AgentSettings, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.settings = settings
        layers: list[nn.Module] = []
        width, sides = shape[-1], shape[:-1]
        if settings.encoder == "conv4":
            for inputs in (width, 64, 64, 64):
                layers += [*conv_block(inputs, 64, 3, 1, padding=1), nn.MaxPool2d(2)]
            width = 64 * (sides[0] // 16) * (sides[1] // 16)
        elif settings.encoder == "strided":
            for size, stride, channels in settings.blocks:
                rows, columns = ((size - side) % stride for side in sides)
                if rows or columns:
                    layers.append(nn.ZeroPad2d((columns // 2, columns - columns // 2, rows // 2, rows - rows // 2)))
                layers += conv_block(width, channels, size, stride)
                width, sides = channels, tuple(-((size - side) // stride) + 1 for side in sides)
        self.convolutions = nn.Sequential(*layers)
        hidden = [nn.Linear(width, settings.hidden), nn.ReLU(True)] if settings.hidden else []
        self.head = nn.Sequential(*hidden, nn.Linear(settings.hidden or width, settings.latent))
        self.register_buffer("mean", torch.zeros(settings.latent))

    def hidden(self, inputs: Tensor) -> Tensor:
        if len(self.convolutions):
            maps = self.convolutions(inputs.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            inputs = maps.amax((1, 2)) if self.settings.encoder == "strided" else maps.flatten(1)
        for layer in list(self.head)[:-1]:
            inputs = layer(inputs)
        return inputs

    def forward(self, inputs: Tensor) -> Tensor:
        encodings = self.head[-1](self.hidden(inputs))
        if not self.settings.centre:
            return encodings
        mean = encodings.mean(0) if self.training else self.mean
        self.mean.lerp_(mean.detach(), 0.1)
        return encodings - mean


class Codebook(nn.Module):
    usage: Tensor

    def __init__(self, settings: ChannelSettings, num_words: int, latent: int) -> None:
        super().__init__()
        self.settings = settings
        self.words = nn.Parameter(torch.empty(num_words, latent).uniform_(-1 / num_words, 1 / num_words))
        self.register_buffer("usage", torch.zeros(num_words))

    def project(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors, dim=-1) if self.settings.distance == "cosine" else vectors

    def forward(self, latents: Tensor, length: int, blend: Tensor | float) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the mean of each message's words, the words' ids, and equation 1."""
        latents, words = self.project(latents), self.project(self.words)
        ids = torch.cdist(latents.detach(), words.detach()).topk(length, largest=False).indices
        chosen, spread = words[ids], latents[:, None].expand(-1, length, -1)
        loss = F.mse_loss(chosen, spread.detach()) + self.settings.beta2 * blend * F.mse_loss(spread, chosen.detach())
        return latents + blend * (chosen.mean(1) - latents).detach(), ids, self.settings.beta1 * loss

    @torch.no_grad()
    def revise(self, latents: Tensor, ids: Tensor) -> None:
        """Equations 9 to 11, or the fast recipe's restart of one dead word."""
        count, decay = len(self.words), self.settings.usage_decay
        self.usage.lerp_(ids.flatten().bincount(minlength=count).to(latents) / ids.numel(), 1 - decay)
        self.words.copy_(self.project(self.words))
        latents = self.project(latents)
        distances = torch.cdist(self.words, latents).square()
        if self.settings.restarts == "C-CB":
            anchors = latents[torch.multinomial(F.softmax(-distances, dim=1), 1)[:, 0]]
            self.words.lerp_(anchors, torch.exp(-self.usage * count * 10 / (1 - decay) - 1e-3)[:, None])
        elif self.settings.restarts == "dead" and self.usage.min() < self.settings.dead_usage / count:
            dead = self.usage.argmin()
            self.words[dead], self.usage[dead] = latents[distances.amin(0).argmax()], 1 / count


class Game(nn.Module):
    """Each loss comes with the latents and word ids that `Codebook.revise` needs."""

    def __init__(self, settings: Settings, shape: tuple[int, ...], num_words: int) -> None:
        super().__init__()
        self.agents = settings.agents
        self.sender, self.receiver = Encoder(settings.agents, shape), Encoder(settings.agents, shape)
        self.channel = Codebook(settings.channel, num_words, settings.agents.latent)

    def private_loss(self, targets: Tensor, candidates: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
        """The published recipe. Inputs are `[rounds, n, ...]`, and a round's first candidate is its target.

        It neither centres nor takes cosines, so as in ctd_jax the last layers are applied once for each round.
        """
        if self.agents.centre or self.agents.similarity != "dot":
            raise ValueError("Private rounds need agents.centre=False and agents.similarity=dot.")
        latents = self.sender.head[-1](
            self.sender.hidden(targets.flatten(0, 1)).unflatten(0, targets.shape[:2]).mean(1)
        )
        meanings, ids, codebook_loss = self.channel(latents, length, 1.0)
        hidden, last = self.receiver.hidden(candidates.flatten(0, 1)), self.receiver.head[-1]
        scores = torch.einsum("rd,rnd->rn", meanings @ last.weight, hidden.unflatten(0, candidates.shape[:2]))
        scores = self.agents.logit_scale * (scores + (meanings @ last.bias)[:, None])
        return F.cross_entropy(scores, ids.new_zeros(len(scores))) + codebook_loss, latents, ids

    def pooled_loss(
        self, pools: tuple[Tensor, Tensor], masks: tuple[Tensor, Tensor, Tensor], length: int, blend: Tensor | float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The fast recipe. `masks` are `[rounds, pool]`: the sender's targets, the receiver's, and its distractors."""
        seen, targets, distractors = masks
        latents = F.normalize(seen.to(pools[0]), p=1, dim=1) @ self.sender(pools[0])
        meanings, ids, codebook_loss = self.channel(latents, length, blend)
        scores = self.agents.logit_scale * self.unit(meanings) @ self.unit(self.receiver(pools[1])).T
        rivals = scores.masked_fill(~distractors, -torch.inf).logsumexp(1, keepdim=True)
        losses = (torch.logaddexp(scores, rivals) - scores) * F.normalize(targets.to(scores), p=1, dim=1)
        return losses.sum(1).mean() + codebook_loss, latents, ids

    def unit(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors, dim=-1) if self.agents.similarity == "cosine" else vectors
