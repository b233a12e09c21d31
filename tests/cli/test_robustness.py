import json
import os
import shutil
import subprocess
import sys

import pytest

import ctd_jax
from ctd_jax.cli import main
from helpers import FAULTS, STORED, contents

CHILD = """
import json, sys
from ctd_jax.cli import main
print([main(command) for command in json.loads(sys.argv[1])])
"""


def statuses(commands, prefix=(), **environment):
    """Gives the commands in one new process, and returns their statuses and all that they printed."""
    listed = json.dumps([list(map(str, command)) for command in commands])
    done = subprocess.run(
        [*prefix, sys.executable, "-c", CHILD, listed], env=os.environ | environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout.splitlines()[-1]), (done.stdout + done.stderr).decode()


@pytest.mark.slow
def test_what_may_not_be_read_is_named_and_left_alone(smoke_run, tmp_path):
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    if as_a_user and not shutil.which("setpriv"):
        pytest.skip("root may read everything, and there is no setpriv to give that up")
    (shut := tmp_path / "shut").mkdir(0)
    workdir = shutil.copytree(smoke_run[0], tmp_path / "run")
    (workdir / "results.json").unlink()
    before, hidden = contents(workdir), next((workdir / "checkpoints/decompose/d").iterdir())
    hidden.chmod(0)
    run = ["run", "--config=thing:smoke", "--config.regimes=D,CtD-ZS,CtD,C/D"]
    commands = [
        [*run, f"--workdir={workdir}"],
        [*run, f"--workdir={shut}/a"],
        [*run, f"--config.compose.init_from={shut}/a"],
        *(["run", f"--config={name}", f"--config.data.source={shut}/a"] for name in ("custom", "mnist", "coco")),
        ["run", f"--config={shut}/a.py"],
        ["sweep", "--config=thing", "--grid", "first_seed=0", f"--out={shut}/a"],
        ["reproduce", "table2", f"--out={shut}"],
        *([command, f"{shut}/a"] for command in ("report", "name", "score")),
    ]
    found, said = statuses(commands, as_a_user)
    hidden.chmod(0o644)
    shut.chmod(0o755)
    assert found == [2] * len(commands) and said.count("Permission denied") == len(commands)
    assert "damaged" not in said and contents(workdir) == before


@pytest.mark.slow
def test_an_ascii_terminal_gets_escapes(smoke_run):
    run = ["run", "--config=thing:smoke", "--config.regimes=D,CtD-ZS,CtD,C/D", f"--workdir={smoke_run[0]}"]
    found, said = statuses([["score", FAULTS / "score-accent.csv"], run], PYTHONIOENCODING="ascii")
    assert found == [0, 0] and "\\xe9: red" in said and "CBM" in said


@pytest.mark.parametrize(
    ("name", "kept", "cause"),
    [
        ("transcripts/CtD/seed-0.jsonl", lambda text: "", "it has 0 of the 24 scored rounds"),
        ("transcripts/CtD/seed-0.jsonl", lambda text: text[: text.index("\n") + 1], "it has 1 of the 24"),
        ("transcripts/D/seed-0.jsonl", lambda text: text[:-9], "seed-0.jsonl cannot be read"),
        ("curves/compose.csv", lambda text: text[:-9], "it is cut short"),
        ("galleries/D.json", lambda text: text[:-9], "D.json cannot be read"),
    ],
)
def test_a_file_that_was_cut_is_named(tmp_path, capsys, name, kept, cause):
    workdir = shutil.copytree(STORED, tmp_path / "run")
    (workdir / name).write_text(kept((workdir / name).read_text()))
    for command in ("report", "name")[: 1 + ("transcripts" in name)]:
        assert main([command, str(workdir)]) == 2 and cause in capsys.readouterr().err


@pytest.mark.slow
def test_the_agent_commands_take_what_they_print(tmp_path, capsys):
    changes = {"data.source": FAULTS / "table-comma-in-value.csv", "num_seeds": 1, "regimes": "D"}
    ctd_jax.run(ctd_jax.load_config("custom:smoke", changes | {"decompose.steps": 100}), tmp_path)

    def printed(command, *words):
        assert main([command, str(tmp_path), *words]) == 0
        return capsys.readouterr().out.rstrip("\n")

    cities = [f"city={city}" for city in ("Paris, France", "Paris, Texas", "Rome")]
    objects = [f"{cities[1]},size=small,served=hot", f"{cities[1]} size=large served=cold"]
    word, gloss = (line := printed("describe", *objects)).split("\t")
    assert gloss == cities[1] and printed("describe", gloss) == line
    for message in (word, f"w{word}", f"[{word}]", f"w{word} = {gloss}", line, printed("describe", gloss, "--each")):
        assert printed("choose", *cities, f"--message={message}") == gloss
    assert printed("name", f"[{word}, {word}]") == printed("name", f"w{word}", word) == f"{line}\n{line}"
