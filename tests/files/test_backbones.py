import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ctd_jax import UserError
from ctd_jax.data.backbones import cache
from ctd_jax.data.backbones.encoders import choose_encoder, stored_encoder
from ctd_jax.data.backbones.models import find_model
from ctd_jax.data.backbones.vision import PictureEncoder, Preprocessing
from ctd_jax.data.media import PICTURES, SOUNDS, TEXTS
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.sounds import Sounds
from ctd_jax.data.readers.texts import Texts

DINO, RESNET = "facebook/dinov2-small", "microsoft/resnet-50"
SENTENCES = ["This is an example sentence", "Hi", "A cheap pub by the river, near Café Rouge.", "Each one is converted"]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CTD_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs the extra backbones")


@pytest.fixture
def transformers(torch):
    return pytest.importorskip("transformers", reason="needs the extra backbones")


@pytest.fixture
def paths(tmp_path):
    """Smooth pictures of several shapes."""
    for number, size in enumerate([(64, 100), (500, 333), (224, 224), (301, 799), (90, 31)]):
        pixels = np.random.default_rng(number).integers(256, size=(7, 7, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize(size).save(tmp_path / f"{number}.jpg")
    return sorted(tmp_path.glob("*.jpg"))


def collected(paths):
    (pictures := Pictures(paths, list(map(str, paths)))).choose_ranges()
    return pictures


def features(objects, backbone):
    return cache.features_of(objects, choose_encoder(objects, str(backbone))[0])


def texts(sentences):
    return Texts(sentences, sentences)


def sounds(*signals):
    return Sounds([{"array": signal, "sampling_rate": 16_000} for signal in signals], ["a sound"] * len(signals))


def chirp(seconds):
    return np.sin(2000 * np.arange(int(16_000 * seconds)) ** 1.2 / 16_000, dtype="f") / 4


@pytest.mark.slow
@pytest.mark.parametrize(("name", "processor"), [(DINO, "Bit"), (RESNET, "ConvNext")])
def test_central_crops_get_the_usual_features(torch, transformers, paths, name, processor):
    prepare = getattr(transformers, f"{processor}ImageProcessorPil").from_pretrained(name)
    inputs = prepare(list(map(Image.open, paths[:3])), return_tensors="pt")
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(name)(**inputs).pooler_output.flatten(1).numpy()
    assert expected.max() > 1
    found = cache.features_of(collected(paths[:3]), stored_encoder(PICTURES, name))
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cropped", "whole"),
    [(DINO, "2f281c886527bfa0", "857d5aaf0353c439"), (RESNET, "4664ad0127e94a2e", "9dafc5cb2d399973")],
)
def test_a_backbone_has_the_digests_that_stored_runs_hold(transformers, tmp_path, name, cropped, whole):
    model = find_model(name, PICTURES)
    assert (PictureEncoder(model, whole=False).digest, PictureEncoder(model).digest) == (cropped, whole)
    shutil.copytree(model.folder, tmp_path / "copy", copy_function=lambda old, new: Path(new).symlink_to(old))
    assert PictureEncoder(find_model(str(tmp_path / "copy"), PICTURES)).digest == whole


@pytest.mark.slow
def test_a_folder_with_nothing_but_weights_is_resnet_50(transformers, paths, tmp_path):
    (folder := tmp_path / "weights").mkdir()
    (folder / "model.safetensors").symlink_to(find_model(RESNET, PICTURES).folder / "model.safetensors")
    encoder, record = choose_encoder(pictures := collected(paths[:1]), str(folder))
    assert record["digest"] == "9dafc5cb2d399973"
    np.testing.assert_allclose(next(encoder.encode(pictures, [0]))[1], features(pictures, RESNET)[0], atol=1e-5)


@pytest.fixture
def tiny_vit(transformers, tmp_path):
    """A classifier, whose files therefore have no pooler."""
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    model = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=32, **sizes)).eval()
    model.save_pretrained(tmp_path / "vit")
    processor = transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}, image_mean=[0.1, 0.5, 0.9])
    processor.save_pretrained(tmp_path / "vit")
    return tmp_path / "vit", model, processor


@pytest.mark.slow
def test_a_vit_without_a_pooler_gives_what_its_classifier_reads(torch, tiny_vit, paths):
    folder, model, processor = tiny_vit
    Image.open(paths[2]).resize((32, 32)).save(paths[2])
    with torch.no_grad():
        expected = model.vit(**processor(Image.open(paths[2]), return_tensors="pt")).last_hidden_state[0, 0]
    np.testing.assert_allclose(features(collected(paths), folder)[2], expected, atol=1e-5)


@pytest.mark.slow
def test_missing_weights_pickles_and_a_models_own_code_are_refused(torch, tiny_vit, paths):
    folder, model, _ = tiny_vit
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(UserError, match=r"its files lack .*layers?\.1"):
        features(collected(paths), folder)
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    with pytest.raises(UserError, match="Transformers cannot run on pictures"):
        features(collected(paths), folder)
    assert not (folder / "ran").exists()
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(UserError, match=r"holds no model\.safetensors"):
        features(collected(paths), folder)


@pytest.mark.slow
def test_a_timm_model_gives_what_its_classifier_reads(torch, transformers, paths):
    timm = pytest.importorskip("timm", reason="needs the extra timm")
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0})
    with torch.no_grad():
        expected = model(transform(Image.open(paths[2]))[None])[0]
    np.testing.assert_allclose(features(collected(paths), "timm/resnet18.a1_in1k")[2], expected, atol=1e-4)


@pytest.mark.slow
def test_sentences_get_the_embeddings_of_sentence_transformers_in_any_batch(transformers, tmp_path, caplog):
    found = features(texts([*SENTENCES, "word " * 300]), TEXTS.backbone)
    np.testing.assert_allclose(found[0, :3], [0.0676569, 0.0634959, 0.0487131], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1, atol=1e-5)
    assert "only the first 256 tokens" in caplog.text
    shutil.rmtree(tmp_path / "cache")
    np.testing.assert_allclose(features(texts(SENTENCES[3:]), TEXTS.backbone), found[3:4], atol=1e-6)


@pytest.mark.slow
def test_a_model_that_states_another_pooling_gets_it(torch, transformers, tmp_path):
    folder = shutil.copytree(find_model(TEXTS.backbone, TEXTS).folder, tmp_path / "model")
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(SENTENCES[0], return_tensors="pt")
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0].numpy()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    np.testing.assert_allclose(features(texts(SENTENCES), folder)[0], states[0] / np.linalg.norm(states[0]), atol=1e-5)
    (folder / "modules.json").unlink()
    np.testing.assert_allclose(features(texts(SENTENCES), folder)[0], states.mean(axis=0), atol=1e-5)


@pytest.mark.slow
def test_whisper_gives_the_mean_of_the_frames_that_hold_the_sound(torch, transformers):
    name = "openai/whisper-tiny"
    inputs = transformers.AutoFeatureExtractor.from_pretrained(name)(
        chirp(2), sampling_rate=16_000, return_tensors="pt"
    )
    with torch.no_grad():
        frames = transformers.WhisperModel.from_pretrained(name).encoder(**inputs).last_hidden_state[0]
    np.testing.assert_allclose(features(sounds(chirp(2)), name)[0], frames[:100].mean(0), atol=1e-4)


@pytest.mark.parametrize(
    ("files", "medium", "message"),
    [
        ({"tokenizer.json": {}}, PICTURES, "reads texts, but the data are pictures"),
        ({"preprocessor_config.json": {"size": 224}}, SOUNDS, "reads pictures, but the data are sounds"),
        ({"preprocessor_config.json": {"sampling_rate": 16_000}, "vocab.json": {}}, TEXTS, "reads sounds, but"),
        ({}, TEXTS, "neither a tokenizer nor"),
    ],
)
def test_a_backbone_for_another_medium_is_refused(tmp_path, monkeypatch, files, medium, message):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: True)
    for name, content in (files | {"config.json": {"model_type": "any"}}).items():
        (tmp_path / name).write_text(json.dumps(content))
    with pytest.raises(UserError, match=message):
        find_model(str(tmp_path), medium)


def test_spectrograms_are_refused_for_texts():
    with pytest.raises(UserError, match="log-mel, which reads sounds, but the data are texts"):
        choose_encoder(texts(SENTENCES), "log-mel")


def test_a_missing_extra_is_named_before_any_download(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UserError, match=r"^Reading texts with any/name needs the extra backbones; [^\n]*$"):
        find_model("any/name", TEXTS)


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

    def __init__(self, digest):
        self.digest, self.seen = digest, 0

    def encode(self, pictures, rows):
        for row in rows:
            pixels = pictures.open(row).pixels
            self.seen += 1
            yield row, pixels.mean(axis=(0, 1))


def test_features_are_computed_once_for_each_content(paths, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SHARD", 2)
    (cut := tmp_path / "cut.jpg").write_bytes(paths[3].read_bytes()[:2000])
    encoder = Counting("one")
    with pytest.raises(UserError, match=r"cut\.jpg"):
        cache.features_of(collected([*paths[:2], cut]), encoder)
    found = cache.features_of(collected(paths), encoder)
    assert encoder.seen == 5 and len(np.unique(found, axis=0)) == 5
    renamed = [shutil.copy(paths[4], tmp_path / "other.jpg"), paths[0], paths[4]]
    np.testing.assert_array_equal(cache.features_of(collected(renamed), encoder), found[[4, 0, 4]])
    Image.new("RGB", (9, 9), (0, 90, 200)).save(paths[0], "PNG")
    assert cache.features_of(collected(paths), encoder)[0].tolist() == [0, 90, 200] and encoder.seen == 6
    for shard in (tmp_path / "cache").rglob("*.npz"):
        shard.write_bytes(shard.read_bytes()[:100])
    np.testing.assert_array_equal(cache.features_of(collected(paths[1:]), encoder), found[1:])
    cache.features_of(collected(paths), other := Counting("another"))
    assert other.seen == 5
