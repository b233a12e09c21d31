import itertools

import numpy as np
import pytest
from PIL import Image

import ctd_jax
from ctd_jax import UserError
from ctd_jax.cli import main
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.splits import hold_out
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.worlds import custom
from ctd_jax.zoo.ctd.experiment import CtdExperiment
from helpers import DRINKS, settings
from helpers import custom_world as load


def read_picture(path, shape):
    return Pictures([path], [path.name]).fitted(shape)[0]


def written(tmp_path, *lines):
    (tmp_path / "objects.csv").write_text("\n".join(lines))
    return tmp_path / "objects.csv"


@pytest.mark.slow
def test_a_table_of_attributes_is_learned_and_its_plan_printed_first(tmp_path, capsys):
    flags = ["--config.decompose.steps=400", "--config.regimes=CtD-ZS", f"--config.data.source={DRINKS}"]
    assert main(["run", "--config=custom:smoke", f"--workdir={tmp_path}", *flags]) == 0
    plan = capsys.readouterr().out.split("DECOMPOSE")[0]
    assert "milk: cow, none, oat, soy" in plan and "14 concepts, 14 words, message length 4" in plan
    assert "59 train, 7 validation, 7 test" in plan
    assert min(ctd_jax.load(tmp_path).results["regimes"]["CtD-ZS"]["exact"]) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_held_out_phrases_are_disjoint_and_leave_every_concept_in_training(seed):
    phrases = np.unique(np.random.default_rng(seed).geometric(0.4, (60, 3)) + np.array([0, 100, 200]), axis=0)
    splits = hold_out(phrases, seed)
    assert sorted(np.concatenate(list(splits.values())).tolist()) == phrases.tolist()
    assert len(splits["test"]) == len(splits["validation"]) >= 2
    assert set(splits["train"].ravel()) == set(phrases.ravel())


def test_no_test_picture_is_trained_on(drawn):
    config = settings("custom", {"data.source": drawn, "data.image_size": 16})
    world = custom.load(config)
    assert world.input_shape == (16, 16, 3) and len(world.concepts) == 11
    seen = {
        split: {n for composite in (False, True) for n in make_sampler(world, composite, split, config.data).visible}
        for split in ("train", "validation", "test")
    }
    assert all(seen[a] and not seen[a] & seen[b] for a, b in itertools.permutations(seen, 2))


def test_an_id_is_left_out_and_rare_concepts_and_constants_are_warned_of(tmp_path, caplog):
    rows = [f"{n},{'ab'[n % 2] if n else 'c'},x" for n in range(20)]
    world = load(written(tmp_path, "Serial No,kind,same", *rows))
    assert world.concepts == ("kind=a", "kind=b", "kind=c")
    assert "Left out: the column 'serial no', which holds ids." in world.notes
    assert "same value: same" in caplog.text and "kind=c (1)" in caplog.text


@pytest.mark.parametrize("rows", [("kind", "a", "b", "c"), ("kind,twin", "a,x", "b,y", "c,z")])
def test_without_combinations_only_d_applies(tmp_path, caplog, rows):
    source = {"data.source": written(tmp_path, *rows)}
    assert CtdExperiment(settings("custom", source)).regimes == ["D"] and "only D applies" in caplog.text
    with pytest.raises(UserError, match="set regimes=D"):
        CtdExperiment(settings("custom", source | {"regimes": "CtD"}))


@pytest.mark.parametrize(
    ("mode", "colour", "name", "expected"),
    [
        ("RGB", (200, 0, 10), "a.png", (200, 0, 10)),
        ("RGBA", (255, 0, 0, 0), "a.png", (128, 128, 128)),
        ("LA", (30, 255), "a.png", (30, 30, 30)),
        ("P", (0, 90, 0), "a.gif", (0, 90, 0)),
        ("1", 1, "a.bmp", (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "a.jpg", (0, 255, 255)),
        ("I;16", 16384, "a.png", (64, 64, 64)),
        ("F", 0.2, "a.tiff", (51, 51, 51)),
    ],
)
def test_pictures_of_any_mode_keep_their_colour_and_proportions(tmp_path, mode, colour, name, expected):
    Image.new(mode, (300, 150), colour).save(tmp_path / name)
    pixels = read_picture(tmp_path / name, (16, 16, 3))
    assert pixels[8, 0] == pytest.approx(expected, abs=1) and pixels[0, 8].tolist() == [128] * 3


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (300, 150)).save(tmp_path / "a.jpg", exif=exif)
    assert read_picture(tmp_path / "a.jpg", (16, 16, 1))[[0, 8], [8, 0], 0].tolist() == [0, 128]


def test_arrays_of_images_or_features(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(40, 16, 16, 3), dtype=np.uint8)
    labels = np.array(list(itertools.product("abcd", "vwxyz")) * 2)
    np.savez(tmp_path / "a.npz", images=images, first=labels[:, 0], second=labels[:, 1])
    np.savez(
        tmp_path / "b.npz",
        images=images.transpose(0, 3, 1, 2) / 255,
        attributes=labels,
        attribute_names=["first", "Second"],
    )
    np.savez(tmp_path / "c.npz", features=images[:, 0, :, 0], first=labels[:, 0])
    first, second, third = (load(tmp_path / f"{name}.npz", image_size=16) for name in "abc")
    assert first.concepts == second.concepts and first.fingerprint() == second.fingerprint()
    np.testing.assert_array_equal(first.stimuli.rows, images)
    np.testing.assert_array_equal(third.stimuli.rows, images[:, 0, :, 0].astype("f"), strict=True)


@pytest.mark.parametrize(
    ("content", "data", "cause"),
    [
        (["a,b", "1,2", "3,4"], {"attributes": "a,c"}, "names 'c'"),
        (["image,a", "gone.png,1", "gone.png,2"], {}, r"row 2: The picture .*gone\.png cannot be read"),
        (["image,a", "objects.csv,1", "objects.csv,2"], {}, "row 2: The picture"),
        (["image", "a.png"], {}, "has no attribute"),
        (["name,a", *(f"n{n},{n % 2}" for n in range(1001))], {}, "name alone has 1,001 values"),
        (["image,a", *(f"x,{n % 2}" for n in range(11_000))], {"image_size": 512}, "lower data.image_size"),
        ({"a": np.array([{}, 1], object)}, {}, "Object arrays cannot be loaded"),
        ({"features": np.ones((3, 2)), "a": np.arange(4)}, {}, "one value for each of 3"),
        ({"features": np.full((2, 2), np.nan), "a": np.arange(2)}, {}, "finite numbers"),
    ],
)
def test_a_mistake_names_its_cause(tmp_path, content, data, cause):
    if isinstance(content, dict):
        np.savez(path := tmp_path / "objects.npz", **content)
    else:
        path = written(tmp_path, *content)
    with pytest.raises(UserError, match=cause):
        load(path, **data)
