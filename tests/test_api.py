"""The public names: their reprs, tables, types and reference, and what importing them leaves alone."""

import ast
import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pandas as pd
import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.runs.folder import RunFolder
from helpers import ALL_REGIMES, ODD_NAME, RELEASE, outputs

ROOT = Path(__file__).parents[1]
PUBLIC = [
    "ctd_jax",
    *(f"ctd_jax.{name}" for name in ("functional", "metrics", "agents", "channels", "games", "worlds")),
]
NAMES = {
    (home, name): getattr(module, name)
    for home in PUBLIC
    for module in [importlib.import_module(home)]
    for name in module.__all__
}


def test_reprs_are_short(smoke_run):
    run = ctd_jax.load(smoke_run[0])
    assert repr(run[1].sender) == f"<TrainedSender of {smoke_run[0].name}, CtD, seed 1>"
    assert all(len(repr(one)) < 120 for one in (run, run[0], run[0].receiver, smoke_run[1]))
    assert json.loads(json.dumps(smoke_run[1])) == ast.literal_eval(str(smoke_run[1])) == smoke_run[1]


def test_results_transcripts_and_curves_are_data_frames(smoke_run):
    workdir, results = smoke_run
    scores = results.to_frame().set_index(["regime", "seed"])
    assert len(scores) == 8 and scores.acc["C/D"].tolist() == results["regimes"]["C/D"]["acc"]
    assert scores.acc_binary.dtype == float and ctd_jax.read_results(workdir).equals(results.to_frame())
    rounds = ctd_jax.read_transcript(workdir)
    assert rounds.groupby("seed").correct.mean().tolist() == results["regimes"]["CtD"]["acc"]
    assert ctd_jax.read_transcript(workdir, "D", 1).message[7] == RunFolder(workdir).transcript("D", 1)[7]["message"]
    assert ctd_jax.read_curves(workdir).groupby("stage").step.max().to_dict() == {
        "compose": 10,
        "decompose": 40,
        "scratch": 50,
    }
    with pytest.raises(ctd_jax.UserError, match="choose one of 0, 1"):
        ctd_jax.read_transcript(workdir, seed=2)


def test_a_sweep_returns_its_table_and_has_a_report(smoke_run, tmp_path, caplog, capsys):
    grid, out = {"compose.init_from": [str(smoke_run[0]), f"={ODD_NAME}"]}, tmp_path / "grid"
    table = ctd_jax.sweep(ctd_jax.load_config("thing:smoke"), grid, out, {"regimes": "D"})
    assert table.status.tolist() == ["finished", "finished", "failed"] and "holds no DECOMPOSE" in caplog.text
    assert table.acc[:2].tolist() == smoke_run[1]["regimes"]["D"]["acc"]
    pd.testing.assert_frame_equal(
        *(own.fillna({"regime": "", "warning": ""}) for own in (ctd_jax.read_results(out), table))
    )
    (out / "report.html").unlink()
    assert main(["report", str(out)]) == 0
    page = (out / "report.html").read_text("utf-8")
    assert f"{table.acc.mean():.3f} ± {table.acc.std():.3f}" in page and "&lt;i&gt;" in page and "<i>" not in page
    (link,) = re.findall(r'href="(\./.*?)"', page)
    assert (out / link.replace("%3D", "=")).is_file()
    assert main(["report", str(out), str(smoke_run[0])]) == 2 and "one sweep" in capsys.readouterr().err


def test_resume_keeps_the_folders_config_when_defaults_change(smoke_run, tmp_path, monkeypatch, capsys):
    workdir = shutil.copytree(smoke_run[0], tmp_path / "run")
    (workdir / "results.json").unlink()
    shutil.rmtree(workdir / "checkpoints" / "compose")
    monkeypatch.setitem(ctd_jax.config.SMOKE_RECIPE, "compose.steps", 20)
    with pytest.raises(ctd_jax.UserError, match=f"compose.steps is 10 there and 20 here.*`ctd resume {workdir}`"):
        ctd_jax.run(ctd_jax.load_config("thing:smoke", ALL_REGIMES), workdir)
    assert main(["resume", str(workdir), "--config.num_seeds=3"]) == 2 and "cannot change" in capsys.readouterr().err
    assert main(["resume", str(tmp_path / "nothing")]) == 2 and "config.json" in capsys.readouterr().err
    assert main(["resume", str(workdir), "--config.training.save_seconds=5"]) == 0 and "ACC" in capsys.readouterr().out
    assert outputs(workdir) == outputs(smoke_run[0])


def test_a_run_outlives_the_folder_that_it_borrowed_from(smoke_run, tmp_path):
    lender = shutil.copytree(smoke_run[0], tmp_path / "lender")
    results = ctd_jax.run(
        ctd_jax.load_config("thing:smoke", {"compose.init_from": lender, "regimes": "D"}), tmp_path / "run"
    )
    shutil.rmtree(lender)
    (tmp_path / "run" / "results.json").unlink()
    assert ctd_jax.resume(tmp_path / "run") == results


@pytest.mark.slow
def test_importing_and_loading_change_no_setting_of_jax_and_load_no_other_world():
    script = f"""
        import json, os, sys, jax
        before = dict(jax.config.values), dict(os.environ)
        import ctd_jax
        ctd_jax.run, ctd_jax.functional, ctd_jax.Stage, ctd_jax.teach, ctd_jax.sweep, ctd_jax.cross_play
        ctd_jax.load_config("thing")
        ctd_jax.load({str(RELEASE / "codebook")!r})[0].sender.describe(["star, red"])
        changed = [key for key, value in before[0].items() if jax.config.values[key] != value]
        changed += [key for key in os.environ if "JAX" in key and key not in before[1]]
        print(json.dumps([changed, list(sys.modules)]))
    """
    changed, loaded = json.loads(subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)]))
    others = r"ctd_jax.*(raven|mnist|shape|coco|qrc|custom|backbones)|huggingface_hub|zxingcpp|mlxtend"
    declarations = {"ctd_jax.zoo.rule_raven", "ctd_jax.zoo.rule_raven.settings"}  # They hold only its config keys.
    assert changed == [] and "ctd_jax.runs.trained" in loaded
    assert {name for name in loaded if re.match(others, name)} <= declarations


def test_only_rule_ravens_package_asks_whether_the_world_is_rule_raven():
    asking = re.compile(r"""[=!]= *(["']raven["']|RAVEN|WORLD)\b|\bin \(?["']raven["']|isinstance\(.*Raven""")
    sources = [path for kind in ("py", "html") for path in (ROOT / "ctd_jax").rglob(f"*.{kind}")]
    assert asking.search("if world == RAVEN:") and len(sources) > 100
    assert [path for path in sources if "rule_raven" not in path.parts and asking.search(path.read_text("utf-8"))] == []


def test_no_public_signature_has_a_bare_any():
    bare = []
    for (home, name), value in NAMES.items():
        if inspect.isclass(value) or inspect.isfunction(value):
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(value))).body
            for node in definition.body if inspect.isclass(value) else [definition]:
                if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                    notes = [node.returns, *(one.annotation for one in ast.walk(node.args) if isinstance(one, ast.arg))]
                    bare += [
                        f"{home}.{name}.{node.name}"
                        for note in notes
                        if note and re.search(r"\bAny\b", ast.unparse(note))
                    ]
    assert bare == []


@pytest.mark.slow
def test_a_users_mypy_sees_real_signatures(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import ctd_jax\n"
        "reveal_type(ctd_jax.run('thing')['regimes']['D']['acc'])\n"
        "reveal_type(ctd_jax.load('run')[0].sender.describe(['star']))\n"
        "reveal_type(ctd_jax.teach('run')['acc'])\n"
        "ctd_jax.run('thing', wrokdir='run')\n"
        "ctd_jax.laod\n"
        "ctd_jax.Stage('a', 'single', 'ten')\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--ignore-missing-imports", "mine.py"]
    said = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"MYPYPATH": str(ROOT)}, capture_output=True, text=True
    ).stdout
    revealed = re.findall(r'Revealed type is "(.*)"', said.replace("builtins.", ""))
    assert revealed == ["list[float | None]", "list[int]", "list[list[float]]"]
    assert re.findall(r"mine.py:(\d+): error", said) == ["5", "6", "7"]


def test_the_reference_documents_every_public_name():
    parts = (ROOT / "docs" / "reference" / "api.md").read_text("utf-8").split("\n## ")[1:]
    pages = {part.partition("\n")[0]: part for part in parts}
    described = {
        (home, name)
        for home, page in pages.items()
        for name in re.findall(r"### (\w+)\n\n(?:```.*\n.*\n```\n\n)?[^#<`]", page)
    }
    assert [name for name, value in NAMES.items() if name not in described and not inspect.ismodule(value)] == []
