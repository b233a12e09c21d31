"""Agents that were trained on texts, sounds or arrays label new ones, and their report shows them."""

import itertools

import numpy as np
import pandas as pd
import pytest
import soundfile

import ctd_jax
from ctd_jax.cli import main
from marks import BACKBONES

pytestmark = pytest.mark.slow

QUICK = {"num_seeds": 1, "regimes": "D", "decompose.steps": 200, "decompose.validations": 2, "evaluation.rounds": 100}
PITCHES = {"low": 300, "middle": 900, "high": 2400}
ANIMALS = ("cat", "eagle", "shark")


def train(workdir, data, **keys):
    config = ctd_jax.load_config("custom", QUICK | {f"data.{key}": value for key, value in keys.items()})
    return ctd_jax.run(config, workdir, data=data)


def labels(workdir, *objects):
    assert main(["describe", str(workdir), *map(str, objects), "--each", "--csv", str(workdir / "labels.csv")]) == 0
    return pd.read_csv(workdir / "labels.csv")


def hum(pitch, rng, rate=8000):
    return np.sin(2 * np.pi * PITCHES[pitch] * np.arange(rate // 4) / rate) / 2 + rng.normal(0, 0.05, rate // 4)


def test_sounds(quick_compilation, tmp_path, capsys):
    rng, run, new = np.random.default_rng(0), tmp_path / "run", tmp_path / "new"
    for folder, takes in ((tmp_path / "old", 60), (new, 1)):
        folder.mkdir()
        for pitch, take in itertools.product(PITCHES, range(takes)):
            soundfile.write(folder / f"{pitch}_{take}.wav", hum(pitch, rng), 8000)
    assert train(run, tmp_path / "old", pattern="{pitch}_*.wav")["regimes"]["D"]["single_acc"][0] > 0.9
    assert (run / "report.html").read_text("utf-8").count('src="data:audio/mpeg;base64,') >= 18

    (new / "broken.wav").write_text("no sound")
    said = labels(run, new)
    assert said.audio.tolist() == [f"{pitch}_0.wav" for pitch in said.pitch] and len(said) == 3
    assert "broken.wav cannot be read" in capsys.readouterr().err
    said[["audio"]].to_csv(new / "list.csv", index=False)
    pd.testing.assert_frame_equal(labels(run, new / "list.csv"), said)
    capsys.readouterr()
    assert main(["find", str(run), str(new), "middle", "--top=1"]) == 0
    assert capsys.readouterr().out.startswith(f"{new}/middle_0.wav\t")
    frame = pd.DataFrame({"audio": [{"array": hum(pitch, rng), "sampling_rate": 8000} for pitch in PITCHES]})
    assert ctd_jax.load(run)[0].sender.label(frame).pitch.tolist() == list(PITCHES)


@BACKBONES
def test_texts(quick_compilation, tmp_path, capsys):
    rows = [(f"<b>We</b> saw one {animal} on day {day}", animal) for animal in ANIMALS for day in range(60)]
    results = train(run := tmp_path / "run", pd.DataFrame(rows, columns=["note", "animal"]), text_column="note")
    assert results["data"]["input_shape"] == [384] and results["regimes"]["D"]["single_acc"][0] > 0.9
    page = (run / "report.html").read_text("utf-8")
    assert page.count("&lt;b&gt;We&lt;/b&gt; saw one") >= 18 and "<b>We" not in page

    new = ["=We saw one cat, at last", "We saw one eagle.npy", "We saw\none shark"]
    pd.DataFrame({"id": range(3), "note": new}).to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "new.txt").write_text("\n\n".join(text.replace("\n", " ") for text in new))
    for objects in ([tmp_path / "new.txt"], new, [tmp_path / "new.csv"]):
        assert tuple((said := labels(run, *objects, "--decline=0")).animal) == ANIMALS
    assert said.text.tolist() == [f"'{new[0]}", *new[1:]]
    capsys.readouterr()
    assert main(["find", str(run), str(tmp_path / "new.csv"), "shark", "--top=1"]) == 0
    assert capsys.readouterr().out.startswith("We saw one shark\t")
    assert main(["describe", str(run), "mistyped.csv"]) == 2 and "cannot be read" in capsys.readouterr().err

    sender = ctd_jax.load(run)[0].sender
    for objects in (new, pd.Series(new, [7, 8, 9]), pd.DataFrame({"text": new})):
        assert tuple(sender.label(objects, decline=0).animal) == ANIMALS
    assert sender.declines(["<b>We</b> saw one cat on day 7", "Interest rates rose again."]).tolist() == [False, True]
    with pytest.raises(ctd_jax.UserError, match="Object 2 is None, but these agents take texts"):
        sender.label(["a cat", None])


def test_arrays(quick_compilation, tmp_path, capsys):
    rng, kinds, run = np.random.default_rng(0), np.arange(186) % 3, tmp_path / "run"
    features = (np.eye(3, 8)[kinds] + rng.normal(0, 0.05, (186, 8))).reshape(-1, 2, 4)
    np.savez(tmp_path / "old.npz", features=features[:180], animal=np.take(ANIMALS, kinds[:180]))
    train(run, tmp_path / "old.npz")
    np.savez(tmp_path / "new.npz", features=features[180:])
    np.save(tmp_path / "new.npy", features[180:])
    np.save(tmp_path / "flat.npy", features[180:].reshape(6, 8))
    for name in ("new.npz", "new.npy", "flat.npy"):
        said = labels(run, tmp_path / name)
        assert said.row.tolist() == list(range(6)) and tuple(said.animal) == ANIMALS * 2
    np.savez(tmp_path / "other.npz", x=features)
    np.save(tmp_path / "other.npy", np.zeros((6, 7)))
    for name, cause in (("other.npz", "no array called features"), ("other.npy", "of shape (8,) each, not (6, 7)")):
        assert main(["describe", str(run), str(tmp_path / name), "--each"]) == 2 and cause in capsys.readouterr().err
