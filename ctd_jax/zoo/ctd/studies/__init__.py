"""The tables and figures of the CtD paper, and those of our further checks and additions."""

from ctd_jax.sweeps.studies import Study, gather_rows
from ctd_jax.zoo.ctd.studies import beyond, paper, parts, recipes, robustness, roles
from ctd_jax.zoo.ctd.studies.cells import with_easier_rule_marked

STUDIES = {
    name: with_easier_rule_marked(study)
    for module in (paper, recipes, parts, beyond, roles, robustness)
    for name, study in module.STUDIES.items()
}
_WITH_COCO = {name: STUDIES[name] for name in ("table4", "table5", "table7", "figure12")}
STUDIES["coco"] = Study(
    "Every cell on COCO",
    ("num_words", "num_messages", "message_length", "acc", "cbm", "exact"),
    tuple(row for row in gather_rows(_WITH_COCO) if row.cell.world == "coco"),
    "source",
)
