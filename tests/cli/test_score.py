import json
import subprocess
import sys
from pathlib import Path

import pytest

from ctd_jax import metrics
from ctd_jax.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "messages.csv"


def scored(capsys, *flags):
    assert main(["score", "--json", *map(str, flags)]) == 0
    return json.loads(capsys.readouterr().out)


def test_it_starts_without_jax_and_keeps_words_as_text():
    done = subprocess.run([sys.executable, "-Ximporttime", "-m", "ctd_jax", "score", EXAMPLE], capture_output=True)
    assert done.returncode == 0 and b"| ctd_jax" in done.stderr and b" jax\n" not in done.stderr
    lines = done.stdout.decode().splitlines()
    assert {"007: star", "NA: ring", "null: square", "é: blue", "cbm             0.9474"} <= set(lines)  # 18 of 19


def test_json_is_what_the_function_returns_from_every_format(tmp_path, capsys):
    rows = [[cell.split() for cell in line.split(",")] for line in EXAMPLE.read_text("utf-8").splitlines()[1:]]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"phrase": p, "message": m}) for m, p in rows))
    ended = "".join(f"{' '.join(p)}\t{' '.join(m)} </s> pad\n" for m, p in rows)
    (tmp_path / "a.tsv").write_text("Phrase\tMessage\n" + ended, "utf-8")
    expected = metrics.score(*zip(*rows, strict=True))
    assert scored(capsys, EXAMPLE) == scored(capsys, tmp_path / "a.jsonl") == expected
    assert scored(capsys, tmp_path / "a.tsv", "--end-token=</s>") == expected != scored(capsys, tmp_path / "a.tsv")


def test_a_transcript_scores_as_its_run_did(smoke_run, capsys):
    scores = scored(capsys, smoke_run[0] / "transcripts/CtD/seed-1.jsonl")
    assert scores == {key: smoke_run[1]["regimes"]["CtD"][key][1] for key in scores}


def test_attributes_that_number_their_own_values(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("message,phrase\na c,0 0\na d,0 1\nb c,1 0\nb d,1 1\n")
    assert scored(capsys, tmp_path / "a.csv", "--by-place")["cbm"] == 1
    assert main(["score", str(tmp_path / "a.csv")]) == 0 and "--by-place" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "message,label\na,b\n", "names message and phrase"),
        ("a.csv", "message,phrase\n,b\na,\n", "row 3: the phrase is empty"),
        ("a.csv", f"message,phrase\n{'a ' * 1001},b\n", "has length 1,001"),
        ("a.csv", "message,phrase\n" + "".join(f"{n},{n}\n" for n in range(10_001)), "10,001 words"),
        ("a.jsonl", '{"message": null, "phrase": ["a"]}', "row 1: the message is null"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_exits_2(tmp_path, capsys, name, content, cause):
    (tmp_path / name).write_text(content)
    assert main(["score", str(tmp_path / name)]) == 2 and cause in capsys.readouterr().err


def test_eggs_tensors():
    torch = pytest.importorskip("torch")
    words, labels = torch.tensor([[1, 3, 0], [2, 0, 4], [1, 4, 0]]), torch.tensor([[5.0, 7], [6, 7], [5, 8]])
    expected = metrics.score([[1, 3], [2], [1, 4]], [[5, 7], [6, 7], [5, 8]])
    relaxed = (9.0 * torch.nn.functional.one_hot(words)).requires_grad_().softmax(-1)
    for messages in (words, relaxed, list(words), [list(row) for row in words]):
        assert metrics.score(messages, labels, end_token=0) == expected
    assert metrics.lexicon(words[:, 0], labels[:, 0].long()) == {1: 5, 2: 6}
    with pytest.warns(UserWarning, match="look one-hot"):
        metrics.score(relaxed[:, 0], labels)
