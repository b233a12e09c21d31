import csv
import json
import shutil
import statistics

import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.config import SMOKE_RECIPE
from ctd_jax.zoo.ctd.studies import STUDIES
from helpers import contents

QUICK = ["--quick", "--worlds=thing"]
CELLS = {row.cell.name: row.cell for row in STUDIES["table7"].rows}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    assert main(["reproduce", "table2", "table7", "figure6", *QUICK, f"--out={folder}"]) == 0
    return folder


def record(out, name):
    return json.loads((out / "cells" / f"{name}.json").read_text())


@pytest.mark.slow
def test_our_numbers_stand_beside_the_published_ones_in_three_formats(out):
    values = record(out, "thing-codebook-scratch")["regimes"]["C/D"]["cbm"]
    mean, sd = statistics.fmean(values), statistics.stdev(values)
    assert f"{mean:.3f} ± {sd:.3f} [0.25] |" in (out / "table2.md").read_text("utf-8")
    assert rf"{mean:.3f} $\pm$ {sd:.3f} {{[}}0.25] & " in (out / "table2.tex").read_text()
    rows = {
        (row["world"], row["regime"], row["metric"]): row
        for row in csv.DictReader((out / "table2.csv").read_text().splitlines())
    }
    assert float(rows["thing", "C/D", "cbm"]["mean"]) == pytest.approx(mean, rel=1e-5)
    assert [rows["mnist", "CtD", "acc"][key] for key in ("mean", "paper", "cell")] == ["", "0.81", "not run"]
    assert (out / "figure6.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_quick_cell_is_marked_as_a_trial_in_each_format(out):
    assert "| THING |  | CtD | 2, trial |" in (table := (out / "table2.md").read_text("utf-8")) and "no result" in table
    assert "THING &  & CtD & 2, trial &" in (out / "table2.tex").read_text()
    rows = csv.DictReader((out / "table2.csv").read_text().splitlines())
    assert {row["world"]: row["trial"] for row in rows} == {"thing": "True", "shape": "", "mnist": "", "qrc": ""}


@pytest.mark.slow
def test_a_cell_that_borrows_decompose_equals_one_that_trains_it(out, tmp_path):
    name = "thing-codebook-compose-targets-1"
    assert not (out / "runs" / name / "curves" / "decompose.csv").exists()
    borrowed = record(out, name)
    assert str(out) not in json.dumps(borrowed)
    assert ctd_jax.run(borrowed["config"], tmp_path)["regimes"] == borrowed["regimes"]


@pytest.mark.slow
def test_finished_cells_are_skipped(out, monkeypatch):
    before = contents(out)
    monkeypatch.setattr(ctd_jax, "run", pytest.fail)
    assert main(["reproduce", "table2", *QUICK, f"--out={out}"]) == 0
    assert contents(out) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["table2", "--worlds=thing"], "is of a different run: num_seeds is 2 there and 5 here"),
        (["table3"], "table2, table4"),
        (["table2", "--worlds=mars"], "--worlds is 'mars'"),
        (["table2", "--config.channel.kind=gumbel"], "Each cell sets channel.kind"),
    ],
)
def test_a_mistake_exits_2_and_changes_nothing(out, capsys, flags, cause):
    before = contents(out)
    assert main(["reproduce", *flags, f"--out={out}"]) == 2
    assert cause in capsys.readouterr().err and contents(out) == before


@pytest.mark.slow
def test_a_changed_default_marks_a_record_as_outdated_until_it_is_remade(out, tmp_path, monkeypatch, capsys):
    copy = shutil.copytree(out, tmp_path / "copy")
    command, before = ["reproduce", "table7", *QUICK, f"--out={copy}"], contents(copy / "runs")
    assert record(copy, "thing-codebook")["recipe"] == {"name": "thing:adam", "quick": True, "changes": {}}
    assert "outdated" not in (copy / "table7.md").read_text("utf-8")
    monkeypatch.setitem(SMOKE_RECIPE, "decompose.learning_rate", 4e-3)
    assert main(command) == 0 and contents(copy / "runs") == before
    assert "Outdated in 2 of the cells" in (said := capsys.readouterr().out)
    assert "decompose.learning_rate is 0.005 in the record and 0.004 today" in said
    for name, mark in (("md", "| 2, outdated, trial |"), ("tex", "& 2, outdated, "), ("csv", "thing-codebook,True")):
        assert mark in (copy / f"table7.{name}").read_text("utf-8")

    assert main([*command, "--remake"]) == 0 and "outdated" not in capsys.readouterr().out.lower()
    assert record(copy, "thing-codebook")["config"]["decompose"]["learning_rate"] == 4e-3
    assert before.items() < contents(copy / "runs").items()


@pytest.mark.slow
def test_a_record_of_the_last_release_is_outdated_and_not_refused(out, tmp_path, capsys):
    (tmp_path / "cells").mkdir()
    for name in ("thing-codebook", "thing-codebook-compose-targets-1"):
        old = {key: value for key, value in record(out, name).items() if key not in ("recipe", "untrained", "revision")}
        old["config"] = ctd_jax.load_config("thing", CELLS[name].changes).to_dict()
        old["config"]["training"]["select_by"] = "combined"
        (tmp_path / "cells" / f"{name}.json").write_text(json.dumps(old))
    assert main(["reproduce", "table7", "--worlds=thing", f"--out={tmp_path}"]) == 0
    assert not (tmp_path / "runs").exists()
    assert "select_by is 'combined' in the record and 'accuracy' today" in capsys.readouterr().out
    assert main(["reproduce", "table7", *QUICK, f"--out={tmp_path}"]) == 2


@pytest.mark.slow
def test_a_key_that_a_cell_does_not_read_leaves_its_record_current(out, tmp_path, capsys):
    (tmp_path / "cells").mkdir()
    for name in ("thing-codebook", "thing-codebook-compose-targets-1"):
        old = record(out, name)
        old["config"]["channel"]["temperature"] = 9.0
        (tmp_path / "cells" / f"{name}.json").write_text(json.dumps(old))
    assert main(["reproduce", "table7", *QUICK, "--no-train", f"--out={tmp_path}"]) == 0
    assert "outdated" not in capsys.readouterr().out.lower()
