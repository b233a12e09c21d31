import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image

from ctd_jax import UserError
from ctd_jax.data.backbones import cache
from ctd_jax.data.backbones.models import Model, Preprocessing, find_model
from ctd_jax.data.backbones.network import Network
from ctd_jax.data.readers.collection import Pictures

DINO = "facebook/dinov2-small"


def collected(paths):
    (pictures := Pictures(paths, list(map(str, paths)))).choose_ranges()
    return pictures


@pytest.fixture
def paths(tmp_path, monkeypatch):
    """Smooth pictures of several shapes, with a cache of their own."""
    monkeypatch.setenv("CTD_CACHE_DIR", str(tmp_path / "cache"))
    for number, size in enumerate([(64, 100), (500, 333), (224, 224), (301, 799), (90, 31)]):
        pixels = np.random.default_rng(number).integers(256, size=(7, 7, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize(size).save(tmp_path / f"{number}.jpg")
    return sorted(tmp_path.glob("*.jpg"))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "processor"), [(DINO, "Bit"), ("microsoft/resnet-50", "ConvNext")])
def test_features_are_those_of_the_reference_implementation(paths, name, processor):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    prepare = getattr(transformers, f"{processor}ImageProcessorPil").from_pretrained(name)
    with torch.no_grad():
        outputs = transformers.AutoModel.from_pretrained(name)(
            **prepare(list(map(Image.open, paths)), return_tensors="pt")
        )
    expected = outputs.pooler_output.flatten(1).numpy()
    assert expected.max() > 1
    features = cache.features_of(collected(paths), Network(find_model(name).cropping()))
    np.testing.assert_allclose(features, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("size", [(400, 200), (200, 400), (300, 300), (2000, 100)])
def test_a_backbone_sees_every_corner_of_a_picture_in_its_own_proportions(size):
    corners = {(0, 0): (255, 0, 0), (1, 0): (0, 255, 0), (0, 1): (0, 0, 255), (1, 1): (255, 255, 0)}
    picture, side = Image.new("RGB", size, "white"), max(size) // 40
    for (right, low), colour in corners.items():
        picture.paste(Image.new("RGB", (side, side), colour), (right * (size[0] - side), low * (size[1] - side)))
    pixels = np.asarray(Preprocessing().squared(picture), int)
    assert pixels.shape == (224, 224, 3)
    for colour in corners.values():
        rows, columns = np.nonzero(np.abs(pixels - colour).max(axis=-1) < 40)
        assert len(rows) >= 16 and abs(np.ptp(rows) - np.ptp(columns)) <= 1


class Counting:
    """Stands in for a network. A picture's features are its mean colour."""

    def __init__(self, weights):
        self.model, self.seen = Model(weights, {}, Preprocessing()), 0

    def features(self, squares):
        rows = np.array([np.mean(image, axis=(0, 1)) for image in squares], "f")
        self.seen += len(rows)
        return rows


def test_features_are_computed_once_for_each_content(paths, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SHARD", 2)
    (weights := tmp_path / "weights").write_text("one")
    (cut := tmp_path / "cut.jpg").write_bytes(paths[3].read_bytes()[:2000])
    network = Counting(weights)
    with pytest.raises(UserError, match=r"cut\.jpg"):
        cache.features_of(collected([*paths[:2], cut]), network)
    features = cache.features_of(collected(paths), network)
    assert network.seen == 5 and len(np.unique(features, axis=0)) == 5
    renamed = [shutil.copy(paths[4], tmp_path / "other.jpg"), paths[0], paths[4]]
    np.testing.assert_array_equal(cache.features_of(collected(renamed), network), features[[4, 0, 4]])
    Image.new("RGB", (9, 9), (0, 90, 200)).save(paths[0], "PNG")
    assert cache.features_of(collected(paths), network)[0].tolist() == [0, 90, 200] and network.seen == 6
    for shard in (tmp_path / "cache").rglob("*.npz"):
        shard.write_bytes(shard.read_bytes()[:100])
    np.testing.assert_array_equal(cache.features_of(collected(paths[1:]), network), features[1:])
    weights.write_text("another")
    cache.features_of(collected(paths), other := Counting(weights))
    assert other.seen == 5


@pytest.mark.parametrize("backbone", [DINO, "microsoft/resnet-50"])
def test_a_model_in_a_folder_is_the_model_by_name_and_an_unknown_one_is_refused(tmp_path, backbone):
    for name in ("model.safetensors", "config.json", "preprocessor_config.json"):
        (tmp_path / name).write_bytes(Path(hf_hub_download(backbone, name)).read_bytes())
    assert find_model(str(tmp_path)).digest == find_model(backbone).digest
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": {"height": 224, "width": 224}}))
    with pytest.raises(UserError, match="is not for a bicubic resize"):
        find_model(str(tmp_path))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "vit"}))
    with pytest.raises(UserError, match="a model of type vit"):
        find_model(str(tmp_path))
