import shutil
from pathlib import Path

import pytest

from ctd_jax.cli import main
from ctd_jax.reports.published import published
from ctd_jax.reports.spread import format_spread
from ctd_jax.studies import costs
from ctd_jax.studies.figures import PLOTS
from ctd_jax.studies.notebook import ResultStore
from ctd_jax.studies.papers import STUDIES
from ctd_jax.studies.tables import OUTDATED, OUTDATED_NOTE

RESULTS = Path(__file__).parents[2] / "results"
ROWS = [row for study in STUDIES.values() for row in study.rows]


def test_spread_leaves_out_undefined_values():
    assert [format_spread(values) for values in ([1, None, 3], [0.5], [None])] == ["2.000 ± 1.414", "0.500", "–"]


def test_published_values():
    assert published("table4", "thing", "gumbel", "C/D")["acc"] == 0.993
    assert published("table2", "mnist", "codebook", "CtD-ZS")["cbm"] == 0.96
    assert published("table8", "mnist", "codebook", "D", "C-CB 20")["cbm"] == 0.665


def test_a_cells_name_stands_for_one_config_that_holds_its_rows(tmp_path):
    notebook = ResultStore(tmp_path, {}, {"coco": "tfds", "mnist": "tfds"}, quick=False)
    configs = {}
    for row in ROWS:
        config = notebook.config(row.cell)
        assert configs.setdefault(row.cell.name, config) == config
        assert row.regime in config["regimes"].split(",")


def test_the_committed_records_are_of_their_cells_with_no_flags():
    cells = [row.cell for row in ROWS if (RESULTS / "cells" / f"{row.cell.name}.json").exists()]
    assert {cell.name for cell in cells} == {path.stem for path in (RESULTS / "cells").iterdir()}
    assert ResultStore(RESULTS, {}, {"coco": "", "mnist": "digits"}, quick=False).pending(cells) == []


@pytest.fixture
def measured(monkeypatch):
    times = [("", "single", 2), ("", "composite", 10), ("regimes=C/D", "composite", 30)]
    shared = {"config": "thing:", "family": "plain", "start_seconds": 7}
    rows = [shared | dict(zip(("change", "rounds", "milliseconds"), own, strict=True)) for own in times]
    monkeypatch.setattr(costs, "_measured", lambda: rows)


def test_a_cost_comes_from_the_row_that_was_measured_with_the_cells_change(tmp_path, measured):
    cell = next(row.cell for row in ROWS if row.cell.name == "thing-codebook-scratch")
    assert ResultStore(tmp_path, {}, {}, quick=False).seconds(cell, [cell]) == 7 + 5 * 1200 * 0.03


def test_a_cost_adds_each_stages_steps_for_each_seed_and_leaves_out_what_is_borrowed(tmp_path, measured):
    lender, borrower = (row.cell for row in STUDIES["table7"].rows[:2])
    notebook = ResultStore(tmp_path, {"num_seeds": 3}, {}, quick=False)
    assert notebook.seconds(borrower, [borrower]) == 7 + 3 * (1000 * 0.002 + 200 * 0.01)
    assert notebook.seconds(borrower, [lender, borrower]) == 7 + 3 * 200 * 0.01


def figures_of(table):
    """Leaves out the marks that a change of a default adds."""
    return table.read_text("utf-8").replace(f" {OUTDATED_NOTE}", "").replace(f", {OUTDATED}", "")


def test_the_trial_on_coco_has_every_cell_and_its_table_follows_from_its_records(tmp_path):
    shutil.copytree(RESULTS / "coco-trial" / "cells", tmp_path / "cells")
    assert {path.stem for path in (tmp_path / "cells").iterdir()} == {
        row.cell.name for row in ROWS if row.cell.needs == "coco"
    }
    assert main(["reproduce", "coco", "--no-train", f"--out={tmp_path}"]) == 0
    assert figures_of(tmp_path / "coco.md") == figures_of(RESULTS / "coco-trial" / "coco.md")


@pytest.mark.parametrize("with_records", [True, False])
def test_every_study_is_written_and_the_committed_tables_follow_from_the_records(tmp_path, with_records):
    if with_records:
        shutil.copytree(RESULTS / "cells", tmp_path / "cells")
    assert main(["reproduce", "all", "--no-train", f"--out={tmp_path}"]) == 0
    assert {path.stem for path in tmp_path.glob("*.tex")} == set(STUDIES)
    assert {path.stem for path in tmp_path.glob("*.png")} == set(PLOTS)
    for committed in RESULTS.glob("*.md"):
        alike = with_records or committed.stem == "coco"  # No cell on the full COCO has a record.
        assert (figures_of(committed) == figures_of(tmp_path / committed.name)) == alike
