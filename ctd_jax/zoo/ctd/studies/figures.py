"""The paper's figures. Each public function is a `Study.plot`, and draws a study's records on an empty figure."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ctd_jax.reports.spread import mean_and_sd
from ctd_jax.sweeps.studies import Records, Row, Study
from ctd_jax.sweeps.tables import HEADINGS, NOT_RUN, OUTDATED
from ctd_jax.zoo.ctd.studies.cells import CHANNELS

COLORS = {"gumbel": "tab:green", "quantized": "tab:red", "codebook": "tab:purple"}
STAGE_COLORS = {"decompose": "C0", "compose": "C1", "scratch": "C2"}
MARKERS = {"thing": "o", "shape": "^", "mnist": "s", "coco": "D"}


def _panels(figure: Figure, rows: int, columns: int, size: tuple[float, float] = (3.6, 2.8)) -> Any:
    figure.set_size_inches(size[0] * columns, size[1] * rows + 0.8)
    return figure.subplots(rows, columns, squeeze=False)


def _spread(row: Row, records: Records, key: str) -> np.ndarray:
    return np.array(mean_and_sd(records[row.cell.name]["regimes"][row.regime][key]), float)


def accuracy_against_cbm(figure: Figure, study: Study, records: Records) -> None:
    panels = dict(zip(("D", "C/D", "CtD"), _panels(figure, 1, 3, (3.6, 3.4))[0], strict=True))
    for regime, axes in panels.items():
        axes.set(title=regime, xlabel="ACC", ylabel="CBM", xlim=(0, 1.05), ylim=(0, 1.05))
    for row in study.rows:
        style = {"color": COLORS[row.cell.channel], "marker": MARKERS[row.cell.world], "markersize": 7}
        if row.paper:
            panels[row.regime].plot(row.paper["acc"], row.paper["cbm"], fillstyle="none", **style)
        if row.cell.name in records:
            panels[row.regime].plot(
                _spread(row, records, "acc")[0], _spread(row, records, "cbm")[0], alpha=0.8, **style
            )
    entries: list[tuple[str, dict[str, Any]]] = [(name, {"color": color}) for name, color in COLORS.items()]
    entries += [(name.upper(), {"marker": marker}) for name, marker in MARKERS.items()]
    entries += [("ours", {}), ("paper", {"fillstyle": "none"})]
    _legend(figure, entries, ncols=len(entries), columnspacing=1)


def metrics_against_setting(figure: Figure, study: Study, records: Records) -> None:
    worlds = list(dict.fromkeys(row.cell.world for row in study.rows))
    for world, line in zip(worlds, _panels(figure, len(worlds), len(CHANNELS)), strict=True):
        for channel, axes in zip(CHANNELS, line, strict=True):
            rows = [row for row in study.rows if (row.cell.world, row.cell.channel) == (world, channel)]
            axes.set(title=f"{world.upper()}, {channel}, {rows[0].regime}", xlabel=study.setting, ylim=(-0.03, 1.03))
            axes.set_xticks([row.setting for row in rows])
            if rows := [row for row in rows if row.cell.name in records]:
                for key in study.keys:
                    mean, sd = np.array([_spread(row, records, key) for row in rows]).T
                    axes.errorbar([row.setting for row in rows], mean, np.nan_to_num(sd), marker=".")
    handles = [Line2D([], [], color=f"C{index}", label=HEADINGS[key]) for index, key in enumerate(study.keys)]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)


def codebook(figure: Figure, study: Study, records: Records) -> None:
    left, right = _panels(figure, 1, 2, (6, 5))[0]
    (row,) = study.rows
    first = records.get(row.cell.name, {}).get("first_seed", {})
    if "similarities" not in first:
        return
    lexicon = first["lexicons"][row.regime]
    concepts, words = [entry["concept"] for entry in lexicon], [entry["word"] for entry in lexicon]
    said = np.zeros((len(first["similarities"]), len(concepts)), int)
    for column, entry in enumerate(lexicon):
        if entry["word"] is not None:
            said[entry["word"], column] = entry["said"]
            left.text(column, entry["word"], entry["said"], ha="center", va="center", fontsize=6)
    left.imshow(said, cmap="Blues", vmax=2 * said.max())
    left.set(title="Rounds in which a concept got its word, first seed", ylabel="word", yticks=range(len(said)))
    left.set_xticks(range(len(concepts)), concepts, rotation=90, parse_math=False)
    order = [word for word in words if word is not None]
    names = [concept for concept, word in zip(concepts, words, strict=True) if word is not None]
    image = right.imshow(np.array(first["similarities"])[np.ix_(order, order)] / 100, cmap="RdBu_r", vmin=-1, vmax=1)
    right.set_title("Cosine similarity of code words")
    right.set_xticks(range(len(order)), names, rotation=90, parse_math=False)
    right.set_yticks(range(len(order)), names, parse_math=False)
    figure.colorbar(image, shrink=0.7)


def learning_curves(figure: Figure, study: Study, records: Records) -> None:
    panels = _panels(figure, len(study.rows) // 2, 4, (3.3, 2.8)).reshape(-1, 2)
    for row, pair in zip(study.rows, panels, strict=True):
        for split, axes in zip(("train", "validation"), pair, strict=True):
            axes.set(title=f"{row.cell.world.upper()} {row.regime}, {split}", xlabel="step")
            if row.cell.name in records:
                curves = records[row.cell.name]["first_seed"]["curves"]["scratch" if row.regime == "C/D" else "compose"]
                for color, name in (("C0", "task_loss"), ("C1", "channel_loss"), ("C2", "acc")):
                    if f"{split}_{name}" in curves:
                        axes.semilogy(curves["step"], np.array(curves[f"{split}_{name}"], float), ".-", color=color)
    labels = ("task loss, first seed", "codebook loss", "accuracy")
    handles = [Line2D([], [], color=f"C{index}", label=label) for index, label in enumerate(labels)]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)


def ours_against_published(figure: Figure, study: Study, records: Records) -> None:
    """Table 5's accuracy is binary, and shares the panel of ACC."""
    keys = [key for key in study.keys if key != "acc_binary"]
    panels = dict(zip(keys, _panels(figure, 2, len(keys) // 2, (3.4, 3.3)).flat, strict=True))
    for key, axes in panels.items():
        axes.axline((0, 0), slope=1, color="lightgray", zorder=0)
        axes.set(title=HEADINGS[key], xlabel="published", ylabel="ours", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    colors, markers = COLORS | {"reinforce": "tab:orange"}, MARKERS | {"qrc": "v", "raven": "P"}
    made = [row for row in study.rows if row.cell.name in records]
    for row in made:
        style = {"color": colors[row.cell.channel], "marker": markers[row.cell.world], "alpha": 0.7}
        fill = "none" if records[row.cell.name].get("outdated") else "full"
        for key, theirs in (row.paper or {}).items():
            if key in study.keys:
                panels.get(key, panels["acc"]).plot(theirs, _spread(row, records, key)[0], fillstyle=fill, **style)
    entries: list[tuple[str, dict[str, Any]]] = [(name, {"color": color}) for name, color in colors.items()]
    entries += [(name.upper(), {"marker": marker}) for name, marker in markers.items()]
    title = f"{len(study.rows) - len(made)} of {len(study.rows)} published rows are {NOT_RUN}"
    _legend(figure, [*entries, (OUTDATED, {"fillstyle": "none"})], ncols=6, title=title)


def _legend(figure: Figure, entries: list[tuple[str, dict[str, Any]]], **layout: Any) -> None:
    plain: dict[str, Any] = {"color": "gray", "marker": "p", "linestyle": ""}
    handles = [Line2D([], [], label=label, **(plain | style)) for label, style in entries]
    figure.legend(handles=handles, loc="outside lower center", frameon=False, **layout)


def accuracy_by_step(figure: Figure, study: Study, records: Records) -> None:
    """A panel for each world and setting, with every stage of the first seed."""
    panels: dict[str, dict[str, None]] = {}
    for row in study.rows:
        panels.setdefault(f"{row.cell.world.upper()}, selected by {row.setting}", {})[row.cell.name] = None
    for (title, names), axes in zip(panels.items(), _panels(figure, 1, len(panels))[0], strict=True):
        axes.set(title=title, xlabel="step of the stage", ylabel="validation ACC, first seed", ylim=(0, 1.03))
        axes.locator_params(axis="x", nbins=4)
        for name in names:
            for stage, curves in records.get(name, {}).get("first_seed", {}).get("curves", {}).items():
                axes.plot(curves["step"], curves["validation_acc"], ".-", color=STAGE_COLORS[stage])
    _legend(figure, [(stage, {"color": color}) for stage, color in STAGE_COLORS.items()], ncols=len(STAGE_COLORS))
