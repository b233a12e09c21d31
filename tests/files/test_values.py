import dataclasses
import json

import numpy as np
import pytest

from ctd_jax import UserError
from ctd_jax.data.naming import find_concepts
from ctd_jax.data.readers import dataset
from ctd_jax.data.readers.dataset import begin_reading, read_dataset
from ctd_jax.data.spelling import similar_spellings
from ctd_jax.settings import DataSettings
from helpers import FAULTS
from helpers import custom_world as load


def read(path, **data):
    return read_dataset(DataSettings(source=str(path), **data)).attributes


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("1-and-1.0.jsonl", "legs", ["2", "2", "4"]),
        ("numeric-header.csv", "1", ["0", "1", "0", "1"]),
        ("header-is-a-value.csv", "other", ["star", "other", "ring"]),
        ("json-array.json", "shape", ["star", "ring"]),
    ],
)
def test_a_reported_table_is_read_whole(name, column, expected):
    assert read(FAULTS / f"table-{name}")[column] == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("key-missing-in-first-line.jsonl", "row 1: there is no 'size', which row 2 has"),
        ("list-value.jsonl", "row 1: tags is .* a cell holds one value"),
    ],
)
def test_a_reported_table_is_refused_unless_that_column_is_left_out(name, cause):
    with pytest.raises(UserError, match=cause):
        read(FAULTS / f"table-{name}")
    assert read(FAULTS / f"table-{name}", attributes="colour") == {"colour": ["red", "blue", "red"]}


def test_an_empty_cell_or_a_nan_is_unknown_and_no_concept(tmp_path):
    assert read(FAULTS / "table-nan.jsonl")["size"][1] == ""
    np.savez(tmp_path / "a.npz", size=["a", " ", "b"], weight=[1, 2, np.nan])
    assert read(tmp_path / "a.npz") == {"size": ["a", "", "b"], "weight": ["1.0", "2.0", ""]}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "npz"])
def test_the_forms_of_one_value_are_one_concept(tmp_path, suffix):
    cells = ["2", "2.0", "2.00", "caf\u00e9", "cafe\u0301", "a b", "a\u00a0b", "a b\u200b", "3.0", "007", "7"]
    (tmp_path / "a.csv").write_text("\n".join(["x", *cells]), "utf-8")
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"x": cell}) for cell in cells))
    np.savez(tmp_path / "a.npz", x=cells)
    values = read(tmp_path / f"a.{suffix}", attributes="x")["x"]
    assert values == [*"222", *["café"] * 2, *["a b"] * 3, "3.0", "007", "7"]
    assert set(read(FAULTS / "table-two-spellings-of-an-accent.csv")["drink"]) == {"café", "tea"}


@pytest.mark.parametrize(
    ("one", "other", "uses", "how"),
    [
        ("oval", "ovals", 9, "by a plural"),
        ("box", "boxes", 9, "by a plural"),
        ("berries", "berry", 9, "by a plural"),
        ("cafe", "café", 9, "by an accent"),
        ("gray", "grey", 9, "by one character"),
        ("bleu", "blue", 9, "by one character"),
        ("dark red", "dark_red", 9, "by a space, hyphen or underscore"),
        ("rde", "red", 1, "by one character"),
        ("male", "male.", 1, "by one character"),
        ("A", "A+", 1, None),
        ("007", "7", 9, "in how a number is written"),
        ("2.5", "2.50", 9, "in how a number is written"),
        ("mink", "pink", 9, None),
        ("bat", "cat", 9, None),
        ("type a", "type b", 1, None),
        ("size1", "size2", 1, None),
        ("-1", "1", 1, None),
        ("female", "male", 1, None),
    ],
)
def test_similar_spellings(one, other, uses, how):
    assert list(similar_spellings({one: uses, other: 9})) == ([(how, one, other)] if how else [])


def test_near_twins_that_are_both_in_use_are_two_concepts_with_a_warning(caplog):
    assert load({"thing": ["horse", "house"] * 3}).concepts == ("thing=horse", "thing=house")
    assert "differ by only one character, and are different concepts: horse and house" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"size": 1, "Size": 2}', "row 1: two keys are named 'size'"),
        ("a.json", '[{"a": 1},\n {"a": }]', "row 2: each line"),
        ("a.csv", "a.png,red\nb.png,red\nc.png,blue\n", "give every column a name"),
        ("a.npz", {"size": [1, 2], "Size": [2, 1]}, "two arrays or attributes named 'size'"),
        ("a.npz", {"size": [1, 2], "features": [[1e40], [0]]}, "range of float32"),
    ],
)
def test_what_would_be_dropped_or_invented_is_refused(tmp_path, name, content, cause):
    if isinstance(content, dict):
        np.savez(tmp_path / name, **content)
    else:
        (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=cause):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("rows", "columns", "values", "cause"),
    [(50, 20_000, 2, "20,000 attributes vary within 5 rows"), (60_000, 2, 600, "1,200 concepts within 50,000 rows")],
)
def test_a_table_past_a_limit_is_refused_from_its_first_rows(tmp_path, rows, columns, values, cause):
    lines = [",".join([str(value)] * columns) for value in range(values)]
    header = ",".join(f"a{place}" for place in range(columns))
    (tmp_path / "a.csv").write_text("\n".join([header, *(lines[row % values] for row in range(rows))]))
    with pytest.raises(UserError, match=cause):
        begin_reading(DataSettings(source=str(tmp_path / "a.csv")))
    assert len(read(tmp_path / "a.csv", attributes="a1")["a1"]) == rows


def test_the_limit_on_rows_counts_neither_blank_rows_nor_lines_within_a_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_ROWS", 3)
    (tmp_path / "a.csv").write_text('Title\nx,y\n1,"a\nb"\n,\n2,c\n\n3,d\n,\n')
    assert read(tmp_path / "a.csv")["x"] == ["1", "2", "3"]
    (tmp_path / "a.csv").write_text("x,y\n" + "1,a\n" * 4)
    with pytest.raises(UserError, match="more rows than the limit of 3"):
        begin_reading(DataSettings(source=str(tmp_path / "a.csv")))


def test_the_fingerprint_notices_renamed_values():
    before, after = (load(FAULTS / f"table-renamed-{when}.csv") for when in ("before", "after"))
    np.testing.assert_array_equal(before.objects, after.objects)
    assert before.fingerprint() != after.fingerprint()


def test_computed_features_are_known_by_what_they_come_from():
    world = dataclasses.replace(load(FAULTS / "table-renamed-before.csv"), computed_from=lambda: "photographs")
    rounded_otherwise = dataclasses.replace(world, stimuli=np.ones(3))
    assert world.fingerprint() == rounded_otherwise.fingerprint()
    assert world.fingerprint() != dataclasses.replace(world, computed_from=lambda: "others").fingerprint()


CONCEPTS = ["city=Paris", "city=Paris, France", "drink=café au lait", "file=a.npy", "size=small"]


@pytest.mark.parametrize(
    "text",
    [
        "city=Paris, France,drink=café au lait,size=small",
        "city=Paris, France, drink=cafe\u0301 au lait, size=small",
        "city=Paris, France drink=caf\\xe9 au lait size=small",
        json.dumps([CONCEPTS[n] for n in (1, 2, 4)]),
    ],
)
def test_concepts_are_found_as_we_print_them(text):
    assert find_concepts(text, CONCEPTS) == [1, 2, 4]


def test_an_unknown_concept_is_named():
    with pytest.raises(UserError, match=r"'size=smal' is not a concept.*Did you mean size=small"):
        find_concepts("city=Paris, France, size=smal", CONCEPTS)


def test_concepts_are_found_in_any_case_unless_two_differ_only_in_that():
    assert find_concepts("CITY=paris, france Size=\uff33mall", CONCEPTS) == [1, 4]
    stored = ["tint=Red", "tint=red", "size=big"]
    assert [find_concepts(f"tint={tint} size=BIG", stored) for tint in ("Red", "red")] == [[0, 2], [1, 2]]
    with pytest.raises(UserError, match="may be tint=Red or tint=red"):
        find_concepts("tint=RED", stored)
