"""The published recipe on vectors in PyTorch, with the seeds along a first axis and each layer as one `baddbmm`.

The seeds share no number. Their losses are summed, so each gets its own gradient, and Adam treats each weight alone.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctd_jax.settings import Settings
from reference import Encoder, Game
from reference_training import Dealer


def can_batch(settings: Settings) -> bool:
    """Tells whether these are settings that `BatchedGame` and its trainer compute."""
    agents, channel, training = settings.agents, settings.channel, settings.training
    return (
        (agents.encoder, agents.similarity, agents.centre) == ("mlp", "dot", False)
        and agents.hidden > 0
        and (channel.distance, channel.restarts) == ("l2", "C-CB")
        and (training.pooled, training.schedule) == (False, "constant")
    )


def stacked(tensors: Sequence[Tensor]) -> nn.Parameter:
    return nn.Parameter(torch.stack(list(tensors)).detach())


class BatchedEncoder(nn.Module):
    """Holds the two layers of each seed's encoder, as `[seeds, inputs, outputs]` and `[seeds, 1, outputs]`."""

    def __init__(self, encoders: Sequence[Encoder]) -> None:
        super().__init__()
        weights = [encoder.head.state_dict() for encoder in encoders]
        self.hidden_weight = stacked([seed["0.weight"].T for seed in weights])
        self.hidden_bias = stacked([seed["0.bias"][None] for seed in weights])
        self.last_weight = stacked([seed["2.weight"].T for seed in weights])
        self.last_bias = stacked([seed["2.bias"][None] for seed in weights])

    def hidden(self, inputs: Tensor) -> Tensor:
        """Takes `[seeds, rounds, n, size]`."""
        rows = torch.baddbmm(self.hidden_bias, inputs.flatten(1, 2), self.hidden_weight).relu_()
        return rows.unflatten(1, inputs.shape[1:3])

    def forward(self, inputs: Tensor) -> Tensor:
        """Returns the mean encoding of each round's inputs."""
        return torch.baddbmm(self.last_bias, self.hidden(inputs).mean(2), self.last_weight)


class BatchedGame(nn.Module):
    """Starts from each seed's `Game`, and computes what its `private_loss` and `Codebook.revise` do."""

    usage: Tensor

    def __init__(self, games: Sequence[Game]) -> None:
        super().__init__()
        self.agents, self.channel = games[0].agents, games[0].channel.settings
        self.sender = BatchedEncoder([game.sender for game in games])
        self.receiver = BatchedEncoder([game.receiver for game in games])
        self.words = stacked([game.channel.words for game in games])
        self.register_buffer("usage", torch.stack([game.channel.usage for game in games]))

    def nearest(self, latents: Tensor, length: int) -> Tensor:
        return torch.cdist(latents.detach(), self.words.detach()).topk(length, largest=False).indices

    def forward(self, targets: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Plays rounds of one word. Returns the sum of the seeds' losses, the latents and the word ids."""
        latents = self.sender(targets)
        ids = self.nearest(latents, 1)
        chosen = self.words.gather(1, ids.expand_as(latents))
        pulls = F.mse_loss(chosen, latents.detach()) + self.channel.beta2 * F.mse_loss(latents, chosen.detach())
        meanings = latents + (chosen - latents).detach()
        # The last bias adds the same to all scores of a round, which the softmax takes away again.
        queries = torch.bmm(meanings, self.receiver.last_weight.mT)
        scores = torch.einsum("srd,srnd->srn", queries, self.receiver.hidden(candidates)).flatten(0, 1)
        task = F.cross_entropy(self.agents.logit_scale * scores, ids.new_zeros(len(scores)))
        return len(latents) * (task + self.channel.beta1 * pulls), latents.detach(), ids

    @torch.no_grad()
    def revise(self, latents: Tensor, ids: Tensor) -> None:
        """Equations 9 to 11."""
        count, decay = self.words.shape[1], self.channel.usage_decay
        self.usage.lerp_(F.one_hot(ids[..., 0], count).to(latents).mean(1), 1 - decay)
        chances = F.softmax(-torch.cdist(self.words, latents).square(), dim=2)
        drawn = torch.multinomial(chances.flatten(0, 1), 1).view(-1, count, 1)
        anchors = latents.gather(1, drawn.expand_as(self.words))
        self.words.lerp_(anchors, torch.exp(-self.usage * count * 10 / (1 - decay) - 1e-3)[..., None])


class BatchedTrainer:
    """DECOMPOSE for several seeds at once. Each starts from the weights that a `Trainer` would give it."""

    def __init__(self, settings: Settings, dealer: Dealer, seeds: Sequence[int], compiled: bool) -> None:
        if not can_batch(settings):
            raise ValueError("Only the published recipe on vectors has a form with batched seeds.")
        self.settings, self.dealer, games = settings, dealer, []
        for seed in seeds:
            torch.manual_seed(seed)
            games.append(Game(settings, tuple(dealer.tensors["inputs"].shape[1:]), dealer.num_phrases))
        self.game = BatchedGame(games).to(dealer.device)
        self.optimiser = torch.optim.Adam(self.game.parameters(), settings.decompose.learning_rate, fused=True)
        self.loss = torch.compile(self.game.forward) if compiled else self.game.forward
        self.revise = torch.compile(self.game.revise) if compiled else self.game.revise

    def step(self) -> None:
        dealer, recipe = self.dealer, self.settings.decompose
        shape = len(self.game.words), recipe.rounds
        phrases = torch.randint(dealer.num_phrases, (shape[0] * shape[1],), device=dealer.device)
        targets = dealer.draw("target", phrases, recipe.targets + 1)
        candidates = torch.cat([targets[:, :1], dealer.draw("distractor", phrases, self.settings.game.distractors)], 1)
        self.learn(dealer.look(targets[:, 1:]).unflatten(0, shape), dealer.look(candidates).unflatten(0, shape))

    def learn(self, targets: Tensor, candidates: Tensor) -> None:
        loss, latents, ids = self.loss(targets, candidates)
        self.optimiser.zero_grad()
        loss.backward()
        if self.settings.training.clip_norm:
            clip_each_seed([weight.grad for weight in self.game.parameters()], self.settings.training.clip_norm)
        self.optimiser.step()
        self.revise(latents, ids)

    def wait(self) -> None:
        self.game.usage.cpu()

    @torch.no_grad()
    def probe_messages(self, length: int) -> list[list[list[int]]]:
        """Returns each seed's messages for the held-out composite rounds."""
        probe = self.dealer.tensors["probe"]
        return self.game.nearest(self.game.sender(probe.expand(len(self.game.words), *probe.shape)), length).tolist()


def clip_each_seed(gradients: Sequence[Tensor | None], most: float) -> None:
    """Is `clip_grad_norm_` for each seed alone."""
    given = [gradient for gradient in gradients if gradient is not None]
    norms = torch.stack([gradient.norm(dim=(1, 2)) for gradient in given]).norm(dim=0)
    factors = (most / (norms + 1e-6)).clamp(max=1)[:, None, None]
    for gradient in given:
        gradient.mul_(factors)
