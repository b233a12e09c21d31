"""What is made of cells and columns that no key speaks of: the right thing, or a refusal that names a key."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from ctd_jax import UserError
from ctd_jax.data import in_memory
from ctd_jax.data.readers.dataset import read_dataset
from ctd_jax.data.table import read_table
from ctd_jax.settings import DataSettings
from helpers import DRINKS, FAULTS, custom_world


def read(source, **keys):
    return read_dataset(
        DataSettings(in_memory.register_dataset(source) if in_memory.is_data(source) else str(source), **keys)
    )


def write_pictures(folder, paths):
    for number, path in enumerate(paths):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), number).save(folder / path)


def test_case_and_marks_leave_the_concepts_of_the_clean_table():
    world = custom_world(FAULTS / "table-case-and-na.csv")
    assert world.concepts == custom_world(DRINKS).concepts and "milk=none" in world.concepts
    assert world.reading["unknown_cells"] == 22


@pytest.mark.parametrize("step", [1, -1])
def test_the_commonest_spelling_is_shown_in_any_order_of_rows(step):
    cells = ["Tea", "tea", "OAT", "OAT", "\uff4fat"][::step]
    found = read({"a": cells, "b": [f"{cell};x" for cell in cells], "day": cells}, tags="b", group="day")
    assert found.attributes["a"][::step] == ["tea", "tea", "OAT", "OAT", "OAT"]
    assert found.tags["b"].cells[::step] == [("tea", "x")] * 2 + [("OAT", "x")] * 3
    assert found.groups[::step].tolist() == [1, 1, 0, 0, 0]


@pytest.mark.parametrize("mark", ["NA", "N/A", "n/a", "na", "?", "null", "NULL", "NaN", "nan", "#N/A", "<NA>", "\\N"])
def test_a_mark_is_unknown_in_every_kind_of_column(mark):
    columns = {"size": ["small", "large", mark], "age": ["1", "2", mark], "worn": ["scarf", "gloves", mark]}
    found = read(columns | {"hat": ["1", "0", mark]}, features="age", tags="worn,hat")
    assert found.attributes["size"][2] == "" and np.isnan(found.inputs()[2, 0])
    assert found.tags["worn"].cells[2] is None and found.tags["hat"].cells[2] is None
    assert f"{mark} is read as unknown (data.missing) in worn, hat, size, age." in found.notes


@pytest.mark.parametrize(
    "cells",
    [
        ["DE", "FR", "NA"],
        ["EMEA", "APAC", "NA"],
        ["K", "Cl", "Na"],
        ["Oat", "Cow", "None"],
        ["roti", "pita", "nan"],
        ["!", ",", "?"],
        ["red", "blue", "-"],
        ["0", "1", "2", "-1"],
    ],
)
def test_a_mark_that_could_be_a_value_is_settled_by_the_key(cells):
    with pytest.raises(UserError, match=rf"row {len(cells) - 1}: a is .*data\.missing"):
        read({"a": cells})
    assert read({"a": cells}, missing="").attributes["a"] == cells
    assert read({"a": cells}, missing=cells[-1]).attributes["a"] == [*cells[:-1], ""]


@pytest.mark.parametrize("others", [["M", "F"], ["MALE", "FEMALE"], ["YES", "NO"], ["S", "M", "L", "XL"], ["10", "20"]])
def test_na_is_unknown_beside_short_values_that_are_not_codes_like_it(others):
    assert read({"a": [*others, "NA"]}).attributes["a"] == [*others, ""]


def test_listed_marks_may_be_for_one_column_and_spare_a_value_in_another_case():
    columns = {"land": ["DE", "FR", "NA"], "size": ["big", "NA", "na"], "metal": ["K", "Li", "Na"]}
    assert [values[2] for values in read(columns, missing="NA").attributes.values()] == ["", "", "Na"]
    assert [values[2] for values in read(columns, missing="size:NA").attributes.values()] == ["NA", "", "Na"]
    with pytest.raises(UserError, match=r"lands is NA.*data\.missing"):
        read({"lands": ["DE;FR", "DE;NA"]}, tags="lands")
    assert read({"a": ["x;y", "no data"]}, tags="a", missing="no data").tags["a"].cells == [("x", "y"), None]


@pytest.mark.parametrize("keys", [{}, {"attributes": "drink"}, {"attributes": "*"}])
def test_a_column_of_train_and_test_is_the_split(keys):
    found = read(FAULTS / "table-split-column.csv", **keys)
    assert "split" not in found.attributes and np.bincount(found.splits).tolist() == [192, 0, 48]


@pytest.mark.parametrize("suffix", ["jsonl", "npz", "parquet"])
def test_the_split_is_found_under_any_name_in_any_format(tmp_path, suffix):
    frame = pd.DataFrame({"fold": ["Train", "eval", "TEST"], "vehicle": ["train", "bus", "car"]})
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    np.savez(tmp_path / "a.npz", **{name: list(cells) for name, cells in frame.items()})
    for keys in ({}, {"attributes": "vehicle"}):
        found = read(tmp_path / f"a.{suffix}", **keys)
        assert found.splits.tolist() == [0, 1, 2] and found.attributes == {"vehicle": ["train", "bus", "car"]}


def test_keys_settle_which_column_is_the_split():
    columns = {"a": ["train", "test", "train"], "b": ["train", "train", "test"], "kind": list("xyx")}
    with pytest.raises(UserError, match=r"both a and b may be the split; name one in data\.split"):
        read(columns)
    assert read(columns, split="b").splits.tolist() == [0, 0, 2]
    unsplit = read(columns, split="none")
    assert unsplit.splits is None and list(unsplit.attributes) == ["kind"]
    assert list(read(columns, attributes="a,kind").attributes) == ["a", "kind"]


@pytest.mark.parametrize(
    ("name", "cells", "splits"),
    [
        ("split", [0, 1, 2], [0, 1, 2]),
        ("is_train", [1, 1, 0], [0, 0, 2]),
        ("is_valid", [False, True, False], [0, 1, 0]),
    ],
)
def test_numbers_are_the_split_only_if_the_user_says_so(name, cells, splits):
    with pytest.raises(UserError, match=r"Name it in data\.split"):
        read({name: cells, "kind": list("xyx")})
    assert read({name: cells, "kind": list("xyx")}, split=name).splits.tolist() == splits


@pytest.mark.parametrize(
    "template",
    [
        "{split}/{label}",
        "export/{split}/{label}",
        "my_test_data/{split}_2020/{label}",
        "seg_{split}/seg_{split}/{label}",
        "{label}/{split}",
        "{split}/images/{label}",
        "{split}/{label}/images",
    ],
)
@pytest.mark.parametrize("test", ["test", "Eval"])
def test_split_folders_are_found_at_any_depth_even_beside_a_class_named_train(tmp_path, template, test):
    kinds = [(split, label) for split in ("train", test) for label in ("bus", "train")]
    paths = {template.format(split=split, label=label) + "/0.png": (split, label) for split, label in kinds}
    write_pictures(tmp_path, paths)
    found = read(tmp_path)
    for row in range(4):
        split, label = paths[found.name(row)]
        assert (found.splits[row], found.attributes["label"][row]) == (0 if split == "train" else 2, label)


@pytest.mark.parametrize("names", [("bus", "car", "train"), ("contest", "train"), ("bus", "test_tube", "toy train")])
def test_class_folders_are_not_taken_for_splits(tmp_path, names):
    write_pictures(tmp_path, [f"{name}/0.png" for name in names])
    for keys in ({}, {"pattern": "{label}"}):
        found = read(tmp_path, **keys)
        assert found.splits is None and found.attributes == {"label": list(names)}


@pytest.mark.parametrize(
    ("paths", "keys"),
    [
        (["train/a", "train/b", "test/a", "extra/a"], {"split": "none"}),
        (["train/red", "train/blue", "bus/red"], {"pattern": "{vehicle}/{tint}"}),
        (["cat/train/black", "dog/train/white", "cat/test/white"], {"pattern": "{animal}/*/{tint}"}),
    ],
)
def test_folders_that_may_or_may_not_be_splits_are_settled_by_a_key(tmp_path, paths, keys):
    write_pictures(tmp_path, [f"{path}/0.png" for path in paths])
    with pytest.raises(UserError, match=r"data\.(split|pattern)"):
        read(tmp_path)
    assert read(tmp_path, **keys).size == len(paths)


@pytest.mark.parametrize("test", ["test/1.png", "test/images/1.png", "test1/test1/1.png", "pred/1.png"])
@pytest.mark.parametrize("pattern", ["", "{label}", "{label}_*.png"])
def test_pictures_without_labels_outside_training_are_left_out(tmp_path, test, pattern):
    write_pictures(tmp_path, ["train/a/a_0.png", "train/b/b_0.png", "val/a/a_1.png", test])
    found = read(tmp_path, pattern=pattern)
    assert found.attributes == {"label": ["a", "b", "a"]} and found.splits.tolist() == [0, 0, 1]
    assert len(found.inputs) == 3 and any("left out" in note for note in found.notes)


def test_a_world_takes_its_test_split_from_training_if_the_given_one_has_no_labels(tmp_path):
    write_pictures(tmp_path, ["test/0.png", *(f"train/{tint}/{n}.png" for tint in ("Red", "blue") for n in range(20))])
    world = custom_world(tmp_path)
    assert len(world.objects) == 40 and set(world.homes.tolist()) == {0, 1, 2}


def test_a_table_whose_pictures_lie_in_split_folders_has_those_splits(tmp_path):
    frame = pd.DataFrame({"file": ["x/train/0.png", "x/train/1.png", "x/test/0.png"], "kind": list("aba")})
    write_pictures(tmp_path, frame.file)
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert read(tmp_path / "a.csv").splits.tolist() == [0, 0, 2]
    frame.assign(part=["train", "val", "train"]).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(UserError, match=r"row 4: part says train.*data\.split=part"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("column", ["file_name", "photo_file_name"])
def test_metadata_in_parquet_gives_the_labels_and_a_test_split_may_lack_them(tmp_path, column):
    write_pictures(tmp_path, ["train/a/0.png", "train/b/0.png", "train/b/stray.png", "test/0.png"])
    pd.DataFrame({column: ["a/0.png", "b/0.png"], "tint": ["r", "g"]}).to_parquet(tmp_path / "train/metadata.parquet")
    pd.DataFrame({column: ["0.png"]}).to_csv(tmp_path / "test/metadata.csv", index=False)
    for keys in ({}, {"attributes": "tint"}):
        found = read(tmp_path, **keys)
        assert found.attributes == {"tint": ["r", "g"]} and found.inputs.names == ["train/a/0.png", "train/b/0.png"]
        assert "first train/b/stray.png" in found.notes[0]


def test_a_picture_that_cannot_be_opened_is_not_dropped_from_its_class(tmp_path):
    write_pictures(tmp_path, ["a/0.png", "b/0.png"])
    for name in ("logo.svg", "a/0.dng"):
        (tmp_path / name).touch()
    assert read(tmp_path).size == 2
    (tmp_path / "b/1.heic").touch()
    with pytest.raises(UserError, match=r"first b/1\.heic\. Convert"):
        read(tmp_path)


def test_classes_in_parquet_have_their_names_and_minus_one_is_unknown(tmp_path):
    world = custom_world(FAULTS / "table-class-labels.parquet")
    assert [name.partition("=")[2] for name in world.concepts] == ["blue", "green", "red", "bar", "box", "disc"]
    assert world.names(world.objects[0]) == ["colour=red", "shape=box"] and world.reading["unknown_cells"] == 36
    lands = {"_type": "ClassLabel", "names": ["DE", "NA"]}
    features = {"land": lands, "seen": {"_type": "List", "feature": lands}}
    columns = {"land": [1, 0, -1], "seen": [[0, 1], [], [-1]], "part": ["train", "train", "test"]}
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, tmp_path / "a.parquet")
    found = read(tmp_path / "a.parquet", tags="seen")
    assert found.attributes == {"land": ["NA", "DE"]} and found.tags["seen"].cells == [("DE", "NA"), ()]


@pytest.mark.parametrize("folder", ["", "img_align_celeba/"])
def test_an_attribute_file_like_celeba_s(tmp_path, folder):
    write_pictures(tmp_path, [f"{folder}{n}.png" for n in range(2)])
    (tmp_path / "list.txt").write_text("2\nSmiling Wearing_Hat \n0.png  1 -1\n1.png -1  1\n")
    found = read(tmp_path / "list.txt", tags="*", image_size=16)
    assert {name: tags.cells for name, tags in found.tags.items()} == {
        "smiling": [("smiling",), ()],
        "wearing_hat": [(), ("wearing_hat",)],
    }
    assert found.inputs().shape == (2, 16, 16, 3) and not found.attributes


def test_arrays_like_dsprites():
    found = read(FAULTS / "arrays-benchmark.npz")
    classes = np.load(FAULTS / "arrays-benchmark.npz")["latents_classes"]
    assert list(found.attributes.values()) == classes.T.astype(str).tolist() and len(found.inputs) == 90
    assert "metadata is passed over unread." in found.notes
    latents = np.arange(80)[:, None] % [1, 3, 6, 40, 32, 32]
    found = read({"imgs": np.zeros((80, 4, 4), "u1"), "latents_classes": latents, "metadata": np.array({})})
    assert len(set(found.attributes["orientation"])) == 40 and not found.bins


@pytest.mark.parametrize("suffix", ["npz", "h5"])
def test_arrays_like_3d_shapes(tmp_path, suffix):
    labels = np.array([[0.1 * 3, 0, 0.9, 0.75, 3, -30], [0, 0.5, 0, 1.25, 0, 30 / 7]] * 2)
    arrays = {"images": np.zeros((4, 4, 4, 3), "u1"), "labels": labels}
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file.update(arrays)
    found = read(tmp_path / f"a.{suffix}")
    assert found.attributes["floor_hue"][:2] == ["0.3", "0"] and found.attributes["orientation"][1] == "4.28571"
    assert len(found.attributes) == 6 and len(found.inputs) == 4


def test_one_hot_labels_are_one_attribute():
    assert read({"features": np.eye(3), "labels": np.eye(3)[[2, 0, 1]]}).attributes == {"labels": ["2", "0", "1"]}


def test_one_column_of_tags_is_not_cut_into_columns(tmp_path):
    assert read(FAULTS / "tags-one-column.csv", tags="genres").tags["genres"].cells[:2] == [("jazz", "rock"), ("pop",)]
    (tmp_path / "a.csv").write_text("genres\njazz,rock\npop,folk\n")
    assert read(tmp_path / "a.csv", tags="genres").tags["genres"].cells == [("jazz", "rock"), ("folk", "pop")]


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "ID", "sample_id", "n"])
def test_a_sure_id_is_left_out_with_a_note_even_from_a_wildcard(tmp_path, name):
    (tmp_path / "a.csv").write_text("\n".join([f"{name},x,kind", *(f"{n},{n % 7},{'ab'[n % 2]}" for n in range(30))]))
    found = read(tmp_path / "a.csv")
    assert list(found.attributes) == ["x", "kind"] and "holds ids" in found.notes[0]
    assert read(tmp_path / "a.csv", features="*", attributes="kind").measured == ["x"]


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("name", [f"n{n}" for n in range(60)], "looks like an id"),
        ("weight", [7 * n + 50 for n in range(60)], r"data\.bins"),
        ("patient_id", [n // 6 for n in range(60)], r"data\.group"),
        ("taken", [f"day {n // 4}" for n in range(400)], r"data\.group"),
        ("film", [f"{n % 4}.mp4" for n in range(60)], "names files"),
        ("unnamed: 0", ["cat", "dog"] * 30, "has no name"),
        ("worn", ["hat", "tie", "hat|tie"] * 20, r"data\.tags"),
        ("worn", ["hat;tie", "tie;cap", "cap;hat"] * 20, r"data\.tags"),
        ("code", ["007", "7"] * 30, "in how a number is written"),
        ("shape", ["oval", "ovals"] * 30, "by a plural"),
        ("shape", ["circle"] * 59 + ["cirlce"], "by one character"),
    ],
)
def test_a_doubtful_column_is_refused_until_it_is_named_or_left_out(name, cells, cause):
    columns = {name: cells, "kind": np.resize(["x", "y"], len(cells))}
    with pytest.raises(UserError, match=cause):
        read(columns)
    assert read(columns, attributes=f"{name},kind").attributes[name] == list(map(str, cells))
    assert list(read(columns, attributes="kind").attributes) == ["kind"]


def test_measurements_are_cut_into_ranges_and_numbered_or_many_classes_are_not():
    rows = np.arange(300)
    words = [chr(97 + n % 25) * 3 + "xyz"[n // 25 % 3] * 2 for n in rows]
    columns = {"height": rows / 7, "age": 18 + rows % 60, "value": rows % 100, "class_id": rows % 50 * 3}
    found = read(columns)
    assert list(found.bins) == ["height", "age"] and found.attributes["height"].count("low") == 100
    assert len(set(read(columns, attributes="age").attributes["age"])) == 60
    assert len(set(read({"role": words, "kind": rows % 2}).attributes["role"])) == 75


@pytest.mark.parametrize("name", ["path", ""])
@pytest.mark.parametrize("keys", [{}, {"attributes": "kind"}])
def test_a_column_of_paths_is_the_pictures(tmp_path, name, keys):
    (tmp_path / "a.csv").write_text(f"{name},kind\n0.png,a\n1.png,b\n")
    with pytest.raises(UserError, match=r"row 2: .* looks like pictures.*data\.image_column=none"):
        read(tmp_path / "a.csv", **keys)
    write_pictures(tmp_path, ["0.png", "1.png"])
    found, without = (read(tmp_path / "a.csv", image_column=column, **keys) for column in ("", "none"))
    assert found.inputs.names == ["0.png", "1.png"] and "The pictures are" in found.notes[0]
    assert without.inputs is None and without.attributes == found.attributes == {"kind": ["a", "b"]}


def test_two_columns_of_paths_need_the_key_and_an_index_of_paths_is_seen(tmp_path):
    write_pictures(tmp_path, paths := [str(tmp_path / f"{n}.png") for n in range(2)])
    frame = pd.DataFrame({"photo": paths, "mask": paths, "kind": ["a", "b"]})
    with pytest.raises(UserError, match=r"pictures in photo and mask; name one in data\.image_column"):
        read(frame)
    assert read(frame, image_column="photo").notes == ["Left out: the column 'mask', which holds pictures."]
    assert read(frame[["photo", "kind"]].set_index("photo")).inputs.names == paths


def test_a_second_sheet_with_data_is_not_passed_over_in_silence(tmp_path):
    book = openpyxl.Workbook()
    for title, rows in {"Old": ["tint", "red", "blue"], "New": ["size", "big", "small"], "About": ["Ours"]}.items():
        sheet = book.create_sheet(title)
        for cell in rows:
            sheet.append([cell])
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(UserError, match=r"sheets Old, New; .*data\.sheet"):
        read(path)
    for keys in ({"sheet": "new"}, {"attributes": "size"}):
        found = read(path, **keys)
        assert found.attributes == {"size": ["big", "small"]} and "New is read, and not Old, About" in found.notes[0]
    assert read_table(path, ["size"]).columns == {"size": ["big", "small"]}
    for source, cause in ((path, "are Old, New, About"), (DRINKS, "no spreadsheet")):
        with pytest.raises(UserError, match=cause):
            read(source, sheet="Other")


def test_a_tag_of_two_words_stays_whole_where_words_never_recombine():
    world = custom_world({"genre": ["hip hop", "jazz", "folk"] * 5}, tags="genre")
    assert world.concepts == ("genre=folk", "genre=hip hop", "genre=jazz")
