"""The section `discovery` of the config: how concepts are found without labels."""

from dataclasses import dataclass

from ctd_jax.settings.options import one_of, within


@dataclass(frozen=True)
class DiscoverySettings:
    method: str = one_of("attributes", "k-means", "autoencoder")
    """Ours, or one of the baselines `k-means` and `autoencoder`."""
    concepts: int = within(0, 0, 1000)
    """The most concepts to find; the baselines find exactly so many. 0 [chooses the cap](unlabelled.md#how-it-works)
    or, with labels, gives twice the data's."""
    labels: int = within(0, 0)
    """Training labels of each concept that the run may see."""
    rank: int = within(0, 0, 2048)
    """Principal components to keep; 0 gives four for every three concepts of the cap."""
    crispness: float = within(0.6, 0, 1)
    """A cut makes a further value only if it is at least this crisp, as a share of the crispest. Lower finds more."""
    whiten: bool = True
    """The baselines see whitened components."""
    sparsity: float = within(1.0, 0)
    """Weight of the autoencoder's L1 penalty."""
    objects: int = within(10_000, 10, 100_000)
    """Training objects to search in. A world that draws its pictures trains on just so many."""
    seed: int = within(0, 0, 2**31 - 1)
    """With each seed, it fixes that seed's search and the labels that it sees."""

    def rank_for(self, cap: int) -> int:
        """The principal components to keep, for at most `cap` concepts."""
        return self.rank or -(-4 * cap // 3)
