import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.reports.published import published
from ctd_jax.reports.spread import format_spread
from ctd_jax.sweeps.result_store import ResultStore
from ctd_jax.zoo.studies import find_studies

RESULTS = Path(__file__).parents[2] / "results"
STUDIES = find_studies()
ROWS = [row for study in STUDIES.values() for row in study.rows]


def test_spread_leaves_out_undefined_values():
    assert [format_spread(values) for values in ([1, None, 3], [0.5], [None])] == ["2.000 ± 1.414", "0.500", "–"]


def test_published_values():
    assert published("table4", "thing", "gumbel", "C/D")["acc"] == 0.993
    assert published("table2", "mnist", "codebook", "CtD-ZS")["cbm"] == 0.96
    assert published("table8", "mnist", "codebook", "D", "C-CB 20")["cbm"] == 0.665


@pytest.mark.slow
def test_a_cells_name_stands_for_one_config_that_holds_its_rows(tmp_path):
    store = ResultStore(tmp_path, {}, {"coco": "tfds", "mnist": "tfds"}, quick=False)
    configs = {}
    for row in ROWS:
        config = store.config(row.cell)
        assert configs.setdefault(row.cell.name, config) == config
        assert row.regime in config["regimes"].split(",")


@pytest.mark.slow
def test_the_committed_records_are_of_their_cells_with_no_flags():
    by_name = {row.cell.name: row.cell for row in ROWS}
    cells = [cell for name, cell in by_name.items() if (RESULTS / "cells" / f"{name}.json").exists()]
    assert {cell.name for cell in cells} == {path.stem for path in (RESULTS / "cells").iterdir()}
    assert ResultStore(RESULTS, {}, {"coco": "", "mnist": "digits"}, quick=False).pending(cells) == []


def test_the_trial_on_coco_has_every_cell_and_its_table_follows_from_its_records(tmp_path):
    shutil.copytree(RESULTS / "coco-trial" / "cells", tmp_path / "cells")
    assert {path.stem for path in (tmp_path / "cells").iterdir()} == {
        row.cell.name for row in ROWS if row.cell.needs == "coco"
    }
    assert main(["reproduce", "coco", "--no-train", f"--out={tmp_path}"]) == 0
    assert (tmp_path / "coco.md").read_bytes() == (RESULTS / "coco-trial" / "coco.md").read_bytes()


@pytest.mark.parametrize("with_records", [True, False])
@pytest.mark.slow
def test_every_study_is_written_and_the_committed_tables_follow_from_the_records(tmp_path, with_records):
    if with_records:
        shutil.copytree(RESULTS / "cells", tmp_path / "cells")
    assert main(["reproduce", "all", "--no-train", f"--out={tmp_path}"]) == 0
    assert {path.stem for path in tmp_path.glob("*.tex")} == set(STUDIES)
    pictured = {name for name, study in STUDIES.items() if study.plot}
    assert {path.stem for path in tmp_path.glob("*.png")} == pictured
    assert {path.stem for path in RESULTS.glob("*.png")} == pictured | {"labels"}
    for name in STUDIES.keys() - pictured:
        alike = with_records or name == "coco"  # No cell on the full COCO has a record.
        assert ((RESULTS / f"{name}.md").read_bytes() == (tmp_path / f"{name}.md").read_bytes()) == alike


@pytest.mark.slow
def test_a_paper_that_is_deleted_takes_only_its_studies_along(tmp_path):
    package = shutil.copytree(Path(ctd_jax.__file__).parent, tmp_path / "ctd_jax")
    for paper in ("rule_raven", "chaabouni", "kottur", "mu_goodman"):
        shutil.rmtree(package / "zoo" / paper)
    program = "from ctd_jax.zoo.studies import find_studies; print(*find_studies())"
    found = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    lost = {"generalisation", "zipf", "raven-table5", "raven-published", "raven-controls", "raven-channels"}
    lost |= {"out-of-distribution", "task-and-talk", "logical-concepts"}
    assert set(found.stdout.split()) == STUDIES.keys() - lost
