"""Writes a study as Markdown, CSV, LaTeX and a figure, with the published value beside each of ours."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ctd_jax.files import replacing, writable, write_text
from ctd_jax.reports.cautions import cautions
from ctd_jax.reports.latex import tabular
from ctd_jax.reports.scores import NAMES, with_exact
from ctd_jax.reports.spread import format_spread, mean_and_sd
from ctd_jax.sweeps.studies import Record, Records, Row, Study

NOT_RUN = "not run"
CAPTION = "Mean ± sd over seeds, with the paper's value in brackets."
OUTDATED = "outdated"
OUTDATED_NOTE = (
    f"A row marked {OUTDATED} was made before its recipe last changed; `ctd reproduce --remake` trains it again."
)
TRIAL = "trial"
TRIAL_NOTE = f"A row marked {TRIAL} had a few steps under `--quick`, to try the path. Its scores are no result."
HEADINGS = NAMES | {
    "num_words": "words",
    "num_messages": "messages",
    "message_length": "length",
    "cbm_ambiguous": "ambiguous",
    "cbm_paraphrase": "paraphrase",
}
_NOTES = {OUTDATED: OUTDATED_NOTE, TRIAL: TRIAL_NOTE}


def _seed_values(record: Record, regime: str, key: str) -> list[Any]:
    """Returns one value per seed, or the first seed's alone for Table 9's shares."""
    if key.startswith("share_"):
        lexicon = record["first_seed"]["lexicons"].get(regime, [])
        return [entry["said"] / entry["rounds"] for entry in lexicon if key == f"share_{entry['concept']}"]
    if key == "kept_start":
        return [float(step == 0) for step in record["selected_step"][regime]] if regime == "CtD" else []
    return record["regimes"][regime].get(key, [])


def _marks_of(study: Study, records: Records) -> list[str]:
    """Returns the marks that any of the study's rows has."""
    found = [_marks(records[row.cell.name]) for row in study.rows if row.cell.name in records]
    return [mark for mark in _NOTES if any(marks[mark] for marks in found)]


def _marks(record: Record) -> dict[str, bool]:
    return {OUTDATED: bool(record.get("outdated")), TRIAL: record["recipe"]["quick"]}


def write_tables(name: str, study: Study, records: Records, out: Path) -> str:
    """Writes a study as Markdown, CSV and LaTeX, and returns the Markdown.

    Args:
        name: the stem of the files.
        study: what to write.
        records: those of the finished cells. Other rows are marked as not run.
        out: the folder.
    """
    study = replace(study, keys=tuple(with_exact(study.keys)))
    labels, headings = _labels(study), {**HEADINGS, **study.headings}
    header = [*labels[0], "seeds", *(headings.get(key, key.removeprefix("share_")) for key in study.keys)]
    body = [
        [*map(str, label.values()), *_entries(study, row, records.get(row.cell.name))]
        for row, label in zip(study.rows, labels, strict=True)
    ]
    table = "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *body))
    note = "".join(f" {_NOTES[mark]}" for mark in _marks_of(study, records))
    note += "".join(dict.fromkeys(f" {row.caveat.note}" for row in study.rows if row.caveat))
    markdown = f"# {study.title}\n\n{CAPTION}{note}\n\n{table}"
    write_text(out / f"{name}.md", markdown)
    write_text(out / f"{name}.tex", tabular(header, body, notes=[f"{study.title}. {CAPTION}{note}"]))
    write_text(
        out / f"{name}.csv", _frame(study, records).to_csv(index=False, float_format="%.6g", lineterminator="\n")
    )
    return markdown


def write_figure(name: str, study: Study, records: Records, out: Path) -> None:
    """Writes a study as a PNG file, if it has a plot.

    Args:
        name: the stem of the file.
        study: what to draw.
        records: those of the finished cells. A panel that has none is marked as not run.
        out: the folder.
    """
    if not study.plot:
        return
    figure = Figure(layout="constrained")
    study.plot(figure, study, records)
    figure.suptitle(study.title + "".join(f" (has {mark} cells)" for mark in _marks_of(study, records)))
    for axes in figure.axes:
        if not axes.has_data():
            axes.text(0.5, 0.5, NOT_RUN, ha="center", transform=axes.transAxes)
    with writable(out), replacing(out / f"{name}.png") as draft:
        figure.savefig(draft, dpi=90)


def _labels(study: Study) -> list[dict[str, Any]]:
    """Names each row by what varies within the study."""
    labels = [
        {"world": row.cell.world.upper(), "channel": row.cell.channel, study.setting: row.setting, "regime": row.regime}
        for row in study.rows
    ]
    varying = [key for key in labels[0] if len({label[key] for label in labels}) > 1] or ["regime"]
    return [{key: label[key] for key in varying} for label in labels]


def _entries(study: Study, row: Row, record: Record | None) -> list[str]:
    seeds = NOT_RUN
    if record:
        diverged = len(record["diverged"][row.regime])
        seeds = f"{len(record['seeds']) - diverged}" + (f" (and {diverged} diverged)" if diverged else "")
        for caution in cautions(record):
            if caution.label == "untrained" and row.regime in caution.regimes:
                seeds += f" ({len(caution.seeds)} untrained)"
        seeds += "".join(f", {mark}" for mark, holds in _marks(record).items() if holds)
    entries = [f"{seeds}, {row.caveat.mark}" if row.caveat else seeds]
    for key in study.keys:
        digits = 0 if key.startswith("num_") else 1 if key == "live_words" else 3
        ours = format_spread(_seed_values(record, row.regime, key) if record else [], digits)
        entries.append(f"{ours} [{row.paper[key]:g}]" if row.paper and key in row.paper else ours)
    return entries


def _frame(study: Study, records: Records) -> pd.DataFrame:
    lines = []
    for row in study.rows:
        record = records.get(row.cell.name)
        for key in study.keys:
            values = _seed_values(record, row.regime, key) if record else []
            mean, sd = mean_and_sd(values)
            lines.append(
                {"world": row.cell.world, "channel": row.cell.channel, "regime": row.regime, study.setting: row.setting}
                | {"metric": key, "mean": mean, "sd": sd, "seeds": sum(value is not None for value in values)}
                | {"paper": (row.paper or {}).get(key), "cell": row.cell.name if record else NOT_RUN}
                | (_marks(record) if record else dict.fromkeys(_NOTES))
            )
    return pd.DataFrame(lines)
