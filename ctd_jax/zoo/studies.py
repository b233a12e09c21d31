"""Finds the studies of every paper. A folder of the zoo offers its own as `STUDIES`, in a module named `studies`."""

import importlib
import importlib.util
import pkgutil

from ctd_jax import zoo
from ctd_jax.sweeps.studies import Study, gather_rows
from ctd_jax.zoo.ctd.studies.figures import ours_against_published


def find_studies() -> dict[str, Study]:
    """Returns every study by its name, and last the `summary` of their published rows."""
    studies: dict[str, Study] = {}
    for folder in pkgutil.iter_modules(zoo.__path__, f"{zoo.__name__}."):
        if folder.ispkg and importlib.util.find_spec(name := f"{folder.name}.studies"):
            studies |= importlib.import_module(name).STUDIES
    rows = gather_rows({name: study for name, study in studies.items() if study.in_summary})
    studies["summary"] = Study(
        "Ours against the published values",
        ("acc", "acc_binary", "cbm", "ami", "posdis", "bosdis", "ci"),
        tuple(row for row in rows if row.paper),
        "source",
        plot=ours_against_published,
    )
    return studies
