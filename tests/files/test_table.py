import pytest

from ctd_jax import UserError
from ctd_jax.data.table import read_table

CLEAN = {"colour": ["red", "NA", "é, dark"], "size": ["007", "null", "007"]}
SAVED = {
    "clean": 'colour,size\nred,007\nNA,null\n"é, dark",007\n',
    "BOM and CRLF": '\ufeffcolour,size\r\nred,007\r\nNA,null\r\n"é, dark",007',
    "semicolons": "colour;size\nred;007\nNA;null\né, dark;007\n",
    "tabs": "colour\tsize\nred\t007\nNA\tnull\né, dark\t007\n",
    "header case and spaces": ' Colour , SIZE\nred , 007\nNA, null\n "é, dark",007\n',
    "blank rows and columns": '\ncolour,size,,\n,,,\nred,007,,\n\nNA,null,,\n"é, dark",007,,\n,,,\n',
    "a title": 'My objects,\n,\ncolour,size\nred,007\nNA,null\n"é, dark",007\n',
    "a title with commas": 'Objects, May, 2026\ncolour,size\nred,007\nNA,null\n"é, dark",007\n',
    "a hint for Excel": "sep=;\ncolour;size\nred;007\nNA;null\né, dark;007\n",
    "an index": ',colour,size\n0,red,007\n1,NA,null\n2,"é, dark",007\n',
    "R's row names": '"colour","size"\n"1","red","007"\n"2","NA","null"\n"3","é, dark","007"\n',
    "joined files": 'colour,size\nred,007\ncolour,size\nNA,null\n"é, dark",007\n',
}


def table(tmp_path, content, needed=(), name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, needed)


@pytest.mark.parametrize("needed", [(), ("colour", "size")])
@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, form, needed):
    assert table(tmp_path, SAVED[form], needed).columns == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n\n3,4,5\n6,7\n8,9\n", "row 4: it has 3 cells"),
        ("a,b\n1,2\n3,4\nTotal\n", "row 4: it has 1 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "row 3: its quotes"),
        ("a,A\n1,2\n", "row 1: two columns are named 'a'"),
        ("red,big\nblue,big\nred,small\n", "row 1: 'red' is also a value"),
        ("a,b\n1,é\n".encode("cp1252"), "row 2: this is not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "save the table as CSV UTF-8"),
        ("a1,red\na2,blue\na3,red\n", "row 1: 'red' is also a value"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n6.3,3.3,virginica\n", "row 1: 'setosa' is also a value"),
        ("red\nblue\nred\n", "row 1: 'red' is also a value"),
        ("a,b\n", "no rows of data"),
        ("", "no header"),
    ],
)
def test_a_table_that_is_ambiguous_names_its_row(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        table(tmp_path, content)


def test_json_lines(tmp_path):
    read = table(tmp_path, '{"A": 7, "b": ["x"]}\n\n{"a": "07", "b": []}\n', name="t.jsonl")
    assert (read.columns, read.lines) == ({"a": ["7", "07"], "b": [["x"], []]}, [1, 3])
    for content, cause in (('{"a": 1}\n{"b": 1}', "row 2: there is no 'a'"), ("[1]", "row 1: each line")):
        with pytest.raises(UserError, match=cause):
            table(tmp_path, content, name="t.jsonl")


@pytest.mark.parametrize("count", ["", "2\n"])
def test_columns_between_spaces_are_told_from_one_column_of_several_words(tmp_path, count):
    spaced = table(tmp_path, f"{count}Red Big \r\n0.png  1 -1\r\n1.png -1  1\r\n", name="a.txt")
    assert spaced.columns == {"red": ["1", "-1"], "big": ["-1", "1"]}
    assert table(tmp_path, "my tint\ndark red\npale blue\n").columns == {"my tint": ["dark red", "pale blue"]}
