import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from ctd_jax import UserError
from ctd_jax.data.backbones.vision import Preprocessing
from ctd_jax.data.inputs import to_inputs
from ctd_jax.data.readers.dataset import read_dataset
from ctd_jax.data.readers.digits import read_digits
from ctd_jax.data.readers.photographs import read_album
from ctd_jax.data.readers.pictures import choose_ranges, open_picture
from ctd_jax.settings import DataSettings
from helpers import FAULTS, write_mnist

MASKS = np.zeros((2, 16, 16))
MASKS[0, 4:12, 4:12] = MASKS[1, 6:10] = 1


def pixels(path):
    return read_dataset(DataSettings(source=str(path), image_size=16)).inputs()[..., 0]


def from_arrays(folder, images):
    np.savez(folder / "a.npz", images=images, kind=np.arange(len(images)))
    return pixels(folder / "a.npz")


def from_files(folder, images, suffix):
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number}.{suffix}")
    (folder / "a.csv").write_text("image,kind\n" + "".join(f"{n}.{suffix},k{n}\n" for n in range(len(images))))
    return pixels(folder / "a.csv")


@pytest.mark.parametrize("name", ["float-just-over-1", "uint8-mask"])
def test_the_reported_arrays_equal_their_control(name):
    control = pixels(FAULTS / "pictures-float-control.npz")
    assert set(control.ravel()) == {0, 255}
    np.testing.assert_array_equal(pixels(FAULTS / f"pictures-{name}.npz"), control)


@pytest.mark.parametrize(
    ("black", "white", "dtype", "suffix"),
    [
        *((0, white, "u1", "png") for white in (1, 3, 16, 255)),
        *((0, white, "u2", "png") for white in (1, 255, 1023, 4095, 65535)),
        *((0, white, "f4", "tiff") for white in (0.01, 1, 1.0001, 1.1, 2, 16, 255, 255.01, 4e4)),
        (0, 1, "?", "png"),
        (0, 1, "i4", "tiff"),
        (-1, 1, "f4", "tiff"),
        (-1000, 3000, "i4", "tiff"),
    ],
)
def test_a_mask_on_any_scale_is_black_and_white(tmp_path, caplog, black, white, dtype, suffix):
    images = (black + (white - black) * MASKS).astype(dtype)
    np.testing.assert_array_equal(from_arrays(tmp_path, images), 255 * MASKS)
    np.testing.assert_array_equal(from_files(tmp_path, images, suffix), 255 * MASKS)
    assert "blank" not in caplog.text


@pytest.mark.parametrize(("white", "dtype", "suffix"), [(4000, "u2", "png"), (20, "u1", "png"), (5, "f4", "tiff")])
def test_a_dim_picture_stays_dimmer_than_the_rest(tmp_path, white, dtype, suffix):
    images = (white * MASKS * [[[0.2]], [[1]]]).astype(dtype)
    assert from_files(tmp_path, images, suffix).max(axis=(1, 2)).tolist() == [51, 255]


def test_blank_pictures_are_named(tmp_path, caplog):
    assert pixels(FAULTS / "pictures-16-bit.csv").max(axis=(1, 2)).tolist() == [16, 255]
    assert "1 of 2 pictures are blank or nearly so, first 16-bit-values-to-255.png" in caplog.text
    from_arrays(tmp_path, np.stack([MASKS[0], np.ones((16, 16)), np.zeros((16, 16))]))
    assert "2 of 3 pictures are blank or nearly so, first images[1]" in caplog.text


def test_a_nan_is_refused_with_its_picture(tmp_path):
    images = MASKS.astype("f4")
    images[1, 0, 0] = np.nan
    with pytest.raises(UserError, match=r"a\.npz, row 1: images\[1\] .* no NaN"):
        from_arrays(tmp_path, images)
    with pytest.raises(UserError, match=r"row 3: The picture .*1\.tiff .* no NaN"):
        from_files(tmp_path, images, "tiff")


def test_trained_agents_see_a_picture_on_the_scale_of_their_training(tmp_path):
    data = {"input_shape": [16, 16, 1], "input_kind": "pictures", "ranges": {"16-bit": [0, 4000]}}
    Image.fromarray(dim := (800 * MASKS[0]).astype("u2")).save(tmp_path / "dim.png")
    dark, mask = (20 * MASKS[0]).astype("u1"), MASKS[0].astype("u1")
    brightest = [
        to_inputs([one], data, DataSettings()).max() for one in (tmp_path / "dim.png", dim, dark, mask, MASKS[0])
    ]
    assert brightest == pytest.approx([0.2, 0.2, 20 / 255, 1, 1])


def test_digits_of_0_and_1_are_black_and_white(tmp_path):
    for path in write_mnist(tmp_path).glob("*images*"):
        path.write_bytes(path.read_bytes()[:16] + bytes(value % 2 for value in path.read_bytes()[16:]))
    assert set(read_digits(str(tmp_path)).train.images.ravel()) == {0, 255}


def as_coco_sees(image, **options):
    image.save(file := io.BytesIO(), "PNG", **options)
    picture = open_picture(file)
    ranges = choose_ranges([(picture.depth, picture.extremes())])
    return np.asarray(Preprocessing(whole=False).squared(picture.image(ranges)))[..., 0]


def test_cocos_path_turns_upright_and_reads_transparency_and_16_bits():
    exif = Image.Exif()
    exif[0x0112] = 6  # The stored left edge is the top.
    halves = Image.fromarray(np.repeat([[255, 0]], 32, axis=1).repeat(64, axis=0).astype("u1"))
    assert as_coco_sees(halves, exif=exif)[[10, 10, 210], [10, 210, 10]].tolist() == [255, 255, 0]
    assert set(as_coco_sees(Image.new("RGBA", (9, 9), (255, 0, 0, 0))).ravel()) == {128}
    assert as_coco_sees(Image.open(FAULTS / "16-bit-full-range.png"))[[0, 112], [0, 112]].tolist() == [11, 246]


@pytest.fixture
def coco(tmp_path):
    (tmp_path / "annotations").mkdir()
    for split, picture in (("train", "values-to-255"), ("val", "values-to-4095")):
        (tmp_path / split).mkdir()
        shutil.copy(FAULTS / f"coco-instances_{split}.json", tmp_path / "annotations" / f"instances_{split}.json")
        shutil.copy(FAULTS / f"16-bit-{picture}.png", tmp_path / split / "a.png")
    return tmp_path


def edit_val(coco, change):
    content = json.loads((path := coco / "annotations" / "instances_val.json").read_text())
    change(content)
    path.write_text(json.dumps(content))


def shown(coco):
    album = read_album(str(coco))
    return [album.categories[photograph.categories[0]] for photograph in album.photographs]


def test_ids_that_restart_in_each_split_keep_their_photographs_and_categories(coco):
    assert shown(coco) == ["cat", "dog"] and read_album(str(coco)).ranges["16-bit"] == (0, 4095)
    edit_val(coco, lambda content: content.update(categories=[{"id": 2, "name": "owl"}]))
    assert shown(coco) == ["cat", "owl"]


def test_one_photograph_in_two_releases_is_kept_once(coco):
    shutil.copy(coco / "train" / "a.png", coco / "val" / "a.png")
    assert shown(coco) == ["dog"]


def test_an_id_given_twice_in_one_file_is_refused(coco):
    edit_val(coco, lambda content: content["images"].append({"id": 1, "file_name": "b.png"}))
    with pytest.raises(UserError, match="the id 1 to several images"):
        read_album(str(coco))
