"""Li and Bowling's game in PyTorch. Like ours, it computes each distinct state of an LSTM once, and has fused Adam."""

import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from ctd_jax.settings import Settings
from reference_batched import stacked
from sides import Mode, set_up_torch

RECEIVER_ENTROPY_BONUS = 0.05


class Agents(nn.Module):
    """Its parameters have the names and shapes of ours. Messages have two words."""

    def __init__(self, sizes: Sequence[int], words: int, width: int, entropy_bonus: float) -> None:
        super().__init__()
        concepts, self.words, self.entropy_bonus = sum(sizes), words, entropy_bonus

        def uniform(fan_in: int, *shape: int) -> nn.Parameter:
            return nn.Parameter((2 * torch.rand(shape) - 1) / fan_in**0.5)

        self.sender, self.receiver = (
            nn.ParameterDict(
                {"inputs": uniform(width, words + 2, 4 * width), "recurrent": uniform(width, width, 4 * width)}
            )
            for _ in range(2)
        )
        self.sender["first"], self.sender["bias"] = uniform(concepts, concepts + 1, width), uniform(width, words)
        self.sender["outputs"] = uniform(width, width, words)
        self.receiver["meaning"] = uniform(width, width + 1, width)
        self.receiver["embedding"] = uniform(concepts, width, concepts)
        values = torch.cartesian_prod(*map(torch.arange, sizes)).T
        self.objects = nn.Buffer(torch.hstack(list(map(nn.functional.one_hot, values))).float())

    def forward(self, candidates: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        """Takes `[rounds, n]` objects, the target first, and `[3, rounds]` draws. Returns the loss and reward."""
        sender, receiver, targets = self.sender, self.receiver, candidates[:, 0]
        biases, first = sender["inputs"][-2:].sum(0), sender["first"] @ sender["recurrent"]
        hidden, cell = _gates(self.objects @ first[:-1] + (first[-1] + biases), 0.0)
        opening = torch.addmm(sender["bias"], hidden, sender["outputs"]).log_softmax(1).index_select(0, targets)
        one = _sampled(opening, draws[0])
        sums = torch.addmm(biases, hidden, sender["recurrent"]).index_select(0, targets)
        hidden, _ = _gates(sums + sender["inputs"].index_select(0, one), cell.index_select(0, targets))
        closing = torch.addmm(sender["bias"], hidden, sender["outputs"]).log_softmax(1)
        two = _sampled(closing, draws[1])

        table = receiver["inputs"][:-2] + receiver["inputs"][-2:].sum(0)
        hidden, cell = _gates(table, 0.0)
        hidden, _ = _gates((hidden @ receiver["recurrent"])[:, None] + table, cell[:, None])
        weights = receiver["meaning"] @ receiver["embedding"]
        scores = torch.addmm(weights[-1], hidden.flatten(0, 1), weights[:-1]) @ self.objects.T
        beliefs = scores.index_select(0, one * self.words + two).gather(1, candidates).log_softmax(1)

        reward = (_sampled(beliefs, draws[2]) == 0).to(beliefs.dtype)
        chosen = opening.gather(1, one[:, None])[:, 0] + closing.gather(1, two[:, None])[:, 0] + beliefs[:, 0]
        bonus = self.entropy_bonus * (_entropy(opening) + _entropy(closing)) + RECEIVER_ENTROPY_BONUS * _entropy(
            beliefs
        )
        return -(reward * chosen + bonus).mean(), reward.mean()


class BatchedAgents(nn.Module):
    """Has the parameters of several seeds' `Agents` along a first axis, and computes the same by `baddbmm`."""

    def __init__(self, seeds: Sequence[Agents]) -> None:
        super().__init__()
        first = seeds[0]
        self.words, self.entropy_bonus, self.objects = first.words, first.entropy_bonus, nn.Buffer(first.objects)
        self.sender = nn.ParameterDict({name: stacked([seed.sender[name] for seed in seeds]) for name in first.sender})
        self.receiver = nn.ParameterDict(
            {name: stacked([seed.receiver[name] for seed in seeds]) for name in first.receiver}
        )

    def forward(self, candidates: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        """Takes `[seeds, rounds, n]` objects and `[3, seeds, rounds]` draws. Returns the summed loss and rewards."""
        sender, receiver, targets = self.sender, self.receiver, candidates[..., 0]
        objects, bias = self.objects.expand(len(targets), -1, -1), sender["bias"][:, None]
        inputs, biases = sender["inputs"].split([self.words, 2], 1)
        biases = biases.sum(1, keepdim=True)
        first, first_bias = torch.bmm(sender["first"], sender["recurrent"]).split([objects.shape[2], 1], 1)
        hidden, cell = _gates(torch.baddbmm(first_bias + biases, objects, first), 0.0)
        opening = _rows(torch.baddbmm(bias, hidden, sender["outputs"]).log_softmax(2), targets)
        one = _sampled(opening, draws[0])
        sums = _rows(torch.baddbmm(biases, hidden, sender["recurrent"]), targets)
        hidden, _ = _gates(sums + _rows(inputs, one), _rows(cell, targets))
        closing = torch.baddbmm(bias, hidden, sender["outputs"]).log_softmax(2)
        two = _sampled(closing, draws[1])

        inputs, biases = receiver["inputs"].split([self.words, 2], 1)
        table = inputs + biases.sum(1, keepdim=True)
        hidden, cell = _gates(table, 0.0)
        hidden, _ = _gates(torch.bmm(hidden, receiver["recurrent"])[:, :, None] + table[:, None], cell[:, :, None])
        weights, offset = torch.bmm(receiver["meaning"], receiver["embedding"]).split([hidden.shape[-1], 1], 1)
        scores = torch.baddbmm(offset, hidden.flatten(1, 2), weights) @ self.objects.T
        beliefs = _rows(scores, one * self.words + two).gather(2, candidates).log_softmax(2)

        reward = (_sampled(beliefs, draws[2]) == 0).to(beliefs.dtype)
        chosen = (opening.gather(2, one[..., None]) + closing.gather(2, two[..., None]))[..., 0] + beliefs[..., 0]
        bonus = self.entropy_bonus * (_entropy(opening) + _entropy(closing))
        bonus = bonus + RECEIVER_ENTROPY_BONUS * _entropy(beliefs)
        return -(reward * chosen + bonus).mean(1).sum(), reward.mean(1)


class LiBowlingReference:
    """Some of the seeds, one after another or batched. The rounds of many steps are drawn at once."""

    def __init__(self, settings: Settings, seeds: Sequence[int], mode: Mode, device: str) -> None:
        self.started = time.perf_counter()
        set_up_torch(mode, device)
        self.settings, self.device, channel = settings, device, settings.channel
        sizes, each = list(map(int, settings.data.values.split(","))), []
        for seed in seeds:
            torch.manual_seed(seed)
            each.append(Agents(sizes, channel.num_words, channel.hidden, channel.entropy_bonus).to(device))
        models: Sequence[Agents | BatchedAgents] = [BatchedAgents(each)] if mode.batched else each
        self.shape = (len(seeds), settings.compose.rounds) if mode.batched else (settings.compose.rounds,)
        self.loss: Callable[..., tuple[Tensor, Tensor]] = BatchedAgents.forward if mode.batched else Agents.forward
        self.loss = torch.compile(self.loss) if mode.compiled else self.loss
        rate = settings.decompose.learning_rate
        self.learners = [(agents, torch.optim.Adam(agents.parameters(), rate, fused=True)) for agents in models]

    def train(self, steps: int) -> list[float]:
        """Returns each seed's reward in its last step."""
        count, rewards = 1 + self.settings.game.distractors, []
        for agents, optimiser in self.learners:
            candidates = torch.rand(steps, *self.shape, len(agents.objects), device=self.device).topk(count).indices
            for shown, draws in zip(candidates, torch.rand(steps, 3, *self.shape, device=self.device), strict=True):
                loss, reward = self.loss(agents, shown, draws)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
            rewards += reward.flatten().tolist()
        return rewards


def _rows(tables: Tensor, places: Tensor) -> Tensor:
    """Looks `[seeds, rounds]` places up in each seed's table. It has a much quicker gradient than `gather`."""
    starts = tables.shape[1] * torch.arange(len(tables), device=tables.device)
    return tables.flatten(0, 1).index_select(0, (starts[:, None] + places).flatten()).unflatten(0, places.shape)


def _gates(sums: Tensor, cell: Tensor | float) -> tuple[Tensor, Tensor]:
    admit, forget, candidate, show = sums.chunk(4, -1)
    after = admit.sigmoid() * candidate.tanh()
    after = after + forget.sigmoid() * cell if isinstance(cell, Tensor) else after
    return show.sigmoid() * after.tanh(), after


def _sampled(log_probs: Tensor, uniform: Tensor) -> Tensor:
    return (log_probs.detach().exp().cumsum(-1)[..., :-1] <= uniform[..., None]).sum(-1)


def _entropy(log_probs: Tensor) -> Tensor:
    return -(log_probs.exp() * log_probs).sum(-1)
