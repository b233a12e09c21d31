"""Task and Talk, on the authors' protocol and with CtD. docs/results/task-and-talk.md has the protocol."""

from collections.abc import Iterator

from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Json
from ctd_jax.sweeps.pictures import every_seed
from ctd_jax.sweeps.studies import Cell, Row, Study
from ctd_jax.zoo.kottur.settings import WORLD


def on_training_objects(folder: RunFolder, regime: str) -> dict[str, list[Json]]:
    """Sets a regime's scores on the training objects beside those on the unseen ones.

    Args:
        folder: a finished run's.
        regime: one of its regimes.
    """
    seen = folder.results()["regimes"].get(f"{regime}-seen")
    return {"fit": seen["acc"], "grounded": seen["grounded"]} if seen else {}


def _rows() -> Iterator[Row]:
    for size, variant in (("small", ""), ("large", "large")):
        for memory in (False, True):
            name, changes = f"task-and-talk-{size}" + "-memory" * memory, {"task_and_talk.memory": memory}
            cell = Cell(name, WORLD, "reinforce", changes, variant, measure=on_training_objects)
            yield Row(cell, "C/D", f"REINFORCE, {size}, {'memory' if memory else 'no memory'}")
    cell = Cell("task-and-talk-ctd", WORLD, "codebook", {}, "ctd", measure=on_training_objects)
    yield Row(cell, "C/D", "Codebook, large, memory")
    yield Row(cell, "CtD", "CtD, large, memory")


STUDIES = {
    "task-and-talk": Study(
        "Kottur et al. (2017): a dialogue about unseen objects",
        ("fit", "acc", "grounded"),
        tuple(_rows()),
        "agents and vocabularies",
        {"fit": "ACC, training objects", "acc": "ACC, unseen objects", "grounded": "grounded answers"},
        every_seed,
    )
}
