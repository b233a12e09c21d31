import json

import numpy as np
import pytest

import ctd_jax
from ctd_jax import metrics
from ctd_jax.cli import main
from helpers import contents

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
        ({"message": PADDED, "message_length": np.full(6, 3), "sender_input": VALUES}, [], PADDED),
        ({"message": np.c_[VALUES + 1, np.zeros(6)], "message_length": np.full(6, 3)}, [], VALUES + 1),
        ({"message": RELAXED[:, 0], "sender_input": np.eye(3, dtype=bool)[VALUES]}, [], PADDED[:, :1]),
        (
            {"message": PADDED[:, 0], "sender_input": np.ones((6, 4, 4)), "labels": VALUES},
            ["--phrases=labels"],
            PADDED[:, :1],
        ),
    ],
)
def test_an_egg_interaction_scores_as_its_messages_do(tmp_path, capsys, arrays, flags, messages):
    expected = metrics.score(messages, VALUES, shared_concepts=False)
    assert scored(tmp_path, capsys, *flags, **({"sender_input": ONE_HOTS} | arrays)) == pytest.approx(expected)


def test_measured_inputs_get_topsim_on_request(tmp_path, capsys):
    arrays = {"message": PADDED, "sender_input": VALUES + 0.5}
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
        ({"message": PADDED, "sender_input": np.stack([ONE_HOTS] * 2, axis=1)}, "no row of concepts"),
        ({"message": PADDED, "sender_input": VALUES, "message_length": LENGTHS + 1}, "from 0 to 3"),
    ],
)
def test_an_interaction_that_cannot_be_read_is_refused(tmp_path, capsys, arrays, cause):
    assert cause in scored(tmp_path, capsys, **arrays)


def test_an_export_is_a_seeds_messages_and_replaces_nothing(smoke_run, tmp_path, capsys):
    workdir, results = smoke_run
    assert main(["export", str(workdir), f"--out={tmp_path}", "--seed=1", "--regime=D"]) == 0
    corpus, phrases = (
        [*map(json.loads, (tmp_path / name).read_text().splitlines())] for name in ("corpus.jsonl", "phrases.jsonl")
    )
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
