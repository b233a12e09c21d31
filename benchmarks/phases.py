"""Is `ctd run` with a stopwatch on its main thread. end_to_end.py starts it for `--phases`.

python benchmarks/phases.py FILE --config=thing
"""

import contextlib
import gc
import importlib
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

COMPILING, TRAINING, SCORING = "Compiling", "Training", "Validating and scoring"
# Compiling is tracing, and then waiting for a program. One that compiles beside training counts as training.
METHODS = {
    ("ctd_jax.training.plan", "Plan", "compile_ahead"): COMPILING,
    ("ctd_jax.training.programs", "Program", "executable"): COMPILING,
    ("ctd_jax.training.loop", "StageLoop", "advance"): TRAINING,
    ("ctd_jax.training.loop", "StageLoop", "_validate"): SCORING,
    ("ctd_jax.runs.experiment", "Experiment", "_score"): SCORING,
}


class Stopwatch:
    """Charges each moment to the innermost phase."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = dict.fromkeys(("Imports", COMPILING, TRAINING, SCORING), 0.0)
        self._open: list[str] = []

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        self._open.append(name)
        try:
            yield
        finally:
            self.seconds[self._open.pop()] += (spent := time.perf_counter() - start)
            if self._open:
                self.seconds[self._open[-1]] -= spent


def main() -> int:
    stopwatch = Stopwatch()
    with stopwatch.phase("Imports"):
        cli = importlib.import_module("ctd_jax.cli")
        os.environ.update(cli.QUICKER)  # As `ctd run` does before it imports JAX.
        gc.set_threshold(100_000)
        importlib.import_module("ctd_jax.api")
    for (module, name, method), phase in METHODS.items():
        owner = getattr(importlib.import_module(module), name)
        setattr(owner, method, stopwatch.phase(phase)(getattr(owner, method)))
    status = cli.main(["run", *sys.argv[2:]], alone=True)
    gc.freeze()
    Path(sys.argv[1]).write_text(json.dumps(stopwatch.seconds))
    return status


if __name__ == "__main__":
    sys.exit(main())
