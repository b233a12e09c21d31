"""Writes a study's rows as Markdown, CSV and LaTeX, with the published value beside each of ours."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ctd_jax.files import write_text
from ctd_jax.reports.cautions import cautions
from ctd_jax.reports.spread import format_spread, mean_and_sd
from ctd_jax.reports.summary import NAMES
from ctd_jax.studies.cells import Record
from ctd_jax.studies.costs import in_words
from ctd_jax.studies.rows import Row, Study

NOT_RUN = "not run"
CAPTION = "Mean ± sd over seeds, with the paper's value in brackets."
COST_NOTE = f"A row that is {NOT_RUN} gives its cell's estimated time on two CPU cores."
OUTDATED = "outdated"
OUTDATED_NOTE = (
    f"A row marked {OUTDATED} was made before its recipe last changed; `ctd reproduce --remake` trains it again."
)
TRIAL = "trial"
TRIAL_NOTE = f"A row marked {TRIAL} had a few steps under `--quick`, to try the path. Its scores are no result."
EASIER = "easier rule"
EASIER_NOTE = (
    f"Under MNIST's {EASIER}, 73 is no distractor for 37 and shares its split (`data.mirror_distractors` and "
    "`data.split_mirrors` are off). The paper's values do not apply to it."
)
HEADINGS = NAMES | {
    "num_words": "words",
    "num_messages": "messages",
    "message_length": "length",
    "cbm_ambiguous": "ambiguous",
    "cbm_paraphrase": "paraphrase",
    "topsim_theirs": "their topsim",
    "topsim_distinct": "our topsim, each object once",
    "success": "success in training",
    "length_excess": "length above chance",
    "length_correlation": "frequency against length",
    "posdis_100": "posdis, all 100",
    **{f"{key}_1000": f"{NAMES[key]}, three digits" for key in ("acc", "acc_hard", "exact_ordered")},
    "kept_start": "seeds that kept step 0",
    "live_words": "live words",
    "exact_repeated": "exact on doubles",
    **{f"exact_length_{length}": f"exact at {length}" for length in range(1, 6)},
}
_NOTES = {OUTDATED: OUTDATED_NOTE, TRIAL: TRIAL_NOTE}
_LATEX = str.maketrans({"±": r"$\pm$", "–": "--"} | {character: "\\" + character for character in "&%_#"})


def seed_values(record: Record, regime: str, key: str) -> list[Any]:
    """Returns one value per seed, or the first seed's alone for Table 9's shares."""
    if key.startswith("share_"):
        lexicon = record["first_seed"]["lexicons"].get(regime, [])
        return [entry["said"] / entry["rounds"] for entry in lexicon if key == f"share_{entry['concept']}"]
    if key == "kept_start":
        return [float(step == 0) for step in record["selected_step"][regime]] if regime == "CtD" else []
    return record["regimes"][regime].get(key, [])


def marks_of(study: Study, records: Mapping[str, Record]) -> list[str]:
    """Returns the marks that any of the study's rows has."""
    found = [_marks(records[row.cell.name]) for row in study.rows if row.cell.name in records]
    return [mark for mark in _NOTES if any(own[mark] for own in found)]


def _marks(record: Record) -> dict[str, bool]:
    return {OUTDATED: bool(record.get("outdated")), TRIAL: record["recipe"]["quick"]}


def write_tables(
    name: str, study: Study, records: Mapping[str, Record], out: Path, costs: Mapping[str, float] | None = None
) -> str:
    """Writes the three files and returns the Markdown. `costs` has the seconds of cells that have no record."""
    labels = _labels(study)
    header = [*labels[0], "seeds", *(HEADINGS.get(key, key.removeprefix("share_")) for key in study.keys)]
    body = [
        [*map(str, label.values()), *_entries(study, row, records.get(row.cell.name), costs or {})]
        for row, label in zip(study.rows, labels, strict=True)
    ]
    table = "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *body))
    note = "".join(f" {_NOTES[mark]}" for mark in marks_of(study, records))
    note += f" {COST_NOTE}" if any(row.cell.name in (costs or {}) for row in study.rows) else ""
    note += f" {EASIER_NOTE}" if any(row.has_easier_rule for row in study.rows) else ""
    markdown = f"# {study.title}\n\n{CAPTION}{note}\n\n{table}"
    write_text(out / f"{name}.md", markdown)
    write_text(out / f"{name}.tex", _latex(study.title, header, body))
    write_text(
        out / f"{name}.csv", _frame(study, records).to_csv(index=False, float_format="%.6g", lineterminator="\n")
    )
    return markdown


def _labels(study: Study) -> list[dict[str, Any]]:
    """Names each row by what varies within the study."""
    labels = [
        {"world": row.cell.world.upper(), "channel": row.cell.channel, study.setting: row.setting, "regime": row.regime}
        for row in study.rows
    ]
    varying = [key for key in labels[0] if len({label[key] for label in labels}) > 1] or ["regime"]
    return [{key: label[key] for key in varying} for label in labels]


def _entries(study: Study, row: Row, record: Record | None, costs: Mapping[str, float]) -> list[str]:
    seeds = NOT_RUN + (f": {in_words(costs[row.cell.name])}" if row.cell.name in costs else "")
    if record:
        diverged = len(record["diverged"][row.regime])
        seeds = f"{len(record['seeds']) - diverged}" + (f" (and {diverged} diverged)" if diverged else "")
        for caution in cautions(record):
            if caution.label == "untrained" and row.regime in caution.regimes:
                seeds += f" ({len(caution.seeds)} untrained)"
        seeds += "".join(f", {mark}" for mark, holds in _marks(record).items() if holds)
    entries = [f"{seeds}, {EASIER}" if row.has_easier_rule else seeds]
    for key in study.keys:
        digits = 0 if key.startswith("num_") else 1 if key == "live_words" else 3
        ours = format_spread(seed_values(record, row.regime, key) if record else [], digits)
        entries.append(f"{ours} [{row.paper[key]:g}]" if row.paper and key in row.paper else ours)
    return entries


def _frame(study: Study, records: Mapping[str, Record]) -> pd.DataFrame:
    lines = []
    for row in study.rows:
        record = records.get(row.cell.name)
        for key in study.keys:
            values = seed_values(record, row.regime, key) if record else []
            mean, sd = mean_and_sd(values)
            lines.append(
                {"world": row.cell.world, "channel": row.cell.channel, "regime": row.regime, study.setting: row.setting}
                | {"metric": key, "mean": mean, "sd": sd, "seeds": sum(value is not None for value in values)}
                | {"paper": (row.paper or {}).get(key), "cell": row.cell.name if record else NOT_RUN}
                | (_marks(record) if record else dict.fromkeys(_NOTES))
            )
    return pd.DataFrame(lines)


def _latex(title: str, header: list[str], body: list[list[str]]) -> str:
    def line(entries: list[str]) -> str:
        return " & ".join(entry.translate(_LATEX) for entry in entries) + r" \\"

    tabular = [rf"\begin{{tabular}}{{{'l' * len(header)}}}", r"\toprule", line(header), r"\midrule"]
    tabular += [*map(line, body), r"\bottomrule", r"\end{tabular}"]
    return "\n".join(
        [f"% {title}. Mean and sd over seeds, the paper's value in brackets. Needs booktabs.", *tabular, ""]
    )
