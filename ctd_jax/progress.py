"""What a run tells its caller as it goes."""

from collections.abc import Mapping
from pathlib import Path


class Progress:
    """Ignores every event. Subclass it to show them."""

    def opened(self, workdir: Path, data: str) -> None:
        """The run has its folder, and `data` says what it trains on."""

    def planned(self, stages: Mapping[str, tuple[int, int]]) -> None:
        """These stages remain, each with its number of steps and of images per step."""

    def began(self, stage: str) -> None:
        """A stage is about to compile and train."""

    def resumed(self, step: int) -> None:
        """The stage goes on from a snapshot of this step."""

    def advanced(self, steps: int) -> None:
        """All seeds took this many more steps."""

    def scoring(self) -> None:
        """Training is over."""
