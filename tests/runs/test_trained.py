import shutil

import jax
import numpy as np
import pytest

import ctd_jax
from ctd_jax import UserError
from ctd_jax.channels.quantized import Quantized
from ctd_jax.cli import main
from ctd_jax.runs.folder import RunFolder
from helpers import DRINKS, STORED, observe


def replay(workdir, count=12):
    """Has the loaded agents play the first scored rounds again. Returns their record and the run's."""
    run = ctd_jax.load(workdir)
    seed = list(run)[-1]
    task = run.experiment().scored_task("composite")
    sender, receiver, _ = run[seed]
    rounds, targets, played = task.scored_rounds[0], task.spec.sender_targets, []
    sides = [observe(task.world, jax.tree.map(lambda part: np.concatenate(part[:count]), side)) for side in rounds[1:]]
    for seen, candidates in zip(*(np.split(side, count) for side in sides), strict=True):
        message = sender.describe(seen[:targets], distractors=seen[targets:] if len(seen) > targets else None)
        scores = receiver.scores(message, candidates)
        played.append((message, pytest.approx(max(scores), abs=1e-4), scores))
    recorded = RunFolder(workdir).transcript(run.regime, seed)[:count]
    assert [(message, best) for message, best, _ in played] == [
        (row["message"], scores[row["choice"]]) for row, (*_, scores) in zip(recorded, played, strict=True)
    ]
    return [row["message"] for row in recorded]


def test_loaded_agents_repeat_their_transcript(smoke_run):
    assert {len(message) for message in replay(smoke_run[0])} == {5}


@pytest.mark.slow
def test_so_do_those_on_pictures(drawn_run):
    assert {len(message) for message in replay(drawn_run)} == {3}


@pytest.mark.parametrize(("channel", "game"), [("gumbel", "diff"), ("quantized", "mref")])
@pytest.mark.slow
def test_so_do_recurrent_agents_with_an_end_token(quick_compilation, tmp_path, monkeypatch, channel, game):
    emit = Quantized.emit  # Untrained, it leans against ending by 2. This takes that back.
    monkeypatch.setattr(Quantized, "emit", lambda self, outputs, mode: emit(self, outputs.at[:, -1].add(2), mode))
    changes = {"channel.kind": channel, "game.kind": game, "channel.end_token": True, "channel.num_words": 3}
    changes |= {"regimes": "C/D", "decompose.steps": 0, "compose.steps": 0, "data.source": DRINKS}
    ctd_jax.run(ctd_jax.load_config("custom:smoke", changes), tmp_path)
    assert len({len(message) for message in replay(tmp_path, count=40)}) > 1


@pytest.mark.slow
def test_pictures_on_the_command_line_with_no_data_set(drawn, drawn_run, tmp_path, capsys):
    workdir = shutil.copytree(drawn_run, tmp_path / "moved")
    for name in ("config.json", "results.json"):
        (workdir / name).write_text((workdir / name).read_text().replace(str(drawn), "gone.csv"))
    pictures = [str(drawn.parent / f"pictures/{n}.png") for n in range(4)]
    sender, receiver, lexicon = ctd_jax.load(workdir)[0]
    message = sender.describe(pictures[:2])
    text = " ".join(map(str, message))
    for command, expected in (
        (["describe", workdir, *pictures[:2]], f"{text}\t{', '.join(lexicon.get(word, '?') for word in message)}"),
        (["choose", workdir, *pictures, "--message", text], pictures[receiver.choose(message, pictures)]),
        (["name", workdir, f"w{min(lexicon)}"], f"{min(lexicon)}\t{lexicon[min(lexicon)]}"),
    ):
        assert main(list(map(str, command))) == 0 and capsys.readouterr().out == expected + "\n"


def test_the_stored_run_of_format_1_opens_whole(tmp_path):
    run = ctd_jax.load(STORED)
    sender, receiver, lexicon = run[0]
    drinks = [["drink=tea", "size=large"], ["drink=cocoa", "size=large"], ["drink=tea", "size=small"]]
    message = sender.describe(drinks[1:2])
    assert sorted(lexicon[word] for word in message) == drinks[1] and receiver.choose(message, drinks) == 1
    assert main(["report", str(STORED), f"--out={tmp_path / 'report.html'}"]) == 0
    assert "drink=cocoa" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda agents: agents.sender.describe([["drink=tee"]]), "Did you mean drink=tea"),
        (lambda agents: agents.sender.describe("drink=tea"), "Give a list"),
        (lambda agents: agents.sender.describe([np.ones(3)]), r"shape \(8,\)"),
        (lambda agents: agents.sender.describe(["drink=tea"], length=9), "longer than the codebook"),
        (lambda agents: agents.receiver.choose([8], ["drink=tea"]), "from 0 to 7"),
        (lambda agents: agents.receiver.choose([], ["drink=tea"]), "from 0 to 7"),
    ],
)
def test_a_mistake_names_its_cause(use, cause):
    with pytest.raises(UserError, match=cause):
        use(ctd_jax.load(STORED)[0])


def test_a_newer_format_an_unfinished_run_and_a_missing_seed_are_refused(tmp_path, capsys):
    workdir = shutil.copytree(STORED, tmp_path / "run")
    assert main(["name", str(workdir), "--seed=4"]) == 2 and "without diverging: 0" in capsys.readouterr().err
    (workdir / "results.json").write_text('{"format_version": 4}')
    assert main(["report", str(workdir)]) == 2 and "format version 4" in capsys.readouterr().err
    (workdir / "results.json").unlink()
    assert main(["name", str(workdir)]) == 2 and "has not finished" in capsys.readouterr().err
