import cv2
import numpy as np
import pytest

from ctd_jax.worlds import WORLDS, Observations, qrc, shape
from helpers import observe, settings, world


def look(name, objects, seed=0):
    objects = np.array(objects)
    styles = np.random.default_rng(seed).random((len(objects), world(name).stimuli.style_size), "f")
    names = [[world(name).concepts[concept] for concept in row] for row in world(name).objects[objects]]
    return observe(world(name), Observations(objects, styles, 0 * objects)), names


@pytest.mark.parametrize(
    ("name", "concepts", "sizes"), [("thing", 50, [25_024, 950, 958]), ("shape", 17, [203, 33, 34])]
)
def test_splits_are_disjoint_and_have_the_sizes_of_table_1(name, concepts, sizes):
    splits = [set(map(tuple, world(name).phrases[split])) for split in ("train", "validation", "test")]
    assert [len(split) for split in splits] == sizes
    assert len(set.union(*splits)) == sum(sizes)
    assert len(set(world(name).concepts)) == concepts


def test_a_thing_is_five_one_hot_vectors():
    inputs, names = look("thing", [12345])
    assert inputs[0].nonzero()[0].tolist() == [1, 12, 23, 34, 45]
    assert names == [["ellipse", "green", "medium", "classic", "ceramic"]]


def test_every_attribute_of_a_shape_can_be_read_from_its_pixels():
    fills = {"circle": np.pi / 4, "ellipse": np.pi / 4, "square": 1, "rectangle": 1, "triangle": 0.5}
    for image, (form, color, column, row) in zip(*look("shape", range(270)), strict=True):
        paint = image.max(axis=(0, 1))
        assert 0.8 <= paint.max() / max(shape.COLORS[color]) <= 1
        np.testing.assert_allclose(paint / paint.max(), np.divide(shape.COLORS[color], max(shape.COLORS[color])))
        ink = image.max(axis=-1) / paint.max()
        y, x = np.nonzero(ink > 0.5)
        assert set(((x + 0.5) // shape.CELL).astype(int)) == {shape.COLUMNS.index(column)}
        assert set(((y + 0.5) // shape.CELL).astype(int)) == {shape.ROWS.index(row)}
        small, large = np.linalg.eigvalsh(np.cov(x, y))
        assert (small / large < 0.5) == (form in ("ellipse", "rectangle"))
        fine = np.argwhere(cv2.resize(ink, None, fx=8, fy=8) > 0.5)
        assert len(fine) / np.prod(cv2.minAreaRect(fine)[1]) == pytest.approx(fills[form], abs=0.1)


def test_one_shape_looks_different_at_each_observation():
    images = look("shape", [100] * 8)[0]
    assert len({image.tobytes() for image in images}) == 8
    assert np.ptp(images.sum(axis=(1, 2, 3))) > 10


@pytest.mark.slow
def test_opencv_decodes_the_qr_codes():
    for image, names in zip(*look("qrc", [0, 12345, 36_655, 99_999]), strict=True):
        page = np.pad(image[..., 0] > 0, 4, constant_values=True).repeat(8, 0).repeat(8, 1).astype("u1") * 255
        assert cv2.QRCodeDetector().detectAndDecode(page)[0] == ".".join(names)


@pytest.mark.slow
def test_qr_codes_are_made_once(monkeypatch):
    first = world("qrc")
    monkeypatch.delattr(qrc, "encode")
    assert qrc.load(settings("qrc")).fingerprint() == first.fingerprint()


def test_wide_thing_has_a_one_hot_vector_of_54_for_each_attribute():
    wide = WORLDS["thing"](settings("thing", {"data.wide_input": True}))
    one = Observations(np.array([12_345]), np.zeros((1, 0)), np.zeros(1, int))
    assert wide.input_shape == (270,)
    assert np.flatnonzero(wide.stimuli.observe(one, False)).tolist() == [1, 54 + 12, 108 + 23, 162 + 34, 216 + 45]
