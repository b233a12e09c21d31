"""The config's section `raven`. Imports no JAX."""

from ctd_jax.settings import Settings
from ctd_jax.settings.options import Options, one_of, within

WORLD = "raven"


class RavenSettings(Options):
    values: int = within(20, 2, 128)
    distractors: str = one_of("rules", "i-raven")
    redraw: bool = False
    problems: int = within(10, 1, 100)
    features: int = within(0, 0, 1024)
    ramp: float = within(0.0, 0, 100)
    small_start: bool = False
    blank_table: bool = False
    experts: int = within(5, 1, 64)
    tanh: bool = True
    hidden: int = within(0, 0, 16384)
    samples: int = within(1, 1, 256)
    closing_token: bool = False
    passes: bool = False
    pretraining_problems: int = within(2000, 1, 100_000)
    sampled_feedback: bool = False
    shared_pretraining: bool = False
    scaled_pretraining: bool = False
    restarts: int = within(0, 0, 20)

    @property
    def pretraining_factor(self) -> float:
        """Multiplies the first stage's steps, since more values take longer to put in order."""
        return max(1.0, self.values / 20) ** 2 if self.scaled_pretraining else 1.0

    @property
    def width(self) -> int:
        """Features per attribute. Table 4 has N of them, but 60 at N = 80."""
        return self.features or min(self.values, 60)

    @property
    def row_size(self) -> int:
        """g's outputs for the four attributes of a row."""
        return 4 * self.width * self.experts


def raven_of(settings: Settings) -> RavenSettings:
    """Returns `settings.raven`, with its type."""
    section = settings.options_of(WORLD)
    return section if isinstance(section, RavenSettings) else RavenSettings()
