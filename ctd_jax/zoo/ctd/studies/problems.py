"""Random problems for a run without an oracle: objects whose attributes are hidden behind a random tanh network."""

from typing import NamedTuple, Self

import numpy as np

WIDTH = 256


class Problem(NamedTuple):
    """How a set of objects is made. Their attributes are independent.

    Attributes:
        seed: fixes the objects and the network.
        sizes: how many values each attribute has.
        objects: how many objects there are.
        skew: an attribute's k-th value has a share in proportion to `k ** -skew`.
        depth: the network's tanh layers. A linear layer follows them.
        gain: the standard deviation of what goes into each tanh. The higher it is, the less the attributes add up.
        features: the size of the network's output.
        noise: the standard deviation of the Gaussian noise on each feature, which has variance 1 without it.
    """

    seed: int
    sizes: tuple[int, ...]
    objects: int
    skew: float
    depth: int
    gain: float
    features: int
    noise: float

    @classmethod
    def draw(cls, seed: int) -> Self:
        """Draws a problem. Every fourth seed has 20,000 objects, and attributes of 6, 9, 7 and 12 values."""
        rng = np.random.default_rng([seed, 0])
        problem = cls(
            seed,
            sizes=tuple(rng.integers(2, 17, size=rng.integers(3, 6)).tolist()),
            objects=rng.choice([2_000, 5_000, 10_000, 20_000]).item(),
            skew=rng.choice([0.0, 0.5, 1.0]).item(),
            depth=rng.choice([1, 2, 3]).item(),
            gain=rng.choice([1.0, 1.5, 2.0]).item(),
            features=rng.choice([64, 128, 256]).item(),
            noise=rng.choice([0.05, 0.1, 0.3, 0.5]).item(),
        )
        return problem if seed % 4 else problem._replace(sizes=(6, 9, 7, 12), objects=20_000)

    def columns(self) -> dict[str, np.ndarray]:
        """Returns the objects' `features`, and their attributes `a1`, `a2` and so on."""
        rng = np.random.default_rng([self.seed, 1])
        weights = [np.arange(1.0, size + 1) ** -self.skew for size in self.sizes]
        labels = [rng.choice(len(weight), self.objects, p=weight / weight.sum()) for weight in weights]
        hidden = np.hstack([np.eye(size)[column] for size, column in zip(self.sizes, labels, strict=True)])
        for _ in range(self.depth):
            inputs = hidden @ rng.normal(size=(hidden.shape[1], WIDTH))
            hidden = np.tanh(self.gain * inputs / inputs.std())
        features = hidden @ rng.normal(size=(WIDTH, self.features))
        features = (features - features.mean(axis=0)) / features.std(axis=0) + rng.normal(0, self.noise, features.shape)
        return {"features": features.astype(np.float32)} | {f"a{n + 1}": column for n, column in enumerate(labels)}
