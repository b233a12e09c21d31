"""Templates for paths, tables with no header, rare values, broken files, and tables too large for a screen."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ctd_jax import UserError
from ctd_jax.cli import main
from ctd_jax.data.in_memory import register_dataset
from ctd_jax.data.readers.dataset import read_dataset
from ctd_jax.data.survey import take_survey
from ctd_jax.settings import DataSettings

TEMPLATE = "Images/{Kind}/{code}.png"


def read(source, **keys):
    return read_dataset(DataSettings(str(source), image_size=16, **keys))


@pytest.fixture
def table(tmp_path):
    """Each picture's grey level is its code."""
    rows = [("007", "cat"), ("070", "dog"), ("170", "cat"), ("200", "dog")]
    for code, kind in rows:
        (tmp_path / "Images" / kind).mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), int(code)).save(tmp_path / "Images" / kind / f"{code}.png")
    pd.DataFrame(rows, columns=["code", "kind"]).to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


@pytest.mark.parametrize("keys", [{}, {"attributes": "kind"}])
def test_a_template_builds_the_paths(table, keys):
    found = read(table, image_column=TEMPLATE, **keys)
    assert found.inputs()[:, 8, 8, 0].tolist() == [7, 70, 170, 200]
    assert found.attributes == {"kind": ["cat", "dog", "cat", "dog"]}


def test_a_template_serves_a_table_that_is_read_in_parts(tmp_path):
    pd.DataFrame({"id": range(60_000), "kind": ["a", "b"] * 30_000}).to_csv(tmp_path / "a.csv", index=False)
    assert read(tmp_path / "a.csv", image_column="{id}.jpg").inputs.names == [f"{n}.jpg" for n in range(60_000)]


def test_a_template_that_names_no_column_is_refused(table):
    with pytest.raises(UserError, match=r"has no column 'cod'\. Did you mean code"):
        read(table, image_column="{cod}.png")


def test_a_broken_picture_is_named_with_the_flag_that_leaves_it_out(table):
    (table.parent / "Images/dog/070.png").write_text("broken")
    with pytest.raises(UserError, match=r"row 3: .* --config\.data\.exclude=Images/dog/070\.png$"):
        read(table, image_column=TEMPLATE).inputs()
    for name in ("Images/dog/070.png", "070.png", "dog/0*"):
        found = read(table, image_column=TEMPLATE, exclude=name)
        assert found.inputs()[:, 8, 8, 0].tolist() == [7, 170, 200] and found.attributes["kind"] == [
            "cat",
            "cat",
            "dog",
        ]
        assert read(table.parent / "Images", exclude=name).inputs()[:, 8, 8, 0].tolist() == [7, 170, 200]


@pytest.mark.parametrize(("name", "message"), [("70.png", "no such file"), ("*", "every object")])
def test_a_name_that_leaves_out_nothing_or_everything_is_refused(table, name, message):
    with pytest.raises(UserError, match=message):
        read(table.parent / "Images", exclude=name)


@pytest.mark.parametrize("mark", [",", ";", "\t", "  "])
@pytest.mark.parametrize("header", ["", "Size,tint,kind\n"])
def test_a_table_with_no_header_keeps_its_first_row(tmp_path, mark, header):
    (tmp_path / "a.data").write_text(f"{header}1.5,red,a\n2.5,blue,b\n3.5,red,b\n".replace(",", mark))
    found = read(tmp_path / "a.data", columns="size,tint,kind", features="size")
    assert found.attributes == {"tint": ["red", "blue", "red"], "kind": ["a", "b", "b"]}
    assert found.inputs().ravel().tolist() == [1.5, 2.5, 3.5]


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("a.csv", "", r"or in data\.columns"),
        ("a.csv", "tint", r"row 1: it has 2 cells, and data\.columns has 1"),
        ("a.csv", "tint,Tint", "a name of its own"),
        ("a.jsonl", "tint,kind", "for a table with no header"),
    ],
)
def test_names_that_do_not_fit_are_refused(tmp_path, name, columns, message):
    (tmp_path / name).write_text("red,a\nblue,b\nred,b\nblue,a\n")
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, columns=columns)


def test_rare_values_are_unknown_and_rare_tags_absent_even_past_the_limit_of_concepts():
    brands = ["acme"] * 50 + ["zenith"] * 3 + [f"maker {n}" for n in range(1100)] + ["twice"] * 2
    source = register_dataset({"brand": brands, "worn": ["hat;fez"] * 2 + ["hat"] * 53 + ["tie"] * 1100})
    with pytest.raises(UserError, match=r"data\.min_count"):
        read(source, tags="worn")
    survey = take_survey(DataSettings(source, tags="worn", min_count=3))
    assert survey.labels.concepts == ("brand=acme", "brand=zenith", "worn=hat", "worn=tie")
    assert survey.labels.unknown.sum(axis=0).tolist() == [1102, 0]
    assert "1,101 of brand, 1 of worn" in " ".join(survey.notes)


def test_inspect_stays_on_one_screen_unless_all_is_asked_for(tmp_path, capsys):
    values = np.random.default_rng(0).integers(15, size=(600, 40))
    pd.DataFrame(values).add_prefix("column ").map("value {}".format).to_csv(tmp_path / "a.csv", index=False)
    assert main(["inspect", str(tmp_path / "a.csv"), "--config.data.attributes=*"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 24 and "600 concepts" in lines[0] and "30 more attributes" in lines[-1]
    assert main(["inspect", str(tmp_path / "a.csv"), "--config.data.attributes=*", "--all"]) == 0
    assert capsys.readouterr().out.count("=value") == 600


def test_decimal_commas_are_no_delimiter_in_a_table_with_no_header(tmp_path):
    (tmp_path / "a.csv").write_text("5,1;3,5;a\n4,9;3,0;b\n")
    found = read(tmp_path / "a.csv", columns="length,width,kind", features="length,width")
    assert found.inputs().tolist() == [[5.1, 3.5], [4.9, 3.0]]


def test_a_picture_in_an_array_is_left_out_by_its_number(tmp_path):
    np.savez(tmp_path / "a.npz", images=np.full((3, 5, 5), [[[50]], [[100]], [[200]]], "u1"), kind=list("aab"))
    found = read(tmp_path / "a.npz", exclude="images[1]")
    assert found.inputs.names == ["images[0]", "images[2]"] and found.inputs()[:, 0, 0, 0].tolist() == [50, 200]
