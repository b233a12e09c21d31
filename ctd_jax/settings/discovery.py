"""The section `discovery` of the config: how concepts are found without labels."""

from dataclasses import dataclass

from ctd_jax.settings.options import one_of, within


@dataclass(frozen=True)
class DiscoverySettings:
    method: str = one_of("attributes", "k-means", "autoencoder")
    """Ours, or one of the baselines `k-means` and `autoencoder`."""
    concepts: int = within(0, 0, 1000)
    """The most concepts to find; the baselines find exactly so many. 0 allows 64 for each word of a message or, with
    labels, twice the data's."""
    labels: int = within(0, 0)
    """Training labels of each concept that the run may see."""
    rank: int = within(0, 0, 2048)
    """Principal components to keep. Our method takes at most one for every four objects. 0 gives it 128, or 24 for each
    word of a message if that is more, and gives a baseline four for every three concepts."""
    whiten: bool = True
    """The baselines see whitened components."""
    sparsity: float = within(1.0, 0)
    """Weight of the autoencoder's L1 penalty."""
    objects: int = within(10_000, 10, 100_000)
    """Training objects to find the concepts in. A world that draws its pictures trains on just so many."""
    seed: int = within(0, 0, 2**31 - 1)
    """With each seed, it fixes that seed's search and the labels that it sees."""

    def rank_for(self, cap: int) -> int:
        """The principal components for a baseline, or for spreading labels, with at most `cap` concepts."""
        return self.rank or -(-4 * cap // 3)
