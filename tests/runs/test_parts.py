"""A user's registered parts in a config's run: their options, their code and what they log."""

import shutil

import jax
import numpy as np
import pytest

import ctd_jax
from ctd_jax import UserError
from ctd_jax.agents import ENCODERS
from ctd_jax.channels import CHANNELS, Codebook
from ctd_jax.cli import main
from ctd_jax.config.systems import system_of
from ctd_jax.config.unread import warn_of_unread
from ctd_jax.runs.folder import RunFolder
from ctd_jax.worlds import WORLDS
from helpers import settings, stored

pytestmark = pytest.mark.usefixtures("registries", "quick_compilation")
SHORT = {"regimes": "D", "decompose.steps": 20}

MINE = """
import ctd_jax
from ctd_jax.channels import CHANNELS, Codebook

GAIN = 2.0

class LoudOptions(ctd_jax.Options):
    volume: float = ctd_jax.within(1, 0, 11)
    tone: str = ctd_jax.one_of("flat", "sharp")

def louder(value):
    return GAIN * value

class Loud(Codebook):
    options: LoudOptions = LoudOptions()

    def send(self, latents, length, blend, training):
        self.log("volume", louder(self.options.volume))
        return super().send(latents, length, blend, training)

CHANNELS["loud"] = Loud

def get_config():
    return ctd_jax.load_config("thing:smoke", {"channel.kind": "loud", "regimes": "D", "decompose.steps": 20})
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def run(workdir, extension, progress=None, **changes):
    ctd_jax.EXTENSIONS["mine"] = extension
    return ctd_jax.run(ctd_jax.load_config("thing:smoke", SHORT | {"extensions": "mine"} | changes), workdir, progress)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"loud.volume": 12}, "loud.volume is 12.0; it must be between 0 and 11"),
        ({"loud.volume": "high"}, "it must be a number"),
        ({"loud.tone": "round"}, "choose one of flat, sharp"),
        ({"loud.volum": 1}, "Did you mean loud.volume"),
    ],
)
def test_a_parts_own_keys_are_validated(mine, changes, cause):
    with pytest.raises(UserError, match=cause):
        ctd_jax.load_config(mine, changes)


@pytest.mark.slow
def test_they_are_saved_read_and_checked_and_a_subclass_is_a_codebook(mine, tmp_path, caplog, capsys):
    flags = ["run", f"--config={mine}", f"--workdir={tmp_path / 'run'}"]
    assert main([*flags, "--config.loud.volume=2.5"]) == 0 and "warning" not in capsys.readouterr().err
    folder = RunFolder(tmp_path / "run")
    assert folder.results()["config"]["loud"] == {"volume": 2.5, "tone": "flat"}
    assert [row["train_volume"] for row in folder.curves("decompose")] == [None, None, 5, 5, 5, 5]
    assert folder.code_words("D", 1).shape == (50, 64) and "Cosine similarity" in folder.report.read_text("utf-8")
    assert main(flags) == 2
    assert "loud.volume is 2.5 there and 1.0 here" in (error := capsys.readouterr().err) and "ctd resume" in error
    with pytest.raises(UserError, match=r"does not fit this run: loud\.volume"):
        ctd_jax.run(ctd_jax.load_config(mine, {"compose.init_from": folder.path}), tmp_path / "later")
    ctd_jax.load_config(mine, {"channel.repeats": True, "compose.load": "codebook"})
    warn_of_unread([settings(mine, {"channel.kind": "codebook", "loud.volume": 3})])
    assert "loud.volume has no effect, since the run does not use loud" in caplog.text

    del CHANNELS["loud"]
    (folder.path / "results.json").unlink()
    assert main(["resume", str(folder.path)]) == 2 and f"defined in {mine}" in capsys.readouterr().err
    assert main(["resume", str(folder.path), f"--extensions={mine}"]) == 0 and folder.finished
    del CHANNELS["loud"]
    assert main(["name", str(folder.path)]) == 2 and main(["name", str(folder.path), f"--extensions={mine}"]) == 0

    capsys.readouterr()
    mine.write_text("# A comment.\n" + MINE.replace("Codebook):", "Codebook):\n\n"))
    assert main([*flags, "--config.loud.volume=2.5"]) == 0 and "warning" not in capsys.readouterr().err
    mine.write_text(MINE.replace("GAIN = 2.0", "GAIN = 3.0"))
    assert main([*flags, "--config.loud.volume=2.5"]) == 0
    assert "the code of channel.kind=loud has changed" in capsys.readouterr().err
    (folder.path / "results.json").unlink()
    assert main([*flags, "--config.loud.volume=2.5"]) == 2 and "allow_changed_code" in capsys.readouterr().err
    assert main(["resume", str(folder.path), "--config.training.allow_changed_code"]) == 0
    assert "these results mix the two" in folder.results()["warnings"][-1]


@pytest.mark.slow
def test_they_are_swept(mine, tmp_path):
    table = ctd_jax.sweep(mine, {"loud.volume": [1, 4]}, tmp_path / "out", {"num_seeds": 1})
    assert table["loud.volume"].tolist() == [1, 4] and table.status.tolist() == ["finished"] * 2
    assert [ctd_jax.read_curves(tmp_path / "out/runs" / cell).train_volume.max() for cell in table.cell] == [2, 8]


def test_a_world_an_encoder_and_a_curriculum_get_their_options_too():
    class Size(ctd_jax.Options):
        size: int = 3

    class Wide(ENCODERS["mlp"]):
        options: Size = Size()

        def features(self, inputs, training):
            return inputs[:, : self.options.size]

    sizes, default = [], Size()
    ENCODERS["wide"] = Wide
    WORLDS["same"] = lambda settings, options=default: sizes.append(options.size) or WORLDS["thing"](settings)
    ctd_jax.CURRICULA["one"] = lambda _, options=default: [
        ctd_jax.Stage("a", "single", options.size, regimes={"D": "single"})
    ]
    parts = {"world": "same", "agents.encoder": "wide", "curriculum": "one"}
    config = settings("thing", parts | {"same.size": 4, "wide.size": 5, "one.size": 6})
    plan = system_of("same").experiment(config).plans["a"]
    kernel = plan.trainer.shapes.receiver.params["encoder"]["hidden"]["kernel"]
    assert (sizes, kernel.shape[0], plan.stage.steps) == ([4], 5, 6)


def test_replacing_a_users_entry_is_never_silent(mine, caplog):
    ctd_jax.load_config(mine), ctd_jax.load_config(mine)
    assert "warning" not in caplog.text
    ctd_jax.load_config(shutil.copy(mine, mine.with_name("other.py")))
    assert f"channel.kind=loud was Loud of {mine}, and is now Loud of {mine.with_name('other.py')}" in caplog.text

    class Mine(Codebook):
        pass

    CHANNELS.update(codebook=Mine, reinforce=CHANNELS["gumbel"])
    for name in ("thing:open", "raven:codebook"):
        config = settings(name)
        _, agents = system_of(config.world).players(config, {"concepts": "ab", "phrase_length": 1}, "compose", "single")
        assert type(agents["channel"]) is Mine
    with pytest.raises(UserError, match="You have registered the channel reinforce"):
        system_of("raven").experiment(settings("raven"))
    WORLDS["raven"] = WORLDS["thing"]
    assert system_of("raven") is system_of("thing")


@pytest.mark.slow
def test_a_loss_term_trains_and_logged_values_reach_the_curves_and_the_report(tmp_path, smoke_run):
    class Mine(ctd_jax.Extension):
        def losses(self, step):
            return {"pull": 100 * (step.owners.receiver.params["encoder"]["hidden"]["bias"] - 1) ** 2}

        def measure(self, step):
            return {"progress": step.progress, "noise": jax.random.uniform(step.key)}

        def validate(self, validation):
            return {"mark": 1000 * validation.seed + validation.step, "won": np.mean(validation.correct)}

    changes = {"evaluation.curves": "cbm,topsim", "evaluation.split": "validation", "evaluation.rounds": 20}
    results = run(tmp_path, Mine, **changes, **{"decompose.learning_rate": 5e-3})
    curves = ctd_jax.read_curves(tmp_path)
    bias = stored(tmp_path, "decompose").receiver.params["encoder"]["hidden"]["bias"]
    assert bias.min() > 0.02 > stored(smoke_run[0], "decompose").receiver.params["encoder"]["hidden"]["bias"].min()
    assert curves.validation_mark.tolist() == [0, 1000, 10, 1010, 20, 1020]
    assert curves.train_progress.tolist()[2:] == pytest.approx([0.225, 0.225, 0.725, 0.725])
    assert curves.train_noise[2:].nunique() == 4 and curves.train_pull[2:].between(85, 100).all()
    assert curves.validation_won.equals(curves.validation_acc)
    selected = curves.set_index(["seed", "step"]).loc[list(enumerate(results["selected_step"]["D"]))]
    assert selected.validation_cbm.tolist() == pytest.approx(results["regimes"]["D"]["cbm"], abs=1e-5)
    assert "validation_topsim" in (tmp_path / "report.html").read_text("utf-8")
    assert b"decompose/train_pull" in next((tmp_path / "tensorboard/decompose/seed-1").iterdir()).read_bytes()
