import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from ctd_jax import metrics
from ctd_jax.cli import main
from helpers import RELEASE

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
    assert scored(capsys, tmp_path / "a.tsv", "--end-token=</s>") == expected


def test_a_transcript_scores_as_its_run_did(smoke_run, capsys):
    scores = scored(capsys, smoke_run[0] / "transcripts/CtD/seed-1.jsonl")
    assert scores == {key: smoke_run[1]["regimes"]["CtD"][key][1] for key in scores}


def test_a_stored_transcript_of_digits_needs_no_flag(capsys):
    path = RELEASE / "pictures/transcripts/CtD-ZS/seed-0.jsonl"
    stored = json.loads((RELEASE / "pictures/results.json").read_text())["regimes"]["CtD-ZS"]
    assert scored(capsys, path)["cbm"] == stored["cbm"][0] != scored(capsys, path, "--by-place")["cbm"]


def written(tmp_path, **columns):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return tmp_path / "a.csv"


def refusal(capsys, *flags):
    assert main(["score", *map(str, flags)]) == 2
    said = capsys.readouterr()
    assert not said.out
    return said.err


WORDS = ["a x", "a y", "b x", "b y"]
CONCEPTS = ["red star", "red ring", "blue star", "blue ring"]
HYPHENATED = [phrase.replace(" ", "-") for phrase in CONCEPTS]
PLACES = {"--by-place": 1, "--shared-concepts": 0.5}


@pytest.mark.parametrize(
    ("messages", "phrases", "cbm_by_flag"),
    [
        (WORDS, ["0 0", "0 1", "1 0", "1 1"], PLACES),
        (WORDS, ["p p", "p Q", "q p", "q q"], PLACES),
        (WORDS, ["yes,yes", "yes,no", "no,yes", "no,no"], PLACES),
        (WORDS, ["orange orange", "orange pear", "green orange", "green pear"], PLACES | {"--shared-concepts": 0.75}),
        (["a x 0", "a y 0", "b x 0", "b y 0"], CONCEPTS, {"--end-token=0": 1, "--no-end-token": 2 / 3}),
        (["a x 9 9", "a y 9 9", "b x 9 9", "b y y 9"], CONCEPTS, {"--end-token=9": 1, "--no-end-token": 11 / 16}),
        (["a x E", "a y E", "b x E", "b y y E"], CONCEPTS, {"--end-token=E": 1, "--no-end-token": 9 / 13}),
        (["ax", "ay", "bx", "by"], CONCEPTS, {"--separator=''": 1, "--separator=' '": 0.5}),
        (["02", "03", "12", "13"], ["r,s", "r,t", "b,s", "b,t"], {"--separator=''": 1, "--separator=' '": 0.5}),
        (["a-x", "a-y", "b-x", "b-y"], list("pqrs"), {"--separator='-'": 0.5, "--separator=' '": 1}),
        (["a-x", "b-y"], ["red star", "blue ring"], {"--separator='-'": 1, "--separator=' '": 0.5}),
        (list("abcd"), HYPHENATED, {"--phrase-separator='-'": 0.5, "--phrase-separator=' '": 1}),
        ([*WORDS, "a x"], [*CONCEPTS, "red NA"], {"--missing=NA": 1, "--missing=''": 0.9}),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_has_two_readings_is_refused_and_can_be_settled_both_ways(
    tmp_path, capsys, messages, phrases, cbm_by_flag
):
    path = written(tmp_path, message=messages, phrase=phrases)
    said = refusal(capsys, path)
    for flag, cbm in cbm_by_flag.items():
        assert flag in said and str(path) in said
        assert scored(capsys, path, flag.replace("'", ""))["cbm"] == pytest.approx(cbm)


@pytest.mark.parametrize(
    ("messages", "phrases"),
    [
        (["2 0", "2 1", "3 0", "3 1"], CONCEPTS),
        (["a x x", "a y y", "b x x", "b y y"], CONCEPTS),
        (WORDS, ["1 0 1 0", "1 0 0 1", "0 1 1 0", "0 1 0 1"]),
        (WORDS, ["red none", "red hat", "blue none", "blue hat"]),
        (["a x", "x", "a"], ["red star", "star", "red"]),
    ],
)
def test_what_has_one_reading_needs_no_flag(tmp_path, capsys, messages, phrases):
    assert scored(capsys, written(tmp_path, message=messages, phrase=phrases))["cbm"] == 1


@pytest.mark.parametrize(
    "flags",
    [
        ["--end-token=9"],
        ["--separator=#"],
        ["--phrase-separator=#"],
        ["--phrases=labels"],
        ["--by-place", "--distance=cosine"],
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(tmp_path, capsys, flags):
    assert flags[0].partition("=")[0] in refusal(capsys, written(tmp_path, message=WORDS, phrase=CONCEPTS), *flags)


def test_columns_can_be_named_and_each_is_an_attribute(tmp_path, capsys):
    path = written(tmp_path, Item="1234", Shape="0011", Size=["0", "very big"] * 2, Word=WORDS)
    said = refusal(capsys, path)
    assert "item, shape, size, word" in said and "--message" in said and "--phrase" in said
    flags = [str(path), "--message=Word", "--phrase=Shape,Size"]
    assert scored(capsys, *flags)["cbm"] == 1 > scored(capsys, *flags, "--shared-concepts")["cbm"]
    assert main(["score", *flags]) == 0 and "y: Size=very big" in capsys.readouterr().out
    assert "no column 'colour'" in refusal(capsys, *flags, "--phrase=Colour")


def test_peoples_languages_score_by_their_columns(shared_data, capsys):
    path = shared_data / "human-languages.csv"
    rows = list(csv.DictReader(path.read_text().splitlines()))
    phrases = [[row["Shape"], row["Angle"]] for row in rows]
    expected = metrics.score([list(row["Word"]) for row in rows], phrases, shared_concepts=False)
    assert scored(capsys, path, "--message=Word", "--phrase=Shape,Angle", "--separator=") == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "message,label\na,b\n", "no column 'phrase'. Its columns are message, label"),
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
    assert metrics.score(relaxed[:, 0], labels) == metrics.score(words[:, 0], labels)
