"""One data set, as people keep it: in folders, beside metadata, in other formats, and in memory."""

import itertools
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

import ctd_jax
from ctd_jax import UserError
from ctd_jax.cli import main
from ctd_jax.data.readers.patterns import Pattern
from helpers import custom_world as load

KINDS = list(itertools.product(("blue", "red", "white"), ("dot", "ring", "star"), "12"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Five random pictures of each kind in class folders, and their table in the same order."""
    folder, rng, rows = tmp_path_factory.mktemp("classes"), np.random.default_rng(0), []
    for (colour, shape, count), take in itertools.product(KINDS, range(5)):
        name = f"{colour}-{shape}-{count}/day_{take}_x.png"
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(folder / name)
        rows.append((str(folder / name), colour, shape, count))
    for litter in (".DS_Store", "notes.txt", "red-dot-1/._day_0_x.png", "__MACOSX/a.png", ".ipynb_checkpoints/a.png"):
        (folder / litter).parent.mkdir(exist_ok=True)
        (folder / litter).write_text("not a picture")
    return folder, pd.DataFrame(rows, columns=["image", "colour", "shape", "count"])


def excel(frame, path):
    book = openpyxl.Workbook()
    for row in [["My pictures"], [], list(frame), *frame.astype({"count": float}).to_numpy().tolist()]:
        book.active.append(row)
    book.active.merge_cells("B4:B33")  # All the blue ones.
    book.save(path / "a.xlsx")
    return path / "a.xlsx", {}


def parquet_with_bytes(frame, path):
    cells = [{"bytes": open(name, "rb").read(), "path": None} for name in frame.image]  # noqa: SIM115
    frame.assign(image=cells).astype({"count": int, "colour": "category"}).to_parquet(path / "a.parquet")
    return path / "a.parquet", {}


def with_metadata(name):
    def write(frame, path):
        (path / "linked").symlink_to(root := frame.image[0].rsplit("/", 2)[0])
        (path / "loop").symlink_to(path)
        listed = frame.assign(image=frame.image.str.replace(root, "linked")).rename(columns={"image": "file_name"})
        listed.to_csv(path / name, index=False) if name.endswith("csv") else listed.to_json(
            path / name, orient="records", lines=True
        )
        return path, {}

    return write


def named_column(frame, path):
    frame.rename(columns={"image": "Photo File"}).to_csv(path / "a.csv", index=False)
    return path / "a.csv", {"image_column": "photo file"}


def arrays(frame, path):
    return {**frame.drop(columns="image"), "images": np.stack([Image.open(name) for name in frame.image])}, {}


FORMS = {
    "classes": lambda frame, path: (frame.image[0].rsplit("/", 2)[0], {"pattern": "{colour}-{shape}-{count}"}),
    "metadata.csv": with_metadata("metadata.csv"),
    "metadata.jsonl": with_metadata("metadata.jsonl"),
    "named column": named_column,
    "excel": excel,
    "parquet": parquet_with_bytes,
    "frame": lambda frame, path: (frame.astype({"count": int}), {}),
    "frame of images": lambda frame, path: (frame.assign(image=list(map(Image.open, frame.image))), {}),
    "arrays": arrays,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_world_of_the_plain_table(folder, tmp_path, form):
    folder[1].to_csv(tmp_path / "plain.csv", index=False)
    source, keys = FORMS[form](folder[1], tmp_path)
    world = load(source, image_size=16, **keys)
    assert len(world.objects) == 90 and world.concepts[-2:] == ("count=1", "count=2")
    assert world.fingerprint() == load(tmp_path / "plain.csv", image_size=16).fingerprint()


def test_class_folders_with_no_pattern_are_one_attribute_and_top_folders_may_be_splits(folder, tmp_path):
    assert load(folder[0]).concepts[:2] == ("label=blue-dot-1", "label=blue-dot-2")
    for split, names in (("train", ("red-dot-1", "red-dot-2")), ("test", ("red-ring-1", "red-ring-2"))):
        (tmp_path / split).mkdir()
        for label, name in zip("ab", names, strict=True):
            (tmp_path / split / label).symlink_to(folder[0] / name)
    world = load(tmp_path)
    assert world.concepts == ("label=a", "label=b") and np.bincount(world.homes).tolist() == [8, 2, 10]
    assert all(world.name_of(row).startswith("test/") == (home == 2) for row, home in enumerate(world.homes))


@pytest.mark.parametrize(
    ("pattern", "path", "parts"),
    [
        ("{a}-{b}", "x/dark red-dot/1.png", ("dark red", "dot")),
        ("{a}/{b}[s]", "x/ovals/1.png", ("x", "oval")),
        ("{a}/{take}_*_*.*", "x/2017_1331_1_0.JPG", ("x", "2017_1331")),
        ("{a}_{}.png", "red_17.png", ("red",)),
        ("{a} (*)", "red (copy of 2)/1.png", ("red",)),
    ],
)
def test_a_pattern_names_parts(tmp_path, pattern, path, parts):
    assert Pattern(pattern).read(tmp_path, path) == parts


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"pattern": "{colour}-{rest}"}, r"both as blue \+ dot-1 and as blue-dot \+ 1"),
        ({"pattern": "{colour}_{shape}"}, "does not fit 'blue-dot-1'"),
        ({"pattern": "{a}-{a}-{b}"}, "a name of its own"),
        ({"pattern": "colour-shape"}, "a name of its own"),
        ({"image_column": "photo"}, "is read by its paths"),
        ({"group": "lable"}, "data.group names 'lable'.*Did you mean label"),
    ],
)
def test_a_mistake_about_a_folder_names_its_cause(folder, keys, cause):
    with pytest.raises(UserError, match=cause):
        load(folder[0], **keys)


def test_other_mistakes_name_their_causes(folder, tmp_path, monkeypatch):
    for name in ("a.xlsx", "a.parquet"):
        (tmp_path / name).write_text("a,b\n1,2\n")
    for source, keys, cause in (
        (tmp_path, {}, "holds no pictures"),
        (folder[0] / "red-dot-1", {}, "pictures but no labels"),
        (tmp_path / "a.xlsx", {}, r"a\.xlsx cannot be read"),
        (tmp_path / "a.parquet", {}, r"a\.parquet cannot be read"),
        (folder[1], {"pattern": "{a}"}, "which is no folder"),
        (folder[1].assign(image=folder[1].image.mask(folder[1].index == 3)), {}, "row 3: image is empty"),
        ({"a": [1, 2, 3], "b": [1, 2]}, {}, "one value for each of 3"),
        ("memory:0", {}, "that this process lacks"),
    ):
        with pytest.raises(UserError, match=cause):
            load(source, **keys)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(UserError, match=r"pip install '\.\[tables\]'"):
        load(tmp_path / "a.xlsx")


def test_data_in_memory_are_named_by_their_content():
    def source(data):
        return ctd_jax.load_config("custom", {"data": {"source": data, "seed": 3}}).data.source

    frame = pd.DataFrame({"a": ["x", "y"], "features": [np.zeros(2000), np.ones(2000)]})
    other = frame.assign(features=[np.zeros(2000), np.where(np.arange(2000) == 1000, 2.0, 1.0)])
    assert source(frame) == source(frame.copy()) != source(other)


@pytest.mark.parametrize("form", ["file", "re-encoded"])
def test_a_test_picture_is_not_trained_on_under_another_name(folder, tmp_path, form):
    frame = folder[1].assign(part=np.resize(["train", "train", "train", "val", "test"], 90))
    assert load(frame, split="part").homes[[0, 4]].tolist() == [0, 2]
    Image.open(frame.image[0]).save(copy := tmp_path / ("copy.png" if form == "file" else "copy.bmp"))
    frame.loc[4, "image"] = str(copy)
    assert load(frame, split="part").homes[[0, 4]].tolist() == [-1, 2]


def test_inspect_shows_what_would_be_read_without_jax(folder, tmp_path):
    flags = [
        str(folder[0]),
        "--config.data.pattern={colour}-{shape}-{count}/day_{day}_*.png",
        "--config.data.group=day",
    ]
    script = "import sys; from ctd_jax.cli import main; sys.exit(main(sys.argv[1:]) or 'jax' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "inspect", *flags], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert ["colour=red", "30", "18", "6", "6"] in list(map(str.split, done.stdout.splitlines()))
    assert "Groups: 3 train, 1 validation, 1 test" in done.stdout and "only 2 phrases are held out" in done.stderr
    sheet = np.asarray(Image.open(tmp_path / "runs/contact-sheet.png"))
    assert sheet.shape[0] == 8 * 76 + 4 and sheet[4:76, 220:292].std() > 30
    assert main(["inspect", str(folder[0]), "--config.num_seeds=2"]) == 2


def test_metadata_in_each_split_folder_is_joined(folder, tmp_path):
    for split, rows in (("train", slice(0, 60)), ("test", slice(60, 90))):
        (tmp_path / split).mkdir()
        lines = folder[1][rows].rename(columns={"image": "file_name"}).to_dict("records")
        for number, line in enumerate(lines):
            (tmp_path / split / f"{number}.png").symlink_to(line["file_name"])
            line["file_name"] = f"{number}.png"
        (tmp_path / split / "metadata.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert (load(tmp_path).homes == 2).sum() == 30
    (tmp_path / "train/7.png").unlink()
    with pytest.raises(UserError, match=r"train/metadata\.jsonl, row 8: The picture"):
        load(tmp_path)
