import json
import shlex
import shutil
import subprocess
import sys
import types

import numpy as np
import pytest

import ctd_jax
from ctd_jax import metrics
from ctd_jax.cli import main
from helpers import RELEASE, contents

VALUES = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [2, 0], [2, 1]])
ONE_HOTS = np.hstack([np.eye(3)[VALUES[:, 0]], np.eye(2)[VALUES[:, 1]]]).astype("f")
SAID = [[1], [1, 4], [2], [2, 4], [3, 3, 3], [3, 4]]
PADDED = np.array([[1, 0, 2], [1, 4, 0], [2, 0, 0], [2, 4, 0], [3, 3, 3], [3, 4, 0]])
LENGTHS = np.array([2, 3, 2, 3, 3, 3])
RELAXED = 0.9 * np.eye(5)[PADDED] + 0.02


def scored(tmp_path, capsys, *flags, **arrays):
    np.savez(tmp_path / "interaction.npz", **arrays)
    status = main(["score", str(tmp_path / "interaction.npz"), "--json", *flags])
    said = capsys.readouterr()
    return json.loads(said.out) if status == 0 else said.err


@pytest.mark.parametrize(
    ("arrays", "flags", "messages"),
    [
        ({"message": PADDED, "message_length": LENGTHS, "labels": None}, [], SAID),
        ({"message": RELAXED, "message_length": LENGTHS - 0.3}, [], SAID),
        ({"message": PADDED, "message_length": None}, ["--end-token=0"], SAID),
        ({"message": PADDED, "message_length": np.full(6, 3), "sender_input": VALUES}, ["--by-place"], PADDED),
        ({"message": PADDED}, ["--no-end-token"], PADDED),
        ({"message": PADDED, "message_length": LENGTHS}, ["--end-token=0"], SAID),
        (
            {"message": PADDED, "message_length": LENGTHS},
            ["--no-end-token"],
            [[1, 0], *PADDED[1:2], [2, 0], *PADDED[3:]],
        ),
        ({"message": np.c_[VALUES, np.ones(6)], "message_length": np.full(6, 2)}, [], VALUES),
        (
            {"message": VALUES + np.array([2, 0]), "message_length": np.full(6, 2)},
            ["--no-end-token"],
            VALUES + np.array([2, 0]),
        ),
        ({"message": np.c_[VALUES + 1, np.zeros(6)], "message_length": np.full(6, 3)}, [], VALUES + 1),
        ({"message": RELAXED[:, 0], "sender_input": np.eye(3, dtype=bool)[VALUES]}, [], PADDED[:, :1]),
        (
            {"message": PADDED[:, 0], "sender_input": np.ones((6, 4, 4)), "labels": VALUES},
            ["--phrases=labels", "--by-place"],
            PADDED[:, :1],
        ),
    ],
)
def test_an_egg_interaction_scores_as_its_messages_do(tmp_path, capsys, arrays, flags, messages):
    expected = metrics.score(messages, VALUES, shared_concepts=False)
    assert scored(tmp_path, capsys, *flags, **({"sender_input": ONE_HOTS} | arrays)) == pytest.approx(expected)


def test_measured_inputs_get_topsim_on_request(tmp_path, capsys):
    arrays = {"message": PADDED, "message_length": np.full(6, 3), "sender_input": VALUES + 0.5}
    assert "--distance=euclidean" in scored(tmp_path, capsys, **arrays)
    assert scored(tmp_path, capsys, "--distance=euclidean", **arrays) == metrics.score(
        PADDED, VALUES + 0.5, distance="euclidean"
    )


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"message": PADDED}, "has no array sender_input, only message"),
        ({"message": PADDED[:5], "sender_input": VALUES}, "a row for each round"),
        ({"message": np.array([[1], [1, 2]], object), "sender_input": VALUES}, "message is no plain array"),
        ({"message": PADDED / 3, "sender_input": VALUES}, "neither word ids nor a softmax"),
        ({"message": PADDED + 1, "sender_input": np.stack([ONE_HOTS] * 2, axis=1)}, "no row of concepts"),
        ({"message": PADDED, "sender_input": VALUES, "message_length": LENGTHS + 1}, "from 0 to 3"),
        ({"message": PADDED, "sender_input": ONE_HOTS, "message_length": None}, "--end-token=0 if"),
        (
            {"message": VALUES + np.array([2, 0]), "sender_input": ONE_HOTS, "message_length": np.full(6, 2)},
            "--no-end-token",
        ),
        ({"message": PADDED, "sender_input": VALUES, "message_length": LENGTHS}, "--shared-concepts"),
    ],
)
def test_an_interaction_that_cannot_be_read_is_refused(tmp_path, capsys, arrays, cause):
    assert cause in scored(tmp_path, capsys, **arrays)


@pytest.mark.parametrize("inputs", [VALUES, np.eye(3)[VALUES]])
def test_an_interactions_values_can_be_shared(tmp_path, capsys, inputs):
    scores = scored(tmp_path, capsys, "--shared-concepts", message=VALUES + 1, sender_input=inputs)
    assert scores["cbm"] == scores["exact"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(("name", "zipped"), [("interaction_gpu0", True), ("it's $a; b.pt", False)])
def test_eggs_file_is_not_opened_and_the_printed_line_converts_it(tmp_path, capsys, name, zipped):
    torch = pytest.importorskip("torch")
    interaction = types.SimpleNamespace(
        sender_input=torch.tensor(ONE_HOTS),
        labels=None,
        message=torch.tensor(RELAXED, dtype=torch.bfloat16, requires_grad=True),
        message_length=torch.tensor(LENGTHS),
        aux={"acc": torch.ones(6)},
    )
    torch.save(interaction, tmp_path / name, _use_new_zipfile_serialization=zipped)
    assert main(["score", str(tmp_path / name)]) == 2
    *_, convert, score = capsys.readouterr().err.splitlines()
    subprocess.run(convert.replace("python", shlex.quote(sys.executable), 1), shell=True, check=True)
    assert main([*shlex.split(score)[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == pytest.approx(metrics.score(SAID, VALUES, shared_concepts=False))


def test_an_export_into_the_collection_has_its_layout(smoke_run, tmp_path):
    system = tmp_path / "elcc" / "systems" / "ctd"
    for regime, variant in (("C/D", "thing_C-D_seed-0"), ("D", "thing_D_seed-0")):
        assert ctd_jax.export(smoke_run[0], system, regime) == [system / "data" / variant]
        metadata = json.loads((system / "data" / variant / "metadata.json").read_text())
        assert metadata["metrics"]["system"]["acc"] == pytest.approx(100 * smoke_run[1]["regimes"][regime]["acc"][0])
    assert json.loads((system / "system.json").read_text())["system"]["observation_type"] == "vector"


def test_an_export_has_no_null_accuracy_and_no_second_corpus(tmp_path):
    run = shutil.copytree(RELEASE / "pictures", tmp_path / "run")
    results = json.loads((run / "results.json").read_text())
    results["regimes"]["D"]["acc"] = [None]
    (run / "results.json").write_text(json.dumps(results))
    (out,) = ctd_jax.export(run, tmp_path / "out", "D")
    assert "acc" not in json.loads((out / "metadata.json").read_text())["metrics"]["system"]
    (out / "a.jsonl").touch()
    with pytest.raises(ctd_jax.UserError, match=r"a\.jsonl for the corpus"):
        ctd_jax.export(run, out, "D")


def test_an_export_is_a_seeds_messages_and_replaces_nothing(smoke_run, tmp_path, capsys):
    workdir, results = smoke_run
    assert main(["export", str(workdir), f"--out={tmp_path}", "--seed=1", "--regime=D"]) == 0
    assert list(tmp_path.rglob("*.jsonl")) == [tmp_path / "corpus.jsonl"] and (tmp_path / "system.json").exists()
    corpus = list(map(json.loads, (tmp_path / "corpus.jsonl").read_text().splitlines()))
    phrases = json.loads((tmp_path / "phrases.json").read_text())
    assert corpus == ctd_jax.read_transcript(workdir, "D").query("seed == 1").message.tolist()
    metadata, before = json.loads((tmp_path / "metadata.json").read_text()), contents(tmp_path)
    assert (
        metadata["metrics"]["system"]["cbm"]
        == metrics.score(corpus, phrases)["cbm"]
        == results["regimes"]["D"]["cbm"][1]
    )
    for flags, cause in (([], "exists with other content"), (["--seed=7"], "has messages for 0, 1")):
        assert main(["export", str(workdir), f"--out={tmp_path}", *flags]) == 2
        assert cause in capsys.readouterr().err and contents(tmp_path) == before
    assert ctd_jax.export(workdir, tmp_path, seeds=[0, 1]) == [tmp_path / "seed-0", tmp_path / "seed-1"]
